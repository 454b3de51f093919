// Package txn builds serializable transactions on the engine's snapshots.
//
// A transaction reads from a snapshot, notes what it read, and keeps its writes
// to itself. At its commit, in the order of all writes, it fails if anything
// that it read has been written since.
package txn

import (
	"errors"
	"fmt"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// ownSeq is above the numbers of all stored writes, and below those of a transaction's own.
const ownSeq = entry.MaxSeq / 2

// errOutrun means that flushes overtook a commit's watch.
var errOutrun = errors.New("the check for conflicts has to be made again")

// moreMemtables returns how many the next watch keeps. With no more than the
// last, steady writes would outrun it again, for ever.
func moreMemtables(kept int) int { return max(2*kept, 2) }

// Tx is a transaction. It is not safe for concurrent use.
type Tx struct {
	engine   *engine.Engine
	snapshot *engine.Snapshot
	// These are set in an Update, the second only in a run that has one.
	run         *commit.Run
	reservation *commit.Reservation

	writes batch.Batch
	// own holds the first ownBytes of writes, for reading. It is made when first needed.
	own      commit.Layer
	ownBytes int
	// countExpiries has the expiries of the counts in own that are not times yet.
	countExpiries map[string]batch.Expiry

	keysRead map[string]struct{}
	trails   []*Trail
}

// Begin starts a transaction. End it with Commit or Rollback.
func Begin(e *engine.Engine) *Tx { return &Tx{engine: e, snapshot: e.TransactionSnapshot()} }

// Write notes a write. After an error the transaction is as it was.
func (tx *Tx) Write(op *batch.Op) error {
	if err := tx.snapshot.Err(); err != nil {
		return err
	}
	if err := tx.engine.Writable(); err != nil {
		return err
	}
	return tx.writes.Add(op)
}

// overlay returns the transaction's own writes, or nil if it has none.
func (tx *Tx) overlay() *commit.Layer {
	if tx.writes.Len() == 0 {
		return nil
	}
	if tx.own.Table == nil {
		tx.own = commit.NewLayer(ownSeq)
	}
	for data := tx.writes.Data()[tx.ownBytes:]; len(data) > 0; {
		var op batch.Op
		op, data, _ = batch.Next(data)
		tx.noteExpiry(&op)
		op.Expiry = op.Expiry.Resolve(tx.snapshot.Now())
		if op.Kind == batch.Put {
			tx.snapshot.NoteOwnPut(op.Key)
		}
		tx.own.Apply(&op, bloom.Hash(op.Key))
	}
	tx.ownBytes = len(tx.writes.Data())
	return &tx.own
}

// Get is engine.Get, as the transaction sees the store.
func (tx *Tx) Get(dst, key []byte, q *engine.Query) ([]byte, error) {
	if err := tx.snapshot.Err(); err != nil {
		return dst, err
	}
	value, version, own := tx.ownWrite(key)
	if !own {
		tx.noteRead(key)
		q.At = tx.snapshot
		return tx.engine.Get(dst, key, q)
	}
	if !version.Live(tx.snapshot.Now()) {
		return dst, errs.ErrNotFound
	}
	q.Expiry = version.Expiry
	if q.WantValue {
		dst = append(dst, value...)
	}
	return dst, nil
}

// GetMany is engine.GetMany, as the transaction sees the store.
func (tx *Tx) GetMany(wanted [][]byte) ([][]byte, error) {
	if err := tx.snapshot.Err(); err != nil {
		return nil, err
	}
	values := make([][]byte, len(wanted))
	var storedKeys [][]byte
	var places []int
	for i, key := range wanted {
		switch value, version, own := tx.ownWrite(key); {
		case !own:
			tx.noteRead(key)
			storedKeys, places = append(storedKeys, key), append(places, i)
		case version.Live(tx.snapshot.Now()):
			values[i] = append([]byte{}, value...)
		}
	}
	stored, err := tx.engine.GetMany(storedKeys, tx.snapshot)
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		values[place] = stored[i]
	}
	return values, nil
}

