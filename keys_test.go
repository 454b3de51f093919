package tamis_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func TestEmptyValue(t *testing.T) {
	inEachPlace(t, func(db *tamis.DB) {
		require.NoError(t, db.Put([]byte("empty"), []byte{}))
		require.NoError(t, db.Put([]byte("nil"), nil))
	}, func(db *tamis.DB) {
		for _, key := range []string{"empty", "nil"} {
			value, err := db.Get([]byte(key))
			require.NoError(t, err)
			require.Equal(t, []byte{}, value)
		}
		require.ErrorIs(t, errorOf(db.Get([]byte("missing"))), tamis.ErrNotFound)
		requirePairs(t, db, "empty", "nil")
		it := db.Iter(tamis.Range{})
		defer it.Close()
		for _, value := range it.All() {
			require.Equal(t, []byte{}, value, "nil would mean that there is no entry")
		}
	})
}

func TestEmptyKey(t *testing.T) {
	for _, others := range []int{0, 100} {
		write := func(db *tamis.DB) {
			putNumbered(t, db, others, orderedKey, 10)
			putPairs(t, db, "=first")
		}
		inEachPlace(t, write, func(db *tamis.DB) {
			value, err := db.Get(nil)
			require.NoError(t, err)
			require.Equal(t, "first", string(value))
			it := db.Iter(tamis.Range{})
			defer it.Close()
			require.True(t, it.First())
			require.Equal(t, []byte{}, it.Key(), "nil would mean that there is no entry")
			require.Len(t, pairsOf(it.Backward()), others+1)
		})
		inEachPlace(t, func(db *tamis.DB) {
			write(db)
			require.NoError(t, db.Flush())
			require.NoError(t, db.Delete([]byte{}))
		}, func(db *tamis.DB) {
			require.ErrorIs(t, errorOf(db.Get(nil)), tamis.ErrNotFound)
			require.Equal(t, others, countIn(t, db, tamis.Range{}))
		})
	}
}

func TestLongestKeys(t *testing.T) {
	key := func(i int) []byte { return append(bytes.Repeat([]byte{0xff}, maxKeyBytes-1), byte(246+i)) }
	inEachPlace(t, func(db *tamis.DB) {
		putNumbered(t, db, 10, key, 10)
		require.NoError(t, db.DeleteRange(tamis.Range{Start: key(9), End: append(key(9), 0)}))
	}, func(db *tamis.DB) {
		requireNumbered(t, db, 9, key, 10)
		require.Equal(t, 9, countIn(t, db, tamis.Range{}))
		require.Equal(t, 1, countIn(t, db, tamis.Prefix(key(3))))
	})
}

func TestWritesLargerThanTheMemoryBudget(t *testing.T) {
	opts := tamis.Options{FS: vfs.NewMem(), MemoryBytes: 64 << 10}
	db := openStore(t, opts)
	var b tamis.Batch
	for i := range 3000 {
		b.Put(scatteredKey(i), noise(i, 100))
	}
	require.NoError(t, db.Apply(&b))
	putNumbered(t, db, 3, orderedKey, 1<<20)
	for range 2 {
		requireNumbered(t, db, 3000, scatteredKey, 100)
		requireNumbered(t, db, 3, orderedKey, 1<<20)
		db = reopenStore(t, db, opts)
	}
}

func TestBackwardScanOfAPrefix(t *testing.T) {
	for _, following := range [][]string{{"c/1"}, {"b0"}, nil} {
		inEachPlace(t, func(db *tamis.DB) {
			putPairs(t, db, "a/1", "b/2", "b/4")
			require.NoError(t, db.Flush())
			putPairs(t, db, append(following, "b/1", "b/3")...)
		}, func(db *tamis.DB) {
			it := db.Iter(tamis.Prefix([]byte("b/")))
			require.Equal(t, []string{"b/4", "b/3", "b/2", "b/1"}, pairsOf(it.Backward()))
			require.NoError(t, it.Close())
		})
	}
}

func TestPrefixThatEndsInTheLastByte(t *testing.T) {
	inEachPlace(t, func(db *tamis.DB) { putPairs(t, db, "a", "a\xff", "a\xff\xff", "b", "\xff", "\xff\xff\x00") }, func(db *tamis.DB) {
		require.Equal(t, []string{"a\xff", "a\xff\xff"}, pairsIn(t, db, tamis.Prefix([]byte("a\xff"))))
		require.Equal(t, []string{"\xff\xff\x00"}, pairsIn(t, db, tamis.Prefix([]byte("\xff\xff"))))
		require.Len(t, pairsIn(t, db, tamis.Prefix(nil)), 6)
	})
}

func TestIteratorTakesItsOwnKey(t *testing.T) {
	const keys = 2000
	inEachPlace(t, func(db *tamis.DB) {
		for half := range 2 {
			putNumbered(t, db, keys/2, func(i int) []byte { return orderedKey(2*i + half) }, 50)
			require.NoError(t, db.Flush())
		}
	}, func(db *tamis.DB) {
		it, n := db.Iter(tamis.Range{}), keys
		for ok := it.Last(); ok; ok = it.Seek(it.Key()) && it.SeekBefore(it.Key()) {
			n--
			require.Equal(t, orderedKey(n), it.Key())
		}
		require.Zero(t, n)
		require.NoError(t, it.Close())
	})
}

