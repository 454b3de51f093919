package archiver

import (
	"context"
	"errors"
	"time"

	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
)

const (
	// Follow reviews the archive once in this time or, if that is more often, this many times in the time that it keeps.
	maxReviewTime = 10 * time.Minute
	reviews       = 10
)

// A follower adds a point at each tick. Bases and reviews run beside it, so that they delay no point.
type follower struct {
	*saver
	keep   time.Duration
	points trouble

	base    chore
	newBase *stream // its result
	covered int64   // the part of changesBytes that it makes needless

	review     chore
	reviewedAt time.Time
	broken     bool // its result: the last point cannot be restored
}

// Follow adds a point in each interval in which the store has changed, until ctx ends. Unless keep is 0, it prunes.
func Follow(ctx context.Context, e *engine.Engine, to Storage, interval, keep time.Duration) error {
	work, cancel := withGrace(ctx)
	defer cancel()
	s, err := newSaver(work, e, to)
	if err != nil {
		return err
	}
	defer s.close()
	f := &follower{saver: s, keep: keep}
	defer f.base.stop()
	defer f.review.stop()

	// A first point that fails is most likely a mistake in the settings.
	if err := f.addPoint(work); err != nil {
		return err
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		f.startReview(ctx)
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
	if err := f.confirmPlace(ctx); err != nil {
		return err
	}
	saved, err := f.save(ctx, m)
	switch {
	case err != nil:
		return err
	case saved.kind == baseKind:
		f.base.stop()
		f.review.stop() // it is about the points before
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
	if done && f.newBase.id == f.last.id { // a review may prune that point's changes
		f.last = *f.newBase
	}
	done, reviewErr := f.review.collect()
	if done && f.broken {
		f.forgetCursor()
	}
	return errors.Join(baseErr, reviewErr)
}

// confirmPlace fails if the store has been replaced. It has a base made if the last point is
// gone, as when another Save has made a later base, and all before that was pruned.
func (f *follower) confirmPlace(ctx context.Context) error {
	ended, err := f.exists(ctx, endedName(f.store))
	switch {
	case err != nil:
		return err
	case ended:
		return f.replaced()
	case f.cursor == nil:
		return nil
	}
	there, err := f.exists(ctx, f.last.String())
	if err == nil && !there {
		f.forgetCursor()
	}
	return err
}

// startReview looks for all that the last point needs, and prunes.
func (f *follower) startReview(ctx context.Context) {
	period := maxReviewTime
	if f.keep > 0 {
		period = min(f.keep/reviews, period)
	}
	if f.review.running() || time.Since(f.reviewedAt) < period {
		return
	}
	f.reviewedAt = time.Now()
	last, before := f.last, f.reviewedAt.Add(-f.keep)
	f.review.start(ctx, func(ctx context.Context) error {
		x, err := f.index(ctx)
		if err != nil {
			return err
		}
		f.broken = !x.restores(last.id)
		if f.keep == 0 || f.broken {
			return nil
		}
		return f.deleteAll(ctx, x.needless(before))
	})
}
