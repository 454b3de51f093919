package engine

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
)

// A listener may fall behind by the logs of this many memtables, or by the least, however little history is kept.
const (
	lagMemtables  = 4
	leastLagBytes = 16 << 20
)

// A Change is some whole commits, and their end.
type Change struct {
	Position feed.Position
	Ops      batch.Batch
}

// Changes yields the durable commits after a position, cut to r. It ends only with an error.
func (e *Engine) Changes(ctx context.Context, r entry.Range, after feed.Position) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		ctx, cancel := monitor.WithEither(ctx, e.life)
		defer cancel()
		hold := e.HoldChanges(after.Seq, 0)
		defer hold.Close()
		cursor := feed.NewCursor(e.Dir, after)
		listener := feed.NewListener(e.sourceFor(ctx, cursor), cursor, r)
		defer listener.Close()
		for {
			position, ops, err := listener.Next(ctx)
			if err != nil {
				yield(Change{}, e.UnlessClosed(err))
				return
			}
			hold.Move(position.Seq)
			if !yield(Change{position, ops}, nil) {
				return
			}
		}
	}
}

// UnlessClosed is for the error of a read whose files Close may have taken away.
func (e *Engine) UnlessClosed(err error) error {
	if err != nil && e.closed.Load() {
		return errs.ErrClosed
	}
	return err
}

// HoldChanges keeps the writes after seq as it does for a listener, and that many bytes more. On a ReadOnly store it keeps nothing.
func (e *Engine) HoldChanges(seq uint64, extraBytes int64) *feed.Hold {
	return e.keeper.Hold(seq, max(lagMemtables*e.Config.MemtableBytes, leastLagBytes)+extraBytes)
}

func (e *Engine) sourceFor(ctx context.Context, cursor *feed.Cursor) feed.Source {
	if e.Config.ReadOnly {
		return feed.NewScout(ctx, e.Header(), cursor)
	}
	return writerSource{e}
}

// Header returns what identifies the store, and its recorded options.
func (e *Engine) Header() *manifest.Manifest { return e.view.Load().Header }

// writerSource is the feed.Source of the writer's own process.
type writerSource struct{ *Engine }

func (e writerSource) Outline() (*feed.Outline, error) {
	return e.outlineTo(e.durable()), nil
}

func (e writerSource) Wait(ctx context.Context, seq uint64) {
	e.mu.Lock()
	changed, flushed := e.mu.Changed(), e.view.Load().Flushed
	e.mu.Unlock()
	if flushed >= seq {
		return
	}
	synced := e.Commits.WantSynced(seq)
	if synced == nil {
		return
	}
	select {
	case <-synced:
	case <-changed:
	case <-ctx.Done():
	}
}

func (e *Engine) durable() uint64 { return max(e.Commits.Synced(), e.view.Load().Flushed) }

// outlineTo takes a number that was given out before the call, so that the outline has its log and its epoch.
func (e *Engine) outlineTo(last uint64) *feed.Outline {
	v := e.view.Load()
	return &feed.Outline{History: manifest.History{Epochs: v.History.Epochs, Logs: e.keeper.Logs()}, Mark: v.Header.MarkOf, Last: last}
}

// Position returns where the snapshot ends.
func (s *Snapshot) Position() feed.Position { return feed.PositionOf(s.epochs, s.pin.Seq) }

// HoldChanges keeps the writes after the snapshot until Close.
func (s *Snapshot) HoldChanges() {
	hold := s.engine.keeper.Hold(s.pin.Seq, feed.Unlimited)
	// Close looks for the hold after it has set closed.
	if !s.changes.CompareAndSwap(nil, hold) || s.closed.Load() {
		hold.Close()
	}
}

// Outline waits until no crash can take back what the snapshot sees, and says where the writes up to there are.
func (s *Snapshot) Outline(ctx context.Context) (*feed.Outline, error) {
	e := s.engine
	if e.Config.ReadOnly {
		return s.own.outline(), e.UnlessClosed(e.syncForWriter(s.own))
	}
	ctx, cancel := monitor.WithEither(ctx, e.life)
	defer cancel()
	for e.durable() < s.pin.Seq {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		writerSource{e}.Wait(ctx, s.pin.Seq)
	}
	return e.outlineTo(s.pin.Seq), nil
}

func (v *view) outline() *feed.Outline {
	history := manifest.History{Epochs: v.History.Epochs, Logs: slices.Clip(v.History.Logs)}
	for _, l := range slices.Backward(v.layers) {
		history.Logs = append(history.Logs, manifest.KeptLog{ID: l.logID, First: l.after + 1})
	}
	return &feed.Outline{History: history, Mark: v.Header.MarkOf, Last: v.seq}
}

// syncForWriter syncs what a ReadOnly view was read from, since the writer may never do so. A file that is
// gone has been replaced by durable ones.
func (e *Engine) syncForWriter(v *view) error {
	var names []string
	if v.editsID != 0 {
		names = append(names, storedir.FileName(v.editsID, storedir.EditsSuffix))
	}
	for _, l := range slices.Backward(v.layers) {
		names = append(names, storedir.FileName(l.logID, storedir.LogSuffix))
	}
	for _, name := range names {
		if err := e.Dir.SyncFile(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return e.Dir.Sync()
}

// endLog describes a frozen layer's log for the history. A store that keeps some first syncs it.
func (e *Engine) endLog(l *layer) manifest.KeptLog {
	log := manifest.KeptLog{ID: l.logID, First: l.after + 1, Key: e.keyOf(l), Bytes: l.replayedBytes + e.Commits.LogBytes(l.logID)}
	switch {
	case e.Config.KeepChangesBytes == 0 || l.Seq == l.after:
	case l.replayedBytes > 0:
		// This proves nothing: if a sync failed in the last writer, the system has given those bytes up.
		_ = e.Dir.SyncFile(storedir.FileName(l.logID, storedir.LogSuffix))
	default:
		log.Sound = e.Commits.SyncLog(l.Seq) == nil // the pipeline reports a failure, and the flush saves the writes
	}
	e.keeper.End(log, l.Seq)
	return log
}
