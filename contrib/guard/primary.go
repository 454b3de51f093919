package guard

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// After a failover the old primary may go on taking writes, and cannot tell. So
// a primary serves the guards only for a term, which runs from a moment before a
// guard looked it up afresh: by a poll, or by a new connection to its address.
//
// A new epoch opens after such a look-up has named the new primary. One lease
// later the old one's last term is over, and the epoch is settled. Only then do
// Adds return and scans begin.

// confirmTimeout bounds one look-up. A slower one would bring no term.
const confirmTimeout = time.Second

// term is cut short of the lease, for clocks that run at different speeds.
func (o *Options) term() time.Duration { return o.lease * 9 / 10 }

// A primary is the server that a guard uses, until a look-up names another.
type primary struct {
	addr     string
	id       string // its replication ID
	client   *redis.Client
	served   atomic.Pointer[time.Time] // when the last call that it served began
	replaced chan struct{}
}

var errNoPrimary = errors.New("no primary has been found yet")

// An attempt is how a confirmation went.
type attempt struct {
	began time.Time
	err   error
}

// confirm looks the primary up, gives it a new term, and turns the guard to it.
// Callers that arrive together share one look-up.
func (s *shared) confirm(ctx context.Context) error {
	arrived := time.Now()
	select {
	case s.confirming <- struct{}{}:
		defer func() { <-s.confirming }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.closed {
		return ErrClosed
	}
	if s.last.began.After(arrived) {
		return s.last.err
	}
	began := time.Now()
	err := s.renewTerm(ctx, began)
	if ctx.Err() == nil {
		s.last = attempt{began, err}
	}
	return err
}

// A probeReply is a server's replication ID and its time.
type probeReply struct {
	Server string
	Micros int64 `json:",string"`
}

// clockAt returns no more than what the server's clock read at a past moment.
func (r probeReply) clockAt(moment time.Time) int64 {
	return r.Micros - time.Since(moment).Microseconds()
}

func (s *shared) renewTerm(ctx context.Context, began time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	addr, err := s.locate(ctx)
	if err != nil {
		return fmt.Errorf("redis: finding the primary: %w", err)
	}
	// An open connection would not show that the address now leads elsewhere.
	found := &primary{addr: addr, client: redis.NewClient(sparing(s.serverOptions(addr)))}
	defer found.client.Close()
	probe, err := run[probeReply](ctx, s, found, request{function: "probe", timeout: confirmTimeout})
	if err != nil {
		return err
	}
	found.id = probe.Server

	// An epoch that was open a whole term before another server last served has missed keys.
	var oldestEpoch int64
	former := s.primary.Load()
	if served := former.served.Load(); served != nil && former.id != found.id {
		oldestEpoch = probe.clockAt(served.Add(-s.opts.term()))
	}
	voided, err := run[bool](ctx, s, found, request{function: "confirm", timeout: confirmTimeout, args: []any{probe.clockAt(began), oldestEpoch}})
	if err != nil {
		return err
	}
	if voided {
		s.opts.Logger.Warn("guard found two primaries in use, and starts afresh", "name", s.opts.Name, "address", addr)
	}
	if former.id != found.id || former.addr != addr {
		s.primary.Store(&primary{addr: addr, id: found.id, client: redis.NewClient(s.serverOptions(addr)), replaced: make(chan struct{})})
		_ = former.close() // calls that this cuts short are made again
	}
	return nil
}

func (s *shared) locate(ctx context.Context) (addr string, err error) {
	if s.poll == nil {
		return s.config.Addrs[0], nil
	}
	return s.poll.winner(ctx)
}

func (p *primary) close() error {
	close(p.replaced)
	if p.client == nil {
		return nil
	}
	return p.client.Close()
}

// serverOptions are the user's options, for one server.
func (s *shared) serverOptions(addr string) *redis.Options {
	options := s.config.Simple()
	options.Addr = addr
	options.ContextTimeoutEnabled = true
	return options
}

// sparing suits a client to look-ups, which are few, and are repeated if they fail.
func sparing(options *redis.Options) *redis.Options {
	options.MaxRetries, options.DialerRetries, options.MinIdleConns = -1, 1, 0
	options.Protocol = 2 // which has no notifications to set up
	return options
}

func (s *shared) close() error {
	s.confirming <- struct{}{}
	defer func() { <-s.confirming }()
	s.closed = true
	if s.poll != nil {
		s.poll.close()
	}
	return s.primary.Load().close()
}
