//go:build !unix

package vfs

import (
	"io/fs"
	"os"
)

func handOver(*os.File, fs.FileInfo, fs.FileMode) {}

// Restrict implements Restricter. Modes say nothing of who has access here.
func (osFS) Restrict(string, fs.FileInfo) error { return nil }
