package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/vfs"
)

// TestConformance holds every file system to the behaviour of the real one.
func TestConformance(t *testing.T) {
	for system, newFS := range map[string]func() vfs.FS{
		"OS":      vfs.OS,
		"Bound":   func() vfs.FS { return bind(t, ".") },
		"Mem":     vfs.NewMem,
		"Disk":    func() vfs.FS { return faultfs.NewDisk() },
		"Counter": func() vfs.FS { return faultfs.Count(vfs.NewMem(), "") },
	} {
		for name, test := range map[string]func(*testing.T, vfs.FS){
			"bytes": testBytes, "misuse": testMisuse, "names": testNames, "errors": testErrors,
			"open files": testOpenFiles, "locks": testLocks, "concurrency": testConcurrency,
		} {
			t.Run(system+"/"+name, func(t *testing.T) {
				t.Chdir(t.TempDir())
				test(t, newFS())
			})
		}
	}
}

// bind returns the operating system's file system, bound to dir where it can be.
func bind(t *testing.T, dir string) vfs.FS {
	binder, ok := vfs.OS().(vfs.Binder)
	if !ok {
		return vfs.OS()
	}
	bound, err := binder.Bind(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bound.Close()) })
	return bound
}

func TestADirectoryHasOneExclusiveLock(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	for _, fsys := range []vfs.FS{vfs.OS(), bind(t, dir)} {
		held, err := fsys.Lock(dir, vfs.Exclusive)
		require.NoError(t, err)
		for range 2 { // a failed try leaves the lock as it was
			require.ErrorIs(t, errOf(vfs.OS().Lock(dir, vfs.Exclusive)), vfs.ErrLocked)
		}
		beside, err := fsys.Lock(other, vfs.Exclusive)
		require.NoError(t, err)
		require.NoError(t, beside.Close())
		require.NoError(t, held.Close())
	}
}

func create(t *testing.T, fsys vfs.FS, name, text string) vfs.File {
	t.Helper()
	f, err := fsys.Create(name)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	_, err = f.WriteAt([]byte(text), 0)
	require.NoError(t, err)
	return f
}

