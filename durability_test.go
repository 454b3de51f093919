package tamis_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// survivors returns how many keys outlast the death of the process, and a power cut.
func survivors(t *testing.T, disk *faultfs.Disk) [2]int {
	count := func(fs vfs.FS) int { return countIn(t, openStore(t, tamis.Options{FS: fs}), tamis.Range{}) }
	return [2]int{count(disk.Kill()), count(disk.PowerCutKeeping(nil, 0))}
}

func TestEachDurabilityCostsAndKeepsWhatItSays(t *testing.T) {
	const writes = 60
	for name, tc := range map[string]struct {
		durability    tamis.Durability
		writes, syncs int64
		survivors     [2]int
	}{
		"Synced":   {tamis.Synced, writes, writes, [2]int{writes, writes}},
		"Written":  {tamis.Written, writes, 0, [2]int{writes, 0}},
		"Buffered": {tamis.Buffered, 0, 0, [2]int{0, 0}},
	} {
		for way, opts := range map[string][]tamis.WriteOption{"for the store": nil, "for the write": {tc.durability}} {
			runOnFakeClock(t, name+" "+way, func(t *testing.T) {
				disk := faultfs.NewDisk()
				fs := faultfs.Count(disk, logSuffix)
				db := openStore(t, tamis.Options{FS: fs, Durability: (tc.durability + tamis.Durability(len(opts))) % 3})
				require.NoError(t, db.Delete(nil, tamis.Synced)) // a log's first sync costs more
				fs.Reset()
				for i := 0; i < writes; i += 4 {
					var b tamis.Batch
					b.Put(orderedKey(i), nil)
					require.NoError(t, db.Apply(&b, opts...))
					require.NoError(t, db.Put(orderedKey(i+1), nil, opts...))
					require.NoError(t, errorOf(db.PutIfAbsent(orderedKey(i+2), nil, opts...)))
					require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error { return tx.Put(orderedKey(i+3), nil) }, opts...))
				}
				require.Equal(t, writes, countIn(t, db, tamis.Range{}))
				require.Equal(t, tc.writes, fs.Calls(faultfs.Write))
				require.Equal(t, tc.syncs, fs.Calls(faultfs.Sync))
				require.EqualValues(t, 1+tc.syncs, db.Stats().Writes.LogSyncs)
				require.Equal(t, tc.survivors, survivors(t, disk))

				time.Sleep(10 * time.Millisecond)
				require.Equal(t, writes, survivors(t, disk)[0])
				for range 2 {
					require.NoError(t, db.Sync())
					require.Equal(t, max(tc.syncs, 1), fs.Calls(faultfs.Sync), "only what is new needs a sync")
				}
				require.Equal(t, [2]int{writes, writes}, survivors(t, disk))
			})
		}
	}
}

func TestLaterCallsMakeEarlierWritesSynced(t *testing.T) {
	for name, call := range map[string]func(*tamis.DB) error{
		"Sync":           (*tamis.DB).Sync,
		"Close":          (*tamis.DB).Close,
		"a Synced write": func(db *tamis.DB) error { return db.Delete(nil, tamis.Synced) },
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			for keys := 100; keys < 200; keys += 7 { // at each stage of a memtable
				disk := faultfs.NewDisk()
				db := openStore(t, tamis.Options{FS: disk, MemtableBytes: 8 << 10})
				putNumbered(t, db, keys, orderedKey, 50)
				require.NoError(t, call(db))
				require.Equal(t, [2]int{keys, keys}, survivors(t, disk))
			}
		})
	}
}

// slowSyncs returns a file system whose log syncs each take a millisecond.
func slowSyncs() *faultfs.Counter {
	return faultfs.Count(faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
		if op.Kind == faultfs.Sync && strings.HasSuffix(op.Name, logSuffix) {
			time.Sleep(time.Millisecond)
		}
		return nil
	}), logSuffix)
}

func TestConcurrentWritersShareSyncs(t *testing.T) {
	const writers, writesEach = 32, 30
	for name, write := range map[string]func(db *tamis.DB, key []byte) error{
		"Put":         func(db *tamis.DB, key []byte) error { return db.Put(key, nil) },
		"PutIfAbsent": func(db *tamis.DB, key []byte) error { return errorOf(db.PutIfAbsent(key, nil)) },
		"Update": func(db *tamis.DB, key []byte) error {
			return db.Update(context.Background(), func(tx *tamis.Tx) error { return addTo(tx, key, 1) })
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			fs := slowSyncs()
			db := openStore(t, tamis.Options{FS: fs})
			fs.Reset()
			inParallel(t, writers, func(writer int) (err error) {
				for i := 0; i < writesEach && err == nil; i++ {
					err = write(db, orderedKey(writer*writesEach+i))
				}
				return err
			})
			t.Logf("%d syncs for %d writes", fs.Calls(faultfs.Sync), writers*writesEach)
			require.Equal(t, writers*writesEach, countIn(t, db, tamis.Range{}))
			require.GreaterOrEqual(t, fs.Calls(faultfs.Sync), int64(writesEach))
			require.LessOrEqual(t, fs.Calls(faultfs.Sync), int64(2*writesEach+2), "each writer waits for two syncs at most")
			require.Less(t, fs.Calls(faultfs.Write), 2*fs.Calls(faultfs.Sync), "one for each sync, and a few that reserve space")
		})
	}
}

func TestWriteThatIsNotVisibleYetStillConflicts(t *testing.T) {
	for name, write := range map[string]func(*tamis.DB) error{
		"Put":         func(db *tamis.DB) error { return db.Put([]byte("k"), []byte("2")) },
		"DeleteRange": func(db *tamis.DB) error { return db.DeleteRange(tamis.Range{}) },
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			db := openStore(t, tamis.Options{FS: slowSyncs()})
			putPairs(t, db, "k=1")
			written := make(chan error)
			go func() { written <- write(db) }()
			synctest.Wait()
			tx := db.Begin()
			requirePairs(t, tx, "k=1")
			require.NoError(t, tx.Put([]byte("result"), nil))
			require.ErrorIs(t, tx.Commit(tamis.Buffered), tamis.ErrConflict)
			require.NoError(t, <-written)
		})
	}
}

func TestWritesAllocateNothing(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates, and makes pools forget")
	}
	const writes = 5000
	db := openStore(t, tamis.Options{Durability: tamis.Buffered})
	key, value := []byte("key"), make([]byte, 100)
	var batch tamis.Batch
	batch.Put(key, value)
	for name, write := range map[string]func() error{
		"Put":         func() error { return db.Put(key, value) },
		"Written Put": func() error { return db.Put(key, value, tamis.Written) },
		"Delete":      func() error { return db.Delete(key) },
		"Apply":       func() error { return db.Apply(&batch) },
	} {
		var err error
		allocations := testing.AllocsPerRun(3, func() {
			for i := 0; i < writes && err == nil; i++ {
				err = write()
			}
		})
		require.NoError(t, err, name)
		require.Less(t, allocations/writes, 0.05, name)
	}
}
