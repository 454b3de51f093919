package guard

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/bloom"
)

// Errors are matched with [errors.Is].
var (
	// ErrClosed comes from Add and Rebuild after Close.
	ErrClosed = errors.New("guard: closed")
	// ErrVersion means that guards of another version use this name in Redis.
	ErrVersion = errors.New("guard: version mismatch")
)

// checkTimeout is the most that Redis can delay a lookup.
const checkTimeout = 250 * time.Millisecond

// Guard keeps lookups of absent keys from a source of truth. It is safe for
// concurrent use.
type Guard struct {
	opts   Options
	source Source
	shared *shared // nil in the mode Local
	counts counts

	life        context.Context // ends at Close
	stop        context.CancelFunc
	workers     sync.WaitGroup
	closeOnce   func() error
	wakeSync    chan struct{}
	wakeBuild   chan struct{}
	wakeConfirm chan struct{}
	building    chan struct{} // holds a token during a build

	syncMu   sync.Mutex // held for a whole sync; taken before mu
	silences map[string]silence

	mu     sync.Mutex
	view   atomic.Pointer[view] // stored under mu, loaded without it
	next   *filter              // the one being built, or nil
	unsent []uint64
}

// A view is what a guard knows at one moment. It is replaced, never changed.
type view struct {
	// filter is the local copy, or nil. It has the source's keys and those of
	// the log up to position.
	filter *filter
	// epoch names one unbroken life of the log in Redis.
	epoch    string
	position int64
	// settled is set once no former primary can take keys, so that a scan may begin.
	settled bool
	// leaseEnd is when the guard stops answering unless it hears from Redis.
	leaseEnd time.Time
	central  centralState
	// formerKeys outlives a filter that is lost, to size the next.
	formerKeys uint64
}

// keys estimates how many keys the source holds.
func (v *view) keys() uint64 {
	if v.filter != nil {
		return v.filter.keys.Load()
	}
	return cmp.Or(v.central.Keys, v.formerKeys)
}

// New starts a guard, which builds its filter in the background and lets all
// lookups through until then. It does not wait for Redis. opts may be nil.
func New(source Source, opts *Options) (*Guard, error) {
	if source == nil {
		return nil, errors.New("guard: the source is nil")
	}
	if opts == nil {
		opts = new(Options)
	}
	settled, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	g := &Guard{
		opts:        settled,
		source:      source,
		wakeSync:    make(chan struct{}, 1),
		wakeBuild:   make(chan struct{}, 1),
		wakeConfirm: make(chan struct{}, 1),
		building:    make(chan struct{}, 1),
	}
	g.life, g.stop = context.WithCancel(context.Background())
	g.closeOnce = sync.OnceValue(g.close)
	g.view.Store(new(view))
	if settled.Mode != Local {
		g.shared = newShared(settled)
		g.workers.Go(g.syncLoop)
		g.workers.Go(g.confirmLoop)
	}
	if settled.Mode == Broadcast {
		g.workers.Go(func() { g.shared.listen(g.life, g.wakeSync) })
	}
	g.workers.Go(g.buildLoop)
	return g, nil
}

// The values of a verdict are those of guard.lua.
type verdict int

const (
	unsure verdict = iota
	absent
	maybe
)

// Lookup returns false at once for a key that is surely absent. For any other
// it returns what ask does, which should look in the source. The guard's own
// troubles never fail a lookup; they show in [Guard.Stats].
func (g *Guard) Lookup(ctx context.Context, key []byte, ask func() (found bool, err error)) (found bool, err error) {
	v := g.check(ctx, bloom.Hash(key))
	g.counts.verdicts[v].Add(1)
	if v == absent {
		return false, nil
	}
	found, err = ask()
	if v == maybe && !found && err == nil {
		g.counts.falsePositives.Add(1)
	}
	return found, err
}

func (g *Guard) check(ctx context.Context, hash uint64) verdict {
	v := g.view.Load()
	switch {
	case !g.ready(v):
		return unsure
	case v.filter != nil && v.filter.bits.MayContainHash(hash):
		return maybe
	case g.opts.Mode == Local || g.opts.Mode == Broadcast:
		return absent
	}
	var answer verdict
	var err error
	if g.opts.Mode == Central {
		answer, err = g.shared.checkCentral(ctx, hash)
	} else {
		answer, err = g.shared.checkRecent(ctx, v.epoch, v.position, hash)
	}
	if err != nil && ctx.Err() == nil {
		g.counts.failed(err)
		wake(g.wakeSync)
	}
	return answer
}

func (g *Guard) ready(v *view) bool {
	if g.life.Err() != nil || v.filter == nil && v.central.Bits == 0 {
		return false
	}
	if g.opts.Mode == Local {
		return true
	}
	// The monotonic clock may stop while a machine sleeps, so ask the wall clock too.
	now := time.Now()
	return now.Before(v.leaseEnd) && now.Round(0).Before(v.leaseEnd)
}

// Close stops the guard and waits for its goroutines. From then on it lets
// every lookup through. It is safe to call twice.
func (g *Guard) Close() error { return g.closeOnce() }

func (g *Guard) close() error {
	g.stop()
	g.workers.Wait()
	if g.shared == nil {
		return nil
	}
	if g.opts.Mode == Broadcast {
		// If this fails, the others notice the silence after one lease.
		_ = g.shared.leave()
	}
	return g.shared.close()
}

func wake(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// sleep returns early when ctx ends or woken is signalled.
func sleep(ctx context.Context, d time.Duration, woken <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-woken:
	case <-time.After(d):
	}
}
