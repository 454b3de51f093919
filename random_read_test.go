package tamis_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func (r *trial) store() *modelledReader {
	return &modelledReader{Reader: r.db, name: "store", data: r.data}
}

func (r *trial) someReader() *modelledReader {
	if len(r.readers) == 0 || r.percent(35) {
		return r.store()
	}
	return oneOf(r.Rand, r.readers...)
}

func (r *trial) keep(reader *modelledReader) {
	r.note("%s: open", reader.name)
	r.readers = append(r.readers, reader)
	if len(r.readers) > 6 {
		r.closeReader()
	}
}

func (r *trial) openSnapshot() {
	s := r.db.Snapshot()
	r.keep(&modelledReader{
		Reader: s, name: fmt.Sprint("snapshot ", len(r.history)), data: slices.Clone(r.data), since: time.Now().UnixNano(), close: s.Close,
	})
}

func (r *trial) openReadOnly() {
	r.ok(r.db.Sync())
	db := r.open(r.dir, true)
	r.keep(&modelledReader{Reader: db, name: fmt.Sprint("read-only ", len(r.history)), data: slices.Clone(r.data), close: db.Close})
}

func (r *trial) closeReader() {
	if len(r.readers) > 0 {
		reader := oneOf(r.Rand, r.readers...)
		r.compareRange(reader, r.keyRange())
		r.drop(reader)
	}
}

// drop closes a reader, and its iterators unless it is a snapshot, which they outlive.
func (r *trial) drop(reader *modelledReader) {
	r.note("%s: close", reader.name)
	if _, outlived := reader.Reader.(*tamis.Snapshot); !outlived {
		r.cursors = slices.DeleteFunc(r.cursors, func(c *modelledIterator) bool {
			if c.owner == reader {
				r.ok(c.Close())
			}
			return c.owner == reader
		})
	}
	r.readers = slices.DeleteFunc(r.readers, func(other *modelledReader) bool { return other == reader })
	r.ok(reader.close())
}

func (r *trial) get() { r.compareKey(r.someReader(), r.nearKey()) }

func (r *trial) getMany() {
	reader := r.someReader()
	keys := make([][]byte, r.IntN(oneOf(r.Rand, 4, 4, 150)))
	for i := range keys {
		keys[i] = []byte(r.nearKey())
		if reader.tx != nil {
			reader.tx.noteGet(string(keys[i]))
		}
	}
	values, err := reader.GetMany(keys)
	r.ok(err)
	require.Len(r.t, values, len(keys))
	for i, key := range keys {
		want, present := reader.data.get(string(key), reader.now())
		if string(values[i]) != want.value || (values[i] != nil) != present {
			r.t.Fatalf("%s: GetMany gave %.12q for key %.60q; want present %v, %.12q", reader.name, values[i], key, present, want.value)
		}
	}
}

func (r *trial) compareKey(reader *modelledReader, key string) {
	if reader.tx != nil {
		reader.tx.noteGet(key)
	}
	want, present := reader.data.get(key, reader.now())
	var err error
	var right bool
	switch r.IntN(5) {
	case 0:
		var has bool
		has, err = reader.Has([]byte(key))
		r.ok(err)
		right = has == present
		if !has {
			err = tamis.ErrNotFound
		}
	case 1:
		var expiry time.Time
		expiry, err = reader.Expiry([]byte(key))
		right = expiry.Equal(want.expiresAt())
	case 2:
		var value []byte
		value, err = reader.AppendValue([]byte("dst"), []byte(key))
		right = string(value) == "dst"+want.value
	default:
		var value []byte
		value, err = reader.Get([]byte(key))
		right = string(value) == want.value && (value != nil) == present
	}
	if !right || present && err != nil || !present && !errors.Is(err, tamis.ErrNotFound) {
		value, _ := reader.Get([]byte(key))
		r.t.Fatalf("%s: key %.60q gave %.12q and error %v; want present %v, %.12q, expiry %d",
			reader.name, key, value, err, present, want.value, want.expiry)
	}
}

func (r *trial) explain() {
	key := r.nearKey()
	_, present := r.data.get(key, time.Now().UnixNano())
	trace, err := r.db.Explain([]byte(key))
	r.ok(err)
	require.Equal(r.t, present, trace.Found, "key %.60q: %+v", key, trace)
	for i, step := range trace.Steps {
		require.Equal(r.t, present && i == len(trace.Steps)-1, step.Outcome == tamis.OutcomeFound, "%+v", trace)
	}
}

