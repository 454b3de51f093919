package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/vfs"
)

func failing(kind Kind, err error) func(Op) error {
	return func(op Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	}
}

// callEverything makes each kind of call, and stops at the first error.
func callEverything(fsys vfs.FS) error {
	var f vfs.File
	for _, call := range []func() error{
		func() error { return fsys.Mkdir("d") },
		func() (err error) { f, err = fsys.Create("d/a"); return err },
		func() error { _, err := f.WriteAt([]byte("abc"), 2); return err },
		func() error { _, err := f.ReadAt(make([]byte, 4), 1); return err },
		func() error { return f.Sync() },
		func() error { _, err := f.Size(); return err },
		func() error { _, err := f.(hidden.Mapper).Map(2, 3); return err },
		func() error { return f.Close() },
		func() error { return fsys.Rename("d/a", "d/b") },
		func() error { return fsys.Link("d/b", "d/c") },
		func() error { return fsys.Remove("d/b") },
		func() error { return fsys.SyncDir("d") },
		func() error { _, err := fsys.List("d"); return err },
		func() error { _, err := fsys.Stat("d/c"); return err },
		func() error { _, err := fsys.Open("d/c"); return err },
		func() error { _, err := fsys.Lock("d/c", vfs.Shared); return err },
	} {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

func TestHookSeesEachCall(t *testing.T) {
	var seen []Op
	require.NoError(t, callEverything(Wrap(NewDisk(), func(op Op) error {
		seen = append(seen, op)
		return nil
	})))
	require.Equal(t, []Op{
		{Kind: Mkdir, Name: "d"}, {Kind: Create, Name: "d/a"},
		{Kind: Write, Name: "d/a", Offset: 2, Length: 3, Data: []byte("abc")}, {Kind: Read, Name: "d/a", Offset: 1, Length: 4},
		{Kind: Sync, Name: "d/a"}, {Kind: Size, Name: "d/a"}, {Kind: Map, Name: "d/a", Offset: 2, Length: 3}, {Kind: Close, Name: "d/a"},
		{Kind: Rename, Name: "d/a", NewName: "d/b"}, {Kind: Link, Name: "d/b", NewName: "d/c"},
		{Kind: Remove, Name: "d/b"}, {Kind: SyncDir, Name: "d"}, {Kind: List, Name: "d"},
		{Kind: Stat, Name: "d/c"}, {Kind: Open, Name: "d/c"}, {Kind: Lock, Name: "d/c"},
	}, seen)
}

func TestHookFailsEachCall(t *testing.T) {
	for kind := range NumKinds {
		inner := Count(NewDisk(), "")
		err := callEverything(Wrap(inner, failing(kind, syscall.EIO)))
		require.ErrorIs(t, err, syscall.EIO, kind)
		var pathErr *fs.PathError
		require.ErrorAs(t, err, &pathErr)
		require.Equal(t, kind.String(), pathErr.Op)
		require.Equal(t, kind == Close, inner.Calls(kind) > 0, "only Close goes through, not %v", kind)
	}
}

func TestShortWriteLandsHalf(t *testing.T) {
	mem := vfs.NewMem()
	f := create(t, Wrap(mem, failing(Write, errors.Join(io.ErrShortWrite, syscall.ENOSPC))), "f", "")
	n, err := f.WriteAt([]byte("abcdef"), 0)
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Equal(t, 3, n)
	require.Equal(t, "abc", content(t, mem, "f"))
}

func TestWrapKeepsWriteback(t *testing.T) {
	for _, inner := range []vfs.FS{vfs.OS(), vfs.NewMem()} {
		name := filepath.Join(t.TempDir(), "f")
		if inner != vfs.OS() {
			name = "f"
		}
		bare, wrapped := create(t, inner, name, ""), create(t, Count(inner, ""), name, "")
		_, want := bare.(vfs.Writeback)
		_, got := wrapped.(vfs.Writeback)
		require.Equal(t, want, got)
		require.NoError(t, errors.Join(bare.Close(), wrapped.Close()))
	}
}

func TestCounter(t *testing.T) {
	c := Count(vfs.NewMem(), ".sst")
	a, b := create(t, c, "a.sst", "abc"), create(t, c, "b.sst", "de")
	create(t, c, "c.log", "not counted")
	_, err := c.Open("missing.sst")
	require.Error(t, err)
	require.NoError(t, b.Close())
	require.Error(t, b.Close())
	require.Equal(t, []int64{2, 5, 1}, []int64{c.Calls(Write), c.Bytes(Write), c.Calls(Open)})
	now, peak := c.OpenFiles()
	require.Equal(t, []int64{1, 2}, []int64{now, peak})

	c.Reset()
	p := make([]byte, 3)
	require.Zero(t, testing.AllocsPerRun(9, func() { _, err = a.ReadAt(p, 0) }))
	require.NoError(t, err)
	_, peak = c.OpenFiles()
	require.Equal(t, []int64{0, 10, 30, 1}, []int64{c.Calls(Write), c.Calls(Read), c.Bytes(Read), peak})
}
