package storedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/vfs"
)

// A tenantFS is the FS of a store's writer, where other programs can change what is in
// the directory. It changes no file once another store's manifest is there, and Stat
// tells a log from a copy that has taken its name.
type tenantFS struct {
	vfs.FS
	dir     Dir // on the inner FS
	storeID uint64

	mu       sync.Mutex
	manifest fs.FileInfo            // the last one that was found not to be another store's
	appended map[string]fs.FileInfo // the logs and edits files that it has made, by path
}

// moveIn is for a locked directory that holds a store.
func (h *Handle) moveIn() error {
	if !h.onOS {
		return nil
	}
	info, err := h.FS.Stat(h.Join(ManifestName))
	if err != nil {
		return err
	}
	m, err := h.ReadSnapshot(ManifestName)
	if err != nil {
		return err
	}
	// The directory's owner need not be the store's, as on a volume that is open to all.
	if rootActsFor(info) {
		h.MakeFilesLike(info)
	}
	h.FS = &tenantFS{FS: h.FS, dir: h.Dir, storeID: m.StoreID, manifest: identified(info), appended: map[string]fs.FileInfo{}}
	return nil
}

// identified makes Windows look up which file info describes now, and not at the first comparison.
func identified(info fs.FileInfo) fs.FileInfo {
	_ = os.SameFile(info, info)
	return info
}

// checkTenancy takes a manifest that is missing or unreadable for the store's own, which it can make again.
func (t *tenantFS) checkTenancy() error {
	info, err := t.FS.Stat(t.dir.Join(ManifestName))
	t.mu.Lock()
	known := t.manifest
	t.mu.Unlock()
	if err != nil || os.SameFile(info, known) && info.ModTime().Equal(known.ModTime()) && info.Size() == known.Size() {
		return nil //nolint:nilerr // no other store is known to be there
	}
	identified(info)
	m, err := t.dir.ReadSnapshot(ManifestName)
	if err != nil && !errors.Is(err, errs.ErrKey) {
		return nil //nolint:nilerr // the same
	}
	if err != nil || m.StoreID != t.storeID {
		return fmt.Errorf("%w: %s now holds another store", ErrLost, t.dir.Path)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.manifest = info
	return nil
}

func (t *tenantFS) Create(name string) (vfs.File, error) {
	if err := t.checkTenancy(); err != nil {
		return nil, err
	}
	file, err := t.FS.Create(name)
	if suffix := filepath.Ext(name); err == nil && (suffix == LogSuffix || suffix == EditsSuffix) {
		t.remember(name)
	}
	return file, err
}

func (t *tenantFS) remember(name string) {
	if info, err := t.FS.Stat(name); err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.appended[name] = identified(info)
	}
}

func (t *tenantFS) Rename(oldName, newName string) error {
	if err := t.checkTenancy(); err != nil {
		return err
	}
	return t.FS.Rename(oldName, newName)
}

func (t *tenantFS) Remove(name string) error {
	if err := t.checkTenancy(); err != nil {
		return err
	}
	t.mu.Lock()
	delete(t.appended, name)
	t.mu.Unlock()
	return t.FS.Remove(name)
}

func (t *tenantFS) Stat(name string) (fs.FileInfo, error) {
	if name == t.dir.Join(ManifestName) {
		if err := t.checkTenancy(); err != nil {
			return nil, err
		}
	}
	t.mu.Lock()
	made := t.appended[name]
	t.mu.Unlock()
	info, err := t.FS.Stat(name)
	if err == nil && made != nil && !os.SameFile(info, made) {
		return nil, fmt.Errorf("%w: %s has been replaced", ErrLost, name)
	}
	return info, err
}
