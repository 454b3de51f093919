package sstable_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

// The layout, as docs/formats.md gives it.
const (
	storedHeaderBytes = 9
	footerBytes       = 24
	filterRole        = 3
	propertiesRole    = 4
)

var le = binary.LittleEndian

// storedBlocks walks a table without its index, as far as the lengths allow.
func storedBlocks(data []byte, visit func(stored []byte, offset int)) {
	for at, end := 0, len(data)-footerBytes; at+storedHeaderBytes <= end; {
		length := storedHeaderBytes + int(min(uint64(le.Uint32(data[at+4:])), uint64(end-at-storedHeaderBytes)))
		visit(data[at:at+length], at)
		at += length
	}
}

// repaired returns a copy of data with every checksum made right.
func repaired(data []byte) []byte {
	data = bytes.Clone(data)
	storedBlocks(data, func(stored []byte, offset int) { le.PutUint32(stored, codec.Checksum(uint32(offset), stored[4:])) })
	if end := len(data); end >= footerBytes {
		le.PutUint32(data[end-4:], codec.Checksum(0, data[end-footerBytes:end-4]))
	}
	return data
}

// readWhole fails the test at any wrong answer, and returns the errors that it met.
func readWhole(t *testing.T, r *sstable.Reader, entries []entry.Entry) (failures []error) {
	for _, e := range entries {
		if got, err := lookUp(r, e.Key, e.Seq); err != nil {
			failures = append(failures, err)
		} else {
			testkit.RequireSame(t, &e, got)
		}
	}
	c := r.Cursor()
	defer c.Close()
	got := testkit.Collect(c.Seek(nil), c.Next)
	for i := range got {
		testkit.RequireSame(t, &entries[i], &got[i])
	}
	if c.Err() != nil {
		return append(failures, c.Err())
	}
	require.Len(t, got, len(entries))
	return failures
}

// smallForms are a resident and a paged form that are cheap to make.
func smallForms() []*sstable.Cache {
	return []*sstable.Cache{sstable.NewCache(32<<10, 16<<10), sstable.NewCache(32<<10, 0)}
}

func requireDamaged(t *testing.T, data []byte, entries []entry.Entry, what string, at int) {
	for _, cache := range smallForms() {
		failures := readWhole(t, open(data, cache), entries)
		require.NotEmpty(t, failures, "%s %d", what, at)
		for _, err := range failures {
			require.ErrorIs(t, err, errs.ErrCorrupt, "%s %d", what, at)
			require.ErrorContains(t, err, tableName+" at offset ")
		}
	}
}

func TestEveryByteIsUnderAChecksum(t *testing.T) {
	entries := goldenEntries()
	data, _ := write(t, entries, usual)
	for at := range data {
		for _, mask := range []byte{1 << (at % 8), 0xff} {
			data[at] ^= mask
			requireDamaged(t, data, entries, "flip at", at)
			data[at] ^= mask
		}
		requireDamaged(t, data[:at], entries, "cut at", at)
	}
}

func TestABlockInTheWrongPlaceIsDamage(t *testing.T) {
	entries := evenKeys(2, 3000)
	data, info := write(t, entries, sstable.WriterOptions{})
	half := info.DataBytes / 2
	requireDamaged(t, slices.Concat(data[half:2*half], data[:half], data[2*half:]), entries, "swap at", int(half))
}

func TestADamagedFilterPageFailsOnlyItsOwnKeys(t *testing.T) {
	entries := evenKeys(1000, 1)
	data, info := write(t, entries, sstable.WriterOptions{BitsPerKey: 4 * 4096 * 8 / 1000.0})
	var pages [][]byte
	storedBlocks(data, func(stored []byte, _ int) {
		if stored[8] == filterRole {
			pages = append(pages, stored)
		}
	})
	clear(pages[1][storedHeaderBytes:])
	cache := forms["resident"]()
	require.InEpsilon(t, 1000*4096/info.Filter.Bytes(), len(readWhole(t, open(data, cache), entries)), 0.2)
	_, resident := cache.Usage()
	require.Zero(t, resident)
}

// flakyFile fails one read.
type flakyFile struct {
	*bytes.Reader
	readsLeft int
}

func (f *flakyFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.readsLeft--; f.readsLeft == -1 {
		return 0, testkit.ErrInjected
	}
	return f.Reader.ReadAt(p, offset)
}

func TestAFailedReadIsReportedAndThenForgotten(t *testing.T) {
	entries := goldenEntries()
	data, _ := write(t, entries, usual)
	for form, newCache := range forms {
		for read := 0; ; read++ {
			file := &flakyFile{bytes.NewReader(data), read}
			r := sstable.NewReader(file, int64(len(data)), sstable.ReaderOptions{Cache: newCache()})
			failures := readWhole(t, r, entries)
			if file.readsLeft >= 0 {
				break
			}
			require.Len(t, failures, 1, "%s, read %d", form, read)
			require.ErrorIs(t, failures[0], testkit.ErrInjected)
			require.NotErrorIs(t, failures[0], errs.ErrCorrupt)
			require.Empty(t, readWhole(t, r, entries))
		}
	}
}

func summary(t testing.TB, info sstable.Info) []byte {
	data, err := info.AppendBinary(nil)
	require.NoError(t, err)
	return data
}

