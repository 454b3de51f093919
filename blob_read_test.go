package tamis_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// largeBytes is a length that the default options keep apart.
const largeBytes = 16 << 10

// storeOfLargeValues has n of them, of putNumbered's kind, and none in its cache.
func storeOfLargeValues(t *testing.T, opts tamis.Options, n int) *tamis.DB {
	db := openStore(t, opts)
	putNumbered(t, db, n, orderedKey, largeBytes)
	return reopenStore(t, db, opts)
}

func TestOnlyAReadOfALargeValueTouchesIt(t *testing.T) {
	const keys = 50
	fs := faultfs.Count(vfs.NewMem(), blobSuffix)
	db := storeOfLargeValues(t, tamis.Options{FS: fs}, keys)
	neighbour := append(orderedKey(7), '+')
	require.NoError(t, db.Put(neighbour, []byte("small")))
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))

	snapshot, tx := db.Snapshot(), db.Begin()
	for _, r := range []tamis.Reader{db, snapshot, tx} {
		for i := range keys {
			has, err := r.Has(orderedKey(i))
			require.True(t, has && err == nil)
			require.NoError(t, errorOf(r.Expiry(orderedKey(i))))
		}
		require.NoError(t, errorOf(r.Get(neighbour)))
		it, total := r.Keys(tamis.Range{}), 0
		for _, value := range it.All() {
			require.Nil(t, value)
			require.Nil(t, it.Value())
			total += it.ValueLen()
		}
		require.NoError(t, it.Close())
		require.Equal(t, keys*largeBytes+len("small"), total)
		require.Zero(t, it.ValueLen())
	}
	added, err := db.PutIfAbsent(orderedKey(1), nil)
	require.True(t, !added && err == nil)
	require.NoError(t, tx.Put(neighbour, nil))
	require.NoError(t, tx.Commit())
	require.NoError(t, db.DeleteRange(keysFromTo(0, 1)))
	require.ErrorIs(t, errorOf(db.Get(orderedKey(0))), tamis.ErrNotFound)
	require.NoError(t, errorOf(db.EstimateBytes(keysFromTo(3, 9))))
	require.Zero(t, fs.Calls(faultfs.Read))

	for range 2 {
		require.NoError(t, errorOf(db.Get(orderedKey(1))))
		require.EqualValues(t, 1, fs.Calls(faultfs.Read), "one read, and then the cache")
	}
}

func TestALargeValueMayLandOnItsOwnKey(t *testing.T) {
	db := storeOfLargeValues(t, tamis.Options{FS: vfs.NewMem()}, 2)
	buffer := make([]byte, 0, largeBytes)
	for range 2 { // from the file, and from the cache
		value, err := db.AppendValue(buffer, append(buffer, orderedKey(1)...))
		require.NoError(t, err)
		require.Equal(t, noise(1, largeBytes), value)
	}
	if !testkit.Race {
		key := orderedKey(1)
		require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = db.AppendValue(buffer, key) }))
	}
}

func TestExplainAndStatsShowLargeValues(t *testing.T) {
	const keys = 20
	fs := vfs.NewMem()
	db := openStore(t, tamis.Options{FS: fs})
	putNumbered(t, db, keys, orderedKey, largeBytes)
	require.NoError(t, db.Flush())
	size, s := bytesOnDisk(t, fs, blobSuffix), db.Stats()
	require.Equal(t, tamis.BlobStats{Files: 1, Bytes: size, WrittenBytes: size}, s.Blobs)
	require.Greater(t, s.DiskBytes, size)
	require.InDelta(t, 2, s.Writes.Amplification, 0.05)

	file := filepath.Base(testkit.Files(t, fs, storeDir, blobSuffix)[0])
	for _, reads := range []int{1, 0} {
		trace, err := db.Explain(orderedKey(3))
		require.True(t, trace.Found && err == nil)
		last := trace.Steps[len(trace.Steps)-2:]
		require.Equal(t, tamis.OutcomeKeptApart, last[0].Outcome)
		require.Equal(t, tamis.TraceStep{Level: last[0].Level, Table: file, Outcome: tamis.OutcomeFound, BlockReads: reads}, last[1])
	}

	require.NoError(t, db.Delete(orderedKey(0)))
	require.NoError(t, db.Flush())
	require.InEpsilon(t, size/keys, db.Stats().Blobs.DeadBytes, 0.2)
}

