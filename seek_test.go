package tamis_test

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// smallCache has room for a few blocks, so that a seek's reads show how many it walks.
func smallCache(fs vfs.FS) tamis.Options {
	return tamis.Options{FS: fs, MemoryBytes: 512 << 10, MemtableBytes: 128 << 10, Durability: tamis.Buffered, Compression: tamis.NoCompression}
}

// bytesToFirst returns the table bytes that it takes to find the first key of a range.
func bytesToFirst(t *testing.T, r tamis.Reader, fs *faultfs.Counter, keys tamis.Range, want []byte) int64 {
	t.Helper()
	synctest.Wait()
	before, it := fs.Bytes(faultfs.Read), r.Iter(keys)
	it.First()
	require.Equal(t, want, it.Key())
	require.NoError(t, it.Close())
	return fs.Bytes(faultfs.Read) - before
}

func TestQueueStaysLevelWithCheapSeeks(t *testing.T) {
	t.Parallel()
	for name, pop := range map[string]func(db *tamis.DB, head int) error{
		"Delete":      func(db *tamis.DB, head int) error { return db.Delete(orderedKey(head)) },
		"DeleteRange": func(db *tamis.DB, head int) error { return db.DeleteRange(keysFromTo(0, head+1)) },
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			const length, valueBytes, seekEvery = 5000, 200, 100
			fs := countedTables()
			db := openStore(t, smallCache(fs))
			putNumbered(t, db, length, orderedKey, valueBytes)
			var peak, seekBytes, seeks int64
			for head := range testkit.Scaled(80_000) {
				must(t, db.Put(orderedKey(head+length), noise(head, valueBytes)))
				must(t, pop(db, head))
				if head%seekEvery == 0 {
					seekBytes += bytesToFirst(t, db, fs, tamis.Range{}, orderedKey(head+1))
					seeks, peak = seeks+1, max(peak, bytesOnDisk(t, fs, tableSuffix))
				}
			}
			t.Logf("at most %.2f bytes for a live one; %d bytes read for a seek", float64(peak)/length/valueBytes, seekBytes/seeks)
			require.Less(t, peak, int64(3*length*valueBytes))
			require.Less(t, seekBytes/seeks, int64(64<<10))
		})
	}
}

func TestSeekOverDeletedKeys(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs, keys := countedTables(), testkit.Scaled(100_000)
		key := func(i int) []byte { return append([]byte("b/"), orderedKey(i)...) }
		db := openStore(t, smallCache(fs))
		putPairs(t, db, "a/1", "c/1")
		putNumbered(t, db, keys, key, 20)
		db = reopenStore(t, db, smallCache(fs))
		coldSeek := bytesToFirst(t, db, fs, tamis.Prefix([]byte("b/")), key(0))
		require.Positive(t, coldSeek)

		holder := db.Snapshot() // keeps the deleted keys in the tables
		for i := range keys {
			must(t, db.Delete(key(i)))
		}
		require.NoError(t, db.Flush())
		require.LessOrEqual(t, bytesToFirst(t, db, fs, between("a/2", string(key(10))), nil), 10*coldSeek, "work past the bound")
		require.NoError(t, holder.Close())

		time.Sleep(10 * time.Second)
		db = reopenStore(t, db, smallCache(fs)) // forgets what earlier seeks learned
		require.LessOrEqual(t, bytesToFirst(t, db, fs, tamis.Prefix([]byte("b/")), nil), 10*coldSeek)
		requirePairs(t, db, "a/1", "c/1")
		require.Less(t, bytesOnDisk(t, fs, tableSuffix), int64(2000))
	})
}

func TestTransactionWithWritesLeapsOverDeletedKeys(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const keys = 5000
		fs := countedTables()
		db := openStore(t, smallCache(fs))
		putNumbered(t, db, keys+2, orderedKey, 200)
		defer db.Snapshot().Close() // keeps the deleted keys in the tables
		for i := range keys {
			must(t, db.Delete(orderedKey(i)))
		}
		require.NoError(t, db.Flush())

		tx := db.Begin()
		defer tx.Rollback()
		require.NoError(t, tx.Put([]byte("elsewhere"), nil))
		walk := bytesToFirst(t, tx, fs, tamis.Range{}, orderedKey(keys))
		require.NoError(t, tx.Delete(orderedKey(keys)))
		require.Less(t, bytesToFirst(t, tx, fs, tamis.Range{}, orderedKey(keys+1)), walk/10)
		require.NoError(t, tx.Put(orderedKey(keys/2), nil))
		bytesToFirst(t, tx, fs, tamis.Range{}, orderedKey(keys/2))
	})
}

const items, itemBytes = 12_000, 300

// storeOfItems keeps its items in tables that outgrow the cache, also once they are deleted.
func storeOfItems(t *testing.T, memoryBytes int64) (*tamis.DB, *faultfs.Counter) {
	fs := countedTables()
	opts := smallCache(fs)
	opts.MemoryBytes, opts.MemtableBytes = memoryBytes, memoryBytes/2
	db := openStore(t, opts)
	putNumbered(t, db, items, orderedKey, itemBytes)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	holder := db.Snapshot()
	t.Cleanup(func() { require.NoError(t, holder.Close()) })
	fs.Reset()
	return db, fs
}

// requireFewReads fails if pops have walked over the items that went before.
func requireFewReads(t *testing.T, fs *faultfs.Counter) {
	t.Helper()
	require.Less(t, fs.Bytes(faultfs.Read)/items, int64(15*itemBytes))
}

