package tamis

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/txn"
)

// Iterator walks over a range of the store as it was at Iter, by whose time it
// also judges expiry. It is not safe for concurrent use. Until it is closed, it
// keeps the files and memtables of that moment.
//
// Each move stays inside the range, and reports whether it landed on an entry.
// False means the end of the range, or an error: check Err or Close. From off
// either end, a step back lands on the entry at that end. A move reads a large
// value too, so a failure to do that ends the loop.
type Iterator struct {
	current  *entry.Entry
	engine   *engine.Engine
	trail    *txn.Trail       // in a transaction
	merged   *engine.Iterator // nil once closed
	err      error
	prefix   []byte         // of the bucket, if it is in one
	opened   *openIterators // lists it, unless that is nil
	place    int            // in that list
	keysOnly bool
}

var mergedIterators = sync.Pool{New: func() any { return new(engine.Iterator) }}

// First goes to the first entry.
func (it *Iterator) First() bool { return it.Seek(nil) }

// Last goes to the last entry.
func (it *Iterator) Last() bool {
	if !it.usable() {
		return false
	}
	last := it.merged.Last()
	if it.trail != nil {
		it.trail.JumpToLast(last)
	}
	return it.land(last, true)
}

// Seek goes to the first entry at or after key.
func (it *Iterator) Seek(key []byte) bool { return it.seek(key, false) }

// SeekBefore goes to the last entry before key.
func (it *Iterator) SeekBefore(key []byte) bool { return it.seek(key, true) }

// Next goes to the following entry. On a new iterator it is First.
func (it *Iterator) Next() bool {
	if !it.usable() {
		return false
	}
	if it.merged.Unplaced() {
		return it.First()
	}
	return it.land(it.merged.Next(), false)
}

// Prev goes to the preceding entry. On a new iterator it is Last.
func (it *Iterator) Prev() bool {
	if !it.usable() {
		return false
	}
	if it.merged.Unplaced() {
		return it.Last()
	}
	return it.land(it.merged.Prev(), true)
}

func (it *Iterator) usable() bool {
	return it.merged != nil && !it.engine.Closed() || it.stop()
}

func (it *Iterator) stop() bool {
	it.current, it.err = nil, cmp.Or(it.Err(), ErrClosed)
	return false
}

func (it *Iterator) seek(key []byte, before bool) bool {
	if !it.usable() {
		return false
	}
	if it.prefix != nil {
		room := newKeyRoom()
		defer room.release()
		key = room.key(it.prefix, key)
	}
	if it.trail != nil {
		it.trail.JumpTo(key)
	}
	if before {
		return it.land(it.merged.SeekBefore(key), true)
	}
	return it.land(it.merged.Seek(key), false)
}

func (it *Iterator) land(e *entry.Entry, backward bool) bool {
	if it.trail != nil {
		it.trail.Reach(e, backward)
	}
	if e != nil && e.Kind == entry.Reference && !it.keysOnly {
		e = it.merged.Load(e)
	}
	it.current = e
	return e != nil
}

// Valid reports whether the iterator stands on an entry, as its last move did.
func (it *Iterator) Valid() bool { return it.current != nil }

// Key returns the current key, or nil if there is none. It must not be changed,
// and is valid until the iterator moves or closes: keep a [bytes.Clone].
func (it *Iterator) Key() []byte {
	if it.current == nil {
		return nil
	}
	if len(it.current.Key) == 0 {
		return []byte{} // not nil, which Range.After takes for no key
	}
	return it.current.Key[len(it.prefix):]
}

// Value returns the current value, or nil if there is none. It must not be
// changed, and is valid until the iterator moves or closes: keep a [bytes.Clone].
func (it *Iterator) Value() []byte {
	if it.current == nil || it.keysOnly {
		return nil
	}
	return it.current.Value
}

// ValueLen returns the length of the current value, also under Keys, or 0 if there is none.
func (it *Iterator) ValueLen() int {
	if it.current == nil {
		return 0
	}
	return engine.ValueLen(it.current)
}

// Expiry returns when the current value expires, or the zero time for never.
func (it *Iterator) Expiry() time.Time {
	if it.current == nil {
		return time.Time{}
	}
	return timeOf(it.current.Expiry)
}

// All yields the range's keys and values from first to last, each valid as for
// Key and Value. It does not close the iterator; check Err or Close afterwards.
//
// It starts over, whatever Seek came before. For the next page, scan [Range.After].
func (it *Iterator) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for ok := it.First(); ok && yield(it.Key(), it.Value()); ok = it.Next() {
		}
	}
}

// Backward is All, from last to first.
func (it *Iterator) Backward() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for ok := it.Last(); ok && yield(it.Key(), it.Value()); ok = it.Prev() {
		}
	}
}

// Err returns the error that stopped the iterator, if one did. It stays stopped.
func (it *Iterator) Err() error {
	if it.err != nil || it.merged == nil {
		return it.err
	}
	return it.merged.Err()
}

// Close releases the iterator, and returns Err. It may be called twice.
func (it *Iterator) Close() error {
	it.current, it.err = nil, it.Err()
	if it.merged != nil {
		it.merged.Close()
		mergedIterators.Put(it.merged)
		it.merged = nil
		it.opened.remove(it)
	}
	return it.err
}

// openIterators is those that the function of a View or an Update has not closed.
type openIterators struct {
	mu   sync.Mutex
	list []*Iterator
}

func (o *openIterators) add(it *Iterator) {
	o.mu.Lock()
	defer o.mu.Unlock()
	it.opened, it.place = o, len(o.list)
	o.list = append(o.list, it)
}

func (o *openIterators) remove(it *Iterator) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.list[len(o.list)-1]
	o.list[it.place], last.place = last, it.place
	o.list = o.list[:len(o.list)-1]
}

func (o *openIterators) closeAll() {
	o.mu.Lock()
	left := slices.Clone(o.list)
	o.mu.Unlock()
	for _, it := range left {
		_ = it.Close() // the function chose not to ask for its error
	}
}
