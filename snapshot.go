package tamis

import (
	"time"

	"github.com/tamisdb/tamis/internal/engine"
)

// Snapshot reads the store as it was at one moment, by whose time it also
// judges expiry. It is safe for concurrent use. Until it is closed, it keeps the
// data that it sees from being compacted away.
type Snapshot struct {
	engine *engine.Engine
	at     *engine.Snapshot
	opened *openIterators // in a View
}

// Snapshot returns the store as it is now. It is never nil; close it.
func (db *DB) Snapshot() *Snapshot { return &Snapshot{engine: db.engine, at: db.engine.Snapshot()} }

// View runs fn on a snapshot, and returns its error. It then closes the snapshot, and the
// iterators that fn has left open, also if fn panics.
func (db *DB) View(fn func(Reader) error) error {
	if fn == nil {
		return errNilFunction
	}
	s := db.Snapshot()
	defer s.Close()
	if err := s.at.Err(); err != nil {
		return err
	}
	s.opened = new(openIterators)
	defer s.opened.closeAll()
	return fn(s)
}

// Close releases the snapshot. Iterators that it opened go on working. It may be called twice.
func (s *Snapshot) Close() error {
	s.at.Close()
	return nil
}

func (s *Snapshot) source() source { return source{engine: s.engine, snapshot: s.at, opened: s.opened} }

// Get returns the caller's own copy of key's value, or ErrNotFound. See [Reader].
func (s *Snapshot) Get(key []byte) ([]byte, error) { return s.source().get(key) }

// AppendValue is Get into the caller's buffer. See [Reader].
func (s *Snapshot) AppendValue(dst, key []byte) ([]byte, error) {
	return s.source().appendValue(dst, key)
}

// GetMany returns the keys' values as of one moment, with nil for none. See [Reader].
func (s *Snapshot) GetMany(keys [][]byte) ([][]byte, error) { return s.source().getMany(keys) }

// Has reports whether key has a value.
func (s *Snapshot) Has(key []byte) (bool, error) { return s.source().has(key) }

// Expiry returns when key's value expires, the zero time for never, or ErrNotFound.
func (s *Snapshot) Expiry(key []byte) (time.Time, error) { return s.source().expiry(key) }

// Iter returns an iterator over r. Close it.
func (s *Snapshot) Iter(r Range) *Iterator { return s.source().iter(r) }

// Keys is Iter without the values. See [Reader].
func (s *Snapshot) Keys(r Range) *Iterator { return s.source().keys(r) }

// Bucket returns the bucket of that name. It refuses writes with ErrReadOnly.
func (s *Snapshot) Bucket(name string) *Bucket { return newBucket(s.source(), nil, nil, name) }

// Buckets returns the sorted names of the outermost buckets that hold a key, at any depth.
func (s *Snapshot) Buckets() ([]string, error) { return s.source().buckets(nil) }
