// Package storedir owns a store's directory: its locks, the names of its files,
// reading and writing the manifest's files, and replaying the logs.
//
// It does not know what a log's record means, or when a file may be deleted.
package storedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

var hiddenTable = hidden.Table[*sstable.Writer, *sstable.Reader, sstable.Lookup]()

// Dir is a store's directory.
type Dir struct {
	FS   vfs.FS
	Path string
	Keys *seal.Ring // or nil

	ranges vfs.RangeLocker // of a Handle whose FS had that ability
}

// Join returns the path of a file in the directory.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// TablePath returns the path of a table.
func (d Dir) TablePath(id uint64) string { return d.Join(FileName(id, TableSuffix)) }

// BlobPath returns the path of a blob file.
func (d Dir) BlobPath(id uint64) string { return d.Join(FileName(id, BlobSuffix)) }

// LogPath returns the path of a log.
func (d Dir) LogPath(id uint64) string { return d.Join(FileName(id, LogSuffix)) }

// EditsPath returns the path of an edits file.
func (d Dir) EditsPath(id uint64) string { return d.Join(FileName(id, EditsSuffix)) }

// Sync makes the directory's entries survive a power cut.
func (d Dir) Sync() error { return d.FS.SyncDir(d.Path) }

// SyncFile makes a file that anyone has written survive a power cut.
func (d Dir) SyncFile(name string) error {
	file, err := d.FS.Open(d.Join(name))
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // no store is written on a file system that cannot sync, such as squashfs
	}
	return err
}

// List returns the names of all its files, sorted.
func (d Dir) List() ([]string, error) { return d.FS.List(d.Path) }

// WriteFile creates or overwrites a small file.
func (d Dir) WriteFile(name string, data []byte, sync bool) error {
	file, err := d.FS.Create(d.Join(name))
	// Another user of a shared store may have left it. The lock's file has to stay the one that is locked.
	if errors.Is(err, fs.ErrPermission) && name != LockName && d.FS.Remove(d.Join(name)) == nil {
		file, err = d.FS.Create(d.Join(name))
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// WithFile keeps a file open while read runs.
func (d Dir) WithFile(name string, read func(file io.ReaderAt, size int64) error) error {
	file, err := d.FS.Open(d.Join(name))
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	return read(file, size)
}

// Keyed returns a table's or a blob file's file with its key, as their readers take it.
func (d Dir) Keyed(file io.ReaderAt, path string, key seal.Wrapped) io.ReaderAt {
	return d.Keys.Key(key, path).With(file)
}

// ReadTable returns what a table's file says of itself. Beside an error, the
// result has what was learnt before it.
func (d Dir) ReadTable(id uint64) (manifest.Table, error) {
	t := manifest.Table{ID: id}
	err := d.WithFile(FileName(id, TableSuffix), func(file io.ReaderAt, size int64) (err error) {
		t.Bytes = size
		t.Key, err = seal.FindKey(file, d.TablePath(id), size)
		if err != nil {
			return err
		}
		r := sstable.NewReader(d.Keyed(file, d.TablePath(id), t.Key), size, sstable.ReaderOptions{Name: d.TablePath(id)})
		t.Info, err = r.Info()
		if err != nil {
			return err
		}
		t.Identity, err = hiddenTable.Stored(r)
		return err
	})
	return t, err
}

// TableReader returns a reader for which any file but that table's is damage. It sets the options' Name and Want.
func (d Dir) TableReader(file io.ReaderAt, t *manifest.Table, options sstable.ReaderOptions) *sstable.Reader {
	options.Name, options.Want = d.TablePath(t.ID), &t.Info
	r := sstable.NewReader(d.Keyed(file, options.Name, t.Key), t.Bytes, options)
	hiddenTable.Expect(r, t.Identity)
	return r
}

// Make durably creates the directory and its parents. Even beside an error, made
// reports whether the directory itself is this call's work.
func (d Dir) Make() (made bool, err error) {
	path := filepath.Clean(d.Path)
	parent := Dir{FS: d.FS, Path: filepath.Dir(path)}
	if parent.Path == path {
		return false, nil
	}
	_, err = d.FS.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		made, err = parent.makeChild(path)
	}
	if err != nil {
		return false, err
	}
	// Also for one that was there: whoever made it may have died before syncing.
	if err := parent.Sync(); !errors.Is(err, fs.ErrPermission) {
		return made, err
	}
	return made, nil
}

// makeChild creates d, and in it a directory that was missing a moment ago.
func (d Dir) makeChild(path string) (made bool, err error) {
	if _, err := d.Make(); err != nil {
		return false, err
	}
	if err := d.FS.Mkdir(path); !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	_, err = d.FS.Stat(path) // someone else may just have made it
	if errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("%s is a link that leads nowhere, or was just removed: %w", path, err)
	}
	return false, err
}
