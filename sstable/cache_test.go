package sstable_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

// countedTable is a table that counts its reads of data, and of everything else.
type countedTable struct {
	*sstable.Reader
	file                 *bytes.Reader
	dataBytes            int64
	dataReads, pageReads int
}

func openCounted(data []byte, info sstable.Info, cache *sstable.Cache) *countedTable {
	c := &countedTable{file: bytes.NewReader(data), dataBytes: info.DataBytes}
	c.Reader = sstable.NewReader(c, int64(len(data)), sstable.ReaderOptions{Cache: cache})
	return c
}

func (c *countedTable) ReadAt(p []byte, offset int64) (int, error) {
	if offset < c.dataBytes {
		c.dataReads++
	} else {
		c.pageReads++
	}
	return c.file.ReadAt(p, offset)
}

func (c *countedTable) get(t *testing.T, want *entry.Entry) {
	got, err := lookUp(c.Reader, want.Key, entry.MaxSeq)
	if err != nil || got == nil || !bytes.Equal(got.Value, want.Value) {
		t.Fatalf("key %q gave %v and error %v", want.Key, got, err)
	}
}

func (c *countedTable) seek(t *testing.T, want *entry.Entry) {
	cursor := c.Cursor()
	defer cursor.Close()
	testkit.RequireSame(t, want, cursor.Seek(want.Key))
}

// manyPages has about 40 pages of filter and index, and 1,700 data blocks.
func manyPages(t *testing.T) (entries []entry.Entry, data []byte, info sstable.Info) {
	entries = evenKeys(60_000, 100)
	data, info = write(t, entries, sstable.WriterOptions{Compress: true, BitsPerKey: 18})
	return entries, data, info
}

func TestHotBlocksOfAPagedTableAreCached(t *testing.T) {
	entries, data, info := manyPages(t)
	for name, read := range map[string]func(*countedTable, *testing.T, *entry.Entry){"get": (*countedTable).get, "seek": (*countedTable).seek} {
		for _, frames := range []int64{25, 60, 4000} { // too few for the pages, enough for them, and enough for all
			r, random := openCounted(data, info, sstable.NewCache(frames*4200, 0)), testkit.Rand(1)
			for range 1000 {
				r.get(t, &entries[random.IntN(len(entries))])
			}
			hotReads := 0
			for i := range 1000 {
				before := r.dataReads
				read(r, t, &entries[i%3*1000])
				hotReads += r.dataReads - before
				r.get(t, &entries[random.IntN(len(entries))])
			}
			require.LessOrEqual(t, hotReads, 12, "%s, %d frames", name, frames)
		}
	}
}

func TestRandomDataBlocksDoNotPushOutPages(t *testing.T) {
	entries, data, info := manyPages(t)
	whole := sstable.NewCache(0, 1<<20)
	openCounted(data, info, whole).get(t, &entries[0])
	_, claim := whole.Usage()

	cache := sstable.NewCache(claim+60*4200, claim)
	resident, paged, random := openCounted(data, info, cache), openCounted(data, info, cache), testkit.Rand(1)
	const gets = 5000
	for range 2 {
		paged.pageReads = 0
		for range gets {
			resident.get(t, &entries[random.IntN(len(entries))])
			paged.get(t, &entries[random.IntN(len(entries))])
		}
	}
	require.Less(t, paged.pageReads, gets/100)
	blocks, claimed := cache.Usage()
	require.Equal(t, claim, claimed)
	require.LessOrEqual(t, blocks, int64(60*4200))
}

func TestAPagedTableGivesItsBlocksBack(t *testing.T) {
	entries := evenKeys(50, 5000) // such blocks have memory of their own, which Usage shows at once
	data, info := write(t, entries, usual)
	for name, giveBack := range map[string]func(*sstable.Cache, *sstable.Reader){
		"released": func(_ *sstable.Cache, r *sstable.Reader) { r.Release() },
		"made resident": func(cache *sstable.Cache, r *sstable.Reader) {
			cache.Resize(1<<20, 1<<20)
			_, err := r.MayContain(1)
			require.NoError(t, err)
		},
	} {
		cache := sstable.NewCache(1<<20, 0)
		r := openCounted(data, info, cache)
		require.Empty(t, readWhole(t, r.Reader, entries))
		require.Equal(t, len(entries), r.dataReads, name)
		giveBack(cache, r.Reader)
		blocks, _ := cache.Usage()
		require.Zero(t, blocks, name)
	}
}

func TestACachedGetOfAPagedTableAllocatesNothing(t *testing.T) {
	entries, data, _ := manyPages(t)
	r, q := open(data, forms["paged"]()), sstable.Lookup{MaxSeq: entry.MaxSeq}
	require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = r.Get(nil, entries[50_000].Key, &q) }))
	require.True(t, q.Found)
	require.Equal(t, []uint32{1, 10}, []uint32{q.Reads, q.Hits})
}

func TestResizeEvictsTheOldestOfTheResidentsThatAreLeft(t *testing.T) {
	entries := evenKeys(1000, 100)
	data, info := write(t, entries, usual)
	cache := sstable.NewCache(1<<20, 1<<20)
	var tables []*countedTable
	for i := range 6 {
		tables = append(tables, openCounted(data, info, cache))
		tables[i].get(t, &entries[0])
	}
	_, claimed := cache.Usage()
	for _, i := range []int{2, 5, 0} {
		tables[i].Release()
	}
	cache.Resize(1<<20, claimed/3)
	for i, table := range tables {
		table.pageReads = 0
		table.get(t, &entries[0])
		require.Equal(t, i == 3 || i == 4, table.pageReads == 0, "table %d", i)
	}
}
