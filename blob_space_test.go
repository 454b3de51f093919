package tamis_test

import (
	"bytes"
	"cmp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func TestALargeValueIsWrittenTwiceAndThenStaysPut(t *testing.T) {
	const keys = 600
	for _, durability := range []tamis.Durability{tamis.Written, tamis.Buffered} {
		db := openStore(t, tamis.Options{MemtableBytes: 256 << 10, Durability: durability})
		for i := range keys {
			must(t, db.Put(scatteredKey(i), bytes.Repeat(noise(i, 16), largeBytes/16)))
		}
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		s := db.Stats()
		require.Greater(t, s.Writes.Compactions.Count, uint64(1))
		require.Equal(t, s.Blobs.Bytes, s.Blobs.WrittenBytes)
		require.Less(t, s.Blobs.Bytes, s.Writes.UserBytes/3)
		require.Greater(t, s.Writes.LogBytes, s.Writes.UserBytes, "it is compressed only once")
	}
}

func TestCompactLeavesNoDeadValueOnDisk(t *testing.T) {
	const keys, victim = 200, 77
	for name, kill := range map[string]func(*tamis.DB, []byte) error{
		"overwrite":    func(db *tamis.DB, key []byte) error { return db.Put(key, nil) },
		"delete":       func(db *tamis.DB, key []byte) error { return db.Delete(key) },
		"range delete": func(db *tamis.DB, key []byte) error { return db.DeleteRange(tamis.Prefix(key)) },
		"expiry": func(db *tamis.DB, key []byte) error {
			return db.Put(key, noise(victim, largeBytes), tamis.TTL(time.Second))
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			fs := vfs.NewMem()
			db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 512 << 10})
			putNumbered(t, db, keys, scatteredKey, largeBytes)
			require.NoError(t, db.Flush())
			require.NoError(t, kill(db, scatteredKey(victim)))
			require.NoError(t, db.Flush())
			time.Sleep(time.Minute)
			onDisk := func() (found bool) {
				for _, path := range testkit.Files(t, fs, storeDir, "") {
					found = found || bytes.Contains(testkit.ReadFile(t, fs, path), noise(victim, largeBytes))
				}
				return found
			}
			require.True(t, onDisk(), "one value is not worth a collection")
			require.NoError(t, db.Compact(t.Context(), tamis.Prefix(scatteredKey(victim))))
			require.False(t, onDisk())
			s := db.Stats()
			require.Less(t, s.Blobs.WrittenBytes, s.Blobs.Bytes*5/4, "files with no dead value stay")
		})
	}
}

func TestACollectionBringsNothingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 40
		var holding atomic.Bool
		held, release := make(chan struct{}), make(chan struct{})
		opts := tamis.Options{FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && isBlob(op) && holding.Swap(false) {
				close(held)
				<-release
			}
			return nil
		})}
		db := storeOfLargeValues(t, opts, keys)
		holding.Store(true)
		require.NoError(t, db.DeleteRange(keysFromTo(4, keys)))
		<-held // the four that are left have been copied
		require.NoError(t, db.Delete(orderedKey(0)))
		require.NoError(t, db.DeleteRange(keysFromTo(1, 2)))
		putPairs(t, db, "00000002=new")
		require.NoError(t, db.Flush())
		close(release)
		for range 2 {
			require.NoError(t, db.WaitIdle(t.Context()))
			requirePairs(t, db, "00000002=new", "00000003="+string(noise(3, largeBytes)))
			require.Less(t, bytesOnDisk(t, opts.FS, blobSuffix), int64(2*largeBytes))
			db = reopenStore(t, db, opts)
		}
	})
}

func TestSteadyCompactionDoesNotStarveACollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 400
		disk := newMeter(slowByteTime)
		db := openStore(t, tamis.Options{FS: disk, MemtableBytes: 128 << 10, Durability: tamis.Buffered})
		putNumbered(t, db, keys, scatteredKey, largeBytes)
		for i := range keys * 3 / 4 {
			must(t, db.Delete(scatteredKey(i+i/3)))
		}
		for n := range 20_000 { // far faster than the disk
			must(t, db.Put(scatteredKey(keys+n%4000), noise(n, 100)))
		}
		require.Less(t, db.Stats().Blobs.Bytes, int64(keys/4*largeBytes*17/10))
	})
}

func TestACollectionOutlastsAFailingDisk(t *testing.T) {
	for name, fails := range map[string]faultfs.Kind{"reads": faultfs.Read, "writes": faultfs.Write} {
		runOnFakeClock(t, name, func(t *testing.T) {
			const keys = 40
			var failing atomic.Bool
			var failures atomic.Int64
			opts := tamis.Options{FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
				if op.Kind == fails && isBlob(op) && failing.Load() {
					failures.Add(1)
					return syscall.EIO
				}
				return nil
			})}
			db := storeOfLargeValues(t, opts, keys)
			failing.Store(true)
			require.NoError(t, db.DeleteRange(keysFromTo(2, keys)))
			time.Sleep(time.Hour)
			require.Contains(t, db.Stats().LastError, blobSuffix)
			require.Less(t, failures.Load(), int64(100), "the tries get rarer")
			putPairs(t, db, "small=goes on")

			failing.Store(false)
			time.Sleep(time.Hour)
			require.Less(t, bytesOnDisk(t, opts.FS, blobSuffix), int64(3*largeBytes))
			requireNumbered(t, db, 2, orderedKey, largeBytes)
		})
	}
}

