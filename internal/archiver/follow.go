package archiver

import (
	"context"
	"errors"
	"time"

	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
)

const (
	// lastPointTime is how long the last point may take, once Follow is told to end.
	lastPointTime = 2 * time.Second
	// Follow prunes this many times in the time that it keeps, and at least once in maxPruneTime.
	prunings     = 10
	maxPruneTime = time.Hour
)

// A follower adds a point at each tick. Bases and pruning run beside it, so that they delay no point.
type follower struct {
	*saver
	keep time.Duration

	points      trouble
	base, prune chore
	prunedAt    time.Time
	newBase     *stream // the result of the base chore
	covered     int64   // the part of changesBytes that it makes needless
}

// Follow adds a point in each interval in which the store has changed, until ctx ends. Unless keep is 0, it prunes.
func Follow(ctx context.Context, e *engine.Engine, to Storage, interval, keep time.Duration) error {
	s, err := newSaver(ctx, e, to)
	if err != nil {
		return err
	}
	defer s.close()
	f := &follower{saver: s, keep: keep}
	defer f.base.stop()
	defer f.prune.stop()
	work, cancel := withGrace(ctx, lastPointTime)
	defer cancel()

	// A first point that fails is most likely a mistake in the settings.
	if err := f.addPoint(work); err != nil {
		return err
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		f.startPruning(ctx)
		select {
		case <-ticker.C:
		case <-e.Life().Done():
			return errs.ErrClosed
		case <-ctx.Done():
			return f.end(work, context.Cause(ctx))
		}
		if err := f.collectChores(); err != nil {
			return err
		}
		if err := f.points.note(f.addPoint(work)); err != nil {
			return err
		}
	}
}

// withGrace returns a context that ends some time after ctx, with the same cause.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel(errors.Join(context.Cause(ctx), errLastPointLate))
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}

var errLastPointLate = errors.New("tamis: there was no time to save the last point")

// end saves a last point. It returns just the cause if that has worked.
func (f *follower) end(work context.Context, cause error) error {
	err := f.addPoint(work)
	switch {
	case err == nil:
		return cause
	case errors.Is(err, cause):
		return err
	}
	return errors.Join(cause, err)
}

func (f *follower) addPoint(ctx context.Context) error {
	m, err := f.now()
	if err != nil {
		return err
	}
	defer m.close()
	if f.cursor != nil && f.cursor.Position() == m.snapshot.Position() {
		return nil
	}
	ended, err := f.exists(ctx, endedName(f.store))
	if err != nil {
		return err
	}
	if ended {
		return f.replaced()
	}
	saved, err := f.save(ctx, m)
	switch {
	case err != nil:
		return err
	case saved.kind == baseKind:
		f.base.stop()
	case f.baseDue() && !f.base.running():
		f.startBase(ctx, *saved, m.snapshot)
		m.snapshot = nil
	}
	return nil
}

// startBase gives a point that has its changes a base too. It takes over the snapshot.
func (f *follower) startBase(ctx context.Context, changes stream, at *engine.Snapshot) {
	f.covered = f.changesBytes
	f.base.start(ctx, func(ctx context.Context) (err error) {
		defer at.Close()
		f.newBase, err = f.saveBase(ctx, changes, at)
		return f.engine.UnlessClosed(err)
	})
}

func (f *follower) collectChores() error {
	done, baseErr := f.base.collect()
	if done {
		f.baseBytes, f.changesBytes = f.newBase.bytes, f.changesBytes-f.covered
	}
	_, pruneErr := f.prune.collect()
	return errors.Join(baseErr, pruneErr)
}

func (f *follower) startPruning(ctx context.Context) {
	if f.keep > 0 && !f.prune.running() && time.Since(f.prunedAt) >= min(f.keep/prunings, maxPruneTime) {
		f.prunedAt = time.Now()
		before := f.prunedAt.Add(-f.keep)
		f.prune.start(ctx, func(ctx context.Context) error { return Prune(ctx, f.storage, before) })
	}
}
