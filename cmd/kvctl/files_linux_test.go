package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatIsMadeOfAPrivateStoreIsPrivate(t *testing.T) {
	t.Parallel()
	dir, out := filepath.Join(t.TempDir(), "store"), t.TempDir()
	output(t, "put", dir, "key", "value")
	require.NoError(t, os.Chmod(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(out, "replaced.csv"), nil, 0o666)) //nolint:gosec // it is to be narrowed
	for name, command := range map[string][]string{
		"point": {"checkpoint"}, "repaired": {"repair"}, "file.bak": {"backup"},
		"rows.csv": {"export"}, "replaced.csv": {"export"}, "keys.filter": {"filter", "build"},
	} {
		output(t, append(command, dir, filepath.Join(out, name))...)
		info, err := os.Stat(filepath.Join(out, name))
		require.NoError(t, err)
		assert.Zero(t, info.Mode()&0o077, "%s has mode %v", name, info.Mode())
	}
}

func TestRootLeavesAServicesStoreToIt(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	const service = 4321
	top := t.TempDir()
	dir := filepath.Join(top, "store")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.Chown(dir, service, service))
	output(t, "put", dir, "key", "value")
	output(t, "compact", dir)
	output(t, "checkpoint", dir, filepath.Join(top, "point"))
	output(t, "repair", dir, filepath.Join(top, "repaired"))
	output(t, "backup", dir, filepath.Join(top, "file.bak"))

	seen := 0
	require.NoError(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != top {
			stat := info.Sys().(*syscall.Stat_t)
			assert.Equal(t, [2]uint32{service, service}, [2]uint32{stat.Uid, stat.Gid}, path)
			seen++
		}
		return err
	}))
	require.Greater(t, seen, 12)
}
