package engine

import (
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// Snapshot is a state of the store that stays readable until Close.
type Snapshot struct {
	pin    pin
	engine *Engine
	closed atomic.Bool
	ahead  bool // it sees writes that were not visible yet

	gaps    atomic.Pointer[gaps.Set] // those of pin, and what its iterators have learned
	ownPuts uint64

	own     *view // in a ReadOnly store
	epochs  manifest.Epochs
	changes atomic.Pointer[feed.Hold]
}

// Snapshot returns the present state.
func (e *Engine) Snapshot() *Snapshot { return e.snapshot(snapshotPin) }

// TransactionSnapshot is Snapshot for one whose Changes will be asked for.
func (e *Engine) TransactionSnapshot() *Snapshot { return e.snapshot(transactionPin) }

// SnapshotAhead is TransactionSnapshot with all writes that have a number, which may yet fail.
func (e *Engine) SnapshotAhead() (s *Snapshot, pending commit.Pending) {
	pending = e.Commits.WithPending(func(seq uint64, deletes tombstone.Set) {
		s = e.TransactionSnapshot()
		s.ahead = seq > s.pin.Seq
		if s.ahead {
			s.pin.advance(seq, deletes)
		}
	})
	return s, pending
}

func (e *Engine) snapshot(kind pinKind) *Snapshot {
	s := &Snapshot{engine: e}
	v := e.pin(&s.pin, kind, nil)
	s.epochs = v.History.Epochs
	if e.Config.ReadOnly {
		s.own = v
	}
	s.gaps.Store(s.pin.gaps)
	return s
}

// Seq returns the number of the last write that the snapshot sees.
func (s *Snapshot) Seq() uint64 { return s.pin.Seq }

// Now returns the time by which the snapshot judges expiry, in Unix nanoseconds.
func (s *Snapshot) Now() int64 { return s.pin.Now }

// Gaps returns those that the store had at the snapshot's moment.
func (s *Snapshot) Gaps() *gaps.Set { return s.pin.gaps }

// Close may be called more than once.
func (s *Snapshot) Close() {
	if !s.closed.Swap(true) {
		s.engine.unpin(&s.pin)
		s.changes.Load().Close()
	}
}

// Err returns ErrClosed once the snapshot or its store is closed.
func (s *Snapshot) Err() error { return s.engine.readable(s) }

func (e *Engine) readable(s *Snapshot) error {
	if e.closed.Load() || s != nil && s.closed.Load() {
		return errs.ErrClosed
	}
	return nil
}
