package tamis_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func TestAfterAndBeforeOnlyNarrow(t *testing.T) {
	db := openStore(t, tamis.Options{})
	all := []string{"", "\x00", "a", "a\x00", "b", "\xff"}
	for _, key := range all {
		must(t, db.Put([]byte(key), nil))
	}
	keysIn := func(r tamis.Range) (keys []string) {
		it := db.Keys(r)
		defer it.Close()
		for it.Next() {
			require.NotNil(t, it.Key())
			keys = append(keys, string(it.Key()))
		}
		return keys
	}
	for _, start := range all {
		for _, end := range all {
			r := between(start, end)
			require.Equal(t, r, r.After(nil))
			require.Equal(t, r, r.Before(nil))
			for _, text := range all {
				key := []byte(text)
				after, before := r.After(key), r.Before(key)
				clear(key)
				require.True(t, slices.Equal(slices.DeleteFunc(keysIn(r), func(k string) bool { return k <= text }), keysIn(after)), "%q after %q", r, text)
				require.True(t, slices.Equal(slices.DeleteFunc(keysIn(r), func(k string) bool { return k >= text }), keysIn(before)), "%q before %q", r, text)
			}
		}
	}
}

func TestViewAndUpdateCloseWhatIsLeftOpen(t *testing.T) {
	db, giveUp := openStore(t, tamis.Options{}), errors.New("give up")
	putPairs(t, db, "k")
	for name, run := range map[string]func(func(tamis.Reader) error) error{
		"View": db.View,
		"Update": func(fn func(tamis.Reader) error) error {
			return db.Update(t.Context(), func(tx *tamis.Tx) error { return fn(tx) })
		},
	} {
		var left *tamis.Iterator
		open := func(r tamis.Reader) {
			first := r.Keys(tamis.Range{})
			left = r.Iter(tamis.Range{})
			r.Bucket("b").Iter(tamis.Range{})
			require.True(t, first.Close() == nil && left.Next() && left.Valid())
		}
		require.Same(t, giveUp, run(func(r tamis.Reader) error { open(r); return giveUp }))
		require.Panics(t, func() { _ = run(func(r tamis.Reader) error { open(r); panic(giveUp) }) })
		require.False(t, left.Valid())
		require.Equal(t, tamis.ReaderStats{}, db.Stats().Readers, name)
	}
	require.ErrorIs(t, db.View(nil), tamis.ErrInvalid)
	require.NoError(t, db.Close())
	require.ErrorIs(t, db.View(func(tamis.Reader) error { return nil }), tamis.ErrClosed)
}

func TestABatchListsItsOperationsAndNamesTheWrongOne(t *testing.T) {
	var b tamis.Batch
	b.Put([]byte("a"), []byte("1"), tamis.TTL(time.Hour))
	b.DeleteRange(between("b", "c"))
	copied := b
	b.Put([]byte("wrong"), nil, tamis.TTL(-1))
	b.Delete([]byte("d"))
	require.Equal(t, []tamis.Op{
		{Kind: tamis.OpPut, Key: []byte("a"), Value: []byte("1"), TTL: time.Hour}, {Kind: tamis.OpDeleteRange, Range: between("b", "c")},
	}, slices.Collect(b.All()))
	calls{"Apply": openStore(t, tamis.Options{}).Apply(&b)}.requireAll(t, tamis.ErrInvalid, `operation 3 of the batch, a put of "wrong"`)

	for range b.All() {
		b.Reset()
		b.Put(nil, noise(0, 20)) // over the bytes of the rest
	}
	require.Empty(t, slices.Collect(copied.All()))
}
