//go:build !windows

package vfs

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

type failingDir struct{ err error }

func (d failingDir) Sync() error { return d.err }

func TestOnlyAnUnsupportedDirectorySyncIsPassedOver(t *testing.T) {
	for _, err := range []error{syscall.EINVAL, syscall.ENOTSUP, syscall.ENOSYS} {
		assert.NoError(t, syncOpenDir(failingDir{err}))
	}
	for _, err := range []error{syscall.EIO, syscall.ENOSPC} {
		assert.ErrorIs(t, syncOpenDir(failingDir{err}), err)
	}
}