// ownWrite returns what the transaction has last done to key, if anything.
func (tx *Tx) ownWrite(key []byte) (value []byte, version entry.Version, found bool) {
	own := tx.overlay()
	if own == nil {
		return nil, version, false
	}
	value, version, found = own.Table.Get(key, bloom.Hash(key), own.Seq)
	if own.Deletes.At(key).Seq > version.Seq {
		return nil, entry.Version{Kind: entry.Delete}, true
	}
	return value, version, found
}

func (tx *Tx) noteRead(key []byte) {
	if tx.keysRead == nil {
		tx.keysRead = map[string]struct{}{}
	}
	tx.keysRead[string(key)] = struct{}{}
	if tx.reservation != nil {
		tx.reservation.Add(keys.Only(key))
	}
}

// Iter is engine.Iter, as the transaction sees the store. The caller reports
// each of the iterator's moves to the trail.
func (tx *Tx) Iter(it *engine.Iterator, bounds entry.Range) (*Trail, error) {
	if err := tx.engine.Iter(it, bounds, engine.Scan{At: tx.snapshot, Overlay: tx.overlay()}); err != nil {
		return nil, err
	}
	trail := &Trail{bounds: keys.Clone(bounds), reservation: tx.reservation}
	tx.trails = append(tx.trails, trail)
	return trail, nil
}

// Commit ends the transaction. w gives the durability and the expiry. A transaction
// with no writes has only read, so unlike an empty batch it leaves the log alone.
func (tx *Tx) Commit(w commit.Write) error {
	defer tx.Rollback()
	return tx.commit(w)
}

func (tx *Tx) commit(w commit.Write) error {
	if err := tx.snapshot.Err(); err != nil || tx.writes.Len() == 0 {
		return err
	}
	w.Batch, w.Run = &tx.writes, tx.run
	if len(tx.keysRead)+len(tx.trails) == 0 {
		return tx.engine.Commits.Commit(&w)
	}
	spans := tx.spans()
	for laterMemtables := 0; ; laterMemtables = moreMemtables(laterMemtables) {
		if err := tx.commitChecked(&w, spans, laterMemtables); !errors.Is(err, errOutrun) {
			return err
		}
	}
}

// commitChecked looks for conflicts in the tables first, while nobody waits for it, and then in memory.
func (tx *Tx) commitChecked(w *commit.Write, spans []entry.Range, laterMemtables int) error {
	watch := tx.engine.Watch(tx.snapshot.Seq(), laterMemtables)
	defer watch.Close()
	flushed, some := watch.InTables()
	if some {
		if err := tx.validate(&flushed, spans); err != nil {
			return err
		}
	}
	w.Validate = func(pending tombstone.Set) error {
		changes, all := watch.InMemory(pending)
		if !all {
			return errOutrun
		}
		return tx.validate(&changes, spans)
	}
	return tx.engine.Commits.Commit(w)
}

// Rollback ends the transaction, unless it has ended.
func (tx *Tx) Rollback() {
	tx.snapshot.Close()
	if tx.reservation != nil {
		tx.engine.Commits.Release(tx.reservation)
	}
	*tx = Tx{engine: tx.engine, snapshot: tx.snapshot}
}

func (tx *Tx) validate(changes *engine.Changes, spans []entry.Range) error {
	for key := range tx.keysRead {
		changed, err := changes.Key([]byte(key))
		if err != nil {
			return err
		}
		if changed {
			return fmt.Errorf("%w: key %.80q was written since it was read", errs.ErrConflict, key)
		}
	}
	for _, r := range spans {
		changed, err := changes.Range(r, tx.snapshot.Gaps())
		if err != nil {
			return err
		}
		if changed {
			return fmt.Errorf("%w: a key in [%.80q, %.80q) was written since that was scanned", errs.ErrConflict, r.Start, r.End)
		}
	}
	return nil
}
