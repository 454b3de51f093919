package release

import (
	"errors"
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
	"github.com/tamisdb/tamis/archive"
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

// run leaves a last level, a table in level 0 with several versions of a key, and a log. It calls midway after the first flush.
func (h *history) run(midway func(*tamis.DB) error) {
	h.put("", "the empty key", time.Time{})
	h.put("\xff\x00\x80", "\x00\xff", time.Time{})
	for n := range 3000 {
		h.put(key(n), fmt.Sprint("value ", n*n), time.Time{})
	}
	h.do((*tamis.DB).Flush)
	h.do(midway)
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

// runFormat2 adds a bucket in a bucket, with a counter.
func (h *history) runFormat2(midway func(*tamis.DB) error) {
	h.run(midway)
	h.want["\xff\xc1bucket\x01\x05outer\x01\x05inner\x00count"] = stored{value: "\xff\xff\xff\xff\xff\xff\xff\xfe"}
	h.do(func(db *tamis.DB) error {
		_, err := db.Bucket("outer").Bucket("inner").Add([]byte("count"), -2)
		return err
	})
}

// format2Sets returns the options of each directory of golden files in format 2.
func format2Sets(t *testing.T) map[string]tamis.Options {
	keys, err := tamis.NewKeyring([]byte("a golden key, and so not secret."))
	require.NoError(t, err)
	const keep = 16 << 20
	return map[string]tamis.Options{
		"plain":     {KeepChangesBytes: keep, Filter: tamis.FilterOptions{PrefixLen: 3}, LargeValueBytes: -1},
		"packed":    {KeepChangesBytes: keep, Filter: tamis.FilterOptions{PrefixLen: 3, Policy: tamis.FilterRibbon}, Compression: tamis.Zstd},
		"encrypted": {KeepChangesBytes: keep, Filter: tamis.FilterOptions{PrefixLen: 3}, Keyring: keys},
	}
}

func TestWriteGoldenStores(t *testing.T) {
	if *writeStores == "" {
		t.Skip("only for a new format: pass -write-stores testdata/vN")
	}
	for name, opts := range format2Sets(t) {
		writeSet(t, filepath.Join(*writeStores, name), &opts)
	}
}

func writeSet(t *testing.T, set string, opts *tamis.Options) {
	dir := t.TempDir()
	db, err := tamis.Open(dir, opts)
	require.NoError(t, err)
	save := func(db *tamis.DB) error {
		_, err := archive.Save(t.Context(), db, archive.Dir(filepath.Join(set, "archive")))
		return err
	}
	(&history{t, db, map[string]stored{}}).runFormat2(func(db *tamis.DB) error {
		return errors.Join(db.Compact(t.Context(), tamis.Range{}), save(db))
	})
	require.NoError(t, save(db))
	require.NoError(t, os.CopyFS(filepath.Join(set, "live"), os.DirFS(dir)))
	backup, err := os.Create(filepath.Join(set, "backup"))
	require.NoError(t, err)
	require.NoError(t, db.Backup(t.Context(), backup))
	require.NoError(t, backup.Close())
	require.NoError(t, db.Close())
	require.NoError(t, os.CopyFS(filepath.Join(set, "closed"), os.DirFS(dir)))
	for _, kind := range []string{"live", "closed"} {
		require.NoError(t, os.Remove(filepath.Join(set, kind, "LOCK"))) // it names a process
	}
}

func TestStoresOfFormat1OpenWhole(t *testing.T) {
	h := history{t: t, want: map[string]stored{}}
	h.run(nil)
	for _, kind := range []string{"closed", "live", "backup"} {
		t.Run(kind, func(t *testing.T) { requireOpensWhole(t, filepath.Join("testdata", "v1", kind), nil, h.want) })
	}
}

func TestStoresOfFormat2OpenWhole(t *testing.T) {
	h := history{t: t, want: map[string]stored{}}
	h.runFormat2(nil)
	for name, opts := range format2Sets(t) {
		for _, kind := range []string{"closed", "live", "backup", "archive"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				requireOpensWhole(t, filepath.Join("testdata", "v2", name, kind), opts.Keyring, h.want)
			})
		}
	}
}

