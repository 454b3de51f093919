package readamp

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

func run(t *testing.T, b Benchmark, sweep Sweep) []Point {
	t.Helper()
	points, err := b.Run(t.Context(), sweep)
	require.NoError(t, err)
	return points
}

// skipIfHurried is for the tests that need more data, and use it from one goroutine.
func skipIfHurried(t *testing.T) {
	if testing.Short() || testkit.Race {
		t.Skip("needs more data")
	}
}

// generated returns a benchmark of a small store of several levels.
func generated(ordered bool, level0 int) Benchmark {
	recipe := Recipe{Keys: 20_000, Ordered: ordered, Level0: level0, memtableBytes: 64 << 10}
	return Benchmark{Recipe: recipe, Lookups: 20_000, AbsentShare: 1}
}

func TestFiltersSaveTheReadsThatTheyClaim(t *testing.T) {
	points := run(t, generated(false, 3), SweepNone)
	absentOff, absentOn, presentOff, presentOn := points[0], points[1], points[2], points[3]

	require.GreaterOrEqual(t, absentOn.Runs, 5)
	require.Greater(t, absentOff.Each(absentOff.Blocks()), 0.9*float64(absentOn.Runs), "bounds must not reject absent keys")
	require.Zero(t, absentOff.FilterChecks)
	require.Equal(t, absentOff.Blocks(), absentOn.Blocks()+absentOn.ReadsSaved)
	require.Equal(t, presentOff.Blocks(), presentOn.Blocks()+presentOn.ReadsSaved)
	require.Equal(t, absentOn.FalsePositives, absentOn.Blocks())
	require.Equal(t, presentOn.Lookups+presentOn.FalsePositives, presentOn.Blocks())
	require.InEpsilon(t, absentOn.ExpectedRate, absentOn.MeasuredRate(), 0.25)
	require.Positive(t, absentOn.BlockReads)
	require.Less(t, absentOn.Each(absentOn.FileReads()), 0.03)
}

func TestTunedFiltersWasteLessInTheSameMemory(t *testing.T) {
	skipIfHurried(t)
	for name, ordered := range map[string]bool{"random order": false, "key order": true} {
		t.Run(name, func(t *testing.T) {
			b := generated(ordered, 3)
			b.Recipe.Keys, b.Recipe.memtableBytes = 40_000, 0
			points := run(t, b, SweepPolicy)
			off, uniform, tuned := points[0], points[1], points[2]
			require.Zero(t, off.FilterBytes)
			require.GreaterOrEqual(t, tuned.Runs, 4)
			require.LessOrEqual(t, tuned.BitsPerKey, 10.5)
			require.Less(t, tuned.FalsePositives, uniform.FalsePositives*2/3)
		})
	}
}

func TestPagesAreFileReadsButNotBlockReads(t *testing.T) {
	skipIfHurried(t)
	b := generated(false, 0)
	b.Dir, b.Recipe.Keys, b.Lookups = t.TempDir(), 60_000, 10_000
	b.Recipe.memtableBytes = 1 << 20
	require.NoError(t, b.Recipe.Generate(t.Context(), b.Dir, nil))
	points := run(t, b, SweepCache)

	starved, roomy := points[1], points[len(points)-2]
	require.Greater(t, starved.PageReads, starved.BlockReads)
	require.Zero(t, roomy.PageReads)
	require.Less(t, roomy.BlockReads, roomy.CacheHits/10)
}

func TestLargeValuesGetFewerLookups(t *testing.T) {
	skipIfHurried(t)
	dir, value := t.TempDir(), make([]byte, 1<<20)
	w, err := NewWriter(dir, nil, 4<<20, tamis.FilterOptions{})
	require.NoError(t, err)
	for _, key := range []string{"a", "b", "c"} {
		require.NoError(t, w.Put(t.Context(), []byte(key), value))
	}
	require.NoError(t, w.Settle(t.Context()))
	require.NoError(t, w.Close())

	s, err := Survey(t.Context(), dir, nil, 0, nil)
	require.NoError(t, err)
	r, err := s.Measure(t.Context(), Pass{MemoryBytes: s.TightMemory()}, nil)
	require.NoError(t, err)
	require.InDelta(t, passBytes/len(value), r.Lookups, 1)
	require.Equal(t, r.Lookups, r.BlockReads, "no value fits in the cache")
}

func TestStatsThatDisagreeAreAnError(t *testing.T) {
	r := Reads{Lookups: 10, BlockReads: 3}
	require.NoError(t, r.takeStats(tamis.Stats{Gets: 5, BlockReads: 1}, tamis.Stats{Gets: 15, BlockReads: 4}))
	require.ErrorContains(t, r.takeStats(tamis.Stats{}, tamis.Stats{Gets: 10, BlockReads: 2}), "2 block reads")
}

func TestKeysDeletedSinceTheSurveyAreCounted(t *testing.T) {
	dir := t.TempDir()
	db, err := tamis.Open(dir, nil)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Put([]byte("only"), nil))
	s, err := Survey(t.Context(), dir, nil, 10, nil)
	require.NoError(t, err)

	require.NoError(t, db.Delete([]byte("only")))
	r, err := s.Measure(t.Context(), Pass{MemoryBytes: s.TightMemory()}, nil)
	require.NoError(t, err)
	require.EqualValues(t, 10, r.Changed)
	require.ErrorContains(t, Verify([]Point{{Keys: 1, Reads: *r}}, 1), "10 wrong answers")
}

func TestEveryStageStopsAndCleansUp(t *testing.T) {
	temporary := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, temporary)
	}
	for _, stage := range []string{"Filling", "Choosing", "Warming", "Looking"} {
		ctx, cancel := context.WithCancel(t.Context())
		b := Benchmark{Recipe: Recipe{Keys: 3000, memtableBytes: 256 << 10}, Lookups: 3000}
		b.Progress = func(now string, _, _ int64) {
			if strings.HasPrefix(now, stage) {
				cancel()
			}
		}
		_, err := b.Run(ctx, SweepNone)
		cancel()
		require.ErrorIs(t, err, context.Canceled, stage)
		left, err := os.ReadDir(temporary)
		require.NoError(t, err)
		require.Empty(t, left, stage)
	}
}
