package tamis_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

const (
	compactKeys, compactValueBytes = 4000, 1000
	// compactMemtableBytes makes that a store of over a hundred memtables.
	compactMemtableBytes = 32 << 10
)

// openCompacted returns a store that has that many ordered keys, all in the last level.
func openCompacted(t *testing.T, opts tamis.Options, keys int) *tamis.DB {
	opts.Durability = tamis.Buffered
	db := openStore(t, opts)
	putNumbered(t, db, keys, orderedKey, compactValueBytes)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	require.NoError(t, db.WaitIdle(t.Context()))
	return db
}

// putAgain puts every nth key of a range with the value that it has.
func putAgain(t *testing.T, db *tamis.DB, from, to, nth int) {
	for i := from; i < to; i += nth {
		must(t, db.Put(orderedKey(i), noise(i, compactValueBytes)))
	}
}

// withCores holds until the test ends. The test must not be a parallel one.
func withCores(t *testing.T, cores int) {
	before := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestCompactNeedsLittleSpareDisk(t *testing.T) {
	withCores(t, 2) // each one writes a table
	for name, change := range map[string]func(*testing.T, *tamis.DB){
		"nothing":                func(*testing.T, *tamis.DB) {},
		"the first and last key": func(t *testing.T, db *tamis.DB) { putAgain(t, db, 0, compactKeys, compactKeys-1) },
		"keys all over":          func(t *testing.T, db *tamis.DB) { putAgain(t, db, 0, compactKeys, 23) },
		"range deletes all over": func(t *testing.T, db *tamis.DB) {
			for i := range compactKeys {
				must(t, db.DeleteRange(tamis.Prefix(append(orderedKey(i), '+'))))
			}
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			disk := newMeter(slowByteTime)
			db := openCompacted(t, tamis.Options{FS: disk, MemtableBytes: compactMemtableBytes}, compactKeys)
			change(t, db)
			snapshot := db.Snapshot() // it holds no file
			defer snapshot.Close()
			require.NoError(t, db.Flush())
			disk.reset()
			before := disk.read().tables
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))

			seen := disk.read()
			require.Less(t, seen.peakTables, before*11/10)
			require.InEpsilon(t, before, seen.tablesWritten, 0.25, "each table is written about once")
			requireNumbered(t, db, compactKeys, orderedKey, compactValueBytes)
		})
	}
}

// What dies is too little for the store to go after it unasked.
func TestCompactIsCompleteBesideARunningMerge(t *testing.T) {
	const keys, nth = 1000, 20
	eachDoomed := func(kill func(db *tamis.DB, i int) error) func(*testing.T, *tamis.DB) {
		return func(t *testing.T, db *tamis.DB) {
			for i := 0; i < keys; i += nth {
				must(t, kill(db, i))
			}
		}
	}
	for name, kill := range map[string]func(*testing.T, *tamis.DB){
		"a range delete": func(t *testing.T, db *tamis.DB) { must(t, db.DeleteRange(keysFromTo(1, 1+keys/nth))) },
		"range deletes":  eachDoomed(func(db *tamis.DB, i int) error { return db.DeleteRange(keysFromTo(i, i+1)) }),
		"deletes":        eachDoomed(func(db *tamis.DB, i int) error { return db.Delete(orderedKey(i)) }),
		"expiry": func(t *testing.T, db *tamis.DB) {
			eachDoomed(func(db *tamis.DB, i int) error {
				return db.Put(orderedKey(i), []byte("soon gone"), tamis.TTL(time.Second))
			})(t, db)
			time.Sleep(time.Second)
		},
	} {
		for _, asked := range []bool{false, true} {
			for _, memtableBytes := range []int64{0, 256 << 10} {
				runSomeOnFakeClock(t, fmt.Sprintf("%s/merge was asked for: %v/memtable of %d", name, asked, memtableBytes), func(t *testing.T) {
					var compactions gate
					db := openCompacted(t, tamis.Options{FS: compactions.holding(compaction), MemtableBytes: memtableBytes}, keys)
					defer compactions.open()
					compactions.closed.Store(true)
					for i := 1; i < keys; i += 4 {
						must(t, db.Put(orderedKey(i), noise(-i, compactValueBytes)))
					}
					require.NoError(t, db.Flush())
					if asked {
						go db.Compact(t.Context(), tamis.Range{}) //nolint:errcheck // the end of the test may cancel it
					}
					time.Sleep(10 * time.Second)
					require.Positive(t, compactions.waiting.Load())

					kill(t, db)
					time.AfterFunc(time.Minute, compactions.open)
					require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
					stats := db.Stats()
					require.EqualValues(t, keys-keys/nth, keysInTables(stats))
					require.Zero(t, stats.RangeDeletes)
					require.Equal(t, 1, runsOf(stats))
				})
			}
		}
	}
}

