package txn

import (
	"context"
	"errors"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/keys"
)

const (
	// After freeRuns conflicts, each further run reserves what the last one read, and what it reads itself.
	freeRuns = 2
	// A function that loses in spite of that reads other keys each time. After so many more
	// conflicts it gets the whole ranges of its iterators, and then the whole store.
	conflictsForRanges, conflictsForStore = 2, 4
	// A reservation lasts a few times as long as the last run took.
	minReservation = 20 * time.Millisecond
	maxReservation = 10 * time.Second
)

// An update is one call of Update.
type update struct {
	engine *engine.Engine
	run    commit.Run // the last one, or with its Reservation, the next
	took   time.Duration

	conflicts, reservedConflicts int
}

// Update runs fn in a transaction and commits it, again and again while it conflicts.
//
// The writes that it lost to may still wait for their sync. So a later run reads them
// before they are visible, and its commit shares that sync or the next.
func Update(ctx context.Context, e *engine.Engine, fn func(*Tx) error, w commit.Write) (err error) {
	u := &update{engine: e, run: commit.Run{Ctx: ctx}}
	defer func() { // on every way out, a panic too
		if failure := u.run.Read.Await(); failure != nil {
			err = failure
		}
	}()
	for {
		tx, err := u.begin()
		if err != nil {
			return err
		}
		again, err := u.try(tx, fn, w)
		if !again {
			return err
		}
	}
}

func (u *update) begin() (*Tx, error) {
	if err := u.run.Ctx.Err(); err != nil {
		return nil, err
	}
	if r := u.run.Reservation; r != nil {
		if err := u.engine.Commits.Reserve(u.run.Ctx, r, min(max(4*u.took, minReservation), maxReservation)); err != nil {
			return nil, err
		}
	}
	tx := &Tx{engine: u.engine, run: &u.run}
	if u.conflicts == 0 {
		tx.snapshot = u.engine.TransactionSnapshot()
	} else {
		tx.snapshot, u.run.Read = u.engine.SnapshotAhead()
	}
	return tx, nil
}

// try ends the transaction, also if fn panics.
func (u *update) try(tx *Tx, fn func(*Tx) error, w commit.Write) (again bool, err error) {
	defer tx.Rollback()
	tx.reservation = u.run.Reservation
	if err := tx.snapshot.Err(); err != nil {
		return false, err
	}
	start := time.Now()
	if err := fn(tx); err != nil {
		return false, err
	}
	u.took = time.Since(start)
	if err := u.run.Ctx.Err(); err != nil {
		return false, err
	}
	if err := tx.commit(w); !errors.Is(err, errs.ErrConflict) {
		return false, err
	}
	u.noteConflict(tx)
	return true, nil
}

func (u *update) noteConflict(lost *Tx) {
	u.conflicts++
	if lost.reservation != nil && u.engine.Commits.Release(lost.reservation) {
		u.reservedConflicts++
	}
	if u.conflicts < freeRuns {
		return
	}
	next := commit.NewReservation(lost.writes)
	u.run.Reservation = next
	if u.reservedConflicts >= conflictsForStore {
		next.Add(entry.Range{})
		return
	}
	for _, span := range lost.spans() {
		next.Add(span)
	}
	if u.reservedConflicts >= conflictsForRanges {
		for _, trail := range lost.trails {
			next.Add(trail.bounds)
		}
	}
	for key := range lost.keysRead {
		next.Add(keys.Only([]byte(key)))
	}
}
