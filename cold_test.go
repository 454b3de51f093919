package tamis_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// A coldDisk models a page cache over the tables of an FS, and counts what readers wait for.
type coldDisk struct {
	vfs.FS
	mu     sync.Mutex
	cached map[coldPage]bool
	coldCounts
}

type coldPage struct {
	name   string
	number int64
}

type coldCounts struct {
	waits, fetches int
	bytes          int64 // from the disk
}

type coldFile struct {
	vfs.File
	disk *coldDisk
	name string
}

const pageBytes = 4096

func (d *coldDisk) Open(name string) (vfs.File, error) {
	file, err := d.FS.Open(name)
	if err != nil || !strings.HasSuffix(name, tableSuffix) {
		return file, err
	}
	return coldFile{file, d, name}, nil
}

// during returns the cost of some work. Unless warm, the page cache is empty at its start.
func (d *coldDisk) during(warm bool, work func()) coldCounts {
	d.mu.Lock()
	d.coldCounts = coldCounts{}
	if !warm {
		clear(d.cached)
	}
	d.mu.Unlock()
	work()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.coldCounts
}

// missing reports whether some page of a span is not cached, and counts that in tally. With one, it loads them.
func (f coldFile) missing(offset, length int64, tally *int) (missing bool) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	for number := offset / pageBytes; number*pageBytes < offset+length; number++ {
		page := coldPage{f.name, number}
		missing = missing || !f.disk.cached[page]
		if tally != nil && !f.disk.cached[page] {
			f.disk.cached[page] = true
			f.disk.bytes += pageBytes
		}
	}
	if tally != nil && (missing || tally == &f.disk.fetches) {
		*tally++
	}
	return missing
}

func (f coldFile) StopReadahead()             {}
func (f coldFile) Fetch(offset, length int64) { f.missing(offset, length, &f.disk.fetches) }

func (f coldFile) ReadAt(p []byte, offset int64) (int, error) {
	f.missing(offset, int64(len(p)), &f.disk.waits)
	return f.File.ReadAt(p, offset)
}

func (f coldFile) TryReadAt(p []byte, offset int64) bool {
	return !f.missing(offset, int64(len(p)), nil) && errorOf(f.File.ReadAt(p, offset)) == nil
}

func newColdDisk(fs vfs.FS) *coldDisk { return &coldDisk{FS: fs, cached: map[coldPage]bool{}} }

func TestReadsFromAColdDisk(t *testing.T) {
	t.Parallel()
	const keys, valueBytes = 100_000, 50
	disk := newColdDisk(vfs.NewMem())
	db := openStore(t, tamis.Options{FS: disk})
	putNumbered(t, db, keys, scatteredKey, valueBytes)
	require.NoError(t, db.Close())
	reopened := func() *tamis.DB {
		db := openStore(t, tamis.Options{FS: disk, ReadOnly: true})
		requireNoneOf(t, db, 1, beside(scatteredKey, keys)) // loads the filter and the index
		return db
	}

	t.Run("GetMany asks for all blocks before it waits", func(t *testing.T) {
		for _, warm := range []bool{false, true} {
			db := reopened()
			cost := disk.during(warm, func() {
				values, err := db.GetMany(numberedKeys(64, scatteredKey))
				require.NoError(t, err)
				require.Equal(t, numberedKeys(64, func(i int) []byte { return noise(i, valueBytes) }), values)
			})
			require.Zero(t, cost.waits)
			require.Equal(t, warm, cost.fetches == 0, "a hint is only for a read that would wait")
		}
	})
	t.Run("a short scan fetches little more than it uses", func(t *testing.T) {
		const scans, entries = 40, 50
		db := reopened()
		cost := disk.during(false, func() {
			for i := range scans {
				it := db.Iter(tamis.Range{Start: scatteredKey(i)})
				for n := 0; n < entries && it.Next(); n++ {
				}
				require.NoError(t, it.Close())
			}
		})
		t.Logf("%d bytes and %.2f waits for each", cost.bytes/scans, float64(cost.waits)/scans)
		require.Less(t, cost.bytes/scans, int64(5*pageBytes))
		require.LessOrEqual(t, cost.waits, 2*scans)
	})
	t.Run("the disk keeps ahead of a long scan", func(t *testing.T) {
		db := reopened()
		cost := disk.during(false, func() { require.Equal(t, keys, countIn(t, db, tamis.Range{})) })
		require.Less(t, cost.waits, 10)
		require.Less(t, cost.fetches, 30)
	})
}

func TestTheDiskKeepsAheadOfAScanOfLargeValues(t *testing.T) {
	t.Parallel()
	const keys = 200
	disk := newColdDisk(vfs.NewMem())
	db := openStore(t, tamis.Options{FS: disk})
	putNumbered(t, db, keys, scatteredKey, 100<<10)
	db = reopenStore(t, db, tamis.Options{FS: disk})
	cost := disk.during(false, func() { require.Equal(t, keys, countIn(t, db, tamis.Range{})) })
	require.Less(t, cost.waits, 10)
}

func TestGetManyMeetsDamageOnAColdDiskAndAWarmOne(t *testing.T) {
	t.Parallel()
	const keys = 1000
	mem := vfs.NewMem()
	db := openStore(t, tamis.Options{FS: mem})
	putNumbered(t, db, keys, orderedKey, 100)
	require.NoError(t, db.Close())
	names, err := mem.List(storeDir)
	require.NoError(t, err)
	table := filepath.Join(storeDir, names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, tableSuffix) })])
	data := testkit.ReadFile(t, mem, table)
	data[100]++
	require.NoError(t, mem.Remove(table))
	testkit.WriteFile(t, mem, table, data)

	disk := newColdDisk(mem)
	for _, warm := range []bool{false, true} {
		db := openStore(t, tamis.Options{FS: disk, ReadOnly: true})
		disk.during(warm, func() {
			require.ErrorIs(t, errorOf(db.GetMany(numberedKeys(keys, orderedKey))), tamis.ErrCorrupt)
			require.NoError(t, errorOf(db.GetMany(numberedKeys(keys, orderedKey)[keys/2:])))
		})
	}
}
