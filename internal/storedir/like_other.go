//go:build !unix

package storedir

import "io/fs"

func rootActsFor(fs.FileInfo) bool { return false }