func keysInTables(stats tamis.Stats) (keys uint64) {
	for _, level := range stats.Levels {
		keys += level.Keys
	}
	return keys
}

func TestCompactEndsBesideABusyWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 1000
		db := openCompacted(t, tamis.Options{FS: newMeter(slowByteTime), MemtableBytes: compactMemtableBytes}, keys)
		w := startWriter(db, time.Hour)
		time.Sleep(100 * time.Millisecond)
		before := w.written.Load()
		require.NoError(t, db.DeleteRange(keysFromTo(0, keys)))
		err := db.Compact(t.Context(), tamis.Range{})
		meanwhile := w.written.Load() - before
		w.stopped.Store(true)
		require.NoError(t, <-w.result)
		require.NoError(t, err)
		require.Zero(t, db.Stats().RangeDeletes)
		require.Positive(t, meanwhile)
		require.Less(t, meanwhile, 5*before)
	})
}

func TestCompactionsRunSideBySide(t *testing.T) {
	withCores(t, 4)
	const keys, thinned = 1000, 40
	for _, asked := range []bool{false, true} {
		runOnFakeClock(t, fmt.Sprint("asked for: ", asked), func(t *testing.T) {
			var compactions gate
			db := openCompacted(t, tamis.Options{FS: compactions.holding(compaction), MemtableBytes: 1 << 20}, keys)
			defer compactions.open()
			thinOut := func(from int) {
				for i := from; i < from+thinned; i += 2 {
					must(t, db.DeleteRange(keysFromTo(i, i+1)))
				}
				require.NoError(t, db.Flush())
				if asked {
					go db.Compact(t.Context(), keysFromTo(from, from+thinned)) //nolint:errcheck // the counts tell
				}
				time.Sleep(10 * time.Second)
			}
			compactions.closed.Store(true)
			thinOut(0)
			require.EqualValues(t, 1, compactions.waiting.Load())

			compactions.closed.Store(false) // for those that come later
			before := db.Stats()
			thinOut(keys / 2)
			require.EqualValues(t, 1, compactions.waiting.Load())
			require.Greater(t, db.Stats().Writes.Compactions.Count, before.Writes.Compactions.Count)
			require.EqualValues(t, keys-thinned/2, keysInTables(db.Stats()))

			compactions.open()
			require.NoError(t, db.WaitIdle(t.Context()))
			require.EqualValues(t, keys-thinned, keysInTables(db.Stats()))
			require.Equal(t, keys-thinned, countIn(t, db, tamis.Range{}))
		})
	}
}

func TestLargeCompactionIsSplitAmongTheCores(t *testing.T) {
	const cores, keys = 4, 1000
	withCores(t, cores)
	synctest.Test(t, func(t *testing.T) {
		var compactions gate
		fs := compactions.holding(compaction)
		db := openCompacted(t, tamis.Options{FS: fs, MemtableBytes: 128 << 10}, keys)
		defer compactions.open()
		oldTables, before := testkit.Files(t, fs, storeDir, tableSuffix), db.Stats().Writes.Compactions
		compactions.closed.Store(true)
		putAgain(t, db, 0, keys, 50)
		putPairs(t, db, "~=new")
		compacted := make(chan error, 1)
		go func() { compacted <- db.Compact(t.Context(), tamis.Range{}) }()
		synctest.Wait()
		require.EqualValues(t, cores, compactions.waiting.Load())

		compactions.pass <- struct{}{}
		synctest.Wait()
		require.EqualValues(t, cores, compactions.waiting.Load(), "the next part has begun")
		require.NotSubset(t, testkit.Files(t, fs, storeDir, tableSuffix), oldTables, "a part frees its inputs at once")
		require.Equal(t, before.Count, db.Stats().Writes.Compactions.Count)
		requireNumbered(t, db, keys, orderedKey, compactValueBytes)

		compactions.open()
		require.NoError(t, <-compacted)
		require.Equal(t, before.Count+1, db.Stats().Writes.Compactions.Count, "they were parts of one")
		requireNumbered(t, db, keys, orderedKey, compactValueBytes)
	})
}