// storeWithLargeTables has large values with scattered keys, each with small neighbours. So no one blob file pays for rewriting the tables.
func storeWithLargeTables(t *testing.T, fs vfs.FS, keys, neighbours int) *tamis.DB {
	db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 256 << 10, Durability: tamis.Buffered})
	for i := range keys {
		must(t, db.Put(scatteredKey(i), noise(i, 4096)))
		for n := range neighbours {
			must(t, db.Put(append(scatteredKey(i), byte(n)), noise(keys+i*neighbours+n, 250)))
		}
	}
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	return db
}

func TestAnIdleStoreGoesOnCollectingAfterOneFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 2000
		var armed atomic.Bool
		db := storeWithLargeTables(t, faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Write && isBlob(op) && armed.Swap(false) {
				return syscall.EIO
			}
			return nil
		}), keys, 2)
		armed.Store(true)
		for i := 0; i < keys; i += 2 {
			must(t, db.Delete(scatteredKey(i)))
		}
		time.Sleep(time.Hour)
		require.False(t, armed.Load())
		require.Less(t, db.Stats().Blobs.Bytes, int64(keys/2*4096*13/10))
	})
}

func TestABusyStoreCollectsThoughItsTablesAreLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 2000
		db := storeWithLargeTables(t, vfs.NewMem(), keys, 2)
		writeElsewhere := func(count int) {
			for n := range count {
				must(t, db.Put([]byte{'z', byte(n)}, noise(n, 200)))
				time.Sleep(100 * time.Microsecond)
			}
		}
		writeElsewhere(15_000)
		for i := 0; i < keys; i += 2 {
			must(t, db.Delete(scatteredKey(i)))
		}
		writeElsewhere(40_000)
		require.Less(t, db.Stats().Blobs.Bytes, int64(keys/2*4096*17/10))
	})
}

func TestSmallBlobFilesDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 300
		db := openStore(t, tamis.Options{})
		for i := range keys {
			must(t, db.Put(scatteredKey(i), noise(i, largeBytes)))
			must(t, db.Flush())
		}
		require.NoError(t, db.WaitIdle(t.Context()))
		s := db.Stats()
		require.Less(t, s.Blobs.Files, 60)
		require.Less(t, s.Blobs.WrittenBytes, s.Blobs.Bytes*21/10, "each value is gathered once")
		requireNumbered(t, db, keys, scatteredKey, largeBytes)
	})
}

func TestCompactAppliesAnotherSizeAndCodec(t *testing.T) {
	const keys = 300
	value := func(i int) []byte { return testkit.Prose(testkit.Rand(i), 1000+30*i) }
	fs := vfs.NewMem()
	db := openStore(t, tamis.Options{FS: fs})
	for i := range keys {
		must(t, db.Put(scatteredKey(i), value(i)))
	}
	for _, opts := range []tamis.Options{
		{LargeValueBytes: -1}, {}, {Compression: tamis.Zstd}, {LargeValueBytes: 8000}, {LargeValueBytes: 1, Compression: tamis.NoCompression},
		{LargeValueBytes: -1, Compression: tamis.Zstd}, {},
	} {
		opts.FS, opts.MemtableBytes = fs, 1<<20
		db = reopenStore(t, db, opts)
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		require.NoError(t, db.Check(t.Context()))
		// It has more tables than a fresh store, each with a dictionary. Another codec would differ by 40%.
		require.InEpsilon(t, freshBytes(t, db, opts), dataOnDisk(t, fs), 0.25, "%+v", opts)
		for i := range keys {
			trace, err := db.Explain(scatteredKey(i))
			require.NoError(t, err)
			apart := opts.LargeValueBytes >= 0 && len(value(i)) >= cmp.Or(opts.LargeValueBytes, 4<<10)
			require.Equal(t, apart, strings.HasSuffix(trace.Steps[len(trace.Steps)-1].Table, blobSuffix))
			got, err := db.Get(scatteredKey(i))
			require.True(t, err == nil && bytes.Equal(value(i), got))
		}
	}
}

func TestATrickleMovesFewLargeValues(t *testing.T) {
	t.Parallel()
	const valueBytes = 300
	for name, write := range trickles(valueBytes) {
		runSomeOnFakeClock(t, name, func(t *testing.T) {
			disk := newMeter(0)
			db := openStore(t, tamis.Options{FS: disk, LargeValueBytes: valueBytes})
			putNumbered(t, db, trickleKeys, orderedKey, valueBytes)
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
			disk.reset()
			for n := range int(20 * time.Minute / trickleInterval) {
				must(t, write(db, n))
				time.Sleep(trickleInterval)
			}
			require.Less(t, disk.read().tablesWritten, disk.read().tables/4)
		})
	}
}
