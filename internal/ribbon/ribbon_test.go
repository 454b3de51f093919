package ribbon

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/testkit"
)

func randomHashes(seed, count int) []uint64 {
	random, hashes := testkit.Rand(seed), make([]uint64, count)
	for i := range hashes {
		hashes[i] = random.Uint64()
	}
	return hashes
}

func build(hashes []uint64, bitsPerKey float64) (filter []byte, ok bool) {
	filter = make([]byte, lines.For(uint64(len(hashes)), bitsPerKey).Count*lines.Bytes)
	return filter, Build(filter, slices.Collect(slices.Chunk(hashes, 1000)))
}

func passing(t testing.TB, filter []byte, hashes []uint64) (count int) {
	pages := slices.Collect(slices.Chunk(filter, PageBytes))
	for _, hash := range hashes {
		page := pages[PageOf(hash, uint64(len(filter)/lines.Bytes))]
		shape, ok := ShapeOf(page)
		if !ok {
			t.Fatal("a page has no shape")
		}
		shape.Prefetch(page, hash)
		if shape.MayContain(page, hash) {
			count++
		}
	}
	return count
}

func TestNoIsNeverWrong(t *testing.T) {
	for _, bitsPerKey := range []float64{2, 6.5, 10, 33, 64} {
		for count := 1; count < 20_000; count += 1 + count/7 {
			hashes := randomHashes(count, count)
			filter, ok := build(hashes, bitsPerKey)
			require.True(t, ok, "%d keys at %v bits", count, bitsPerKey)
			require.Equal(t, count, passing(t, filter, hashes), "%d keys at %v bits", count, bitsPerKey)
		}
	}
}

func TestHashesThatAreNotRandom(t *testing.T) {
	const count = 20_000
	for name, hash := range map[string]func(i uint64) uint64{
		"each twice":    func(i uint64) uint64 { return i / 2 * 0xd6e8feb86659fd93 },
		"in a row":      func(i uint64) uint64 { return i },
		"high bits":     func(i uint64) uint64 { return i << 49 },
		"all the same":  func(uint64) uint64 { return 7 },
		"zero and ones": func(i uint64) uint64 { return -(i % 2) },
	} {
		hashes := make([]uint64, count)
		for i := range hashes {
			hashes[i] = hash(uint64(i))
		}
		filter, ok := build(hashes, 10)
		require.True(t, ok, name)
		require.Equal(t, count, passing(t, filter, hashes), name)
	}
}

func TestACrowdedPageFailsTheBuild(t *testing.T) {
	for name, tc := range map[string]struct {
		hashes     []uint64
		bitsPerKey float64
	}{
		"under a bit a key": {randomHashes(1, 100_000), 0.9},
		"all on one page":   {append(randomHashes(1, 10_000), make([]uint64, 40_000)...), 10},
	} {
		filter, ok := build(tc.hashes, tc.bitsPerKey)
		require.False(t, ok, name)
		require.Equal(t, make([]byte, len(filter)), filter, name)
	}
}

func TestRateIsAsExpected(t *testing.T) {
	absent := randomHashes(0, testkit.Scaled(2_000_000))
	for _, tc := range []struct {
		keys             int
		bitsPerKey, most float64
	}{{testkit.Scaled(3_000_000), 10, 0.0017}, {300_000, 7.5, 0.009}, {300_000, 4, 0.085}, {5000, 10, 0.0025}, {500, 10, 0.005}} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			hashes := randomHashes(1, tc.keys)
			filter, ok := build(hashes, tc.bitsPerKey)
			require.True(t, ok)
			require.Equal(t, tc.keys, passing(t, filter, hashes))
			rate := float64(passing(t, filter, absent)) / float64(len(absent))
			expected := ExpectedRate(uint64(len(filter)/lines.Bytes), uint64(tc.keys))
			t.Logf("%.4f%%, expected %.4f%%", 100*rate, 100*expected)
			require.Less(t, rate, tc.most)
			// A few pages differ from the mean by whole groups.
			require.InEpsilon(t, expected, rate, 0.12+10/math.Sqrt(float64(tc.keys)))
		})
	}
}

func FuzzPage(f *testing.F) {
	filter, _ := build(randomHashes(1, 300), 10)
	f.Add(filter, uint64(1))
	f.Add(le.AppendUint64(le.AppendUint64(nil, 1), 0), uint64(math.MaxUint64))
	f.Add(le.AppendUint64(nil, 1), uint64(0))
	f.Fuzz(func(t *testing.T, page []byte, hash uint64) {
		if shape, ok := ShapeOf(page); ok {
			offset, columns := shape.group(int(shape.groups) - 1)
			require.LessOrEqual(t, offset+columns*wordBytes, len(page))
			shape.Prefetch(page, hash)
			shape.MayContain(page, hash)
		}
	})
}

func BenchmarkBuild(b *testing.B) {
	hashes := randomHashes(1, 300_000)
	for b.Loop() {
		build(hashes, 10)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(hashes)), "ns/key")
}
