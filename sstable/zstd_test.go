package sstable_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

func writeZstd(t testing.TB, entries []entry.Entry) ([]byte, sstable.Info) {
	return writeWith(t, entries, usual, (*sstable.Writer).UseZstd)
}

// phrases returns entries that repeat each other from far apart, so that only a dictionary finds that.
func phrases(n int) (entries []entry.Entry) {
	random := testkit.Rand(1)
	var known [40][]byte
	for i := range known {
		known[i] = testkit.Prose(random, 200)
	}
	for i := range n {
		entries = append(entries, put(string(numbered(2*i)), known[random.IntN(len(known))], 0))
	}
	return entries
}

// dictionaryBytes returns the stored length of a table's first block, if that is a dictionary.
func dictionaryBytes(table []byte) int {
	const headerBytes, roleMask, dictionaryRole = 9, 31, 5
	if table[8]&roleMask != dictionaryRole {
		return 0
	}
	return headerBytes + int(binary.LittleEndian.Uint32(table[4:]))
}

func TestZstdTablesMatchASortedList(t *testing.T) {
	for _, n := range []int{1, 1500, 6000} { // too few for a dictionary, all in the sample, and more
		entries := phrases(n)
		data, _ := writeZstd(t, entries)
		require.Equal(t, n > 1, dictionaryBytes(data) > 0)
		checkTable(t, data, entries, anyNumbered)
		require.NoError(t, open(data, nil).Verify(t.Context()))
	}
	for name, shape := range testkit.Shapes {
		entries := testkit.Sorted(testkit.Writes(testkit.Rand(1), shape, 1000))
		data, _ := writeZstd(t, entries)
		require.NoError(t, open(data, nil).Verify(t.Context()), name)
		got, lost, err := salvaged(open(data, nil))
		require.True(t, err == nil && !lost, name)
		require.Equal(t, entries, got, name)
	}
}

func TestADictionaryIsLeftOutWhereItDoesNotPay(t *testing.T) {
	random := testkit.Rand(1)
	for name, value := range map[string]func() []byte{
		"noise":             func() []byte { return testkit.Noise(random, 200) },
		"repeats of itself": func() []byte { return bytes.Repeat(testkit.Noise(random, 100), 2) },
	} {
		var entries []entry.Entry
		for i := range 4000 {
			entries = append(entries, put(string(numbered(i)), value(), 0))
		}
		data, _ := writeZstd(t, entries)
		assert.Zero(t, dictionaryBytes(data), name)
		withSnappy, _ := write(t, entries, usual)
		assert.LessOrEqual(t, len(data), len(withSnappy)*101/100, name)
	}
}

func TestOneDamagedDictionaryLosesNoEntry(t *testing.T) {
	entries := phrases(1500)
	data, _ := writeZstd(t, entries)
	first := data[9:dictionaryBytes(data)]
	copies := []int{20, bytes.LastIndex(data, first) + 20}
	for _, at := range copies {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		require.ErrorIs(t, open(damaged, nil).Verify(t.Context()), errs.ErrCorrupt)
		checkTable(t, damaged, entries, anyNumbered)
		got, lost, err := salvaged(open(damaged, nil))
		require.True(t, err == nil && !lost)
		require.Equal(t, entries, got)
	}

	got, _, err := salvaged(open(data[:copies[1]], nil))
	require.NoError(t, err)
	require.Equal(t, entries, got, "a table without its end has the first copy")

	data[copies[0]] ^= 1
	data[copies[1]] ^= 1
	_, err = lookUp(open(data, nil), entries[0].Key, entry.MaxSeq)
	require.ErrorIs(t, err, errs.ErrCorrupt)
	got, lost, err := salvaged(open(data, nil))
	require.True(t, err == nil && lost && len(got) == 0)
}

func TestADictionaryCountsAgainstTheCache(t *testing.T) {
	entries := phrases(6000)
	data, _ := writeZstd(t, entries)
	cache := sstable.NewCache(1<<20, 1<<19)
	r := open(data, cache)
	require.NotNil(t, uncached(r).Seek(nil))
	blocks, _ := cache.Usage()
	require.Greater(t, blocks, int64(32<<10))
	r.Release()
	blocks, _ = cache.Usage()
	require.Less(t, blocks, int64(8<<10))
}

func TestDeadBytesAreCountedAsStoredInZstd(t *testing.T) {
	for name, entries := range mixes() {
		_, without := writeZstd(t, slices.DeleteFunc(slices.Clone(entries), isNoise))
		for i := range entries {
			if isNoise(entries[i]) {
				entries[i].Expiry = 1
			}
		}
		_, info := writeZstd(t, entries)
		want := 1 - float64(without.DataBytes)/float64(info.DataBytes)
		assert.InDelta(t, want, float64(info.ExpiringBytes)/float64(info.DataBytes), 0.3, name)
	}
}

func TestASavedZstdTableStillOpens(t *testing.T) {
	entries := phrases(1500)
	current, _ := writeZstd(t, entries)
	saved := testkit.Golden(t, "v2.zstd.table", current)
	require.Positive(t, dictionaryBytes(saved))
	require.NoError(t, open(saved, nil).Verify(t.Context()))
	checkTable(t, saved, entries, anyNumbered)
}
