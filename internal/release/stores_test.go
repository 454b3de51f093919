package release

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

var writeStores = flag.String("write-stores", "", "write the golden stores of a new format into this `directory`")

type stored struct {
	value  string
	expiry time.Time
}

// A history is the writes behind the golden stores. It must never change. With
// a nil db it only works out what they leave.
type history struct {
	t    *testing.T
	db   *tamis.DB
	want map[string]stored
}

var (
	future = time.Unix(7_000_000_000, 7)
	past   = time.Unix(1_000_000_000, 0)
)

func key(n int) string { return fmt.Sprintf("%02d/%04d", n/100, n) }

func (h *history) do(step func(*tamis.DB) error) {
	if h.db != nil {
		require.NoError(h.t, step(h.db))
	}
}

func (h *history) put(key, value string, expiry time.Time) {
	if h.want[key] = (stored{value, expiry}); expiry.Equal(past) {
		delete(h.want, key)
	}
	h.do(func(db *tamis.DB) error { return db.Put([]byte(key), []byte(value), tamis.ExpiresAt(expiry)) })
}

// change makes one write of each kind, around key n.
func (h *history) change(n int) {
	h.put(key(n), "overwritten", time.Time{})
	h.put(key(n+1), "expiring", future)
	h.put(key(n+2), "expired", past)
	h.put(key(n+3), "", time.Time{})
	h.put(key(n+4), strings.Repeat("large and compressible ", 1000), time.Time{})
	delete(h.want, key(n+5))
	h.do(func(db *tamis.DB) error { return db.Delete([]byte(key(n + 5))) })
	for i := n + 10; i < n+15; i++ {
		delete(h.want, key(i))
	}
	h.do(func(db *tamis.DB) error {
		return db.DeleteRange(tamis.Range{Start: []byte(key(n + 10)), End: []byte(key(n + 15))})
	})
	h.put(key(n+12), "put back", time.Time{})
}

// run leaves a last level, a table in level 0 with several versions of a key, and a log.
func (h *history) run() {
	h.put("", "the empty key", time.Time{})
	h.put("\xff\x00\x80", "\x00\xff", time.Time{})
	for n := range 3000 {
		h.put(key(n), fmt.Sprint("value ", n*n), time.Time{})
	}
	h.do((*tamis.DB).Flush)
	h.put(key(700), "seen by a snapshot", time.Time{})
	h.do(func(db *tamis.DB) error {
		snapshot := db.Snapshot()
		h.t.Cleanup(func() { require.NoError(h.t, snapshot.Close()) })
		return nil
	})
	h.change(700)
	h.do((*tamis.DB).Flush)
	h.change(2100)
}

func TestWriteGoldenStores(t *testing.T) {
	if *writeStores == "" {
		t.Skip("only for a new format: pass -write-stores testdata/vN")
	}
	dir := t.TempDir()
	db, err := tamis.Open(dir, &tamis.Options{Filter: tamis.FilterOptions{PrefixLen: 3}, Compression: tamis.Zstd})
	require.NoError(t, err)
	(&history{t, db, map[string]stored{}}).run()
	require.NoError(t, os.CopyFS(filepath.Join(*writeStores, "live"), os.DirFS(dir)))
	backup, err := os.Create(filepath.Join(*writeStores, "backup"))
	require.NoError(t, err)
	require.NoError(t, db.Backup(t.Context(), backup))
	require.NoError(t, backup.Close())
	require.NoError(t, db.Close())
	require.NoError(t, os.CopyFS(filepath.Join(*writeStores, "closed"), os.DirFS(dir)))
	for _, kind := range []string{"live", "closed"} {
		require.NoError(t, os.Remove(filepath.Join(*writeStores, kind, "LOCK"))) // it names a process
	}
}

