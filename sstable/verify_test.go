package sstable_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

// salvaged returns the entries that can be saved, and whether any may have been passed over.
func salvaged(r *sstable.Reader) (entries []entry.Entry, lost bool, err error) {
	s := r.Salvage(func(_, _ int64, entries bool) { lost = lost || entries })
	entries = testkit.Collect(s.Next(), s.Next)
	return entries, lost, s.Err()
}

func TestVerifyAndSalvageAcceptSoundTables(t *testing.T) {
	for name, shape := range testkit.Shapes {
		for _, options := range []sstable.WriterOptions{{}, {Compress: true, BitsPerKey: 10, PrefixLen: 2}} {
			entries := testkit.Sorted(testkit.Writes(testkit.Rand(1), shape, 1000))
			data, _ := write(t, entries, options)
			require.NoError(t, open(data, nil).Verify(t.Context()), name)
			s := open(data, nil).Salvage(func(offset, _ int64, _ bool) { t.Errorf("%s: skipped offset %d", name, offset) })
			for i := range entries {
				testkit.RequireSame(t, &entries[i], s.Next(), name)
			}
			require.Nil(t, s.Next())
			require.NoError(t, s.Err())
		}
	}
}

func TestVerifyAndSalvageSeeEveryFlipAndCut(t *testing.T) {
	entries := goldenEntries()
	data, info := write(t, entries, usual)
	for at := range data {
		flipped := bytes.Clone(data)
		flipped[at] ^= 1 << (at % 8)
		for _, damaged := range [][]byte{flipped, data[:at]} {
			require.ErrorIs(t, open(damaged, nil).Verify(t.Context()), errs.ErrCorrupt, "at %d", at)
			got, lost, err := salvaged(open(damaged, nil))
			require.NoError(t, err)
			inData := at < int(info.DataBytes)
			require.Equal(t, inData, len(got) < len(entries), "at %d", at)
			if inData || len(damaged) == len(data) { // a cut may hide where the data ends
				require.Equal(t, inData, lost, "at %d", at)
			}
		}
	}
}

func TestSalvageTakesNoMemoryForADamagedLength(t *testing.T) {
	data, _ := write(t, evenKeys(2000, 3000), sstable.WriterOptions{})
	le.PutUint32(data[4:], 5<<20)
	testkit.AllocatesAtMost(t, 0, data, func() {
		e := open(data, nil).Salvage(func(_, _ int64, _ bool) {}).Next()
		require.Equal(t, numbered(2), e.Key)
	})

	data, _ = write(t, []entry.Entry{put("a", make([]byte, 3<<20), 1), put("b", make([]byte, 3<<20), 1)}, sstable.WriterOptions{})
	data[20] ^= 1
	got, lost, err := salvaged(open(data, nil))
	require.NoError(t, err)
	require.True(t, lost && len(got) == 1, "a block that is as long as it says is saved")
}

// A table that passes Verify must answer lookups as its own scan does, whatever wrote it.
func verifiedTablesAgree(t *testing.T, data []byte) (verified bool) {
	data = repaired(data)
	var saved []entry.Entry
	var err, salvageErr error
	testkit.AllocatesAtMost(t, 400, data, func() {
		err = open(data, smallForms()[0]).Verify(t.Context())
		saved, _, salvageErr = salvaged(open(data, smallForms()[0]))
	})
	require.True(t, salvageErr == nil || errors.Is(salvageErr, errs.ErrFormat), salvageErr)
	require.Equal(t, saved, testkit.Sorted(slices.Clone(saved)))
	if err != nil {
		require.True(t, errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrFormat), err)
		return false
	}
	for _, cache := range smallForms() {
		r := open(data, cache)
		require.Empty(t, readWhole(t, r, saved))
		for _, e := range saved {
			maybe, err := r.MayContain(bloom.Hash(e.Key))
			require.NoError(t, err)
			require.True(t, maybe)
		}
	}
	return true
}

func TestVerifyLooksPastRightChecksums(t *testing.T) {
	data, _ := write(t, goldenEntries(), usual)
	require.True(t, verifiedTablesAgree(t, data))
	for at, b := range data {
		for _, data[at] = range []byte{b + 1, b - 1} {
			verifiedTablesAgree(t, data)
		}
		data[at] = b
	}
}

func TestVerifyNamesWhatIsWrong(t *testing.T) {
	value := make([]byte, 3000) // so that each entry has a block
	data, _ := write(t, []entry.Entry{put("b1", value, 1), put("d2", value, 1), put("f3", value, 1)}, sstable.WriterOptions{BitsPerKey: 10})
	filter := func(fill byte) []byte {
		changed := bytes.Clone(data)
		storedBlocks(changed, func(stored []byte, _ int) {
			if stored[8] == filterRole {
				copy(stored[storedHeaderBytes:], bytes.Repeat([]byte{fill}, len(stored)))
			}
		})
		return changed
	}
	for cause, changed := range map[string][]byte{
		"out of order":           bytes.Replace(data, []byte("d2"), []byte("a2"), 1),
		"index does not lead":    bytes.Replace(data, []byte("d2"), []byte("z2"), 1),
		"wrong hash byte":        bytes.Replace(data, []byte("d2"), []byte("d3"), 1),
		"filter denies":          filter(0),
		"summary does not match": filter(0xff),
	} {
		require.ErrorContains(t, open(repaired(changed), nil).Verify(t.Context()), cause)
	}
}

func TestVerifyRefusesAnotherTableThanTheWanted(t *testing.T) {
	_, want := write(t, evenKeys(2, 1), usual)
	data, _ := write(t, evenKeys(3, 1), usual)
	r := sstable.NewReader(bytes.NewReader(data), int64(len(data)), sstable.ReaderOptions{Want: &want})
	require.ErrorIs(t, r.Verify(t.Context()), errs.ErrCorrupt)
}

type failingOnce struct {
	io.ReaderAt
	left int
}

func (f *failingOnce) ReadAt(p []byte, offset int64) (int, error) {
	if f.left--; f.left == 0 {
		return 0, testkit.ErrInjected
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestVerifyAndSalvageReportAFailedRead(t *testing.T) {
	data, _ := write(t, evenKeys(3, 100<<10), sstable.WriterOptions{BitsPerKey: 10})
	damaged := bytes.Clone(data)
	damaged[50] ^= 1
	verify := func(r *sstable.Reader) error { return r.Verify(t.Context()) }
	salvage := func(r *sstable.Reader) error { _, _, err := salvaged(r); return err }
	for _, tc := range []struct {
		data []byte
		read func(*sstable.Reader) error
	}{{data, verify}, {data, salvage}, {damaged, salvage}} {
		for n := 1; ; n++ {
			file := &failingOnce{bytes.NewReader(tc.data), n}
			err := tc.read(sstable.NewReader(file, int64(len(data)), sstable.ReaderOptions{}))
			if file.left > 0 {
				require.NoError(t, err)
				break
			}
			require.ErrorIs(t, err, testkit.ErrInjected, "read %d", n)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, open(data, nil).Verify(ctx), context.Canceled)
}

func FuzzVerify(f *testing.F) {
	raw, _ := write(f, testkit.Sorted(testkit.Writes(testkit.Rand(1), testkit.ShortKey, 5)), sstable.WriterOptions{BitsPerKey: 10})
	f.Add(savedTable(f, "v1.table"))
	f.Add(savedTable(f, "v2.table"))
	f.Add(raw)
	f.Fuzz(func(t *testing.T, data []byte) { verifiedTablesAgree(t, data) })
}
