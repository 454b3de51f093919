package sstable_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

const tableName = "000009.sst"

var usual = sstable.WriterOptions{Compress: true, BitsPerKey: 10, PrefixLen: 2}

// forms are the caches that make a reader take each of its paths.
var forms = map[string]func() *sstable.Cache{
	"resident":             func() *sstable.Cache { return sstable.NewCache(64<<20, 32<<20) },
	"resident, few blocks": func() *sstable.Cache { return sstable.NewCache(40<<10, 32<<20) },
	"paged":                func() *sstable.Cache { return sstable.NewCache(1<<20, 0) },
	"no memory":            func() *sstable.Cache { return sstable.NewCache(0, 0) },
}

func write(t testing.TB, entries []entry.Entry, options sstable.WriterOptions) ([]byte, sstable.Info) {
	return writeWith(t, entries, options, func(*sstable.Writer) {})
}

func writeWith(t testing.TB, entries []entry.Entry, options sstable.WriterOptions, adjust func(*sstable.Writer)) ([]byte, sstable.Info) {
	var file bytes.Buffer
	w := sstable.NewWriter(&file, options)
	adjust(w)
	for i := range entries {
		require.NoError(t, w.Add(&entries[i]))
	}
	info, err := w.Finish()
	require.NoError(t, err)
	require.EqualValues(t, file.Len(), w.Size())
	return file.Bytes(), info
}

func open(data []byte, cache *sstable.Cache) *sstable.Reader {
	return sstable.NewReader(bytes.NewReader(data), int64(len(data)), sstable.ReaderOptions{Name: tableName, Cache: cache})
}

// lookUp asks the filter first, as the store does.
func lookUp(r *sstable.Reader, key []byte, seq uint64) (*entry.Entry, error) {
	q := sstable.Lookup{Hash: bloom.Hash(key), MaxSeq: seq, WantValue: true}
	r.Prefetch(q.Hash, key)
	if maybe, err := r.MayContain(q.Hash); !maybe || err != nil {
		return nil, err
	}
	value, err := r.Get(nil, key, &q)
	if !q.Found || err != nil {
		return nil, err
	}
	return &entry.Entry{Key: key, Value: value, Version: q.Version}, nil
}

func put(key string, value []byte, seq int) entry.Entry {
	return testkit.Clone(&entry.Entry{Key: []byte(key), Value: value, Version: entry.Version{Seq: uint64(seq)}})
}

func numbered(i int) []byte { return fmt.Appendf(nil, "key%06d", i) }

func anyNumbered(r *rand.Rand) []byte { return numbered(r.IntN(21_000)) }

// evenKeys returns n entries, with room for an absent key after each.
func evenKeys(n, valueBytes int) (entries []entry.Entry) {
	for i := range n {
		entries = append(entries, put(string(numbered(2*i)), fmt.Appendf(nil, "%*d", valueBytes, i), 0))
	}
	return entries
}

// checkTable checks that each form of a table gives the answers that a sorted list does.
func checkTable(t *testing.T, data []byte, entries []entry.Entry, shape testkit.Shape) {
	for form, newCache := range forms {
		t.Run(form, func(t *testing.T) {
			random, cache := testkit.Rand(1), newCache()
			r := open(data, cache)
			for i := range 300 {
				e := entries[random.IntN(len(entries))]
				key, seq := e.Key, e.Seq-min(e.Seq, uint64(i%2))
				if i%3 == 0 {
					key, seq = shape.Probe(random), entry.MaxSeq
				}
				got, err := lookUp(r, key, seq)
				require.NoError(t, err)
				testkit.RequireSame(t, testkit.Lookup(entries, key, seq), got)
				maybe, err := r.MayContainPrefix(e.Key[:min(len(e.Key), i%4)])
				require.NoError(t, err)
				require.True(t, maybe)
			}
			c := r.Cursor()
			testkit.CheckCursor(t, random, c, entries, shape, true)
			c.Close()
			c = uncached(r)
			require.Equal(t, entries, testkit.Collect(c.Seek(nil), c.Next))
			c.Close()

			_, resident := cache.Usage()
			require.Equal(t, strings.HasPrefix(form, "resident"), resident > 0)
			r.Release()
			got, err := lookUp(r, entries[0].Key, entry.MaxSeq)
			require.NoError(t, err)
			testkit.RequireSame(t, &entries[0], got)
			_, resident = cache.Usage()
			require.Zero(t, resident)
		})
	}
}