func requireOpensWhole(t *testing.T, golden string, keys *tamis.Keyring, want map[string]stored) {
	dir := copyOf(t, golden, keys)
	for _, readOnly := range []bool{true, false, true} {
		db, err := tamis.Open(dir, &tamis.Options{ReadOnly: readOnly, MustExist: true, Keyring: keys})
		require.NoError(t, err)
		requireHolds(t, db, want)
		if !readOnly {
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		}
		require.NoError(t, db.Close())
	}
}

func TestHistoryOfFormat2GivesEveryChange(t *testing.T) {
	h := history{t: t, want: map[string]stored{}}
	h.runFormat2(nil)
	for name, opts := range format2Sets(t) {
		db, err := tamis.Open(copyOf(t, filepath.Join("testdata", "v2", name, "live"), nil), &opts)
		require.NoError(t, err)
		snapshot := db.Snapshot()
		replica, err := tamis.Open("replica", &tamis.Options{FS: vfs.NewMem()})
		require.NoError(t, err)
		for change, err := range db.Changes(t.Context(), tamis.Range{}, tamis.Position{}) {
			require.NoError(t, err)
			require.NoError(t, replica.Apply(change.Batch))
			if change.Position == snapshot.Position() {
				break
			}
		}
		require.NoError(t, replica.Flush())
		requireHolds(t, replica, h.want)
		require.NoError(t, errors.Join(snapshot.Close(), replica.Close(), db.Close()))
	}
}

// The tests above would pass on stores that had lost what makes them worth keeping.
func TestGoldenStoresHaveEveryPart(t *testing.T) {
	sets := map[string]tamis.Options{"v1": {}}
	for name, opts := range format2Sets(t) {
		sets["v2/"+name] = opts
	}
	for set, opts := range sets {
		for kind, inLog := range map[string]bool{set + "/closed": false, set + "/live": true} {
			db, err := tamis.Open(filepath.Join("testdata", kind), &tamis.Options{ReadOnly: true, Keyring: opts.Keyring})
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
			require.Equal(t, set != "v1" && opts.LargeValueBytes == 0, s.Blobs.Files > 0, kind)
			require.Equal(t, opts.Keyring != nil, s.Encryption.Encrypted, kind)
			require.Positive(t, s.Levels[len(s.Levels)-1].Tables, kind)
			require.NoError(t, db.Close())
		}
	}
}

func TestGoldenFilesOfFormat2HaveWhatItAdds(t *testing.T) {
	set := filepath.Join("testdata", "v2", "packed")
	dir := storedir.Dir{FS: vfs.OS(), Path: filepath.Join(set, "live")}
	snapshot, err := dir.ReadSnapshot(storedir.ManifestName)
	require.NoError(t, err)
	require.Empty(t, snapshot.Tables(), "they are in the edits")
	edited, err := dir.ReadManifest()
	require.NoError(t, err)
	tables := edited.Tables()
	require.Len(t, tables, 2)
	require.True(t, tables[1].Zstd && tables[1].Filter.IsRibbon())

	points, err := archive.Points(t.Context(), archive.Dir(filepath.Join(set, "archive")))
	require.NoError(t, err)
	require.Len(t, points, 2)
	require.False(t, points[1].Full)
}

func copyOf(t *testing.T, golden string, keys *tamis.Keyring) string {
	dir, opts := t.TempDir(), &tamis.Options{Keyring: keys}
	switch filepath.Base(golden) {
	case "archive":
		require.NoError(t, archive.Restore(t.Context(), archive.Dir(golden), time.Time{}, dir, opts))
	case "backup":
		backup, err := os.Open(golden)
		require.NoError(t, err)
		defer backup.Close()
		require.NoError(t, tamis.Restore(t.Context(), backup, dir, opts))
	default:
		require.NoError(t, os.CopyFS(dir, os.DirFS(golden)))
	}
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
