package pagecache_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tamisdb/tamis/internal/pagecache"
)

// isCached asks about a file's first page.
func isCached(t *testing.T, f *os.File) bool {
	page, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, err)
	var resident byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&page[0])), 1, uintptr(unsafe.Pointer(&resident)))
	require.Zero(t, errno)
	require.NoError(t, unix.Munmap(page))
	return resident&1 != 0
}

func TestDroppedFilesLeaveMemory(t *testing.T) {
	dir := t.TempDir()
	if err := pagecache.Check(dir); errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	f, err := os.Create(filepath.Join(dir, "file"))
	require.NoError(t, err)
	defer f.Close()
	_, err = f.Write(make([]byte, 1<<16))
	require.NoError(t, err)
	require.NoError(t, f.Sync())
	require.True(t, isCached(t, f))
	require.NoError(t, pagecache.DropDir(dir))
	require.False(t, isCached(t, f))
}

func TestAFileSystemInMemoryIsRefused(t *testing.T) {
	err := pagecache.Check("/dev/shm")
	if errors.Is(err, os.ErrNotExist) {
		t.Skip(err)
	}
	require.ErrorIs(t, err, errors.ErrUnsupported)
}
