package tamis

import (
	"context"
	"iter"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/keys"
)

// Position is a place between two commits in one store's history. Equal positions are the same
// place. The zero value is the start of a store that began empty: not of one that was loaded,
// restored, repaired, checkpointed or upgraded.
type Position struct{ at feed.Position }

// String returns the text of MarshalText.
func (p Position) String() string { return p.at.String() }

// MarshalText returns a short ASCII text, which has a checksum. That of the zero value is "0".
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText takes what MarshalText gave. Anything else is ErrInvalid.
func (p *Position) UnmarshalText(text []byte) error {
	at, err := feed.ParsePosition(string(text))
	if err == nil {
		p.at = at
	}
	return err
}

// Position returns where the snapshot ends, so that [DB.Changes] goes on exactly from there. From
// this call until Close, the store keeps those changes, however many they are. A ReadOnly store cannot:
// there they last only as long as the writer's KeepChangesBytes has them.
func (s *Snapshot) Position() Position {
	s.at.HoldChanges()
	return Position{s.at.Position()}
}

// Change is a piece of a store's history.
type Change struct {
	// Position is its end. Save it, and resume after it.
	Position Position
	// Batch is whole commits, cut to the range, so it may be empty. Its expiries are absolute, and it is the caller's own.
	Batch *Batch
}

// Changes yields the commits after a position, in order and each once. It gives only what no crash
// can take back, and so has recent writes synced. While only other keys are written, it yields an
// empty batch about once a second, to keep the position fresh.
//
// It waits for more until it yields an error, which is the last thing: the cause of ctx's end,
// ErrClosed, that of a failed read, or ErrTooOld if it cannot go on without a gap.
//
// It never holds a writer back. In the writer's process it may fall behind by KeepChangesBytes, four
// memtables or 16 MiB, whichever is most. On a ReadOnly store it follows a writer that sets
// KeepChangesBytes. Call [DB.Refresh] now and then even so, or the store holds its first tables for good.
func (db *DB) Changes(ctx context.Context, r Range, after Position) iter.Seq2[Change, error] {
	bounds := keys.Clone(entry.Range(r))
	deletion := r.deletion() // a range delete may be cut to these bounds
	fault := deletion.Check()
	return func(yield func(Change, error) bool) {
		if fault != nil {
			yield(Change{}, fault)
			return
		}
		for change, err := range db.engine.Changes(ctx, bounds, after.at) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			if !yield(Change{Position{change.Position}, batchOf(change.Ops)}, nil) {
				return
			}
		}
	}
}

// Refresh brings a ReadOnly store up to date with its writer, and reads only what is new. Open
// snapshots, transactions and iterators keep their view. After an error the store is as it was.
// On a writer it does nothing.
func (db *DB) Refresh() error { return db.engine.Refresh() }