func TestMatchesASortedList(t *testing.T) {
	for name, shape := range testkit.Shapes {
		t.Run(name, func(t *testing.T) {
			entries := testkit.Sorted(testkit.Writes(testkit.Rand(1), shape, 1500))
			data, _ := write(t, entries, sstable.WriterOptions{Compress: len(name)%2 == 0, BitsPerKey: 10, PrefixLen: len(name) % 3})
			checkTable(t, data, entries, shape)
		})
	}
}

func TestExtremeEntries(t *testing.T) {
	r, long := testkit.Rand(2), strings.Repeat("a", 64<<10-1)
	for name, entries := range map[string][]entry.Entry{
		"only the empty key": {put("", nil, 0)},
		"64 KiB keys":        {put("", nil, 1), put(long, nil, 2), put(long+"a", []byte("new"), 4), put(long+"a", nil, 3), put(long+"b", nil, 5), put("b", nil, 6)},
		"oversized values":   {put("a", nil, 1), put("aa", testkit.Noise(r, 70_000), 3), put("aa", make([]byte, 300_000), 2), put("ab", testkit.Noise(r, 4090), 4), put("b", nil, 5)},
		"highest numbers":    {{Key: []byte("a"), Value: []byte{}, Version: entry.Version{Seq: entry.MaxSeq, Expiry: math.MaxInt64}}},
	} {
		t.Run(name, func(t *testing.T) {
			data, _ := write(t, entries, usual)
			checkTable(t, data, entries, testkit.ShortKey)
		})
	}
}

func TestVersionsAcrossBlocksAndIndexPages(t *testing.T) {
	entries := []entry.Entry{put("a", nil, 1)}
	for seq := 1000; seq > 0; seq -= 2 {
		entries = append(entries, put("ab", fmt.Appendf(nil, "%2100d", seq), seq))
	}
	entries = append(entries, put("b", nil, 1))
	data, info := write(t, entries, usual)
	require.Greater(t, info.Blocks, uint64(450), "more than one page of the index can list")
	checkTable(t, data, entries, testkit.ShortKey)

	q := sstable.Lookup{Hash: bloom.Hash([]byte("ab")), MaxSeq: 1}
	_, err := open(data, nil).Get(nil, []byte("ab"), &q)
	require.NoError(t, err)
	require.False(t, q.Found)
	require.Greater(t, q.Version.Seq, q.MaxSeq, "a later version is reported")
}

func TestManyIndexAndFilterPages(t *testing.T) {
	entries := evenKeys(10_000, 200)
	data, info := write(t, entries, usual)
	for form, newCache := range forms {
		r, end := open(data, newCache()), int64(0)
		for i, e := range entries {
			maybe, err := r.MayContain(bloom.Hash(e.Key))
			require.True(t, maybe && err == nil, form)
			from, to, err := r.Span(e.Key)
			require.True(t, err == nil && (from == end || to == end), "%s: spans must tile the data", form)
			near, err := r.KeysAt(to - 1)
			require.True(t, err == nil && near.Contains(e.Key) && !near.Contains(entries[(i+100)%len(entries)].Key), form)
			end = to
		}
		require.Equal(t, info.DataBytes, end)
	}
	t.Run("answers", func(t *testing.T) { checkTable(t, data, entries, anyNumbered) })
}

func TestInfoSumsUpTheTable(t *testing.T) {
	const expiryBytes = 3 // as stored
	entries := evenKeys(4000, 100)
	for i := range entries {
		if entries[i].Seq = uint64(10 + i); i%2 == 0 {
			entries[i].Expiry = int64(1 + i)
		} else if i < 200 {
			entries[i].Kind, entries[i].Value = entry.Delete, nil
		}
	}
	entries = append(entries, put(string(entries[3999].Key), nil, 3))
	data, info := write(t, entries, usual)
	require.Equal(t, [][]byte{numbered(0), numbered(7998)}, [][]byte{info.Smallest, info.Largest})
	require.Equal(t, []uint64{3, 4009, 4001, 4000, 100, 4001}, []uint64{info.MinSeq, info.MaxSeq, info.Entries, info.Keys, info.Tombstones, info.Filter.Keys})
	require.InEpsilon(t, info.DataBytes/2+2000*expiryBytes/2, info.ExpiringBytes, 0.05)
	require.Positive(t, info.StaleBytes)
	require.NotEmpty(t, info.Expiries)
	for i, expiry := range info.Expiries {
		require.InDelta(t, 4000*(i+1)/len(info.Expiries), expiry, 100)
	}
	stored, err := open(data, nil).Info()
	require.NoError(t, err)
	require.Equal(t, info, stored)
}

