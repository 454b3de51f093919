//go:build !windows

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return withoutAccessTimes(flag, func(flag int) (*os.File, error) { return os.OpenFile(name, flag, perm) })
}

// onPath makes a call that names a file. Here no other program's handle can stand in its way.
func onPath(call func() error) error { return call() }

func rename(oldName, newName string) error { return os.Rename(oldName, newName) }

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return syncOpenDir(f)
}

// syncOpenDir does nothing on a file system that has no way to sync a directory, such
// as some under FUSE, or a read-only image on which the store's own is mounted.
func syncOpenDir(dir interface{ Sync() error }) error {
	err := dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
