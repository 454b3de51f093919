package admin_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const (
	source = "source"
	target = "target"
)

var farFuture = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

type row struct {
	value  string
	expiry int64
}

type contents map[string]row

func (c contents) set(key, value []byte, expiry time.Time) {
	r := row{value: string(value)}
	if !expiry.IsZero() {
		r.expiry = expiry.UnixNano()
	}
	c[string(key)] = r
}

func (r row) options() []tamis.WriteOption {
	if r.expiry == 0 {
		return nil
	}
	return []tamis.WriteOption{tamis.ExpiresAt(time.Unix(0, r.expiry))}
}

// fill is for Load.
func (c contents) fill(put putFunc) error {
	for key, r := range c {
		if err := put([]byte(key), []byte(r.value), r.options()...); err != nil {
			return err
		}
	}
	return nil
}

type putFunc = func(key, value []byte, opts ...tamis.WriteOption) error

func key(i int) []byte { return fmt.Appendf(nil, "%06d", i) }

func numbered(n, valueBytes int) contents {
	c, random := contents{}, testkit.Rand(n)
	for i := range n {
		c.set(key(i), testkit.Noise(random, valueBytes), time.Time{})
	}
	return c
}

// small makes many tables of little data.
func small(fs vfs.FS) *tamis.Options {
	return &tamis.Options{FS: fs, MemoryBytes: 64 << 10, Durability: tamis.Written}
}

func open(t testing.TB, dir string, opts *tamis.Options) *tamis.DB {
	t.Helper()
	db, err := tamis.Open(dir, opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func openReadOnly(t testing.TB, fs vfs.FS, dir string) *tamis.DB {
	t.Helper()
	return open(t, dir, &tamis.Options{FS: fs, MemoryBytes: 1 << 20, ReadOnly: true})
}

func scan(t testing.TB, r tamis.Reader) contents {
	t.Helper()
	c, it := contents{}, r.Iter(tamis.Range{})
	for it.Next() {
		c.set(it.Key(), it.Value(), it.Expiry())
	}
	require.NoError(t, it.Close())
	return c
}

// read returns the contents of a store, which must be sound.
func read(t testing.TB, fs vfs.FS, dir string) contents {
	t.Helper()
	db := openReadOnly(t, fs, dir)
	defer db.Close()
	require.NoError(t, db.Check(t.Context()))
	return scan(t, db)
}

// churn makes n random writes of every kind to 2,000 keys.
func churn(t testing.TB, db *tamis.DB, random *rand.Rand, n int) {
	t.Helper()
	var b tamis.Batch
	for left := n; left > 0; left-- {
		switch i, choice := random.IntN(2000), random.IntN(100); {
		case choice < 2:
			b.DeleteRange(tamis.Range{Start: key(i), End: key(i + random.IntN(20))})
		case choice < 15:
			b.Delete(key(i))
		case choice < 20:
			b.Put(key(i), nil, tamis.ExpiresAt(time.Unix(1, 0)))
		case choice < 30:
			b.Put(key(i), testkit.Noise(random, 40), tamis.ExpiresAt(farFuture.Add(time.Duration(i))))
		default:
			b.Put(key(i), testkit.Noise(random, random.IntN(80)))
		}
		if left == 1 || random.IntN(8) == 0 {
			require.NoError(t, db.Apply(&b))
			b.Reset()
		}
	}
}

// crashed returns a disk whose source has tables in two levels, range deletes
// and a synced log, as after a crash, and what it holds.
func crashed(t testing.TB, seed, writes int) (*faultfs.Disk, contents) {
	t.Helper()
	disk, random := faultfs.NewDisk(), testkit.Rand(seed)
	require.NoError(t, tamis.Load(t.Context(), source, small(disk), numbered(writes/2, 40).fill))
	// Only the flush gets a table. A compaction would race with the crash, and
	// might leave its inputs behind, with keys that have been deleted since.
	var tablesLeft atomic.Int64
	tablesLeft.Store(1)
	files := faultfs.Wrap(disk, func(op faultfs.Op) error {
		if op.Kind == faultfs.Create && strings.HasSuffix(op.Name, storedir.TableSuffix) && tablesLeft.Add(-1) < 0 {
			return testkit.ErrInjected
		}
		return nil
	})
	db := open(t, source, &tamis.Options{FS: files, MemoryBytes: 8 << 20, Filter: tamis.FilterOptions{PrefixLen: 4}})
	churn(t, db, random, writes/10)
	pinned := db.Snapshot() // keeps old versions in the table
	churn(t, db, random, writes/10)
	require.NoError(t, db.Flush())
	churn(t, db, random, writes/20)
	require.NoError(t, db.Put([]byte("last"), nil))
	want, image := scan(t, db), disk.Kill()
	tablesLeft.Store(math.MaxInt64)
	require.NoError(t, pinned.Close())
	require.NoError(t, db.Close())
	return image, want
}

func manifestOf(t testing.TB, fs vfs.FS, dir string) *manifest.Manifest {
	t.Helper()
	m, err := storedir.Dir{FS: fs, Path: dir}.ReadManifest()
	require.NoError(t, err)
	return m
}

func tablePath(t *manifest.Table) string {
	return filepath.Join(source, storedir.FileName(t.ID, storedir.TableSuffix))
}

var manifestPath = filepath.Join(source, storedir.ManifestName)

// liveFiles returns the paths of the manifest, its tables and its first log.
func liveFiles(t testing.TB, fs vfs.FS) []string {
	m, paths := manifestOf(t, fs, source), []string{manifestPath}
	for _, table := range m.Tables() {
		paths = append(paths, tablePath(&table))
	}
	if m.Log != 0 {
		paths = append(paths, storedir.Dir{Path: source}.LogPath(m.Log))
	}
	return paths
}

func flip(t testing.TB, fs vfs.FS, path string, offset int) {
	t.Helper()
	data := testkit.ReadFile(t, fs, path)
	data[offset] ^= 1 << (offset % 8)
	testkit.WriteFile(t, fs, path, data)
}

// usedBytes leaves out the zeros that a log keeps ahead of its end.
func usedBytes(t testing.TB, fs vfs.FS, path string) int {
	return len(bytes.TrimRight(testkit.ReadFile(t, fs, path), "\x00"))
}

// guarded fails the test at any call that would change the source.
func guarded(t testing.TB, fs vfs.FS) vfs.FS {
	changes := []faultfs.Kind{faultfs.Create, faultfs.Write, faultfs.Rename, faultfs.Remove, faultfs.Mkdir}
	return faultfs.Wrap(fs, func(op faultfs.Op) error {
		if slices.Contains(changes, op.Kind) && strings.HasPrefix(op.Name, source) {
			t.Errorf("%v of %s", op.Kind, op.Name)
		}
		return nil
	})
}

func backUp(t testing.TB, db *tamis.DB) []byte {
	t.Helper()
	var stream bytes.Buffer
	require.NoError(t, db.Backup(t.Context(), &stream))
	return stream.Bytes()
}

func backupOf(t testing.TB, c contents) []byte {
	t.Helper()
	fs := vfs.NewMem()
	require.NoError(t, tamis.Load(t.Context(), source, &tamis.Options{FS: fs}, c.fill))
	return backUp(t, openReadOnly(t, fs, source))
}

func requireNoTarget(t testing.TB, fs vfs.FS, msgAndArgs ...any) {
	t.Helper()
	names, err := fs.List(target)
	require.Empty(t, names, msgAndArgs...)
	require.Error(t, err, msgAndArgs...)
}

func dirAt(files vfs.FS, path string) storedir.Dir { return storedir.Dir{FS: files, Path: path} }
