package rigs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

// awaitResumption retries a synced put of page n until it succeeds.
func awaitResumption(t *testing.T, db *tamis.DB, n int) {
	put := func() bool { return db.Put(numberedKey(n), page(n)) == nil }
	if !assert.Eventually(t, put, time.Minute, time.Millisecond) {
		t.Fatal(db.Stats().LastError)
	}
}

// mountTmpfs returns an empty file system of 32 MiB.
func mountTmpfs(t *testing.T) string {
	mount := t.TempDir()
	if err := syscall.Mount("tmpfs", mount, "tmpfs", 0, "size=32m"); err != nil {
		t.Skipf("cannot mount a tmpfs, which needs CAP_SYS_ADMIN: %v", err)
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(mount, syscall.MNT_DETACH)) })
	return mount
}

func TestReadOnlyMount(t *testing.T) {
	mount := mountTmpfs(t)
	closed, killed := filepath.Join(mount, "closed"), filepath.Join(mount, "killed")
	db := open(t, closed, tamis.Options{})
	putNumbered(t, db, 0, 1000, tamis.Buffered)
	require.NoError(t, db.Close())
	logged := len(kill(t, killed, victim{seed: plainPutsSeed}, 1000, func() {}))
	require.NoError(t, syscall.Mount("", mount, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

	for dir, keys := range map[string]int{closed: 1000, killed: logged} {
		_, err := tamis.Open(dir, keyed(tamis.Options{}))
		require.ErrorIs(t, err, syscall.EROFS)
		first, second := open(t, dir, tamis.Options{ReadOnly: true}), open(t, dir, tamis.Options{ReadOnly: true})
		requireNumbered(t, first, keys)
		require.NoError(t, second.Check(t.Context()))
		require.ErrorIs(t, first.Put(nil, nil), tamis.ErrReadOnly)

		elsewhere := filepath.Join(t.TempDir(), "checkpoint") // no hard link reaches it
		require.NoError(t, first.Checkpoint(elsewhere))
		require.NoError(t, errors.Join(first.Close(), second.Close()))
		requireNumbered(t, open(t, elsewhere, tamis.Options{}), keys)
	}
}

func TestFullTmpfs(t *testing.T) {
	mount := mountTmpfs(t)
	dir, filler := filepath.Join(mount, "store"), filepath.Join(mount, "filler")
	requireOnDisk := func(n int) { // the writer could answer from memory
		reader := open(t, dir, tamis.Options{ReadOnly: true})
		requirePages(t, reader, n)
		require.NoError(t, reader.Close())
	}
	takeAllSpace := func() { require.ErrorIs(t, os.WriteFile(filler, make([]byte, 33*mib), 0o600), syscall.ENOSPC) }

	// The log has space in reserve when another file takes the rest.
	db, n := open(t, dir, tamis.Options{MemtableBytes: 4 * mib}), 100
	for i := range n {
		require.NoError(t, db.Put(numberedKey(i), page(i)))
	}
	takeAllSpace()
	n = putPagesUntilFull(t, db, n, tamis.Synced)
	requireOnDisk(n)
	require.ErrorIs(t, db.Flush(), syscall.ENOSPC)
	requirePages(t, db, n)
	require.NoError(t, os.Remove(filler))
	awaitResumption(t, db, n)
	n++

	// There is room for a new log, and for only a part of the table.
	for end := n + 100; n < end; n++ {
		require.NoError(t, db.Put(numberedKey(n), page(n)))
	}
	takeAllSpace()
	info, err := os.Stat(filler)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(filler, info.Size()-100<<10))
	require.ErrorIs(t, db.Flush(), syscall.ENOSPC)
	requirePages(t, db, n)
	require.ErrorIs(t, db.Close(), syscall.ENOSPC)
	requireOnDisk(n)

	// The store fills what is left by itself.
	require.NoError(t, os.Truncate(filler, depth[int64](24, 8, 8)*mib))
	db = open(t, dir, tamis.Options{MemtableBytes: 4 * mib})
	n = putPagesUntilFull(t, db, n, tamis.Written)
	requirePages(t, db, n)
	requireOnDisk(n)
	require.NoError(t, os.Remove(filler))
	awaitResumption(t, db, n)
	require.NoError(t, db.Close())
	requirePages(t, open(t, dir, tamis.Options{}), n+1)
}

func TestFewDescriptors(t *testing.T) {
	inOwnProcess(t, func() {
		dir, keys, step := t.TempDir(), 0, depth(3000, 10_000, 10_000)
		opts := tamis.Options{MemtableBytes: 8 << 10, MaxOpenFiles: 32, Compression: tamis.NoCompression}
		db := open(t, dir, opts)
		for countTables(db) < depth(80, 500, 500) {
			var b tamis.Batch
			for end := keys + step; keys < end; keys++ {
				b.Put(numberedKey(keys), numberedValue(keys))
			}
			require.NoError(t, db.Apply(&b))
			require.NoError(t, db.Compact(t.Context(), tamis.Range{Start: numberedKey(keys - step)}))
		}
		require.NoError(t, db.Close())
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))

		// Once greedy, the rest of the process takes every free descriptor when the store wants a new table.
		var greedy atomic.Bool
		var mu sync.Mutex
		var taken []*os.File
		files := faultfs.Count(faultfs.Wrap(vfs.OS(), func(op faultfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			for greedy.Load() && op.Kind == faultfs.Create && strings.HasSuffix(op.Name, ".sst") {
				file, err := os.Open(dir)
				if errors.Is(err, syscall.EMFILE) {
					break
				} else if err != nil {
					return err
				}
				taken = append(taken, file)
			}
			return nil
		}), "")
		opts.FS = files
		db = open(t, dir, opts)
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() { assert.NoError(t, db.Check(t.Context())) })
		}
		requireNumbered(t, db, keys)
		require.Equal(t, keys, countKeys(t, db))
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		readers.Wait()
		_, peak := files.OpenFiles()
		require.LessOrEqual(t, peak, int64(opts.MaxOpenFiles))

		greedy.Store(true)
		require.ErrorIs(t, db.Compact(t.Context(), tamis.Range{}), syscall.EMFILE)
		if err := db.Close(); err != nil {
			require.ErrorIs(t, err, syscall.EMFILE)
		}
		greedy.Store(false)
		for _, file := range taken {
			require.NoError(t, file.Close())
		}
		requireNumbered(t, open(t, dir, opts), keys)
	})
}

func TestNoDescriptorOutlivesClose(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or a finalizer would hide a leak
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	descriptors := func() (paths []string) {
		links, err := filepath.Glob("/proc/self/fd/*")
		require.NoError(t, err)
		for _, link := range links {
			if path, err := os.Readlink(link); err == nil && strings.HasPrefix(path, dir) {
				paths = append(paths, path)
			}
		}
		return paths
	}
	db := open(t, dir, tamis.Options{})
	require.NotEmpty(t, descriptors(), "the rig cannot see the store's descriptors")
	require.NoError(t, db.Close())
	busyThenClose(t, dir, vfs.OS())
	require.Empty(t, descriptors())
}
