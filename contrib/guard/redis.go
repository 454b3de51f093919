package guard

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// protocolVersion changes with anything that guards must agree on: the
	// state in Redis, the lease, the length of the log, the central filter's bits.
	protocolVersion = "1"
	// Redis runs one script at a time, so each gets a bounded piece of work.
	batchKeys   = 1000
	uploadBytes = 1 << 20
	// slowTimeout is for the calls that neither a lookup nor a lease waits on.
	slowTimeout = 5 * time.Second
)

//go:embed guard.lua
var scriptSource string

var script = redis.NewScript(scriptSource)

// shared is what the guards of one name keep in Redis. guard.lua has the rules.
type shared struct {
	id      string // of this guard
	keys    []string
	channel string
	opts    Options
	config  redis.UniversalOptions
	primary atomic.Pointer[primary]

	confirming chan struct{} // holds a token during a look-up, and guards the rest
	poll       *poll         // nil for a single address
	last       attempt
	closed     bool
}

func newShared(opts Options) *shared {
	prefix := "tamis:guard:{" + opts.Name + "}:"
	s := &shared{
		id:         rand.Text(),
		keys:       []string{prefix + "state", prefix + "bits", prefix + "builder", prefix + "upload"},
		channel:    prefix + "added",
		opts:       opts,
		config:     *opts.Redis,
		confirming: make(chan struct{}, 1),
	}
	s.config.Addrs = slices.Clone(s.config.Addrs)
	s.primary.Store(&primary{replaced: make(chan struct{})})
	// The options mean what they do to redis.NewUniversalClient.
	switch {
	case s.config.MasterName != "":
		s.poll = sentinelPoll(&s.config)
	case len(s.config.Addrs) > 1 || s.config.IsClusterMode:
		s.config.DB = 0
		s.poll = clusterPoll(s.config.Addrs, s.serverOptions, s.keys[0])
	}
	return s
}

// A request is for one function of the script.
type request struct {
	function string
	timeout  time.Duration
	args     []any
	keys     []string // if not the usual ones
}