func TestStoresOfEachFormatOpenWhole(t *testing.T) {
	h := history{t: t, want: map[string]stored{}}
	h.run()
	formats, err := filepath.Glob("testdata/v*")
	require.NoError(t, err)
	require.NotEmpty(t, formats)
	for _, format := range formats {
		for _, kind := range []string{"closed", "live", "backup"} {
			t.Run(filepath.Base(format)+"/"+kind, func(t *testing.T) {
				dir := copyOf(t, filepath.Join(format, kind))
				for _, readOnly := range []bool{true, false, true} {
					db, err := tamis.Open(dir, &tamis.Options{ReadOnly: readOnly, MustExist: true})
					require.NoError(t, err)
					requireHolds(t, db, h.want)
					if !readOnly {
						require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
					}
					require.NoError(t, db.Close())
				}
			})
		}
	}
}

// The test above would pass on stores that had lost what makes them worth keeping.
func TestGoldenStoresHaveEveryPart(t *testing.T) {
	for kind, inLog := range map[string]bool{"v1/closed": false, "v1/live": true, "v2/closed": false, "v2/live": true} {
		db, err := tamis.Open(filepath.Join("testdata", kind), &tamis.Options{ReadOnly: true})
		require.NoError(t, err)
		trace, err := db.Explain([]byte(key(2100)))
		require.NoError(t, err)
		require.Equal(t, inLog, trace.Steps[len(trace.Steps)-1].Level < 0, kind)

		it := db.Iter(tamis.Prefix([]byte("0a/"))) // within the bounds of the first table
		require.False(t, it.First())
		require.NoError(t, it.Close())
		s := db.Stats()
		require.Positive(t, s.PrefixSkips, kind)
		require.Positive(t, s.RangeDeletes, kind)
		require.Positive(t, s.Levels[0].Tables, kind)
		require.Equal(t, strings.HasPrefix(kind, "v2"), s.Blobs.Files > 0, kind)
		require.Positive(t, s.Levels[len(s.Levels)-1].Tables, kind)
		require.NoError(t, db.Close())
	}
}

func TestLiveStoreOfFormat2HasItsTablesInEdits(t *testing.T) {
	dir := storedir.Dir{FS: vfs.OS(), Path: filepath.Join("testdata", "v2", "live")}
	snapshot, err := dir.ReadSnapshot(storedir.ManifestName)
	require.NoError(t, err)
	require.Empty(t, snapshot.Tables())
	edited, err := dir.ReadManifest()
	require.NoError(t, err)
	require.Len(t, edited.Tables(), 2)
}

func copyOf(t *testing.T, golden string) string {
	dir := t.TempDir()
	if filepath.Base(golden) != "backup" {
		require.NoError(t, os.CopyFS(dir, os.DirFS(golden)))
		return dir
	}
	backup, err := os.Open(golden)
	require.NoError(t, err)
	defer backup.Close()
	require.NoError(t, tamis.Restore(t.Context(), backup, dir, nil))
	return dir
}

func requireHolds(t *testing.T, db *tamis.DB, want map[string]stored) {
	require.NoError(t, db.Check(t.Context()))
	scanned := map[string]stored{}
	for _, prefix := range []string{"", "07/", "21/"} {
		it := db.Iter(tamis.Prefix([]byte(prefix)))
		clear(scanned)
		for key, value := range it.All() {
			scanned[string(key)] = stored{string(value), it.Expiry()}
		}
		require.NoError(t, it.Close())
		within := maps.Clone(want)
		maps.DeleteFunc(within, func(key string, _ stored) bool { return !strings.HasPrefix(key, prefix) })
		require.Equal(t, within, scanned)
	}
	for n := range 3000 { // through the filters
		value, err := db.Get([]byte(key(n)))
		if s, ok := want[key(n)]; ok {
			require.NoError(t, err)
			require.Equal(t, s.value, string(value))
		} else {
			require.ErrorIs(t, err, tamis.ErrNotFound)
		}
	}
	require.Positive(t, db.Stats().Filter.Checks, "a filter of an unknown kind is not asked, and every answer stays right")
}