func open(t *testing.T, fsys vfs.FS, name string) vfs.File {
	t.Helper()
	f, err := fsys.Open(name)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func content(t *testing.T, f vfs.File) string {
	t.Helper()
	data, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
	require.NoError(t, err)
	return string(data)
}

func errOf[T any](_ T, err error) error { return err }

func testBytes(t *testing.T, fsys vfs.FS) {
	w, r := create(t, fsys, "f", ""), open(t, fsys, "f")
	source := rand.NewChaCha8([32]byte{})
	rng := rand.New(source)
	var want []byte
	for range 300 {
		p, offset := make([]byte, 1+rng.IntN(1<<rng.IntN(17))), rng.IntN(len(want)+1<<rng.IntN(18))
		require.NoError(t, errOf(source.Read(p)))
		require.NoError(t, errOf(w.WriteAt(p, int64(offset))))
		want = append(want, make([]byte, max(0, offset+len(p)-len(want)))...)
		copy(want[offset:], p)

		offset = rng.IntN(len(want))
		n, err := r.ReadAt(p, int64(offset))
		require.Equal(t, min(len(p), len(want)-offset), n)
		require.Equal(t, n < len(p), errors.Is(err, io.EOF))
		require.True(t, bytes.Equal(want[offset:offset+n], p[:n]))
	}
	require.NoError(t, errOf(w.WriteAt(nil, 1<<30)), "an empty write changes nothing")
	require.Equal(t, io.EOF, errOf(r.ReadAt(make([]byte, 1), 1<<40)))
	if w, ok := w.(vfs.Writeback); ok {
		w.StartWriteback(0, int64(len(want)))
	}
	require.NoError(t, w.Sync())
	if r, ok := r.(hidden.Fetcher); ok {
		r.StopReadahead()
		r.Fetch(0, 2*int64(len(want)))
		got := make([]byte, len(want))
		if r.TryReadAt(got, 0) { // not every file system can
			require.True(t, bytes.Equal(want, got))
			require.True(t, r.TryReadAt(got[:100], 16))
			require.Equal(t, want[16:116], got[:100])
		}
		require.False(t, r.TryReadAt(got, 1), "past the end")
	}
	size, err := r.Size()
	require.NoError(t, err)
	require.EqualValues(t, len(want), size)
	require.True(t, string(want) == content(t, r))

	require.NoError(t, errOf(create(t, fsys, "f", "").WriteAt([]byte("x"), 2)))
	require.Equal(t, "\x00\x00x", content(t, r), "Create empties the same file")
}

func testMisuse(t *testing.T, fsys vfs.FS) {
	f, p := create(t, fsys, "f", "abc"), make([]byte, 2)
	for i, err := range []error{
		errOf(open(t, fsys, "f").WriteAt(p, 0)), errOf(f.ReadAt(p, -1)),
		errOf(f.WriteAt(p, -1)), errOf(f.WriteAt(p, math.MaxInt64)),
	} {
		require.ErrorAs(t, err, new(*fs.PathError), i)
	}
	require.NoError(t, f.Close())
	for i, err := range []error{errOf(f.ReadAt(p, 0)), errOf(f.WriteAt(p, 0)), f.Sync(), f.Close()} {
		require.ErrorIs(t, err, fs.ErrClosed, i)
	}
	require.Error(t, errOf(f.Size()))
}

func testNames(t *testing.T, fsys vfs.FS) {
	require.NoError(t, errors.Join(fsys.Mkdir("d"), fsys.Mkdir("d/sub/")))
	require.NoError(t, create(t, fsys, "d/z", "abc").Close())
	require.NoError(t, errors.Join(fsys.Link("d/z", "d/sub/link"), fsys.Rename("d/z", "d/é"), fsys.Rename("d/é", "d/é")))
	require.NoError(t, errors.Join(fsys.Rename("d", "e"), fsys.SyncDir("e"), fsys.SyncDir(".")))
	names, err := fsys.List("./e/sub/..")
	require.NoError(t, err)
	require.Equal(t, []string{"sub", "é"}, names)

	require.NoError(t, create(t, fsys, "e/é", "shared").Close())
	require.NoError(t, fsys.Remove("e/é"))
	info, err := fsys.Stat("e/sub/link")
	require.NoError(t, err)
	require.Equal(t, "link", info.Name())
	require.EqualValues(t, 6, info.Size())
	require.True(t, info.Mode().IsRegular())
	info, err = fsys.Stat("e")
	require.NoError(t, err)
	require.True(t, info.IsDir() && info.Mode().IsDir())

	require.NoError(t, errors.Join(fsys.Remove("e/sub/link"), fsys.Remove("e/sub"), fsys.Remove("e")))
	names, err = fsys.List(".")
	require.NoError(t, err)
	require.Empty(t, names)
}

func testErrors(t *testing.T, fsys vfs.FS) {
	require.NoError(t, errors.Join(fsys.Mkdir("d"), fsys.Mkdir("empty"), create(t, fsys, "d/f", "").Close()))
	for i, err := range []error{
		errOf(fsys.Open("no")), errOf(fsys.Open("")), errOf(fsys.Create("no/f")), errOf(fsys.Stat("no")),
		errOf(fsys.List("no")), errOf(fsys.Lock("no", vfs.Shared)), errOf(fsys.Lock("no/f", vfs.Exclusive)),
		fsys.Remove("no"), fsys.Mkdir("no/d"), fsys.SyncDir("no"),
		fsys.Rename("no", "g"), fsys.Rename("d/f", "no/f"), fsys.Link("no", "g"), fsys.Link("d/f", "no/f"),
	} {
		require.ErrorIs(t, err, fs.ErrNotExist, i)
	}
	for i, err := range []error{
		fsys.Mkdir("d"), fsys.Mkdir("d/f"), fsys.Link("d/f", "d/f"), fsys.Rename("d", "empty"), fsys.Rename("d/f", "empty"),
	} {
		require.ErrorIs(t, err, fs.ErrExist, i)
	}
	for i, err := range []error{
		errOf(fsys.Create("d")), errOf(fsys.Create("d/f/g")), errOf(fsys.List("d/f")),
		fsys.Remove("d"), fsys.Rename("d", "d/inside"), fsys.Link("d", "e"),
	} {
		require.Error(t, err, i)
	}
}

func testOpenFiles(t *testing.T, fsys vfs.FS) {
	create(t, fsys, "f", "old")
	create(t, fsys, "tmp", "new")
	replaced := open(t, fsys, "f")
	require.NoError(t, fsys.Rename("tmp", "f"))
	removed := open(t, fsys, "f")
	require.NoError(t, fsys.Remove("f"))
	require.ErrorIs(t, errOf(fsys.Stat("f")), fs.ErrNotExist)
	require.Equal(t, "old", content(t, replaced))
	require.Equal(t, "new", content(t, removed))
}

func testLocks(t *testing.T, fsys vfs.FS) {
	lock := func(mode vfs.LockMode) io.Closer {
		held, err := fsys.Lock("lock", mode)
		require.NoError(t, err)
		return held
	}
	writer := lock(vfs.Exclusive)
	f := create(t, fsys, "lock", "holder")
	require.Equal(t, "holder", content(t, open(t, fsys, "lock")))
	require.NoError(t, f.Close())
	require.ErrorIs(t, errOf(fsys.Lock("lock", vfs.Exclusive)), vfs.ErrLocked)
	require.ErrorIs(t, errOf(fsys.Lock("./lock", vfs.Shared)), vfs.ErrLocked)
	require.NoError(t, writer.Close())

	for _, reader := range []io.Closer{lock(vfs.Shared), lock(vfs.Shared)} {
		require.ErrorIs(t, errOf(fsys.Lock("lock", vfs.Exclusive)), vfs.ErrLocked)
		require.NoError(t, reader.Close())
		require.ErrorIs(t, reader.Close(), fs.ErrClosed)
	}
	require.NoError(t, lock(vfs.Exclusive).Close())
	require.Equal(t, "holder", content(t, open(t, fsys, "lock")), "locking keeps the bytes")
}

func testConcurrency(t *testing.T, fsys vfs.FS) {
	w, r := create(t, fsys, "f", "start"), open(t, fsys, "f")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			p := make([]byte, 5)
			for range 200 {
				assert.NoError(t, errors.Join(errOf(r.ReadAt(p, 0)), errOf(fsys.Stat("f"))))
				assert.Equal(t, "start", string(p))
			}
		})
	}
	for i := range int64(200) {
		assert.NoError(t, errOf(w.WriteAt(make([]byte, 300), 5+300*i)))
	}
	group.Wait()
}

