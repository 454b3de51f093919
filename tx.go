package tamis

import (
	"context"
	"fmt"
	"time"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/txn"
)

// Tx is a serializable transaction. It reads the store as it was at Begin, with
// its own writes on top, and nobody else sees those before Commit. It is not
// safe for concurrent use. Once it has ended, its methods return ErrClosed.
//
// A write that returns an error is left out, and the transaction goes on.
type Tx struct {
	db     *DB
	tx     *txn.Tx
	opened *openIterators // in an Update
}

var errNilFunction = fmt.Errorf("%w: the function is nil", ErrInvalid)

// Begin starts a transaction. It is never nil. Until Commit or Rollback ends it,
// it keeps data from being compacted away, as a [Snapshot] does.
func (db *DB) Begin() *Tx { return &Tx{db: db, tx: txn.Begin(db.engine)} }

// Update runs fn in a transaction and commits it. On a conflict it runs fn
// again, so fn should have no other effects, and must not end the transaction
// itself. An error from fn or ctx rolls it back, and is returned. A panic in fn
// rolls it back too. Iterators that fn leaves open are closed.
//
// Update makes progress under contention: after two conflicts, the writers of the keys
// that fn reads wait while it runs, for up to four times as long as its last run took,
// but from 20 ms to 10 s. If it keeps losing because it reads other keys each time, all
// writers wait. So fn should write through tx only, and not through db. Update's own
// waits for other writers end with ctx, but not a wait for the log's write or sync.
//
// A second run may read writes that still wait for their sync, so that a hot key shares
// syncs. Update returns only once those are as durable as they asked, or with their error.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error, opts ...WriteOption) error {
	if fn == nil {
		return errNilFunction
	}
	var w commit.Write
	if err := db.prepare(&w, opts); err != nil {
		return err
	}
	opened := new(openIterators)
	return txn.Update(ctx, db.engine, func(tx *txn.Tx) error {
		defer opened.closeAll()
		return fn(&Tx{db, tx, opened})
	}, w)
}

// Commit applies the writes as [DB.Apply] does, and ends the transaction, also
// if it fails. It returns ErrConflict if any other write has changed a key that
// the transaction read, found or not, or a span that one of its iterators
// crossed. A transaction that only reads, or only writes, never conflicts.
//
// A transaction that only reads syncs nothing, whatever opts say. Call [DB.Sync]
// if what it read must be durable.
func (tx *Tx) Commit(opts ...WriteOption) error {
	var w commit.Write
	if err := tx.db.prepare(&w, opts); err != nil {
		tx.Rollback()
		return err
	}
	return tx.tx.Commit(w)
}

// Rollback ends the transaction and drops its writes. It is harmless after Commit.
func (tx *Tx) Rollback() { tx.tx.Rollback() }

// Put sets key's value. Opts may give an expiry.
func (tx *Tx) Put(key, value []byte, opts ...WriteOption) error {
	op, err := putOp(key, value, opts)
	if err != nil {
		return err
	}
	return tx.tx.Write(&op)
}

// Delete removes key's value.
func (tx *Tx) Delete(key []byte) error { return tx.tx.Write(&batch.Op{Kind: batch.Delete, Key: key}) }

// DeleteRange removes all values in r.
func (tx *Tx) DeleteRange(r Range) error {
	op := r.deletion()
	return tx.tx.Write(&op)
}

// Add adds delta to key's count, and returns the sum, as [DB.Add] does. That reads the key.
func (tx *Tx) Add(key []byte, delta int64, opts ...WriteOption) (int64, error) {
	op, err := putOp(key, nil, opts)
	if err != nil {
		return 0, err
	}
	return tx.tx.Add(key, delta, op.Expiry)
}

func (tx *Tx) source() source { return source{engine: tx.db.engine, tx: tx.tx, opened: tx.opened} }

// Get returns the caller's own copy of key's value, or ErrNotFound. See [Reader].
func (tx *Tx) Get(key []byte) ([]byte, error) { return tx.source().get(key) }

// AppendValue is Get into the caller's buffer. See [Reader].
func (tx *Tx) AppendValue(dst, key []byte) ([]byte, error) { return tx.source().appendValue(dst, key) }

// GetMany returns the keys' values as of one moment, with nil for none. See [Reader].
func (tx *Tx) GetMany(keys [][]byte) ([][]byte, error) { return tx.source().getMany(keys) }

// Has reports whether key has a value.
func (tx *Tx) Has(key []byte) (bool, error) { return tx.source().has(key) }

// Expiry returns when key's value expires, the zero time for never, or
// ErrNotFound. For the transaction's own put with a TTL, it counts from Begin.
func (tx *Tx) Expiry(key []byte) (time.Time, error) { return tx.source().expiry(key) }

// Iter returns an iterator over r that sees the transaction's writes so far. Close it.
func (tx *Tx) Iter(r Range) *Iterator { return tx.source().iter(r) }

// Keys is Iter without the values. See [Reader].
func (tx *Tx) Keys(r Range) *Iterator { return tx.source().keys(r) }

// Bucket returns the bucket of that name, whose reads and writes are the transaction's.
func (tx *Tx) Bucket(name string) *Bucket { return newBucket(tx.source(), txWriter{tx}, nil, name) }

// Buckets returns the sorted names of the outermost buckets that hold a key, at any depth.
func (tx *Tx) Buckets() ([]string, error) { return tx.source().buckets(nil) }
