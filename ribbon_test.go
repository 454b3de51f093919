package tamis_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

var ribbons = tamis.FilterOptions{Policy: tamis.FilterRibbon}

// requireRibbonRate tells Ribbon filters from Bloom filters, which let 1% through at 10 bits a key.
func requireRibbonRate(t *testing.T, db *tamis.DB, keys int) {
	t.Helper()
	requireNoneOf(t, db, testkit.Scaled(200_000), beside(scatteredKey, keys))
	f := db.Stats().Filter
	require.InDelta(t, 10, f.BitsPerKey, 0.5)
	require.Less(t, f.MeasuredRate, 0.003)
	require.InEpsilon(t, f.ExpectedRate, f.MeasuredRate, 0.4)
}

func TestEveryWayToTheLastLevelBuildsRibbons(t *testing.T) {
	t.Parallel()
	const keys = 30_000
	for name, fill := range map[string]func(opts tamis.Options){
		"a flush": func(opts tamis.Options) {
			db := openStore(t, opts)
			putNumbered(t, db, keys, scatteredKey, 10)
			require.NoError(t, db.Close())
		},
		"Compact of Bloom filters": func(opts tamis.Options) {
			db := openStore(t, tamis.Options{FS: opts.FS, MemtableBytes: 1 << 20})
			putNumbered(t, db, keys, scatteredKey, 10)
			db = reopenStore(t, db, opts)
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
			require.NoError(t, db.Close())
		},
		"a repair": func(opts tamis.Options) {
			db := openStoreAt(t, "old", opts)
			putNumbered(t, db, keys, scatteredKey, 10)
			require.NoError(t, db.Close())
			require.NoError(t, errorOf(admin.Repair(t.Context(), storedir.Dir{FS: opts.FS, Path: "old"}, storeDir)))
		},
		"Load": func(opts tamis.Options) {
			require.NoError(t, tamis.Load(t.Context(), storeDir, &opts, func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
				for i := range keys {
					must(t, put(scatteredKey(i), noise(i, 10)))
				}
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			fill(tamis.Options{FS: fs, Filter: ribbons})
			for _, memory := range []int64{0, 64 << 10} { // whole, and paged
				db := openStore(t, tamis.Options{FS: fs, ReadOnly: true, MemoryBytes: memory})
				requireRibbonRate(t, db, keys)
				requireNumbered(t, db, keys, scatteredKey, 10)
				require.NoError(t, db.Check(t.Context()))
				trace, err := db.Explain(scatteredKey(1))
				require.NoError(t, err)
				require.True(t, trace.Found)
			}
		})
	}
}

func TestRibbonsWasteFewReadsInAStoreOfManyRuns(t *testing.T) {
	t.Parallel()
	runOnFakeClock(t, "", func(t *testing.T) {
		const keys = 100_000
		lookups := testkit.Scaled(200_000)
		wasted := func(policy tamis.FilterPolicy) float64 {
			db := openStore(t, tamis.Options{MemtableBytes: 512 << 10, Filter: tamis.FilterOptions{Policy: policy}})
			fillSteadily(t, db, keys, scatteredKey, 10)
			require.NoError(t, db.WaitIdle(t.Context()))
			for range 3 {
				fillSteadily(t, db, 500, scatteredKey, 10)
			}
			requireNoneOf(t, db, lookups, beside(scatteredKey, keys))
			stats := db.Stats()
			t.Logf("%d false positives in %d runs, at %.2f bits a key", stats.Filter.FalsePositives, runsOf(stats), stats.Filter.BitsPerKey)
			require.Greater(t, runsOf(stats), 2)
			require.LessOrEqual(t, stats.Filter.BitsPerKey, 10.5)
			return float64(stats.Filter.FalsePositives) / float64(lookups)
		}
		require.Less(t, wasted(tamis.FilterRibbon), 0.004)
		require.Greater(t, wasted(tamis.FilterTuned), 0.008)
	})
}

// With one key, or under a bit for each, a table falls back to a Bloom filter.
func TestRibbonsHoldEveryKeyAndPrefixAtAnySize(t *testing.T) {
	t.Parallel()
	const prefixLen = 6
	for _, keys := range []int{1, 2, 50, 64, 700, 3300, 10_000} {
		for _, bitsPerKey := range []float64{0.5, 1.1, 3, 10, 64} {
			t.Run(fmt.Sprint(keys, " keys at ", bitsPerKey), func(t *testing.T) {
				db := openStore(t, tamis.Options{Filter: tamis.FilterOptions{Policy: tamis.FilterRibbon, BitsPerKey: bitsPerKey, PrefixLen: prefixLen}})
				putNumbered(t, db, keys, scatteredKey, 1)
				require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
				requireNumbered(t, db, keys, scatteredKey, 1)
				for i := 0; i < keys; i += 7 {
					require.Positive(t, countIn(t, db, tamis.Prefix(scatteredKey(i)[:prefixLen])))
				}
				require.NoError(t, db.Check(t.Context()))
				if keys > 1000 && bitsPerKey == 10 {
					for i := range 100 {
						require.Zero(t, countIn(t, db, tamis.Prefix(append(scatteredKey(i)[:prefixLen-1], '+'))))
					}
					require.Greater(t, db.Stats().PrefixSkips, uint64(90))
				}
			})
		}
	}
}

func TestACheckpointKeepsItsRibbons(t *testing.T) {
	const keys = 20_000
	dir := filepath.Join(t.TempDir(), "copy")
	db := openStoreAt(t, t.TempDir(), tamis.Options{Filter: ribbons})
	putNumbered(t, db, keys, scatteredKey, 10)
	require.NoError(t, db.Checkpoint(dir))
	requireRibbonRate(t, openStoreAt(t, dir, tamis.Options{ReadOnly: true}), keys)
}
