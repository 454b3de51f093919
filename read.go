package tamis

import (
	"errors"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/txn"
)

// Reader is what a [DB], a [Snapshot], a [Tx] and a [Bucket] have in common. Only this
// package implements it, so it may gain methods. A key that has expired has no value.
type Reader interface {
	// Get returns key's value, or ErrNotFound. The value is the caller's own
	// copy, and is not nil even if it is empty.
	Get(key []byte) ([]byte, error)
	// AppendValue appends key's value to dst, and allocates nothing if that has
	// room. With an error, ErrNotFound included, it returns dst at its old length.
	AppendValue(dst, key []byte) ([]byte, error)
	// GetMany returns the keys' values in their order, all as of one moment, with nil for a
	// key that has none. Each is the caller's own copy. It is faster than a loop of Get,
	// since the keys' waits for memory, and on Linux for the disk, overlap.
	GetMany(keys [][]byte) ([][]byte, error)
	// Has reports whether key has a value.
	Has(key []byte) (bool, error)
	// Expiry returns when key's value expires, the zero time for never, or ErrNotFound.
	Expiry(key []byte) (time.Time, error)
	// Iter returns an iterator over r, which must be closed. It is never nil: a
	// failure shows in its Err.
	Iter(r Range) *Iterator
	// Keys is Iter for the keys alone. The iterator's Value is nil, and it reads no
	// large value. Its ValueLen and Expiry work.
	Keys(r Range) *Iterator
	// Bucket returns the bucket of that name, which needs no creating. It is never nil.
	Bucket(name string) *Bucket
	// Buckets returns the sorted names of the buckets directly inside that hold a key, at any depth.
	Buckets() ([]string, error)

	source() source
}

// source is where a Reader's answers come from: a transaction, or else the
// engine at a snapshot, or else the engine as it is.
type source struct {
	engine   *engine.Engine
	snapshot *engine.Snapshot
	tx       *txn.Tx
	opened   *openIterators // in a View or an Update
}

func (s source) lookup(dst, key []byte, q *engine.Query) ([]byte, error) {
	if s.tx != nil {
		return s.tx.Get(dst, key, q)
	}
	q.At = s.snapshot
	return s.engine.Get(dst, key, q)
}

func (s source) appendValue(dst, key []byte) ([]byte, error) {
	return s.lookup(dst, key, &engine.Query{WantValue: true})
}

func (s source) get(key []byte) ([]byte, error) {
	value, err := s.appendValue([]byte{}, key)
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (s source) getMany(keys [][]byte) ([][]byte, error) {
	if s.tx != nil {
		return s.tx.GetMany(keys)
	}
	return s.engine.GetMany(keys, s.snapshot)
}

func (s source) has(key []byte) (bool, error) {
	_, err := s.lookup(nil, key, &engine.Query{})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (s source) expiry(key []byte) (time.Time, error) {
	var q engine.Query
	_, err := s.lookup(nil, key, &q)
	return timeOf(q.Expiry), err
}

func timeOf(expiry int64) time.Time {
	if expiry == 0 {
		return time.Time{}
	}
	return time.Unix(0, expiry)
}

func (s source) iter(r Range) *Iterator {
	it := &Iterator{engine: s.engine, merged: mergedIterators.Get().(*engine.Iterator)}
	if s.tx != nil {
		it.trail, it.err = s.tx.Iter(it.merged, entry.Range(r))
	} else {
		it.err = s.engine.Iter(it.merged, entry.Range(r), engine.Scan{At: s.snapshot})
	}
	if it.err != nil {
		it.merged = nil
	} else if s.opened != nil {
		s.opened.add(it)
	}
	return it
}

func (s source) keys(r Range) *Iterator {
	it := s.iter(r)
	it.keysOnly = true
	return it
}

func (db *DB) source() source { return source{engine: db.engine} }

// Get returns the caller's own copy of key's value, or ErrNotFound. See [Reader].
func (db *DB) Get(key []byte) ([]byte, error) { return db.source().get(key) }

// AppendValue is Get into the caller's buffer. See [Reader].
func (db *DB) AppendValue(dst, key []byte) ([]byte, error) { return db.source().appendValue(dst, key) }

// GetMany returns the keys' values as of one moment, with nil for none. See [Reader].
func (db *DB) GetMany(keys [][]byte) ([][]byte, error) { return db.source().getMany(keys) }

// Has reports whether key has a value.
func (db *DB) Has(key []byte) (bool, error) { return db.source().has(key) }

// Expiry returns when key's value expires, the zero time for never, or ErrNotFound.
func (db *DB) Expiry(key []byte) (time.Time, error) { return db.source().expiry(key) }

// Iter returns an iterator over r as it is now. Close it.
func (db *DB) Iter(r Range) *Iterator { return db.source().iter(r) }

// Keys is Iter without the values. See [Reader].
func (db *DB) Keys(r Range) *Iterator { return db.source().keys(r) }

// Bucket returns the bucket of that name, for reading and writing.
func (db *DB) Bucket(name string) *Bucket { return newBucket(db.source(), db, nil, name) }

// Buckets returns the sorted names of the outermost buckets that hold a key, at any depth.
func (db *DB) Buckets() ([]string, error) { return db.source().buckets(nil) }
