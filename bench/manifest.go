package main

import (
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/tamisdb/tamis/vfs"
)

// A manifestCounter counts the bytes that Tamis writes to its manifest. Tables
// and logs are not wrapped, so they keep their speed and their optional abilities.
type manifestCounter struct {
	vfs.FS
	bytes *atomic.Int64
}

func (c manifestCounter) Create(name string) (vfs.File, error) {
	file, err := c.FS.Create(name)
	isManifest := strings.HasPrefix(filepath.Base(name), "MANIFEST") || filepath.Ext(name) == ".edits"
	if err != nil || !isManifest {
		return file, err
	}
	return countedFile{file, c.bytes}, nil
}

type countedFile struct {
	vfs.File
	bytes *atomic.Int64
}

func (f countedFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	f.bytes.Add(int64(n))
	return n, err
}