func TestReadsAndOverwritesDoNotAllocate(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, fsys := range []vfs.FS{vfs.OS(), vfs.NewMem()} {
		f, p := create(t, fsys, "f", "abcd"), make([]byte, 4)
		var err error
		require.Zero(t, testing.AllocsPerRun(100, func() {
			err = errors.Join(err, errOf(f.WriteAt(p, 0)), errOf(f.ReadAt(p, 0)))
		}))
		require.NoError(t, err)
	}
}

func TestMemAppendsDoNotCopyTheFile(t *testing.T) {
	const total = 16 << 20
	f, p := create(t, vfs.NewMem(), "f", ""), make([]byte, 100)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for offset := int64(0); offset < total; offset += int64(len(p)) {
		if _, err := f.WriteAt(p, offset); err != nil {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(total+total/10))
}

func TestMemRelativeNamesStartAtTheRoot(t *testing.T) {
	mem := vfs.NewMem()
	require.NoError(t, mem.Mkdir("/d"))
	create(t, mem, "d/f", "abc")
	require.Equal(t, "abc", content(t, open(t, mem, "/../d//f")))
	require.ErrorIs(t, mem.Mkdir("/"), fs.ErrExist)
	require.Error(t, vfs.NewMem().Remove("/"))
	require.Error(t, mem.Rename("/", "e"))
}
