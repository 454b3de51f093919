package tamis_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// None of these tests is parallel, since the umask is the process's.

func modeOf(t *testing.T, path string) fs.FileMode {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

func ownerOf(t *testing.T, path string) uint32 {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func skipUnlessRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func requireModes(t *testing.T, dir string, dirMode, fileMode fs.FileMode) {
	t.Helper()
	require.Equal(t, dirMode, modeOf(t, dir), dir)
	files := testkit.Files(t, vfs.OS(), dir, "")
	require.GreaterOrEqual(t, len(files), 4)
	for _, path := range files {
		require.Equal(t, fileMode, modeOf(t, path), path)
	}
}

func TestFilesFollowTheirDirectoryAndCopiesTheirSource(t *testing.T) {
	for _, tc := range []struct {
		name                       string
		umask                      int
		given, dir, file, copysDir fs.FileMode // with given at 0, Open makes the directory
	}{
		{"the usual", 0o022, 0, 0o755, 0o644, 0o755},
		{"a group's umask", 0o002, 0, 0o775, 0o664, 0o775},
		{"a private umask", 0o077, 0, 0o700, 0o600, 0o700},
		{"a private directory", 0o022, 0o700, 0o700, 0o600, 0o700},
		{"a group's directory", 0o002, 0o770, 0o770, 0o660, 0o770},
		{"an open directory, less the umask", 0o027, 0o777, 0o777, 0o640, 0o750},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir, copied := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "copy")
			defer unix.Umask(unix.Umask(tc.umask))
			if tc.given != 0 {
				require.NoError(t, errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, tc.given)))
			}
			db := openStoreAt(t, dir, tamis.Options{})
			putPairs(t, db, "a=1")
			require.NoError(t, db.Checkpoint(copied))
			requireModes(t, dir, tc.dir, tc.file)
			requireModes(t, copied, tc.copysDir, tc.file)
		})
	}
}

func TestACheckpointNarrowsADirectoryThatWasThere(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	require.NoError(t, errors.Join(os.Chmod(dir, 0o700), os.Chmod(copied, 0o777))) //nolint:gosec // it is to be narrowed
	db := openStoreAt(t, dir, tamis.Options{})
	putPairs(t, db, "a=1")
	require.NoError(t, db.Checkpoint(copied))
	requireModes(t, copied, 0o700, 0o600)
}

func TestRootsUmaskDoesNotShutAServicesGroupOut(t *testing.T) {
	skipUnlessRoot(t)
	const group = 4321
	dir := t.TempDir()
	require.NoError(t, errors.Join(os.Chown(dir, 0, group), os.Chmod(dir, 0o770))) //nolint:gosec // a group's store
	defer unix.Umask(unix.Umask(0o077))
	db := openStoreAt(t, dir, tamis.Options{})
	putPairs(t, db, "a=1")
	require.NoError(t, db.Close())

	requireModes(t, dir, 0o770, 0o660)
	for _, path := range testkit.Files(t, vfs.OS(), dir, "") {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.EqualValues(t, group, info.Sys().(*syscall.Stat_t).Gid, path)
	}
}

func TestAUserOpensAStoreWhoseFilesAnotherHasMade(t *testing.T) {
	skipUnlessRoot(t)
	dir := t.TempDir()
	require.NoError(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777))) //nolint:gosec // a shared store
	defer unix.Umask(unix.Umask(0o022))
	db := openStoreAt(t, dir, tamis.Options{})
	putPairs(t, db, "a=1")
	require.NoError(t, db.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "MANIFEST.tmp"), []byte("left by a crash"), 0o600))

	// Open, a put and Close all run on this thread, which now owns no file.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Setfsuid(65534))
	defer func() { assert.NoError(t, unix.Setfsuid(0)) }()
	db = openStoreAt(t, dir, tamis.Options{})
	_, err := vfs.OS().Lock(filepath.Join(dir, "LOCK"), vfs.Shared)
	require.ErrorIs(t, err, vfs.ErrLocked)
	putPairs(t, db, "b=2")
	requirePairs(t, db, "a=1", "b=2")
	require.NoError(t, db.Close())
}

func TestACopyOfPrivateFilesInAnOpenDirectoryIsPrivate(t *testing.T) {
	dir, copied := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.Chmod(dir, 0o755)) //nolint:gosec // only its files are private
	defer unix.Umask(unix.Umask(0o077))
	putPairs(t, openStoreAt(t, dir, tamis.Options{}), "a=1")
	unix.Umask(0o022)
	require.NoError(t, openStoreAt(t, dir, tamis.Options{ReadOnly: true}).Checkpoint(copied))
	require.Equal(t, fs.FileMode(0o600), modeOf(t, testkit.Files(t, vfs.OS(), copied, tableSuffix)[0]))
}

func TestACopyInAHomeDirectoryIsPrivateAndLeavesThatAlone(t *testing.T) {
	skipUnlessRoot(t)
	dir, home := t.TempDir(), t.TempDir()
	require.NoError(t, errors.Join(os.Chown(dir, 4321, 4321), os.Chmod(dir, 0o700), os.Chmod(home, 0o755))) //nolint:gosec // the usual
	require.NoError(t, os.WriteFile(filepath.Join(home, ".profile"), nil, 0o600))
	db := openStoreAt(t, dir, tamis.Options{})
	putPairs(t, db, "a=1")
	require.NoError(t, db.Checkpoint(home))
	require.Zero(t, ownerOf(t, home))
	require.Equal(t, fs.FileMode(0o755), modeOf(t, home))
	require.Equal(t, fs.FileMode(0o600), modeOf(t, testkit.Files(t, vfs.OS(), home, tableSuffix)[0]))
}

func TestRootLeavesAServiceItsFilesOnAnOpenVolume(t *testing.T) {
	skipUnlessRoot(t)
	const service = 4321
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o777)) //nolint:gosec // a volume
	require.NoError(t, openStoreAt(t, dir, tamis.Options{}).Close())
	for _, path := range testkit.Files(t, vfs.OS(), dir, "") {
		require.NoError(t, os.Chown(path, service, service))
	}
	defer unix.Umask(unix.Umask(0o027))
	db := openStoreAt(t, dir, tamis.Options{})
	putPairs(t, db, "a=1")
	require.NoError(t, db.Close())
	for _, path := range testkit.Files(t, vfs.OS(), dir, "") {
		require.EqualValues(t, service, ownerOf(t, path), path)
	}
}

func TestRootWritesThroughNoLinkInAStore(t *testing.T) {
	skipUnlessRoot(t)
	for _, name := range []string{"LOCK", "MANIFEST.tmp"} {
		dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "other")
		require.NoError(t, openStoreAt(t, dir, tamis.Options{}).Close())
		require.NoError(t, os.WriteFile(outside, []byte("as it was"), 0o600))
		require.NoError(t, os.RemoveAll(filepath.Join(dir, name)))
		require.NoError(t, os.Symlink(outside, filepath.Join(dir, name)))
		db, err := tamis.Open(dir, nil)
		if err == nil {
			require.NoError(t, db.Close())
		} else {
			require.ErrorContains(t, err, name)
		}
		require.Equal(t, "as it was", string(testkit.ReadFile(t, vfs.OS(), outside)), name)
	}
}
