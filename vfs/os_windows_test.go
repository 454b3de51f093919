package vfs_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tamisdb/tamis/vfs"
)

// scan opens a file as a virus scanner may: it shares nothing.
func scan(t *testing.T, name string) (release func()) {
	handle, err := windows.CreateFile(windows.StringToUTF16Ptr(name), windows.GENERIC_READ, 0, nil, windows.OPEN_EXISTING, 0, 0)
	require.NoError(t, err)
	return func() { _ = windows.CloseHandle(handle) }
}

func closed(f interface{ Close() error }, err error) error {
	if err != nil {
		return err
	}
	return f.Close()
}

func TestCallsWaitForAnotherProgramsHandle(t *testing.T) {
	fs := vfs.OS()
	for what, call := range map[string]func(held, other string) error{
		"open":    func(held, _ string) error { return closed(fs.Open(held)) },
		"create":  func(held, _ string) error { return closed(fs.Create(held)) },
		"lock":    func(held, _ string) error { return closed(fs.Lock(held, vfs.Exclusive)) },
		"remove":  func(held, _ string) error { return fs.Remove(held) },
		"move":    fs.Rename,
		"replace": func(held, other string) error { return fs.Rename(other, held) },
	} {
		t.Run(what, func(t *testing.T) {
			dir := t.TempDir()
			held, other := filepath.Join(dir, "held"), filepath.Join(dir, "other")
			require.NoError(t, os.WriteFile(held, nil, 0o666))
			require.NoError(t, os.WriteFile(other, nil, 0o666))
			synctest.Test(t, func(t *testing.T) {
				release := scan(t, held)
				require.ErrorContains(t, call(held, other), "held", "it gives up in the end")
				time.AfterFunc(time.Second, release)
				require.NoError(t, call(held, other))
			})
		})
	}
}

func TestAFullDiskMatchesENOSPC(t *testing.T) {
	f, err := vfs.OS().Create(`Z:\dev\full`)
	if err != nil {
		t.Skip("only Wine has a device that is always full:", err)
	}
	defer f.Close()
	_, err = f.WriteAt([]byte("x"), 0)
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.ErrorIs(t, err, windows.ERROR_DISK_FULL)
}
