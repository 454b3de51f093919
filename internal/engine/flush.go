package engine

import (
	"context"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/monitor"
)

// Flush returns once all earlier writes are in tables.
func (e *Engine) Flush(ctx context.Context) error {
	seq, err := e.rotate(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := monitor.WithEither(ctx, e.life)
	defer cancel()
	defer e.catalog.Sweep()
	return e.mu.Await(ctx, func() (bool, error) {
		if e.view.Load().Flushed >= seq {
			return true, nil
		}
		return false, e.health.failure
	})
}

// Compact flushes, and rewrites all that is then in r into the last level.
func (e *Engine) Compact(ctx context.Context, r entry.Range) error {
	if err := e.Flush(ctx); err != nil {
		return err
	}
	defer e.catalog.Sweep()
	return e.jobs.Compact(ctx, r)
}

// WaitIdle returns once no flush or compaction is due, counting those that a
// quiet store would start, or when one fails.
func (e *Engine) WaitIdle(ctx context.Context) error {
	if err := e.readable(nil); err != nil || e.Config.ReadOnly {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer e.catalog.Sweep()
	totals := e.Commits.Totals()
	if totals.DeadFrom <= time.Now().UnixNano() || e.worthFlushing(&totals, jobs.Unflushed{Quiet: true}, true) {
		if _, err := e.rotate(ctx); err != nil {
			return err
		}
	}
	return e.jobs.WaitIdle(ctx)
}

// rotate first sits out a stop, in which the pipeline would not heed ctx.
func (e *Engine) rotate(ctx context.Context) (uint64, error) {
	if err := e.Writable(); err != nil {
		return 0, err
	}
	if err := e.jobs.AwaitRoom(ctx, false); err != nil && ctx.Err() != nil {
		return 0, err // the pipeline knows of any other cause
	}
	return e.Commits.Rotate()
}

// flushLoop flushes frozen layers, and after a failure tries to resume until it can.
func (e *Engine) flushLoop() {
	for {
		failure := e.mu.Await(e.life, func() (bool, error) {
			return e.view.Load().oldestFrozen() != nil, e.health.failure
		})
		switch {
		case e.life.Err() != nil || e.closed.Load():
			return
		case failure != nil:
			e.Commits.Refuse(failure) // the last resume may have taken the refusal back
			e.keepResuming()
		default:
			if err := e.flushOldest(); err != nil {
				e.fail(err)
			}
		}
	}
}

// flushAll stops the pipeline, which must be refusing writes, and leaves no layer.
func (e *Engine) flushAll() error {
	last, ok := e.Commits.Stop()
	if ok {
		e.freeze(last)
	}
	for e.view.Load().oldestFrozen() != nil {
		if err := e.flushOldest(); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) flushOldest() error {
	v := e.view.Load()
	l := v.oldestFrozen()
	m := &jobs.Memtable{Keys: l.Table.Keys(), Bytes: l.Size(), Deletes: l.Deletes, Seq: l.Seq, Log: e.endLog(l)}
	if m.Keys > 0 {
		m.Span.Smallest, m.Span.Largest = l.Table.Bounds()
		m.Span = m.Span.Clone() // or the jobs' claims would keep the memtable alive
		m.Entries = l.Table.Versions(l.Seq)
	}
	n := len(v.layers)
	if n > 1 {
		m.NextLog = v.layers[n-2].logID
	}
	if err := e.jobs.Flush(m); err != nil {
		return err
	}
	e.Commits.CloseLog(l.logID)
	return nil
}
