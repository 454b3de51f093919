package tamis_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

func TestManifestIsASmallShareOfWhatIsWritten(t *testing.T) {
	t.Parallel()
	const valueBytes = 2000
	keys := testkit.Scaled(8000)
	for name, key := range map[string]func(int) []byte{"ordered": orderedKey, "scattered": scatteredKey} {
		runOnFakeClock(t, name, func(t *testing.T) {
			disk := newMeter(0)
			db := openStore(t, tamis.Options{FS: disk, MemtableBytes: 64 << 10})
			putNumbered(t, db, keys, key, valueBytes)
			require.NoError(t, db.WaitIdle(t.Context()))
			filled := disk.read()
			require.Less(t, filled.manifestWritten, filled.written()/50)

			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
			synctest.Wait()
			all, stats := disk.read(), db.Stats().Writes
			require.Less(t, all.manifestWritten-filled.manifestWritten, (all.written()-filled.written())/50)
			// The file of edits has a reserve, which counts no more than a log's does.
			require.LessOrEqual(t, stats.ManifestBytes, all.manifestWritten)
			require.Greater(t, stats.ManifestBytes, all.manifestWritten/3)
			counted := all.tablesWritten + stats.LogBytes + stats.ManifestBytes
			require.InDelta(t, counted, stats.Amplification*float64(stats.UserBytes), 1)
		})
	}
}

// The manifest is the only place that keeps a flushed range delete, so each is written there a few times.
func TestManifestGrowsInStepWithRangeDeletes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const bytesEach = 100
		deletes, disk := testkit.Scaled(20_000), newMeter(0)
		db := openStore(t, tamis.Options{FS: disk, MemtableBytes: 64 << 10, Durability: tamis.Buffered})
		putNumbered(t, db, 2*deletes, orderedKey, 0)
		require.NoError(t, db.Flush())
		snapshot := db.Snapshot()
		disk.reset()
		for i := range deletes {
			must(t, db.DeleteRange(keysFromTo(2*i, 2*i+1)))
		}
		require.NoError(t, db.Flush())
		require.Equal(t, deletes, db.Stats().RangeDeletes)
		require.Less(t, disk.read().manifestWritten, int64(deletes*bytesEach))

		disk.reset()
		require.NoError(t, snapshot.Close())
		require.NoError(t, db.WaitIdle(t.Context()))
		require.Zero(t, db.Stats().RangeDeletes)
		require.Less(t, disk.read().manifestWritten, int64(deletes*bytesEach))
	})
}