func TestAnUnknownFilterKindMeansMaybe(t *testing.T) {
	entries := goldenEntries()
	data, info := write(t, entries, usual)
	known := summary(t, info)
	info.Filter.Kind = 99
	data = bytes.Replace(data, known, summary(t, info), 1)
	storedBlocks(data, func(stored []byte, _ int) {
		if stored[8] == filterRole { // read as today's kind, it would say no to everything
			clear(stored[storedHeaderBytes:])
		}
	})
	checkTable(t, repaired(data), entries, testkit.ShortKey)
}

func TestANewerVersionIsRefused(t *testing.T) {
	data, _ := write(t, goldenEntries(), usual)
	data[len(data)-footerBytes+8]++
	failures := readWhole(t, open(repaired(data), nil), goldenEntries())
	require.Len(t, failures, len(goldenEntries())+1)
	for _, err := range failures {
		require.ErrorIs(t, err, errs.ErrFormat)
		require.ErrorContains(t, err, tableName+" has format version 3")
	}
}

func TestASummaryMayGainFields(t *testing.T) {
	_, info := write(t, goldenEntries(), usual)
	var later sstable.Info
	require.NoError(t, later.UnmarshalBinary(append(summary(t, info), 1, 2, 3)))
	require.Equal(t, summary(t, info), summary(t, later))
}

// A flush of the largest batch makes such properties, if its keys are long and alike.
func TestPropertiesMayBeLargerThanAnyEntry(t *testing.T) {
	if testing.Short() || testkit.Race {
		t.Skip("takes a gigabyte of memory")
	}
	small := savedTable(t, "v1.table") // whose properties may end in anything
	footer := small[len(small)-footerBytes:]
	data := make([]byte, 513<<20)
	copy(data, small[:len(small)-footerBytes])
	copy(data[len(data)-footerBytes:], footer)
	offset := le.Uint32(footer[12:])
	properties := data[offset : len(data)-footerBytes]
	le.PutUint32(properties[4:], uint32(len(properties)-storedHeaderBytes))
	le.PutUint32(properties, codec.Checksum(offset, properties[4:]))
	require.Empty(t, readWhole(t, open(data, nil), goldenEntries()))
}

// exercise calls every way of reading, and returns their errors.
func exercise(r *sstable.Reader, key []byte) []error {
	info, infoErr := r.Info()
	failures := []error{infoErr}
	for _, key := range [][]byte{key, info.Smallest, info.Largest} {
		_, filterErr := r.MayContain(bloom.Hash(key))
		_, prefixErr := r.MayContainPrefix(key)
		_, getErr := r.Get(nil, key, &sstable.Lookup{Hash: bloom.Hash(key), MaxSeq: 8, WantValue: true})
		_, _, spanErr := r.Span(key)
		failures = append(failures, filterErr, prefixErr, getErr, spanErr)
	}
	for _, c := range []entry.Cursor{r.Cursor(), uncached(r)} {
		for e := c.Seek(key); e != nil; {
			e = c.Next()
		}
		for e := c.SeekBefore(key); e != nil; {
			e = c.Prev()
		}
		failures = append(failures, c.Err())
		c.Close()
	}
	c := r.Cursor()
	c.SeekOffset(info.DataBytes / 3)
	failures = append(failures, c.Err())
	c.Close()
	r.Release()
	return failures
}

func fuzzTable(t *testing.T, data, key []byte) {
	data = repaired(data)
	for _, cache := range smallForms() {
		var failures []error
		// Snappy expands up to 22 times, and a block is decoded for each way of reading.
		testkit.AllocatesAtMost(t, 400, data, func() { failures = exercise(open(data, cache), key) })
		for _, err := range failures {
			require.True(t, err == nil || errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrFormat), err)
		}
	}
}

func TestAnyByteMayBeWrongUnderARightChecksum(t *testing.T) {
	data, _ := write(t, goldenEntries(), usual)
	for at, b := range data {
		for _, data[at] = range []byte{0, 0xff, b} {
			if data[at] != b {
				fuzzTable(t, data, []byte("apple"))
			}
		}
	}
}

func FuzzTable(f *testing.F) {
	golden := savedTable(f, "v2.table")
	require.Equal(f, golden, repaired(golden), "repaired must agree with the writer")
	raw, _ := write(f, testkit.Sorted(testkit.Writes(testkit.Rand(1), testkit.ShortKey, 5)), sstable.WriterOptions{})
	claimsMuch := bytes.Clone(golden)
	binary.PutUvarint(claimsMuch[storedHeaderBytes:], 1<<28) // the first block's decoded length
	for _, seed := range [][]byte{savedTable(f, "v1.table"), golden, raw, claimsMuch} {
		f.Add(seed, []byte("apple"))
	}
	f.Fuzz(fuzzTable)
}

func FuzzSummary(f *testing.F) {
	_, info := write(f, goldenEntries(), usual)
	f.Add(summary(f, info))
	info.Expiries = nil
	short := summary(f, info)
	f.Add(binary.AppendUvarint(short[:len(short)-1], 1<<28)) // the count of expiries
	f.Fuzz(func(t *testing.T, data []byte) {
		var info, again sstable.Info
		var err error
		testkit.AllocatesAtMost(t, 64, data, func() { err = info.UnmarshalBinary(data) })
		if err != nil {
			require.ErrorIs(t, err, errs.ErrCorrupt)
			return
		}
		require.NoError(t, again.UnmarshalBinary(summary(t, info)))
		require.Equal(t, info, again)
	})
}
