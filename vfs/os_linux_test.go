package vfs_test

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tamisdb/tamis/vfs"
)

func TestFilesCanStartWriteback(t *testing.T) {
	t.Chdir(t.TempDir())
	require.Implements(t, (*vfs.Writeback)(nil), create(t, vfs.OS(), "f", ""))
	require.Implements(t, (*vfs.Writeback)(nil), create(t, bind(t, "."), "f", ""))
}

func TestABoundDirectoryIsFollowedWhenItMoves(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("d", 0o700))
	bound := bind(t, "d")
	create(t, bound, "d/old", "ours")
	require.NoError(t, errors.Join(os.Rename("d", "moved"), os.Mkdir("d", 0o700), os.WriteFile("d/old", []byte("theirs"), 0o600)))

	require.Equal(t, "ours", content(t, open(t, bound, "d/old")))
	create(t, bound, "d/new", "")
	held, err := bound.Lock("d/lock", vfs.Exclusive)
	require.NoError(t, err)
	require.NoError(t, errors.Join(
		held.Close(), bound.Link("d/old", "outside"), bound.Rename("d/old", "d/renamed"),
		bound.Remove("d/new"), bound.Mkdir("d/sub"), bound.SyncDir("d"), errOf(bound.Stat("d/renamed")),
	))

	require.Equal(t, "ours", content(t, open(t, vfs.OS(), "outside")))
	for fsys, want := range map[vfs.FS][]string{bound: {"lock", "renamed", "sub"}, vfs.OS(): {"old"}} {
		names, err := fsys.List("d")
		require.NoError(t, err)
		require.Equal(t, want, names)
	}
}

func TestAScriptsFlockLeavesTheDirectorysLockFree(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, unix.Flock(int(dir.Fd()), unix.LOCK_EX))
	held, err := vfs.OS().Lock(dir.Name(), vfs.Exclusive)
	require.NoError(t, err)
	require.NoError(t, held.Close())
}

func TestALockNeedsOnlyTheRightToRead(t *testing.T) {
	t.Chdir(t.TempDir())
	create(t, vfs.OS(), "lock", "")
	require.NoError(t, errors.Join(os.Chmod("lock", 0o444), os.Chmod(".", 0o755)))

	// Root may write anything, so this thread uses files as a user who owns none.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if os.Geteuid() == 0 {
		require.NoError(t, unix.Setfsuid(65534))
		defer func() { assert.NoError(t, unix.Setfsuid(0)) }()
	}
	require.ErrorIs(t, errOf(os.OpenFile("lock", os.O_RDWR, 0)), fs.ErrPermission)
	for _, mode := range []vfs.LockMode{vfs.Shared, vfs.Exclusive} {
		held, err := vfs.OS().Lock("lock", mode)
		require.NoError(t, err)
		require.NoError(t, held.Close())
	}
}

func TestSyncDirWhereNoDirectoryCanBeSynced(t *testing.T) {
	dir, err := os.Open("/proc")
	require.NoError(t, err)
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, unix.EINVAL) {
		t.Skipf("a sync of /proc gives %v here", err)
	}
	require.NoError(t, vfs.OS().SyncDir("/proc"))
}
