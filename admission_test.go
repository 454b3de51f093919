package tamis_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

// queueWriters starts writers one after the other, and returns a function that
// waits for them and checks their order. Each overwrites a key of the one before.
func queueWriters(t *testing.T, db *tamis.DB) (requireOrder func()) {
	const count = 20
	var writers sync.WaitGroup
	for i := range count {
		var b tamis.Batch
		b.Put(orderedKey(i), orderedKey(i))
		b.Put(orderedKey(i+1), orderedKey(i))
		b.Put([]byte("padding"), noise(i, i%3*(100<<10)))
		writers.Go(func() { assert.NoError(t, db.Apply(&b, tamis.Buffered)) })
		synctest.Wait()
	}
	assert.Zero(t, countIn(t, db, keysFromTo(0, count)), "all of them should be waiting")
	return func() {
		writers.Wait()
		for i := range count {
			value, err := db.Get(orderedKey(i))
			require.NoError(t, err)
			require.Equal(t, string(orderedKey(i)), string(value), "a writer passed the one before it")
		}
	}
}

func TestWritersThatWaitForTheDiskKeepTheirOrder(t *testing.T) {
	for name, slow := range map[string]struct {
		kind   faultfs.Kind
		suffix string
	}{
		"for room":          {faultfs.Sync, tableSuffix},
		"for a new log":     {faultfs.Create, logSuffix},
		"for the log's end": {faultfs.Write, logSuffix},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var opened, stopped atomic.Bool
			release := make(chan struct{})
			fs := faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
				if opened.Load() && op.Kind == slow.kind && strings.HasSuffix(op.Name, slow.suffix) {
					<-release
				}
				return nil
			})
			db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 1 << 20})
			opened.Store(true)
			var filler sync.WaitGroup
			filler.Go(func() {
				for i := 0; !stopped.Load(); i++ {
					assert.NoError(t, db.Put(append([]byte("filler"), orderedKey(i)...), noise(i, 50<<10), tamis.Buffered))
				}
			})
			time.Sleep(time.Minute) // by then it is stuck
			stopped.Store(true)

			requireOrder := queueWriters(t, db)
			close(release)
			filler.Wait()
			requireOrder()
		})
	}
}

func TestLargeBatchesStarveNobody(t *testing.T) {
	for name, call := range map[string]func(*tamis.DB) error{
		"Put":  func(db *tamis.DB) error { return db.Put([]byte("small"), nil, tamis.Buffered) },
		"Sync": (*tamis.DB).Sync,
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			fs := faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
				if op.Kind == faultfs.Sync && strings.HasSuffix(op.Name, tableSuffix) {
					time.Sleep(10 * time.Millisecond)
				}
				return nil
			})
			db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 512 << 10})
			var large tamis.Batch // two do not fit in a memtable
			for i := range 32 {
				large.Put(orderedKey(i), noise(i, 10<<10))
			}
			var applied atomic.Int64
			var stopped atomic.Bool
			var writer sync.WaitGroup
			defer writer.Wait()
			defer stopped.Store(true)
			writer.Go(func() {
				for applied.Load() < 200 && !stopped.Load() {
					assert.NoError(t, db.Apply(&large, tamis.Buffered))
					applied.Add(1)
				}
			})
			for range 10 {
				time.Sleep(time.Millisecond)
				synctest.Wait()
				before := applied.Load()
				require.NoError(t, call(db))
				require.LessOrEqual(t, applied.Load()-before, int64(3), "batches that ended meanwhile")
			}
		})
	}
}

func TestWriteThatChangesNothingMakesEarlierOnesAsDurable(t *testing.T) {
	const keys = 10
	nowhere := between("b", "a")
	for name, write := range map[string]func(*tamis.DB, tamis.Durability) error{
		"an empty batch": func(db *tamis.DB, d tamis.Durability) error { return db.Apply(new(tamis.Batch), d) },
		"an empty range": func(db *tamis.DB, d tamis.Durability) error { return db.DeleteRange(nowhere, d) },
		"an empty range in a transaction": func(db *tamis.DB, d tamis.Durability) error {
			return db.Update(t.Context(), func(tx *tamis.Tx) error { return tx.DeleteRange(nowhere) }, d)
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			for durability, want := range map[tamis.Durability][2]int{
				tamis.Synced:   {keys, keys},
				tamis.Written:  {keys, 0},
				tamis.Buffered: {0, 0},
			} {
				disk := faultfs.NewDisk()
				db := openStore(t, tamis.Options{FS: disk})
				putNumbered(t, db, keys, orderedKey, 10)
				require.NoError(t, write(db, durability))
				require.Equal(t, want, survivors(t, disk), "durability %d", durability)
			}
		})
	}
}

func TestCallsThatOnlyReadLeaveTheLogAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := faultfs.Count(vfs.NewMem(), logSuffix)
		db := openStore(t, tamis.Options{FS: fs})
		putNumbered(t, db, 1, orderedKey, 10)
		fs.Reset()

		require.NoError(t, db.Begin().Commit(tamis.Synced))
		require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error { return errorOf(tx.Get(orderedKey(0))) }, tamis.Synced))
		added, err := db.PutIfAbsent(orderedKey(0), nil, tamis.Synced)
		require.NoError(t, err)
		require.False(t, added)
		require.Zero(t, fs.Calls(faultfs.Write)+fs.Calls(faultfs.Sync))
	})
}
