package vfs

import (
	"errors"
	"io/fs"
	"os"
)

const (
	readWrite      fs.FileMode = 0o666
	ownerReadWrite fs.FileMode = 0o600
)

func create(p place) (File, error) { return newOSFile(openOrCreate(p, os.O_TRUNC)) }

// openOrCreate opens a file for writing. Only one that it has made itself changes hands,
// so a link cannot lead it to give away some other file.
func openOrCreate(p place, flag int) (*os.File, error) {
	dir, err := p.parent()
	if err != nil {
		return nil, err
	}
	perm := dir.Mode()&readWrite | ownerReadWrite
	f, err := p.open(os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if errors.Is(err, fs.ErrExist) {
		return p.open(os.O_RDWR|os.O_CREATE|flag, perm)
	}
	if err == nil {
		handOver(f, dir, perm)
	}
	return f, err
}
