//go:build !linux && !windows

package vfs

import (
	"io"
	"os"
)

func withoutAccessTimes(flag int, open func(flag int) (*os.File, error)) (*os.File, error) {
	return open(flag)
}

// lockDir takes over dir.
func lockDir(dir *os.File) (io.Closer, error) { return lockFile(dir, Exclusive) }