func TestFilterTurnsAwayAbsentKeysAndPrefixes(t *testing.T) {
	const keys = 5000
	entries := evenKeys(keys, 1)
	for _, tc := range []struct {
		bits             float64
		ignore           bool
		minRate, maxRate float64
	}{{10, false, 0.002, 0.02}, {0, false, 1, 1}, {10, true, 1, 1}} {
		data, _ := write(t, entries, sstable.WriterOptions{BitsPerKey: tc.bits, PrefixLen: len(numbered(0))})
		for _, form := range []string{"resident", "paged"} {
			r := sstable.NewReader(bytes.NewReader(data), int64(len(data)), sstable.ReaderOptions{Cache: forms[form](), IgnoreFilter: tc.ignore})
			passed := map[bool]float64{}
			for i := range keys {
				key, keyErr := r.MayContain(bloom.Hash(numbered(2*i + 1)))
				prefix, prefixErr := r.MayContainPrefix(numbered(2*i + 1))
				require.True(t, keyErr == nil && prefixErr == nil)
				passed[key]++
				passed[prefix]++
			}
			rate := passed[true] / (2 * keys)
			require.True(t, tc.minRate <= rate && rate <= tc.maxRate, "%s, %+v: %v", form, tc, rate)
		}
	}
}

func TestACachedGetReadsAndAllocatesNothing(t *testing.T) {
	data, _ := write(t, evenKeys(1000, 100), usual)
	r, key, dst := open(data, forms["resident"]()), numbered(500), make([]byte, 0, 200)
	q := sstable.Lookup{Hash: bloom.Hash(key), MaxSeq: entry.MaxSeq, WantValue: true}
	require.Zero(t, testing.AllocsPerRun(10, func() { dst, _ = r.Get(dst[:1], key, &q) }))
	require.Len(t, dst, 101)
	require.Equal(t, []uint32{1, 10}, []uint32{q.Reads, q.Hits})
}

func TestReadersShareASmallCache(t *testing.T) {
	entries := evenKeys(3000, 100)
	data, _ := write(t, entries, usual)
	cache := sstable.NewCache(64<<10, 12<<10)
	readers := []*sstable.Reader{open(data, cache), open(data, cache), open(data, cache)}
	var group sync.WaitGroup
	for seed := range 4 {
		group.Go(func() {
			random := testkit.Rand(seed)
			for i := range 400 {
				r, at := readers[random.IntN(len(readers))], random.IntN(len(entries)-50)
				c := r.Cursor()
				held := c.Seek(entries[at].Key)
				cache.Resize(random.Int64N(64<<10), 32<<10)
				if i == 300 {
					r.Release()
				}
				got, err := lookUp(r, entries[len(entries)-1-at].Key, entry.MaxSeq)
				if !assert.NoError(t, err) || !assert.Equal(t, &entries[len(entries)-1-at], got) || !assert.Equal(t, &entries[at], held) {
					return
				}
				c.Close()
			}
		})
	}
	group.Wait()
}

func TestResizeEvictsWholeFiltersAndIndexes(t *testing.T) {
	entries := evenKeys(1000, 100)
	data, _ := write(t, entries, usual)
	cache := forms["resident"]()
	readers := []*sstable.Reader{open(data, cache), open(data, cache), open(data, cache)}
	residentAfterReads := func() int64 {
		for _, r := range readers {
			require.Empty(t, readWhole(t, r, entries))
		}
		_, resident := cache.Usage()
		return resident
	}
	each := residentAfterReads() / 3
	require.Positive(t, each)
	for _, tables := range []int64{2, 0, 3} {
		cache.Resize(1<<20, tables*each)
		require.Equal(t, tables*each, residentAfterReads())
	}
}

func TestGetNeedsNoHash(t *testing.T) {
	entries := evenKeys(100, 10)
	data, _ := write(t, entries, usual)
	r, q := open(data, nil), sstable.Lookup{WantValue: true}
	for _, e := range entries {
		value, err := r.Get(nil, e.Key, &q)
		require.NoError(t, err)
		require.Equal(t, e.Value, value)
	}
}

func TestACursorRefusesToMoveBeforeASeek(t *testing.T) {
	data, _ := write(t, goldenEntries(), usual)
	for _, move := range []func(*sstable.Cursor) *entry.Entry{(*sstable.Cursor).Next, (*sstable.Cursor).Prev} {
		c := open(data, nil).Cursor()
		require.Nil(t, move(c))
		require.ErrorIs(t, c.Err(), errs.ErrInvalid)
	}
}

