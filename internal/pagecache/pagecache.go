// Package pagecache takes files out of the operating system's memory, for measuring reads from a disk.
package pagecache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// DropDir is Drop for each file in a directory.
func DropDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := Drop(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Drop has the next reads of a file go to its disk, if it has one, for all that has been synced. The file may be gone.
func Drop(name string) error {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(drop(f), f.Close())
}
