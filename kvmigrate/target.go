package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// A target is the directory of the new store.
type target struct {
	dir  string
	made bool // by this run
}

// makeTarget makes a missing directory, for no more readers than the old store has.
func makeTarget(dir, oldPath string) (target, error) {
	old, err := os.Stat(oldPath)
	if err != nil {
		return target{}, err
	}
	mode := old.Mode().Perm() | 0o700
	if !old.IsDir() {
		mode |= (mode & 0o044) >> 2 // whoever may read the file may enter the directory
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return target{}, err
	}
	err = os.Mkdir(dir, mode)
	if errors.Is(err, fs.ErrExist) {
		return target{dir: dir}, nil
	}
	if err != nil {
		return target{}, err
	}
	return target{dir: dir, made: true}, syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error { return vfs.OS().SyncDir(dir) }

func (t target) removeIfMade() {
	if t.made {
		_ = os.Remove(t.dir) // fails if something is left in it
	}
}

// discard removes the store that Load made. From its first step on, Open refuses what is left, and the next run replaces it.
func (t target) discard() error {
	if err := t.removeStore(); err != nil {
		return fmt.Errorf("do not use %s, which could not be removed: %w", t.dir, err)
	}
	t.removeIfMade()
	return nil
}

func (t target) removeStore() error {
	marker := filepath.Join(t.dir, storedir.UnfinishedName)
	if err := os.Rename(filepath.Join(t.dir, storedir.ManifestName), marker); err != nil {
		return err
	}
	if err := syncDir(t.dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(t.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !isStoreFile(entry.Name()) {
			continue
		}
		if err := os.Remove(filepath.Join(t.dir, entry.Name())); err != nil {
			return err
		}
	}
	return os.Remove(marker)
}

func isStoreFile(name string) bool {
	return storedir.FileNumber(name) != 0 || name == storedir.LockName || slices.Contains(storedir.ReaderLocks, name)
}

// keepOutOf refuses a run that would write inside one of the old store's directories.
func keepOutOf(newDir string, oldDirs ...string) error {
	for _, oldDir := range oldDirs {
		if isInside(newDir, oldDir) {
			return fmt.Errorf("the new store must lie outside %s, which is only read", oldDir)
		}
		if isInside(os.TempDir(), oldDir) {
			return fmt.Errorf("set TMPDIR to a directory outside %s, which is only read", oldDir)
		}
	}
	return nil
}

// isInside reports whether path, which need not exist, is dir or lies under it.
// A path that cannot be looked at is not inside: its first use reports the cause.
func isInside(path, dir string) bool {
	outer, err := os.Stat(dir)
	if err != nil {
		return false
	}
	path, err = realPath(path)
	if err != nil {
		return false
	}
	for {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
}