// run makes a request of one server, and decodes its reply.
func run[Reply any](ctx context.Context, s *shared, p *primary, r request) (reply Reply, err error) {
	if p.client == nil {
		return reply, errNoPrimary
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	if r.keys == nil {
		r.keys = s.keys
	}
	args := append([]any{protocolVersion, r.function, s.id, s.opts.logKeys, p.id, s.opts.term().Microseconds()}, r.args...)
	text, err := script.Run(ctx, p.client, r.keys, args...).Text()
	if redis.HasErrorPrefix(err, "GUARDVERSION") {
		return reply, fmt.Errorf("%w: this is version %s: %w", ErrVersion, protocolVersion, err)
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("redis: %s: %w", r.function, err)
	}
	return reply, nil
}

// try makes a request that the guard can do without.
func try[Reply any](ctx context.Context, s *shared, timeout time.Duration, function string, args ...any) (Reply, error) {
	return run[Reply](ctx, s, s.primary.Load(), request{function: function, timeout: timeout, args: args})
}

// call makes a request that is safe to repeat. Whatever the failure, it may be
// that the primary has changed, so it looks that up and tries again.
func call[Reply any](ctx context.Context, s *shared, r request) (Reply, error) {
	deadline := time.Now().Add(r.timeout)
	for first := true; ; first = false {
		p, began := s.primary.Load(), time.Now()
		reply, err := run[Reply](ctx, s, p, r)
		if err == nil {
			p.served.Store(&began)
			return reply, nil
		}
		overtaken := redis.HasErrorPrefix(err, "GUARDTERM") || p != s.primary.Load()
		if !first && (!overtaken || time.Now().After(deadline)) {
			return reply, err
		}
		if err := s.confirm(ctx); err != nil {
			return reply, err
		}
	}
}

// A hashList travels as 16 hex digits for each hash.
type hashList []uint64

func (l hashList) String() string {
	data := make([]byte, 0, 8*len(l))
	for _, hash := range l {
		data = binary.BigEndian.AppendUint64(data, hash)
	}
	return hex.EncodeToString(data)
}

func (l *hashList) UnmarshalText(text []byte) error {
	data, err := hex.AppendDecode(nil, text)
	if err != nil || len(data)%8 != 0 {
		return fmt.Errorf("the log holds %.40q, which is no list of hashes", text)
	}
	for hash := range slices.Chunk(data, 8) {
		*l = append(*l, binary.BigEndian.Uint64(hash))
	}
	return nil
}

// A receipt is a place in the log.
type receipt struct {
	Epoch      string
	Position   int64
	Everywhere bool // every copy that answers on its own has got that far
}

func (s *shared) append(ctx context.Context, hashes hashList) (receipt, error) {
	return call[receipt](ctx, s, request{function: "append", timeout: slowTimeout, args: []any{hashes.String(), s.channel}})
}

func (s *shared) everywhere(ctx context.Context, r receipt) bool {
	done, err := try[bool](ctx, s, slowTimeout, "everywhere", r.Epoch, r.Position)
	return err == nil && done
}

// centralState describes the central filter. It is zero when there is none.
type centralState struct {
	Bits, Ones, Keys, Capacity uint64
	AgeMicros                  int64
}

type syncReply struct {
	Epoch     string
	Head      int64    // the position of the log's last key
	Lost      bool     // the log no longer goes on from the position asked for
	Hashes    hashList // the next part of it
	AgeMicros int64    // of the first of those
	Copies    map[string]struct{ Beat int64 }
	Central   centralState

	TermMicros int64 // what is left of the primary's term
	Confirm    bool  // it is this guard's turn to renew that
}

// settled reports whether all that came before the epoch has ended: the leases
// of its copies, and the term of its primary.
func (r syncReply) settled() bool {
	_, waiting := r.Copies["earlier"]
	return !waiting
}

func (s *shared) sync(ctx context.Context, epoch string, position int64, lapsed map[string]int64, building bool) (syncReply, error) {
	beats, err := json.Marshal(lapsed)
	if err != nil {
		return syncReply{}, err
	}
	return call[syncReply](ctx, s, request{function: "sync", timeout: max(s.opts.lease, time.Second), args: []any{
		epoch, position, batchKeys, beats, s.opts.Mode == Broadcast, s.opts.Mode == Central, building,
	}})
}

func (s *shared) leave() error {
	_, err := try[bool](context.Background(), s, checkTimeout, "leave")
	return err
}

func (s *shared) checkCentral(ctx context.Context, hash uint64) (verdict, error) {
	return try[verdict](ctx, s, checkTimeout, "check_central", hashList{hash}.String())
}

func (s *shared) checkRecent(ctx context.Context, epoch string, position int64, hash uint64) (verdict, error) {
	return try[verdict](ctx, s, checkTimeout, "check_recent", epoch, position, hashList{hash}.String())
}

// claim reports whether this guard is the one to build the central filter.
// It only saves work: builds that overlap are all correct.
func (s *shared) claim(ctx context.Context) (bool, error) {
	return call[bool](ctx, s, request{function: "claim", timeout: slowTimeout})
}

func (s *shared) release(ctx context.Context) {
	_, _ = try[bool](context.WithoutCancel(ctx), s, checkTimeout, "release") // or else it expires
}

// install replaces the central filter with one that has the log up to position.
func (s *shared) install(ctx context.Context, epoch string, position int64, b *bitmap, keys uint64) error {
	// Each upload has a key of its own, where no late part of another can land.
	own := slices.Clone(s.keys)
	own[len(own)-1] += ":" + rand.Text()
	for offset := 0; offset < len(b.data); offset += uploadBytes {
		part := b.data[offset:min(offset+uploadBytes, len(b.data))]
		if _, err := call[bool](ctx, s, request{"upload", slowTimeout, []any{offset, part}, own}); err != nil {
			return err
		}
	}
	done, err := call[bool](ctx, s, request{"install", slowTimeout,
		[]any{epoch, position, b.shape.Bits, b.shape.Probes, b.shape.Keys, keys, b.ones}, own})
	if err == nil && !done {
		return errors.New("redis lost the log of added keys or part of the upload")
	}
	return err
}

// listen signals added whenever the log grows, until ctx ends. A message that
// is lost only delays an Add until the next regular sync.
func (s *shared) listen(ctx context.Context, added chan<- struct{}) {
	for ctx.Err() == nil {
		s.listenTo(ctx, s.primary.Load(), added)
	}
}

func (s *shared) listenTo(ctx context.Context, p *primary, added chan<- struct{}) {
	var messages <-chan *redis.Message
	if p.client != nil {
		subscription := p.client.Subscribe(ctx, s.channel)
		defer subscription.Close()
		messages = subscription.Channel()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.replaced:
			return
		case <-messages:
			wake(added)
		}
	}
}
