package txn

import (
	"context"
	"errors"
	"time"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
)

// After freeTries conflicts, each further try keeps all other writers out for a
// few times as long as the last one took.
const (
	freeTries = 2
	minTurn   = 20 * time.Millisecond
	maxTurn   = 10 * time.Second
)

// Update runs fn in a transaction and commits it, again and again while it conflicts.
func Update(ctx context.Context, e *engine.Engine, fn func(*Tx) error, w commit.Write) error {
	var took time.Duration
	for try := 0; ; try++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		var turn *commit.Turn
		if try >= freeTries {
			var err error
			turn, err = e.Commits.TakeTurn(ctx, min(max(4*took, minTurn), maxTurn))
			if err != nil {
				return err
			}
		}
		start, tx := time.Now(), Begin(e)
		tx.turn = turn
		if err := tx.run(ctx, fn); err != nil {
			return err
		}
		took = time.Since(start)
		if err := tx.Commit(w); !errors.Is(err, errs.ErrConflict) {
			return err
		}
	}
}

// run rolls back unless fn succeeds, also if it panics.
func (tx *Tx) run(ctx context.Context, fn func(*Tx) error) (err error) {
	succeeded := false
	defer func() {
		if !succeeded {
			tx.Rollback()
		}
	}()
	err = tx.snapshot.Err()
	if err == nil {
		err = fn(tx)
	}
	if err == nil {
		err = ctx.Err()
	}
	succeeded = err == nil
	return err
}