func TestEstimateBytesCountsLargeValues(t *testing.T) {
	const keys, valueBytes = 4000, 1000
	db := openStore(t, tamis.Options{LargeValueBytes: valueBytes})
	putNumbered(t, db, keys, orderedKey, valueBytes)
	for i := range 10 * keys {
		must(t, db.Put(orderedKey(keys+i), nil, tamis.Buffered))
	}
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	estimate := func(r tamis.Range) int64 {
		size, err := db.EstimateBytes(r)
		require.NoError(t, err)
		return size
	}
	require.InEpsilon(t, db.Stats().DiskBytes, estimate(tamis.Range{}), 0.001)
	for _, part := range [][2]int{{0, keys / 2}, {1234, 1567}, {3900, keys}} {
		require.InDelta(t, (part[1]-part[0])*valueBytes, estimate(keysFromTo(part[0], part[1])), keys*valueBytes/32, "%v", part)
	}
	require.Less(t, estimate(keysFromTo(2*keys, 3*keys)), int64(keys*valueBytes/32))
}

func TestReadsOfLargeValuesFromAColdDisk(t *testing.T) {
	const keys = 256
	disk := newColdDisk(vfs.NewMem())
	opts := tamis.Options{FS: disk, MemtableBytes: 1 << 20}
	db := openStore(t, opts)
	putNumbered(t, db, keys, scatteredKey, largeBytes)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	reopen := func() {
		db = reopenStore(t, db, opts)
		it := db.Keys(tamis.Range{})
		require.Len(t, pairsOf(it.All()), keys)
		require.NoError(t, it.Close())
	}

	reopen()
	cost := disk.during(false, func() {
		values, err := db.GetMany(numberedKeys(64, scatteredKey))
		require.NoError(t, err)
		require.Equal(t, numberedKeys(64, func(i int) []byte { return noise(i, largeBytes) }), values)
	})
	require.LessOrEqual(t, cost.waits, 2, "GetMany asks for all values before it waits")

	reopen()
	cost = disk.during(false, func() { require.Equal(t, keys, countIn(t, db, tamis.Range{})) })
	require.Less(t, cost.waits, keys/8, "a scan fetches ahead in each file")
}

// damageValue flips a bit in the file that has putNumbered's ith value, and returns that file.
func damageValue(t *testing.T, fs vfs.FS, i int) string {
	for _, path := range testkit.Files(t, fs, storeDir, blobSuffix) {
		data := testkit.ReadFile(t, fs, path)
		if at := bytes.Index(data, noise(i, largeBytes)); at >= 0 {
			data[at+100] ^= 1
			testkit.WriteFile(t, fs, path, data)
			return path
		}
	}
	require.FailNow(t, "no blob file has the value")
	return ""
}

func TestADamagedLargeValueFailsOnlyItsKey(t *testing.T) {
	runOnFakeClock(t, "", func(t *testing.T) {
		const keys, damaged = 40, 11
		opts := tamis.Options{FS: vfs.NewMem()}
		require.NoError(t, storeOfLargeValues(t, opts, keys).Close())
		path := damageValue(t, opts.FS, damaged)
		db := openStore(t, opts)
		requireDamage := func(err error) {
			t.Helper()
			require.ErrorIs(t, err, tamis.ErrCorrupt)
			require.ErrorContains(t, err, path+" at offset ")
		}
		requireOthers := func(upTo int) {
			t.Helper()
			for i := range upTo {
				value, err := db.Get(orderedKey(i))
				if i == damaged {
					requireDamage(err)
				} else {
					require.Equal(t, noise(i, largeBytes), value)
				}
			}
		}
		requireOthers(keys)
		requireDamage(errorOf(db.GetMany(numberedKeys(keys, orderedKey))))
		requireDamage(db.Check(t.Context()))
		it := db.Iter(tamis.Range{})
		require.Len(t, pairsOf(it.All()), damaged)
		require.False(t, it.Next() || it.Last(), "it stays stopped")
		requireDamage(it.Close())
		it = db.Keys(tamis.Range{})
		require.Len(t, pairsOf(it.All()), keys)
		require.NoError(t, it.Close())

		// A collection moves the others, and then leaves the file alone.
		require.NoError(t, db.DeleteRange(keysFromTo(keys/2, keys)))
		time.Sleep(time.Minute)
		settled := db.Stats()
		require.Equal(t, []string{filepath.Base(path)}, settled.DamagedTables)
		time.Sleep(time.Hour)
		require.Equal(t, settled.Writes.Compactions, db.Stats().Writes.Compactions)
		requireDamage(db.Compact(t.Context(), tamis.Range{}))
		requireOthers(keys / 2)

		require.NoError(t, db.Put(orderedKey(damaged), noise(damaged, largeBytes)))
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		require.False(t, slices.Contains(testkit.Files(t, opts.FS, storeDir, blobSuffix), path))
		require.Empty(t, db.Stats().DamagedTables)
		require.NoError(t, db.Check(t.Context()))
	})
}
