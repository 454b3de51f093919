package tamis_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func openFollower(t *testing.T, fs vfs.FS) *tamis.DB {
	return openStore(t, tamis.Options{FS: readOnlyMount(t, fs), ReadOnly: true, MaxOpenFiles: 1})
}

func TestRefreshFollowsEveryStepOfTheWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 4 << 10, LargeValueBytes: 150, Durability: tamis.Written}
		writer := openStore(t, opts)
		reader, rng := openFollower(t, opts.FS), testkit.Rand(1)
		type old struct {
			snapshot *tamis.Snapshot
			iterator *tamis.Iterator
			pairs    []string
		}
		var olds []old
		for i := range testkit.Scaled(1500) {
			k := rng.IntN(60)
			switch n := rng.IntN(100); {
			case n < 70:
				require.NoError(t, writer.Put(orderedKey(k), noise(i, rng.IntN(200))))
			case n < 88:
				require.NoError(t, writer.Delete(orderedKey(k)))
			case n < 93:
				require.NoError(t, writer.DeleteRange(keysFromTo(k, k+20)))
			case n < 96:
				require.NoError(t, writer.Flush())
			case n < 98:
				require.NoError(t, writer.Compact(t.Context(), tamis.Range{}))
			default:
				writer = reopenStore(t, writer, opts)
			}
			if rng.IntN(4) > 0 {
				continue
			}
			require.NoError(t, reader.Refresh())
			want := pairsIn(t, writer, tamis.Range{})
			requirePairs(t, reader, want...)
			require.Equal(t, errorOf(writer.Get(orderedKey(k))), errorOf(reader.Get(orderedKey(k))))
			require.Equal(t, positionOf(writer), positionOf(reader))
			if rng.IntN(5) == 0 {
				olds = append(olds, old{reader.Snapshot(), reader.Iter(tamis.Range{}), want})
			}
			if len(olds) > 3 {
				o := olds[0]
				olds = olds[1:]
				for _, pair := range o.pairs {
					key, value, _ := strings.Cut(pair, "=")
					got, err := o.snapshot.GetMany([][]byte{[]byte(key)})
					require.NoError(t, err)
					require.Equal(t, value, strings.TrimSuffix(string(got[0]), "="))
					require.NoError(t, errorOf(o.snapshot.Get([]byte(key))))
				}
				require.Equal(t, o.pairs, pairsOf(o.iterator.All()))
				require.NoError(t, o.iterator.Close())
				late := o.snapshot.Iter(tamis.Range{}) // it outlives its snapshot
				require.NoError(t, o.snapshot.Close())
				time.Sleep(time.Second)
				require.Equal(t, o.pairs, pairsOf(late.All()))
				require.NoError(t, late.Close())
			}
		}
		require.NoError(t, reader.Check(t.Context()))
		require.NoError(t, writer.Refresh())
	})
}

func TestRefreshReadsOnlyWhatIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		writer := openStore(t, tamis.Options{FS: mem})
		putNumbered(t, writer, 1000, scatteredKey, 100)
		require.NoError(t, writer.Flush())
		putNumbered(t, writer, 20_000, orderedKey, 100)
		require.NoError(t, writer.Sync())
		fs := faultfs.Count(mem, "")
		reader := openStore(t, tamis.Options{FS: fs, ReadOnly: true})
		require.Greater(t, fs.Bytes(faultfs.Read), int64(2<<20))
		requireNumbered(t, reader, 1000, scatteredKey, 100)
		for i := range 3 {
			fs.Reset()
			if i > 0 {
				putPairs(t, writer, fmt.Sprint("new=", i))
			}
			require.NoError(t, reader.Refresh())
			require.Less(t, fs.Bytes(faultfs.Read), int64(20<<10))
		}
		require.NoError(t, writer.Flush())
		fs.Reset()
		require.NoError(t, reader.Refresh())
		require.Less(t, fs.Bytes(faultfs.Read), int64(20<<10))
		require.Less(t, reader.Stats().Memory.MemtableBytes, int64(20<<10))
		before := reader.Stats().BlockReads
		requireNumbered(t, reader, 1000, scatteredKey, 100)
		require.Less(t, reader.Stats().BlockReads-before, uint64(30), "the old table's blocks stay cached")
	})
}

func TestAReaderHoldsOnlyTheFilesThatItUses(t *testing.T) {
	const keys, valueBytes = 2000, 100
	const liveBytes = keys * (8 + valueBytes)
	for name, tc := range map[string]struct {
		keepUp func(t *testing.T, fs vfs.FS, reader *tamis.DB) *tamis.DB
		holds  bool
	}{
		"it refreshes": {keepUp: func(t *testing.T, _ vfs.FS, reader *tamis.DB) *tamis.DB {
			require.NoError(t, reader.Refresh())
			return reader
		}},
		"it reopens": {keepUp: func(t *testing.T, fs vfs.FS, reader *tamis.DB) *tamis.DB {
			next := openFollower(t, fs)
			require.NoError(t, reader.Close())
			return next
		}},
		"it stays behind": {holds: true, keepUp: func(_ *testing.T, _ vfs.FS, reader *tamis.DB) *tamis.DB { return reader }},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 32 << 10}
			writer := openStore(t, opts)
			putNumbered(t, writer, keys, orderedKey, valueBytes)
			require.NoError(t, writer.Compact(t.Context(), tamis.Range{}))
			reader := openFollower(t, opts.FS)
			for round := range 12 {
				putNumbered(t, writer, keys, orderedKey, valueBytes)
				if round%5 == 4 {
					writer = reopenStore(t, writer, opts)
				}
				require.NoError(t, writer.Compact(t.Context(), tamis.Range{}))
				reader = tc.keepUp(t, opts.FS, reader)
				time.Sleep(time.Second)
				stats, onDisk := writer.Stats(), bytesOnDisk(t, opts.FS, "")
				require.InDelta(t, onDisk, stats.DiskBytes, 16<<10)
				require.Equal(t, tc.holds, stats.Readers.ObsoleteBytes > 0)
				require.Less(t, onDisk-stats.Readers.ObsoleteBytes, int64(liveBytes*1.3))
				require.Less(t, stats.Readers.ObsoleteBytes, int64(liveBytes*1.3))
			}
			requireNumbered(t, reader, keys, orderedKey, valueBytes)

			snapshot := reader.Snapshot()
			require.NoError(t, writer.Compact(t.Context(), tamis.Range{}))
			require.NoError(t, reader.Refresh())
			time.Sleep(time.Second)
			require.Positive(t, writer.Stats().Readers.ObsoleteBytes)
			requireNumbered(t, snapshot, keys, orderedKey, valueBytes)
			require.NoError(t, snapshot.Close())
			time.Sleep(time.Second)
			require.Zero(t, writer.Stats().Readers.ObsoleteBytes)
		})
	}
}

func TestRefreshTakesBackAWriteThatHasFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		mem := vfs.NewMem()
		writer := openStore(t, tamis.Options{FS: faultfs.Wrap(mem, func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && failing.Swap(false) {
				return testkit.ErrInjected
			}
			return nil
		})})
		putPairs(t, writer, "a=1")
		failing.Store(true)
		require.Error(t, writer.Put([]byte("failed"), nil))
		reader := openFollower(t, mem)
		early := reader.Snapshot()
		defer early.Close()
		time.Sleep(time.Second)
		require.NoError(t, reader.Refresh())
		requirePairs(t, reader, "a=1")
		putPairs(t, writer, "b=2") // under the failed write's number
		require.NoError(t, reader.Refresh())
		requirePairs(t, reader, "a=1", "b=2")
		requirePairs(t, early, "a=1", "failed")
		requireTooOld(t, writer, early.Position())
	})
}

func TestAFailedRefreshChangesNothing(t *testing.T) {
	for failAt, struck := int64(1), true; struck; failAt++ {
		synctest.Test(t, func(t *testing.T) {
			mem, countdown := vfs.NewMem(), new(atomic.Int64)
			writer := openStore(t, tamis.Options{FS: mem})
			putPairs(t, writer, "a=1")
			fs := faultfs.Count(faultfs.Wrap(mem, func(op faultfs.Op) error {
				if op.Kind != faultfs.Close && countdown.Add(-1) == 0 {
					return testkit.ErrInjected
				}
				return nil
			}), "")
			reader := openStore(t, tamis.Options{FS: fs, ReadOnly: true})
			for _, flush := range []bool{false, true} {
				before := pairsIn(t, reader, tamis.Range{})
				if flush {
					require.NoError(t, writer.Flush())
				}
				putPairs(t, writer, fmt.Sprint("a=", flush), fmt.Sprint(flush))
				countdown.Store(failAt)
				err := reader.Refresh()
				struck = countdown.Swap(0) <= 0
				if struck {
					require.ErrorIs(t, err, testkit.ErrInjected)
					requirePairs(t, reader, before...)
				}
				require.NoError(t, reader.Refresh())
				requirePairs(t, reader, pairsIn(t, writer, tamis.Range{})...)
			}
			require.NoError(t, reader.Close())
			open, _ := fs.OpenFiles()
			require.Zero(t, open)
		})
	}
}

func TestRefreshRefusesAnotherStore(t *testing.T) {
	fs := vfs.NewMem()
	first := openStore(t, tamis.Options{FS: fs})
	putPairs(t, first, "a=1")
	reader := openFollower(t, fs)
	require.NoError(t, first.Close())
	for _, path := range testkit.Files(t, fs, storeDir, "") {
		require.NoError(t, fs.Remove(path))
	}
	putPairs(t, openStore(t, tamis.Options{FS: fs}), "b=2")
	require.ErrorContains(t, reader.Refresh(), "another store")
	requirePairs(t, reader, "a=1")
}

func TestRefreshBesideALiveWriterAndReaders(t *testing.T) {
	t.Parallel()
	const keys = 200
	for name, tc := range map[string]struct {
		fs  vfs.FS
		dir string
	}{"in memory": {yielding(), storeDir}, "on disk": {vfs.OS(), t.TempDir()}} {
		t.Run(name, func(t *testing.T) {
			opts := tamis.Options{FS: tc.fs, MemtableBytes: 8 << 10}
			require.NoError(t, raiseAndClose(tc.dir, opts, keys, 1))
			reader := openStoreAt(t, tc.dir, tamis.Options{FS: tc.fs, ReadOnly: true, MaxOpenFiles: 1})
			var finished atomic.Int64
			var done atomic.Bool
			inParallel(t, 3, func(worker int) (err error) {
				defer done.Store(true)
				for round := 2; worker == 0 && round < testkit.Scaled(20) && err == nil; round += 3 {
					err = raiseAndClose(tc.dir, opts, keys, round, round+1, round+2)
					finished.Store(int64(round + 2))
				}
				for worker > 0 && !done.Load() && err == nil {
					floor := int(finished.Load())
					err = errors.Join(reader.Refresh(), checkStaircase(reader, keys, floor))
				}
				return err
			})
		})
	}
}
