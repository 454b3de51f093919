package sstable_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

// mixed returns entries of which every nth has a value that does not compress.
func mixed(nth int) (entries []entry.Entry) {
	r := testkit.Rand(1)
	for i := range 6000 {
		value := make([]byte, 200)
		if i%nth == 0 {
			value = testkit.Noise(r, 200)
		}
		entries = append(entries, put(string(numbered(i)), value, 2))
	}
	return entries
}

func isNoise(e entry.Entry) bool { return !bytes.Equal(e.Value, make([]byte, len(e.Value))) }

// mixes has the two kinds of entry side by side in a block, and in blocks of their own.
func mixes() map[string][]entry.Entry {
	apart := mixed(10)
	slices.SortStableFunc(apart, func(a, b entry.Entry) int { return bytes.Compare(a.Value, b.Value) })
	for i := range apart {
		apart[i].Key = numbered(i)
	}
	return map[string][]entry.Entry{"one in 3": mixed(3), "one in 10": mixed(10), "one in 40": mixed(40), "apart": apart}
}

// noiseShare returns by how much a table shrinks without the entries that do not compress.
func noiseShare(t *testing.T, entries []entry.Entry) float64 {
	_, with := write(t, entries, usual)
	_, without := write(t, slices.DeleteFunc(slices.Clone(entries), isNoise), usual)
	return 1 - float64(without.DataBytes)/float64(with.DataBytes)
}

func TestDeadBytesAreCountedAsStored(t *testing.T) {
	for name, entries := range mixes() {
		var stale, expiring, both []entry.Entry
		for _, e := range entries {
			if isNoise(e) {
				stale = append(stale, put(string(e.Key), make([]byte, 200), 3))
			}
			stale = append(stale, e)
			e.Expiry = 2
			if isNoise(e) {
				e.Expiry = 1
			}
			both = append(both, e)
			e.Expiry %= 2
			expiring = append(expiring, e)
		}
		_, info := write(t, stale, usual)
		assert.InDelta(t, noiseShare(t, stale), float64(info.StaleBytes)/float64(info.DataBytes), 0.06, name)
		_, info = write(t, expiring, usual)
		assert.InDelta(t, noiseShare(t, expiring), float64(info.ExpiringBytes)/float64(info.DataBytes), 0.06, name)
		_, info = write(t, both, usual)
		assert.Equal(t, info.DataBytes, info.ExpiringBytes, name)
		assert.InDelta(t, noiseShare(t, both), float64(slices.Index(info.Expiries, 2))/float64(len(info.Expiries)), 0.1, name)
	}
}

func TestSeekOffsetPicksEntriesByTheirStoredSize(t *testing.T) {
	for name, entries := range mixes() {
		for _, compress := range []bool{true, false} {
			data, info := write(t, entries, sstable.WriterOptions{Compress: compress})
			want := 1 - float64(len(slices.DeleteFunc(slices.Clone(entries), isNoise)))/float64(len(entries))
			if compress {
				want = noiseShare(t, entries)
			}
			warm := open(data, forms["resident"]())
			require.Empty(t, readWhole(t, warm, entries))
			for _, c := range []*sstable.Cursor{warm.Cursor(), uncached(open(data, nil))} {
				const samples = 1009
				picked, last := 0.0, []byte(nil)
				for i := range int64(samples) {
					e := c.SeekOffset(i * info.DataBytes / samples)
					require.True(t, e != nil && bytes.Compare(last, e.Key) <= 0, name)
					if isNoise(*e) {
						picked++
					}
					last = bytes.Clone(e.Key)
				}
				assert.InDelta(t, want, picked/samples, 0.06, "%s, compressed: %v", name, compress)
				require.Equal(t, entries[len(entries)-1].Key, c.SeekOffset(info.DataBytes-1).Key)
				require.Nil(t, c.SeekOffset(info.DataBytes))
				c.Close()
			}
		}
	}
}
