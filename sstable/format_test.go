package sstable_test

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

var hiddenTable = hidden.Table[*sstable.Writer, *sstable.Reader, sstable.Lookup]()

func savedTable(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

// writeRepeatably fixes the identity, and stops the clock, so that the filter's build time is 0.
func writeRepeatably(t *testing.T, entries []entry.Entry) (data []byte, info sstable.Info) {
	cryptotest.SetGlobalRandom(t, 1)
	synctest.Test(t, func(t *testing.T) { data, info = write(t, entries, usual) })
	return data, info
}

func TestGoldenTables(t *testing.T) {
	data, info := writeRepeatably(t, goldenEntries())
	require.True(t, slices.Equal(testkit.Golden(t, "v2.table", data), data), "the writer's bytes have changed")
	for _, name := range []string{"v1.table", "v2.table"} {
		r := open(savedTable(t, name), nil)
		checkTable(t, savedTable(t, name), goldenEntries(), testkit.ShortKey)
		require.NoError(t, r.Verify(t.Context()))
		stored, err := r.Info()
		require.NoError(t, err)
		require.EqualValues(t, 2, stored.Blocks)
		require.Equal(t, info.Filter, stored.Filter)
		id, err := hiddenTable.Stored(r)
		require.NoError(t, err)
		require.Equal(t, name == "v1.table", id == hidden.Identity{})
	}
}

// Each release's file stays readable for good, with a filter that still applies.
func TestSavedTablesOfAThousandKeys(t *testing.T) {
	entries := evenKeys(1000, 1)
	data, _ := writeRepeatably(t, entries)
	for _, golden := range [][]byte{savedTable(t, "v1.1000-keys.table"), testkit.Golden(t, "v2.1000-keys.table", data)} {
		r := open(golden, nil)
		require.Empty(t, readWhole(t, r, entries))
		maybes := 0
		for i := range entries {
			maybe, err := r.MayContain(bloom.Hash(numbered(2*i + 1)))
			require.NoError(t, err)
			if maybe {
				maybes++
			}
		}
		require.Less(t, maybes, 30)
	}
}

func TestExpectRefusesATableOfTheSameEntries(t *testing.T) {
	entries := goldenEntries()
	var file bytes.Buffer
	w := sstable.NewWriter(&file, usual)
	for i := range entries {
		require.NoError(t, w.Add(&entries[i]))
	}
	_, err := w.Finish()
	require.NoError(t, err)
	for _, id := range []hidden.Identity{hiddenTable.Written(w), {}} {
		r := open(file.Bytes(), nil)
		hiddenTable.Expect(r, id)
		require.Empty(t, readWhole(t, r, entries))
		require.NoError(t, r.Verify(t.Context()))
		stored, err := hiddenTable.Stored(r)
		require.NoError(t, err)
		require.Equal(t, hiddenTable.Written(w), stored)
	}
	twin, _ := write(t, entries, usual)
	for _, other := range [][]byte{twin, savedTable(t, "v1.table")} {
		r := open(other, nil)
		hiddenTable.Expect(r, hiddenTable.Written(w))
		_, identityErr := hiddenTable.Stored(r)
		_, _, salvageErr := salvaged(r)
		for _, err := range append(exercise(r, []byte("apple")), identityErr, salvageErr, r.Verify(t.Context())) {
			require.ErrorIs(t, err, errs.ErrCorrupt)
			require.ErrorContains(t, err, "not the table that the manifest describes")
		}
	}
}

func storedBlock(typeByte byte, payload []byte) []byte {
	header := append(le.AppendUint32(make([]byte, 4), uint32(len(payload))), typeByte)
	return append(header, payload...)
}

// extended puts more stored blocks before a table's properties, and edits those.
func extended(data, blocks []byte, edit func(properties []byte) []byte) []byte {
	footer := bytes.Clone(data[len(data)-footerBytes:])
	offset := le.Uint64(footer[12:])
	properties := bytes.Clone(data[offset+storedHeaderBytes : len(data)-footerBytes])
	le.PutUint64(footer[12:], offset+uint64(len(blocks)))
	return repaired(slices.Concat(data[:offset], blocks, storedBlock(propertiesRole, edit(properties)), footer))
}

func TestOptionalFieldsAndBlocksArePassedOver(t *testing.T) {
	data, _ := write(t, goldenEntries(), usual)
	data = extended(data, storedBlock(7<<5|16, []byte("optional")), func(properties []byte) []byte {
		return codec.AppendBytes(codec.AppendUints(properties, 300), []byte("a later field"))
	})
	require.True(t, verifiedTablesAgree(t, data))
	got, lost, err := salvaged(open(data, nil))
	require.NoError(t, err)
	require.False(t, lost)
	require.Len(t, got, len(goldenEntries()))
}

func TestWhatALaterReleaseWroteIsNotDamage(t *testing.T) {
	for _, valueBytes := range []int{3000, 100 << 10} { // each entry has a block
		value := testkit.Noise(testkit.Rand(1), valueBytes)
		data, info := write(t, []entry.Entry{put("a1", value, 1), put("c2", value, 1), put("e3", value, 1)}, sstable.WriterOptions{})
		second := int(info.DataBytes / 3)
		changed := func(at int, to byte) []byte {
			later := bytes.Clone(data)
			later[at] = to
			return repaired(later)
		}
		for cause, later := range map[string][]byte{
			"codec 3":      changed(second+8, 3<<5|1),
			"block role 6": changed(second+8, 6),
			"entry kind 3": changed(2*second-valueBytes-1, 1<<4|3),
			"feature 3":    extended(data, nil, func(properties []byte) []byte { return append([]byte{1 << 3}, properties[1:]...) }),
		} {
			var failures []error
			for _, cache := range smallForms() {
				r := open(later, cache)
				_, getErr := r.Get(nil, []byte("c2"), &sstable.Lookup{MaxSeq: entry.MaxSeq})
				forward, backward := r.Cursor(), uncached(r)
				testkit.Collect(forward.Seek(nil), forward.Next)
				testkit.Collect(backward.SeekBefore(nil), backward.Prev)
				failures = append(failures, getErr, forward.Err(), backward.Err(), r.Verify(t.Context()))
			}
			_, lost, salvageErr := salvaged(open(later, nil))
			require.False(t, lost, cause)
			later[20] ^= 1 // so that the block is come upon in a search
			_, _, searchErr := salvaged(open(later, nil))
			for _, err := range append(failures, salvageErr, searchErr) {
				require.ErrorIs(t, err, errs.ErrFormat, cause)
				require.NotErrorIs(t, err, errs.ErrCorrupt, cause)
				require.ErrorContains(t, err, cause)
			}
		}
	}
}

func TestVerifyAndSalvageRefuseABlockThatAReaderMustKnow(t *testing.T) {
	data, _ := write(t, goldenEntries(), usual)
	data = extended(data, storedBlock(15, []byte("needed")), slices.Clone)
	require.ErrorIs(t, open(data, nil).Verify(t.Context()), errs.ErrFormat)
	for _, file := range [][]byte{data, data[:len(data)-1]} {
		_, _, err := salvaged(open(file, nil))
		require.ErrorIs(t, err, errs.ErrFormat)
	}
}