func TestACursorStaysOffItsEndUntilASeek(t *testing.T) {
	entries := goldenEntries()
	data, _ := write(t, entries, usual)
	c := open(data, nil).Cursor()
	defer c.Close()
	for what, runOff := range map[string]func() *entry.Entry{
		"the start":       func() *entry.Entry { c.Seek(nil); return c.Prev() },
		"the end":         func() *entry.Entry { c.SeekBefore(nil); return c.Next() },
		"a seek past all": func() *entry.Entry { c.Seek(nil); return c.Seek(append(bytes.Clone(entries[len(entries)-1].Key), 0)) },
	} {
		require.Nil(t, runOff(), what)
		for _, move := range []func() *entry.Entry{c.Prev, c.Next, c.Next, c.Prev, c.Prev} {
			require.Nil(t, move(), what)
		}
		require.Equal(t, string(entries[0].Key), string(c.Seek(nil).Key), what)
	}
}

func TestAnyPrefixLengthGivesAReadableTable(t *testing.T) {
	data, _ := write(t, goldenEntries(), sstable.WriterOptions{BitsPerKey: 10, PrefixLen: math.MaxInt})
	require.NoError(t, open(data, nil).Verify(t.Context()))
}

func TestWriterRefusesWhatCouldNotBeReadBack(t *testing.T) {
	first, next := put("ab", nil, 5), []byte("b")
	for what, bad := range map[string]entry.Entry{
		"a lower key":       put("aa", nil, 1),
		"a prefix":          put("a", nil, 1),
		"the same version":  put("ab", nil, 5),
		"a newer version":   put("ab", nil, 6),
		"too high a number": {Key: next, Version: entry.Version{Seq: entry.MaxSeq + 1}},
		"an unknown kind":   {Key: next, Version: entry.Version{Kind: entry.Reference + 1}},
		"a negative expiry": {Key: next, Version: entry.Version{Expiry: -1}},
	} {
		w := sstable.NewWriter(io.Discard, usual)
		require.NoError(t, w.Add(&first))
		assert.ErrorIs(t, w.Add(&bad), errs.ErrInvalid, what)
		_, err := w.Finish()
		assert.ErrorIs(t, err, errs.ErrInvalid, what)
	}
	_, err := sstable.NewWriter(io.Discard, usual).Finish()
	require.ErrorIs(t, err, errs.ErrInvalid)
}

// The store cuts tables by Size, so what it leaves out can grow without bound.
func TestSizeCountsTheIndexOfLongKeys(t *testing.T) {
	w, prefix := sstable.NewWriter(io.Discard, usual), strings.Repeat("a", 8<<10)
	for i := range 200 {
		require.NoError(t, w.Add(&entry.Entry{Key: append([]byte(prefix), numbered(i)...)}))
	}
	before := w.Size()
	_, err := w.Finish()
	require.NoError(t, err)
	require.InEpsilon(t, w.Size(), before, 0.05)
}

func TestWriterRefusesAnEntryAfterFinish(t *testing.T) {
	w := sstable.NewWriter(io.Discard, usual)
	require.NoError(t, w.Add(&entry.Entry{}))
	_, err := w.Finish()
	require.NoError(t, err)
	require.ErrorIs(t, w.Add(&entry.Entry{Key: []byte("late")}), errs.ErrInvalid)
}

func TestWriterReportsAFailedWrite(t *testing.T) {
	reader, broken := io.Pipe()
	reader.CloseWithError(testkit.ErrInjected)
	w := sstable.NewWriter(broken, usual)
	require.NoError(t, w.Add(&entry.Entry{}))
	_, err := w.Finish()
	require.ErrorIs(t, err, testkit.ErrInjected)
}

// goldenEntries fill a compressed block and a raw one.
func goldenEntries() []entry.Entry {
	return []entry.Entry{
		put("", []byte("the empty key"), 0),
		{Key: []byte("apple"), Value: []byte{}, Version: entry.Version{Seq: 300, Kind: entry.Delete}},
		put("apple", bytes.Repeat([]byte("red "), 1005), 7),
		{Key: []byte("pear\x80"), Value: testkit.Noise(testkit.Rand(1), 40), Version: entry.Version{Seq: 9, Expiry: 1_900_000_000e9}},
		put("pear\xff", nil, 8),
	}
}

func uncached(r *sstable.Reader) *sstable.Cursor {
	c := new(sstable.Cursor)
	c.Reset(r, false)
	return c
}