func TestPoppingCostsTheSameAfterADeleteInTheTransaction(t *testing.T) {
	t.Parallel()
	for _, head := range []move{moveFirst, moveLast} {
		db, fs := storeOfItems(t, 4<<20)
		last := []byte("none")
		for range items {
			must(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
				err := tx.Delete(last)
				it := tx.Keys(tamis.Range{})
				require.True(t, head.on(it, nil))
				last = bytes.Clone(it.Key())
				return err
			}))
		}
		require.Equal(t, 1, countIn(t, db, tamis.Range{}))
		requireFewReads(t, fs)
	}
}

func TestPoppingCostsTheSameWithIteratorsSideBySide(t *testing.T) {
	t.Parallel()
	const queues, length = 30, items / 30
	db, fs := storeOfItems(t, 1<<20)
	require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
		for range length {
			var heads [queues]*tamis.Iterator
			for i := range heads {
				heads[i] = tx.Keys(keysFromTo(i*length, (i+1)*length))
			}
			for _, it := range heads {
				require.True(t, it.First())
				must(t, errors.Join(tx.Delete(it.Key()), it.Close()))
			}
		}
		return nil
	}))
	requireFewReads(t, fs)
}

func TestPoppingCostsTheSameInEveryShape(t *testing.T) {
	t.Parallel()
	type shape struct {
		queues int
		head   []move
		inTx   bool
	}
	for name, s := range map[string]shape{
		"100 queues":         {100, []move{moveFirst}, false},
		"from the end":       {3, []move{moveLast}, false},
		"after a header":     {3, []move{moveFirst, moveNext}, false},
		"before a trailer":   {3, []move{moveLast, movePrev}, false},
		"in one transaction": {3, []move{moveFirst}, true},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			db, fs := storeOfItems(t, 4<<20)
			length := items / s.queues
			queues, remove := tamis.Reader(db), func(key []byte) error { return db.Delete(key) }
			tx := db.Begin()
			if s.inTx {
				queues, remove = tx, tx.Delete
			}
			for pop := range (length - 1) * s.queues {
				first := pop % s.queues * length
				it := queues.Iter(keysFromTo(first, first+length))
				for _, m := range s.head {
					m.on(it, nil)
				}
				want := first + pop/s.queues + len(s.head) - 1
				if s.head[0] == moveLast {
					want = 2*first + length - 1 - want
				}
				require.Equal(t, orderedKey(want), it.Key())
				must(t, errors.Join(remove(it.Key()), it.Close()))
			}
			require.NoError(t, tx.Commit())
			requireFewReads(t, fs)
		})
	}
}

func TestAShortScanOfASnapshotPassesFewLaterWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const later = 20_000
		fs := countedTables()
		db := openStore(t, smallCache(fs))
		putPairs(t, db, "!1", "!2", "~1", "~2")
		snapshot, tx := db.Snapshot(), db.Begin()
		defer snapshot.Close()
		defer tx.Rollback()
		putNumbered(t, db, later, orderedKey, 100)
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		fs.Reset()
		for _, r := range []tamis.Reader{snapshot, tx} {
			require.Equal(t, 2, countIn(t, r, tamis.Prefix([]byte("!"))))
			it := r.Iter(tamis.Range{Start: []byte("~")})
			require.Len(t, pairsOf(it.Backward()), 2)
			require.NoError(t, it.Close())
		}
		require.Less(t, fs.Bytes(faultfs.Read), int64(later*100/10))
	})
}

func TestOwnDeletesHideNothingFromOthers(t *testing.T) {
	const keys = 100
	for _, m := range []move{moveFirst, moveLast} {
		for _, byRange := range []bool{false, true} {
			db := openStore(t, tamis.Options{})
			putNumbered(t, db, keys, orderedKey, 0)
			tx := db.Begin()
			for i := range keys {
				if byRange {
					must(t, tx.DeleteRange(keysFromTo(i, i+1)))
				} else {
					must(t, tx.Delete(orderedKey(i)))
				}
			}
			own, other := tx.Iter(tamis.Range{}), db.Iter(tamis.Range{})
			require.False(t, m.on(own, nil))
			require.True(t, m.on(other, nil), "%v; by range: %v", m, byRange)
			require.NoError(t, errors.Join(own.Close(), other.Close(), tx.Commit()))
		}
	}
}

// Dead entries gather in the memtable, where no count shows the walk over them.
// So compare the times at -benchtime 2000x and 20000x: they should be alike.
func BenchmarkQueue(b *testing.B) {
	pop := func(r tamis.Reader, keys tamis.Range, to move, remove func(key []byte) error) error {
		it := r.Iter(keys)
		if !to.on(it, nil) {
			return errors.Join(tamis.ErrNotFound, it.Close())
		}
		return errors.Join(remove(it.Key()), it.Close())
	}
	for _, bc := range []struct {
		name   string
		queues int
		head   move
		inTx   bool
	}{{"first", 1, moveFirst, false}, {"last", 1, moveLast, false}, {"first in Update", 1, moveFirst, true}, {"first of 1000", 1000, moveFirst, false}} {
		b.Run(bc.name, func(b *testing.B) {
			db := openStore(b, tamis.Options{Durability: tamis.Buffered})
			for i := 0; b.Loop(); i++ {
				queue, position := []byte{byte(i % bc.queues >> 8), byte(i % bc.queues)}, i
				if bc.head == moveLast {
					position = 99_999_999 - i
				}
				keys := tamis.Prefix(queue)
				must(b, db.Put(append(queue, orderedKey(position)...), nil))
				if bc.inTx {
					must(b, db.Update(b.Context(), func(tx *tamis.Tx) error { return pop(tx, keys, bc.head, tx.Delete) }))
				} else {
					must(b, pop(db, keys, bc.head, func(key []byte) error { return db.Delete(key) }))
				}
			}
		})
	}
}
