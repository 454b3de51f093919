package tamis_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

func TestStatsAgreeWithTheFileSystem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, valueBytes, memoryBytes = 10_000, 100, 512 << 10
		fs := countedTables()
		db := openStore(t, tamis.Options{FS: fs, MemoryBytes: memoryBytes, MemtableBytes: 64 << 10})
		fillSteadily(t, db, keys, scatteredKey, valueBytes)
		require.NoError(t, db.WaitIdle(t.Context()))
		requireNumbered(t, db, keys, scatteredKey, valueBytes) // loads the filters and indexes
		before := db.Stats()
		reads := readsDuring(fs, func() { requireNumbered(t, db, keys, scatteredKey, valueBytes) })
		var s tamis.Stats
		require.Zero(t, readsDuring(fs, func() { s = db.Stats() }))

		require.EqualValues(t, 2*keys, s.Gets)
		require.EqualValues(t, reads, s.BlockReads-before.BlockReads)
		require.Positive(t, s.CacheHits)
		require.Equal(t, s.Gets+s.Filter.FalsePositives, s.BlockReads+s.CacheHits)
		require.Equal(t, s.Gets+s.Filter.FalsePositives+s.Filter.Skips, s.Filter.Checks)
		require.InDelta(t, 10, s.Filter.BitsPerKey, 0.5)
		require.InDelta(t, 0.47, s.Filter.FillRatio, 0.05)

		var sum tamis.LevelStats
		for _, level := range s.Levels {
			sum.Keys, sum.Bytes = sum.Keys+level.Keys, sum.Bytes+level.Bytes
			sum.Filter.Bytes, sum.Filter.Checks = sum.Filter.Bytes+level.Filter.Bytes, sum.Filter.Checks+level.Filter.Checks
		}
		require.EqualValues(t, keys, sum.Keys)
		require.Equal(t, bytesOnDisk(t, fs, tableSuffix), sum.Bytes)
		require.InDelta(t, sum.Bytes, s.DiskBytes, 100)
		require.Equal(t, tamis.FilterStats{Bytes: s.Filter.Bytes, Checks: s.Filter.Checks}, sum.Filter)
		require.Zero(t, s.PendingCompactionBytes)

		w := s.Writes
		require.EqualValues(t, keys*(16+valueBytes), w.UserBytes)
		require.InEpsilon(t, w.UserBytes, w.LogBytes, 0.1)
		require.Equal(t, fs.Bytes(faultfs.Write), w.Flushes.Bytes+w.Compactions.Bytes)
		require.Positive(t, w.Compactions.Count)
		require.InEpsilon(t, float64(fs.Bytes(faultfs.Write)+w.LogBytes+w.ManifestBytes)/float64(w.UserBytes), w.Amplification, 1e-9)

		require.Greater(t, s.Memory.FilterAndIndexBytes, s.Filter.Bytes)
		used := s.Memory.MemtableBytes + s.Memory.FilterAndIndexBytes + s.Memory.CacheBytes
		require.LessOrEqual(t, used, int64(memoryBytes))
		require.Greater(t, used, int64(memoryBytes/2), "the cache borrows what memtables leave")
	})
}

func TestStatsSurviveJSON(t *testing.T) {
	db := openStore(t, tamis.Options{})
	for range 2 { // an empty store has nothing to divide by
		stats, decoded := db.Stats(), tamis.Stats{}
		text, err := json.Marshal(stats)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &decoded))
		require.Equal(t, stats, decoded)
		require.NotRegexp(t, `"\w*[A-Z]\w*":`, string(text), "a field has no tag")
		putPairs(t, db, "k=v")
		require.NoError(t, db.Flush())
		requireNoneOf(t, db, 10, orderedKey)
	}
}

func TestStatsShowWhatReadersPin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := openStore(t, tamis.Options{FS: fs})
		putNumbered(t, db, 1000, orderedKey, 100)
		require.NoError(t, db.Flush())
		table := bytesOnDisk(t, fs, tableSuffix)
		putNumbered(t, db, 1000, orderedKey, 100)
		it := db.Iter(tamis.Range{})
		time.Sleep(time.Minute)
		snapshot, tx := db.Snapshot(), db.Begin()
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))

		pinned := db.Stats().Readers
		require.Greater(t, pinned.MemtableBytes, int64(100_000))
		require.Equal(t, tamis.ReaderStats{
			Snapshots: 2, Iterators: 1, Oldest: time.Minute, MemtableBytes: pinned.MemtableBytes, ObsoleteBytes: table,
		}, pinned)
		require.NoError(t, it.Close())
		require.NoError(t, snapshot.Close())
		tx.Rollback()
		require.NoError(t, db.WaitIdle(t.Context()))
		require.Zero(t, db.Stats().Readers)
	})
}

func TestBackgroundErrorReachesStatsAndTheLogger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		var log bytes.Buffer
		db := openStore(t, tamis.Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Write && strings.HasSuffix(op.Name, tableSuffix) && failing.Load() {
				return syscall.ENOSPC
			}
			return nil
		})})
		putPairs(t, db, "a")
		failing.Store(true)
		calls{"Flush": db.Flush(), "Put": db.Put([]byte("refused"), nil), "WaitIdle": db.WaitIdle(t.Context())}.
			requireAll(t, syscall.ENOSPC, tableSuffix)
		require.True(t, db.Stats().WritesRefused)
		requirePairs(t, db, "a")

		failing.Store(false)
		time.Sleep(time.Minute)
		putPairs(t, db, "b")
		requirePairs(t, db, "a", "b")
		stats := db.Stats()
		require.False(t, stats.WritesRefused)
		require.Contains(t, stats.LastError, syscall.ENOSPC.Error())
		require.Equal(t, time.Minute, time.Since(stats.LastErrorTime))
		require.NoError(t, db.Close())
		require.Contains(t, log.String(), syscall.ENOSPC.Error())
		require.Contains(t, log.String(), "resumed")
	})
}
