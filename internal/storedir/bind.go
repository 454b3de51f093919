package storedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/vfs"
)

// ErrLost means that someone has taken the directory, or some of its files, from an open store.
var ErrLost = errors.New("tamis: the store's directory was changed by another program")

// bind returns a handle with no lock.
func (d Dir) bind() (*Handle, error) {
	h := &Handle{Dir: d}
	h.restricter, _ = d.FS.(vfs.Restricter)
	h.ranges, _ = d.FS.(vfs.RangeLocker)
	if binder, ok := d.FS.(vfs.Binder); ok {
		bound, err := binder.Bind(d.Path)
		if err != nil {
			return nil, err
		}
		h.FS, h.held, h.onOS = bound, []io.Closer{bound}, true
		h.ranges, _ = bound.(vfs.RangeLocker)
		if restricter, ok := bound.(vfs.Restricter); ok {
			h.restricter = restricter
		}
		return h, nil
	}
	info, err := d.FS.Stat(d.Path)
	if err != nil {
		return nil, err
	}
	h.onOS = os.SameFile(info, info)
	if h.onOS {
		h.FS = &guardedFS{d.FS, d.Path, info}
	}
	return h, nil
}

// Require returns ErrLost if one of the named files is known to be gone or replaced. Any
// other failure shows in the calls that it hinders.
func (d Dir) Require(names ...string) error {
	for _, name := range names {
		switch _, err := d.FS.Stat(d.Join(name)); {
		case errors.Is(err, fs.ErrNotExist):
			return d.Lost(name)
		case errors.Is(err, ErrLost):
			return err
		}
	}
	return nil
}

// RequireDataFiles is Require for the DataFiles of a manifest, from one listing.
func (d Dir) RequireDataFiles(m *manifest.Manifest) error {
	names, err := d.List()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return d.Lost("")
	case errors.Is(err, ErrLost):
		return err
	case err != nil:
		return nil //nolint:nilerr // nothing is known to be lost
	}
	for _, name := range DataFiles(m) {
		if _, found := slices.BinarySearch(names, name); !found {
			return d.Lost(name)
		}
	}
	return nil
}

// Lost reports that a file of an open store is gone.
func (d Dir) Lost(name string) error {
	return fmt.Errorf("%w: %s has been deleted: %w", ErrLost, d.Join(name), fs.ErrNotExist)
}

// A guardedFS makes a call only while a path still leads to the same file or directory.
// It is for an FS that can do no better: the path may change between the look and the call.
type guardedFS struct {
	inner vfs.FS
	path  string
	same  fs.FileInfo
}

func (g *guardedFS) check() error {
	info, err := g.inner.Stat(g.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, g.same) {
		return fmt.Errorf("%w: %s has been moved, replaced or deleted", ErrLost, g.path)
	}
	return err
}

func (g *guardedFS) change(call func() error) error {
	if err := g.check(); err != nil {
		return err
	}
	return call()
}

func guarded[T any](g *guardedFS, call func(name string) (T, error), name string) (none T, err error) {
	if err := g.check(); err != nil {
		return none, err
	}
	return call(name)
}

func (g *guardedFS) Create(name string) (vfs.File, error)  { return guarded(g, g.inner.Create, name) }
func (g *guardedFS) Open(name string) (vfs.File, error)    { return guarded(g, g.inner.Open, name) }
func (g *guardedFS) List(dir string) ([]string, error)     { return guarded(g, g.inner.List, dir) }
func (g *guardedFS) Stat(name string) (fs.FileInfo, error) { return guarded(g, g.inner.Stat, name) }

func (g *guardedFS) Lock(name string, mode vfs.LockMode) (io.Closer, error) {
	return guarded(g, func(name string) (io.Closer, error) { return g.inner.Lock(name, mode) }, name)
}

func (g *guardedFS) Remove(name string) error {
	return g.change(func() error { return g.inner.Remove(name) })
}

func (g *guardedFS) Rename(oldName, newName string) error {
	return g.change(func() error { return g.inner.Rename(oldName, newName) })
}

func (g *guardedFS) Link(oldName, newName string) error {
	return g.change(func() error { return g.inner.Link(oldName, newName) })
}

func (g *guardedFS) Mkdir(dir string) error {
	return g.change(func() error { return g.inner.Mkdir(dir) })
}

func (g *guardedFS) SyncDir(dir string) error {
	return g.change(func() error { return g.inner.SyncDir(dir) })
}
