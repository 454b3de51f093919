//go:build unix

package storedir

import (
	"io/fs"
	"os"
	"syscall"
)

// rootActsFor reports whether this process is root's, and the file is another user's.
func rootActsFor(file fs.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	return ok && stat.Uid != 0 && os.Geteuid() == 0
}
