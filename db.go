package tamis

import (
	"context"
	"fmt"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/txn"
)

// DB is an open store, from [Open]. It is safe for concurrent use. After Close its
// reads and writes give ErrClosed. On a ReadOnly store, calls that would write
// give ErrReadOnly.
type DB struct {
	engine     *engine.Engine
	durability Durability
}

// Open opens the store in dir, and recovers it if the last writer crashed. If
// there is none, it creates one, with dir and its parents. A nil opts gives the defaults.
//
// It returns ErrLocked if the store stays open for writing elsewhere for LockTimeout,
// unless opts say ReadOnly; ErrFormat if dir holds something else; ErrKey if a key is missing; and ErrCorrupt if
// the manifest or a log is damaged. In each of these cases it changes no data. It
// does not read whole tables: [DB.Check] does.
func Open(dir string, opts *Options) (*DB, error) {
	config, err := opts.config(dir)
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(config)
	if err != nil {
		return nil, err
	}
	db := &DB{engine: e}
	if opts != nil {
		db.durability = opts.Durability
	}
	return db, nil
}

// Close makes all writes Synced, and releases the store. Calls that are under
// way finish or return ErrClosed, as do open iterators, snapshots and
// transactions. Close may be called twice, and no call returns before the lock is free.
func (db *DB) Close() error { return db.engine.Close() }

// Put sets key's value, and clears any expiry that it had unless opts give one.
// It copies its arguments, as all writes do.
func (db *DB) Put(key, value []byte, opts ...WriteOption) error {
	return db.write(batch.Op{Kind: batch.Put, Key: key, Value: value}, opts)
}

// PutIfAbsent is Put unless key has a value, in one atomic step. It reports
// whether it wrote. If it finds a value it has only read, and syncs nothing: that
// value is only as durable as its own write asked.
func (db *DB) PutIfAbsent(key, value []byte, opts ...WriteOption) (added bool, err error) {
	w := commit.Write{Op: batch.Op{Kind: batch.Put, Key: key, Value: value}}
	if err := db.prepare(&w, opts); err != nil {
		return false, err
	}
	if err := db.engine.Writable(); err != nil {
		return false, err
	}
	return txn.PutIfAbsent(db.engine, w)
}

// Add adds delta to key's count, in one atomic step, and returns the sum. A count is 8 bytes,
// big-endian and signed, and a key with no value counts from 0. Another length, or an
// overflow, gives ErrInvalid.
//
// The key keeps its expiry. One among opts applies when Add creates the key.
func (db *DB) Add(key []byte, delta int64, opts ...WriteOption) (int64, error) {
	w := commit.Write{Op: batch.Op{Kind: batch.Put, Key: key}}
	if err := db.prepare(&w, opts); err != nil {
		return 0, err
	}
	if err := db.engine.Writable(); err != nil {
		return 0, err
	}
	return txn.Add(db.engine, w, delta)
}

// Delete removes key's value, if it has one.
func (db *DB) Delete(key []byte, opts ...WriteOption) error {
	return db.write(batch.Op{Kind: batch.Delete, Key: key}, opts)
}

// DeleteRange removes all values in r, so Range{} and an empty [Prefix] remove
// everything. It writes one record, however much that covers. Keys in buckets start with
// "\xff\xc1", so a range with no End removes every bucket too.
func (db *DB) DeleteRange(r Range, opts ...WriteOption) error { return db.write(r.deletion(), opts) }

// Apply commits all of b's operations, or none. Later ones win, and b is left as
// it was. An expiry among opts covers the puts that have none of their own. Even
// an empty batch makes all earlier writes as durable as it asks.
func (db *DB) Apply(b *Batch, opts ...WriteOption) error {
	if b == nil {
		return fmt.Errorf("%w: the batch is nil", ErrInvalid)
	}
	w := commit.Write{Batch: &b.ops}
	if err := db.prepare(&w, opts); err != nil {
		return err
	}
	if err := b.fault(); err != nil {
		return err
	}
	return db.engine.Commits.Commit(&w)
}

func (db *DB) write(op batch.Op, opts []WriteOption) error {
	w := commit.Write{Op: op}
	if err := db.prepare(&w, opts); err != nil {
		return err
	}
	return db.engine.Commits.Commit(&w)
}

// prepare checks a write, and applies the options to it.
func (db *DB) prepare(w *commit.Write, opts []WriteOption) error {
	s := settings{durability: db.durability}
	if err := s.apply(opts, true, w.Op.Kind == batch.Put); err != nil {
		return err
	}
	w.Durability, w.Expiry = commit.Durability(s.durability), s.expiry
	return w.Op.Check()
}

// Sync makes all earlier writes Synced.
func (db *DB) Sync() error { return db.engine.Commits.Sync() }

// Flush writes the memtables to tables, and waits for that. Durability does not need it.
func (db *DB) Flush() error { return db.engine.Flush(context.Background()) }

// Compact flushes, and then rewrites the tables that overlap r into the last
// level. That drops all dead data that no snapshot needs, and rebuilds the
// filters with the present options. The store does what is needed of this unasked.
func (db *DB) Compact(ctx context.Context, r Range) error {
	return db.engine.Compact(ctx, entry.Range(r))
}

// WaitIdle returns once no flush or compaction is due, or one has failed. That
// includes the tidying that the store otherwise leaves until writes die down.
func (db *DB) WaitIdle(ctx context.Context) error { return db.engine.WaitIdle(ctx) }

// EstimateBytes returns about how much disk space the keys in r take, to within
// a block for each table. It reads no data block. Dead data counts until it is
// compacted away, and writes count once they are flushed. For an exact size,
// sum up [Iterator.ValueLen] over [DB.Keys].
func (db *DB) EstimateBytes(r Range) (int64, error) { return db.engine.EstimateBytes(entry.Range(r)) }