func (r *trial) iterate(reader *modelledReader, keys tamis.Range) *modelledIterator {
	it := &modelledIterator{name: fmt.Sprint("iterator ", len(r.history), " of ", reader.name), bounds: spanOf(keys), owner: reader}
	r.note("%s: open on %.40q", it.name, keys)
	open := reader.Iter
	if r.percent(20) {
		open, it.keysOnly = reader.Keys, true
	}
	it.records, it.Iterator = reader.data.live(it.bounds, reader.now()), open(keys)
	clear(keys.Start) // the iterator must have its own copies
	clear(keys.End)
	return it
}

func (r *trial) openIterator() {
	r.cursors = append(r.cursors, r.iterate(r.someReader(), r.keyRange()))
	if len(r.cursors) > 5 {
		i := r.IntN(len(r.cursors))
		r.ok(r.cursors[i].Close())
		r.cursors = slices.Delete(r.cursors, i, i+1)
	}
}

func (r *trial) moveIterator() {
	if len(r.cursors) == 0 {
		return
	}
	it := oneOf(r.Rand, r.cursors...)
	if it.placed {
		r.compareEntry(it, "since its last move")
	}
	for range 1 + r.IntN(6) {
		m, key, times := move(r.IntN(oneOf(r.Rand, 2, 4, 6))), r.nearKey(), 1
		if m <= movePrev {
			times = oneOf(r.Rand, 1, 1, 2, 5, 40)
		}
		r.note("%s: %d times %v, key %.40q", it.name, times, m, key)
		for range times {
			r.step(it, m, key)
		}
	}
}

func (r *trial) step(it *modelledIterator, m move, key string) bool {
	if crossed := it.move(m, key); it.owner.tx != nil {
		it.owner.tx.read = append(it.owner.tx.read, crossed.intersect(it.bounds))
	}
	landed := m.on(it.Iterator, []byte(key))
	r.ok(it.Err())
	if want := r.compareEntry(it, m.String()); landed != want {
		r.t.Fatalf("%s: %v returned %v", it.name, m, landed)
	}
	return landed
}

func (r *trial) compareEntry(it *modelledIterator, when string) (present bool) {
	want, present := it.current()
	rightValue := string(it.Value()) == want.value
	if it.keysOnly {
		rightValue = it.Value() == nil
	}
	if it.Valid() != present || string(it.Key()) != want.key || !rightValue || it.ValueLen() != len(want.value) || !it.Expiry().Equal(want.expiresAt()) {
		r.t.Fatalf("%s, %s: at %.60q = %.12q, expiry %v; want entry %d of %d, %.60q = %.12q, expiry %v", it.name, when,
			it.Key(), it.Value(), it.Expiry(), it.position, len(it.records), want.key, want.value, want.expiresAt())
	}
	return present
}

func (r *trial) scan() { r.compareRange(r.someReader(), r.keyRange()) }

func (r *trial) compareRange(reader *modelledReader, keys tamis.Range) {
	it := r.iterate(reader, keys)
	defer it.Close()
	for direction := oneOf(r.Rand, moveNext, movePrev); r.step(it, direction, ""); {
	}
}

// page reads a range in a View, a few keys at a time.
func (r *trial) page() {
	rest, backward := r.keyRange(), r.percent(50)
	want := r.data.live(spanOf(rest), time.Now().UnixNano())
	step, narrow := moveNext, tamis.Range.After
	if backward {
		step, narrow = movePrev, tamis.Range.Before
		slices.Reverse(want)
	}
	r.ok(r.db.View(func(view tamis.Reader) error {
		for seen, pages := 0, 0; pages < 20; pages++ {
			it := view.Keys(rest) // View closes it
			for range 1 + r.IntN(5) {
				if !step.on(it, nil) {
					require.Len(r.t, want, seen)
					return it.Err()
				}
				require.Equal(r.t, want[seen].key, string(it.Key()))
				rest, seen = narrow(rest, it.Key()), seen+1
			}
		}
		return nil
	}))
}

func (r *trial) compareAll(reader *modelledReader) {
	r.compareRange(reader, tamis.Range{})
	for _, rec := range reader.data {
		r.compareKey(reader, rec.key)
	}
}
