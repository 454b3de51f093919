package txn

import (
	"errors"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// PutIfAbsent commits w, a single put, unless its key has a value.
func PutIfAbsent(e *engine.Engine, w commit.Write) (added bool, err error) {
	// No snapshot, and at first no watch: a flush meanwhile is rare, and it is cheaper to look again.
	var seq uint64
	var watch *engine.Watch
	w.Validate = func(pending tombstone.Set) error {
		changes, all := e.Unflushed(seq, pending)
		if watch != nil {
			changes, all = watch.InMemory(pending)
		}
		if !all {
			return errOutrun
		}
		changed, err := changes.Key(w.Op.Key)
		if changed {
			return errs.ErrConflict
		}
		return err
	}
	try := func(laterMemtables int) (added bool, err error) {
		seq = e.Commits.Visible()
		if laterMemtables > 0 {
			// What the watch has in tables, the lookup sees.
			watch = e.Watch(seq, laterMemtables)
			defer watch.Close()
		}
		if _, err := e.Get(nil, w.Op.Key, &engine.Query{}); !errors.Is(err, errs.ErrNotFound) {
			return false, err
		}
		err = e.Commits.Commit(&w)
		return err == nil, err
	}
	laterMemtables := 0
	for {
		added, err = try(laterMemtables)
		switch {
		case errors.Is(err, errOutrun):
			laterMemtables = moreMemtables(laterMemtables)
		case !errors.Is(err, errs.ErrConflict):
			return added, err
		}
	}
}