func TestLoopMayBreakAndWrite(t *testing.T) {
	db := openStore(t, tamis.Options{MemtableBytes: 4 << 10})
	putNumbered(t, db, 500, orderedKey, 20)
	it, seen := db.Iter(tamis.Range{}), 0
	for key, value := range it.All() {
		require.NoError(t, db.Put(append(slices.Clone(key), '+'), value))
		require.NoError(t, db.Delete(key))
		seen++
		if seen == 400 {
			break
		}
	}
	require.Equal(t, orderedKey(399), it.Key())
	require.NoError(t, it.Close())
	requireNumbered(t, db, 400, func(i int) []byte { return append(orderedKey(i), '+') }, 20)
	require.Equal(t, 500, countIn(t, db, tamis.Range{}))
}

func TestValuesBelongToTheCaller(t *testing.T) {
	t.Parallel()
	keys, value := testkit.Scaled(10_000), func(i int) []byte { return noise(i, i*i%300) }
	db := openStore(t, tamis.Options{MemoryBytes: 1 << 20, Durability: tamis.Buffered})
	for i := range keys {
		must(t, db.Put(orderedKey(i), value(i)))
	}
	kept := make([][]byte, keys)
	for i := range keys {
		edited, err := db.Get(orderedKey(i))
		must(t, err)
		clear(edited[:cap(edited)])
		kept[i], err = db.Get(orderedKey(i))
		must(t, err)
	}
	putNumbered(t, db, keys, orderedKey, 7)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	requireNumbered(t, db, keys, orderedKey, 7)
	for i := range keys {
		require.Equal(t, value(i), kept[i])
	}
}

func TestIteratorEntryOutlastsOtherWork(t *testing.T) {
	db := openStore(t, tamis.Options{MemoryBytes: 128 << 10})
	putNumbered(t, db, 2000, orderedKey, 100)
	var iterators []*tamis.Iterator
	for i := range 100 {
		iterators = append(iterators, db.Iter(tamis.Range{}))
		require.True(t, iterators[i].Seek(orderedKey(20*i+19)))
	}
	putNumbered(t, db, 2000, orderedKey, 99)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	requireNumbered(t, db, 2000, orderedKey, 99) // turns the cache over
	for i, it := range iterators {
		require.Equal(t, orderedKey(20*i+19), it.Key())
		require.Equal(t, noise(20*i+19, 100), it.Value())
		require.NoError(t, it.Close())
	}
}

func TestWritesCopyTheirArguments(t *testing.T) {
	inEachPlace(t, func(db *tamis.DB) {
		var lent [][]byte
		lend := func(text string) []byte {
			lent = append(lent, []byte(text))
			return lent[len(lent)-1]
		}
		putPairs(t, db, "d1", "d2", "d3", "e")
		var b tamis.Batch
		tx := db.Begin()
		require.NoError(t, db.Put(lend("put"), lend("1"), tamis.Buffered))
		require.NoError(t, db.DeleteRange(tamis.Range{Start: lend("d1"), End: lend("d2")}, tamis.Buffered))
		b.Put(lend("batch"), lend("2"))
		b.DeleteRange(tamis.Range{Start: lend("d2"), End: lend("d3")})
		require.NoError(t, tx.Put(lend("tx"), lend("3")))
		require.NoError(t, tx.Delete(lend("d3")))
		for _, argument := range lent {
			clear(argument)
		}
		require.NoError(t, db.Apply(&b, tamis.Buffered))
		require.NoError(t, tx.Commit(tamis.Buffered))
		b.Reset()
		b.Put([]byte("never applied"), nil)
	}, func(db *tamis.DB) { requirePairs(t, db, "batch=2", "e", "put=1", "tx=3") })
}

func TestBatchIsReusable(t *testing.T) {
	db := openStore(t, tamis.Options{})
	var b tamis.Batch
	b.Put([]byte("key"), []byte("value"))
	b.Delete([]byte("key"))
	require.Equal(t, []int{2, 3 + 5 + 3 + 2*18}, []int{b.Len(), b.Size()})
	b.Put(nil, nil, tamis.TTL(0))
	require.ErrorIs(t, db.Apply(&b), tamis.ErrInvalid)

	b.Reset()
	require.Zero(t, b.Len()+b.Size())
	require.NoError(t, db.Apply(&b))
	b.Put([]byte("k"), nil)
	inParallel(t, 4, func(int) error { return db.Apply(&b) })
	requirePairs(t, db, "k")
}

func TestAppendValueMayOverwriteItsKey(t *testing.T) {
	inEachPlace(t, func(db *tamis.DB) {
		putPairs(t, db, "live=gone", "gone=live")
		require.NoError(t, db.DeleteRange(tamis.Prefix([]byte("g"))))
	}, func(db *tamis.DB) {
		buffer := []byte("live")
		buffer, err := db.AppendValue(buffer[:0], buffer)
		require.NoError(t, err)
		require.Equal(t, "gone", string(buffer))
		require.ErrorIs(t, errorOf(db.AppendValue(buffer[:0], buffer)), tamis.ErrNotFound)
	})
}

func TestBatchWhoseCopyHasChangedIsRefused(t *testing.T) {
	db := openStore(t, tamis.Options{})
	var b tamis.Batch
	b.Put([]byte("first"), []byte("1"))
	kept := b
	require.NoError(t, db.Apply(&kept), "a batch may move")

	b.Reset()
	b.Put([]byte("other"), nil)
	require.ErrorIs(t, db.Apply(&kept), tamis.ErrInvalid)
	kept.Delete([]byte("first"))
	require.ErrorIs(t, db.Apply(&kept), tamis.ErrInvalid)
	kept.Reset()
	kept.Put([]byte("third"), nil)
	require.NoError(t, db.Apply(&b))
	require.NoError(t, db.Apply(&kept))
	requirePairs(t, db, "first=1", "other", "third")
}
