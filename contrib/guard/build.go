package guard

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tamisdb/tamis/bloom"
)

// Rebuild makes a new filter from the source, and returns once it is in use.
// Until then, and after an error, the old one answers. The guard rebuilds by
// itself when it has no filter, or an old or overfilled one. When Redis has just
// begun or lost the guards' state, a build first waits about a second.
func (g *Guard) Rebuild(ctx context.Context) error {
	if err := g.build(ctx, true); err != nil {
		if g.life.Err() != nil {
			return ErrClosed
		}
		return fmt.Errorf("guard: rebuilding: %w", err)
	}
	return nil
}

func (g *Guard) buildLoop() {
	for backoff := g.opts.lease; g.life.Err() == nil; {
		err := g.build(g.life, false)
		if err == nil || g.life.Err() != nil {
			backoff = g.opts.lease
			sleep(g.life, g.opts.lease/20, g.wakeBuild)
			continue
		}
		g.counts.failed(err)
		g.opts.Logger.Warn("guard failed to build a filter", "name", g.opts.Name, "error", err)
		sleep(g.life, backoff, nil)
		backoff = min(2*backoff, 60*g.opts.lease)
	}
}

// buildDue reports whether a new filter is needed, and could be kept current.
func (g *Guard) buildDue() bool {
	v, now := g.view.Load(), time.Now()
	switch {
	case g.shared != nil && (!v.settled || !now.Before(v.leaseEnd)):
		return false
	case g.opts.Mode == Central:
		return v.central.Bits == 0 || v.central.Keys > v.central.Capacity ||
			v.central.AgeMicros > g.opts.RebuildEvery.Microseconds()
	}
	return v.filter == nil || v.filter.overfilled() || now.After(v.filter.due)
}

func (g *Guard) build(ctx context.Context, forced bool) error {
	if !forced && !g.buildDue() {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.life, func() { cancel(ErrClosed) })()
	select {
	case g.building <- struct{}{}:
		defer func() { <-g.building }()
	case <-ctx.Done():
	}
	if err := cmp.Or(g.life.Err(), ctx.Err()); err != nil {
		return err
	}
	if g.opts.Mode == Central && !forced {
		if mine, err := g.shared.claim(ctx); !mine {
			return err
		}
		defer g.shared.release(ctx)
	}
	if g.shared != nil {
		if err := g.syncUntilSettled(ctx); err != nil {
			return err
		}
	}
	if !forced && !g.buildDue() {
		return nil // another build has just ended
	}
	return g.replaceFilter(ctx, cancel)
}

func (g *Guard) syncUntilSettled(ctx context.Context) error {
	for {
		if err := g.sync(ctx); err != nil || g.view.Load().settled {
			return err
		}
		sleep(ctx, g.opts.lease/20, nil)
	}
}

func (g *Guard) replaceFilter(ctx context.Context, cancel context.CancelCauseFunc) error {
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.next = nil
	}()
	start := time.Now()
	f, err := g.scan(ctx, cancel, g.view.Load().keys())
	if err == nil && f.overfilled() {
		f, err = g.scan(ctx, cancel, f.keys.Load())
	}
	if err != nil {
		return err
	}
	if err := g.install(ctx, f); err != nil {
		return err
	}
	took := time.Since(start)
	g.counts.buildTime.Store(int64(took))
	g.counts.builds.Add(1)
	g.opts.Logger.Info("guard built a filter", "name", g.opts.Name, "keys", f.keys.Load(), "took", took)
	return nil
}

// scan fills a filter with room for half as many keys again. A key that reached
// the guard before the filter became g.next was in the source by then, so the
// scan finds it. Any later one is added to g.next as it arrives.
func (g *Guard) scan(ctx context.Context, cancel context.CancelCauseFunc, keys uint64) (*filter, error) {
	f, err := newFilter(g.opts.Mode, max(g.opts.Keys, keys+keys/2), g.opts.FalsePositiveRate)
	if err != nil {
		return nil, err
	}
	f.cancel = cancel
	g.mu.Lock()
	g.next = f
	settled := g.shared == nil || g.view.Load().settled
	g.mu.Unlock()
	if !settled {
		return nil, errLogLost // since the build began
	}
	err = g.source(ctx, func(key []byte) {
		f.bits.AddHash(bloom.Hash(key))
		f.keys.Add(1)
	})
	// A source may stop quietly when ctx ends.
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, fmt.Errorf("scanning the source: %w", err)
	}
	return f, nil
}

func (g *Guard) install(ctx context.Context, f *filter) error {
	// Servers that started together should not all scan together.
	f.due = time.Now().Add(g.opts.RebuildEvery - rand.N(g.opts.RebuildEvery/10+1))
	g.mu.Lock()
	v, intact := *g.view.Load(), g.next == f
	if g.next = nil; intact && g.opts.Mode != Central {
		v.filter = f
		g.view.Store(&v)
	}
	g.mu.Unlock()
	switch {
	case !intact:
		return errLogLost
	case g.opts.Mode == Local:
		return nil
	case g.opts.Mode == Central:
		if err := g.shared.install(ctx, v.epoch, v.position, f.bits.(*bitmap), f.keys.Load()); err != nil {
			return err
		}
	}
	return g.sync(ctx) // for a lease, and the central filter's figures
}
