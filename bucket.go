package tamis

import (
	"slices"
	"sync"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/bucket"
)

// Bucket is a named range of the store's keys, inside a [DB], a [Snapshot], a [Tx] or another
// bucket. It takes and gives keys without its name, and its scans leave out the buckets inside it.
// It is cheap to make, and as safe for concurrent use as what it came from.
//
// Any bytes make a name. Names count toward the limit on a key. The store's own methods see
// a bucket's keys as [Bucket.Key] gives them.
//
// Writes are as on what it came from: in a transaction they take no durability,
// and in a snapshot they give ErrReadOnly.
type Bucket struct {
	from   source
	to     writer // nil in a snapshot
	prefix []byte
}

func newBucket(from source, to writer, parent []byte, name string) *Bucket {
	return &Bucket{from, to, bucket.Nest(parent, name)}
}

func (b *Bucket) source() source { return b.from }

// Bucket returns the bucket of that name inside this one.
func (b *Bucket) Bucket(name string) *Bucket { return newBucket(b.from, b.to, b.prefix, name) }

// Buckets returns the sorted names of the buckets directly inside that hold a key, at any depth.
func (b *Bucket) Buckets() ([]string, error) { return b.from.buckets(b.prefix) }

func (s source) buckets(parent []byte) ([]string, error) {
	var names []string
	it := s.keys(Range(bucket.Inner(parent)))
	for it.First(); it.Valid(); {
		name, ok := bucket.NameIn(parent, it.Key())
		if !ok {
			it.Next()
			continue
		}
		names = append(names, name)
		it.Seek(bucket.All(bucket.Nest(parent, name)).End)
	}
	if err := it.Close(); err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// Key returns the store's own key for one of the bucket's, as a [Batch] or [DB.Explain] needs it.
func (b *Bucket) Key(key []byte) []byte { return slices.Concat(b.prefix, key) }

// Range returns the store's own range for the bucket and those inside it, as [DB.EstimateBytes] or [DB.Compact] needs it.
func (b *Bucket) Range() Range { return Range(bucket.All(b.prefix)) }

// Get returns the caller's own copy of key's value, or ErrNotFound. See [Reader].
func (b *Bucket) Get(key []byte) ([]byte, error) {
	room := newKeyRoom()
	defer room.release()
	return b.from.get(room.key(b.prefix, key))
}

// AppendValue is Get into the caller's buffer. See [Reader].
func (b *Bucket) AppendValue(dst, key []byte) ([]byte, error) {
	room := newKeyRoom()
	defer room.release()
	return b.from.appendValue(dst, room.key(b.prefix, key))
}

// GetMany returns the keys' values as of one moment, with nil for none. See [Reader].
func (b *Bucket) GetMany(keys [][]byte) ([][]byte, error) {
	room := newKeyRoom()
	defer room.release()
	for _, key := range keys {
		room.keys = append(room.keys, room.key(b.prefix, key))
	}
	return b.from.getMany(room.keys)
}

// Has reports whether key has a value.
func (b *Bucket) Has(key []byte) (bool, error) {
	room := newKeyRoom()
	defer room.release()
	return b.from.has(room.key(b.prefix, key))
}

// Expiry returns when key's value expires, the zero time for never, or ErrNotFound.
func (b *Bucket) Expiry(key []byte) (time.Time, error) {
	room := newKeyRoom()
	defer room.release()
	return b.from.expiry(room.key(b.prefix, key))
}

// Iter returns an iterator over the bucket's own keys in r. Close it.
func (b *Bucket) Iter(r Range) *Iterator {
	room := newKeyRoom()
	defer room.release()
	it := b.from.iter(room.bounds(b.prefix, r))
	it.prefix = b.prefix
	return it
}

// Keys is Iter without the values. See [Reader].
func (b *Bucket) Keys(r Range) *Iterator {
	it := b.Iter(r)
	it.keysOnly = true
	return it
}

// A keyRoom holds the store's keys for one call on a bucket, so that the call need not allocate them.
type keyRoom struct {
	bytes []byte
	keys  [][]byte
}

var keyRooms = sync.Pool{New: func() any { return new(keyRoom) }}

func newKeyRoom() *keyRoom { return keyRooms.Get().(*keyRoom) }

func (k *keyRoom) key(prefix, key []byte) []byte {
	start := len(k.bytes)
	k.bytes = append(append(k.bytes, prefix...), key...)
	return slices.Clip(k.bytes[start:])
}

func (k *keyRoom) bounds(prefix []byte, r Range) Range {
	var stored entry.Range
	k.bytes, stored = bucket.AppendRange(k.bytes, prefix, entry.Range(r))
	return Range(stored)
}

func (k *keyRoom) release() {
	const keptBytes = 1 << 20
	if cap(k.bytes) <= keptBytes {
		k.bytes, k.keys = k.bytes[:0], k.keys[:0]
		keyRooms.Put(k)
	}
}
