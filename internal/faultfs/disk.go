package faultfs

import (
	"io"
	"io/fs"
	"maps"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tamisdb/tamis/vfs"
)

// Disk is a vfs.FS in memory that knows what has been synced. PowerCut and Kill
// copy it as a crash would leave it, and may be called at any time, also from a
// hook. The Disk and its open files carry on unchanged.
//
// Relative names start at its root, which is the only directory at first.
type Disk struct {
	mu       sync.Mutex // guards everything below, and every node
	root     *node
	unsynced []dirChange // oldest first
	open     map[*diskFile]bool
	capacity int64
}

// Unlimited is the capacity of a new Disk.
const Unlimited = math.MaxInt64

// NewDisk returns an empty Disk.
func NewDisk() *Disk { return newDisk(newDir(), Unlimited) }

func newDisk(root *node, capacity int64) *Disk {
	return &Disk{root: root, open: map[*diskFile]bool{}, capacity: capacity}
}

// node is a directory, or a file with any number of names.
type node struct {
	entries, syncedEntries map[string]*node // nil for a file

	data, syncedData image
	unsynced         []write // oldest first
}

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

func (n *node) isDir() bool { return n.entries != nil }

// slot is a name in a directory. The root's slot has no directory.
type slot struct {
	dir  *node
	base string
}

// dirChange frees one slot, fills another, or as a rename does both at once.
type dirChange struct {
	from, to slot // the zero slot for neither
	node     *node
}

func (c dirChange) apply(entriesOf func(dir *node) map[string]*node) {
	if c.from.dir != nil {
		delete(entriesOf(c.from.dir), c.from.base)
	}
	if c.to.dir != nil {
		entriesOf(c.to.dir)[c.to.base] = c.node
	}
}

func (d *Disk) change(c dirChange) {
	c.apply(func(dir *node) map[string]*node { return dir.entries })
	d.unsynced = append(d.unsynced, c)
}

func rooted(name string) string {
	return path.Join("/", filepath.ToSlash(strings.TrimPrefix(name, filepath.VolumeName(name))))
}

// resolve returns name's slot, and its node or nil.
func (d *Disk) resolve(name string) (slot, *node, error) {
	if name == "" {
		return slot{}, nil, fs.ErrNotExist
	}
	s, n := slot{base: "/"}, d.root
	for base := range strings.SplitSeq(rooted(name), "/") {
		switch {
		case base == "":
		case n == nil:
			return slot{}, nil, fs.ErrNotExist
		case !n.isDir():
			return slot{}, nil, syscall.ENOTDIR
		default:
			s, n = slot{n, base}, n.entries[base]
		}
	}
	return s, n, nil
}

// at calls do, under the mutex, with name's slot and node. The node is nil only
// for the kinds of call that may create it.
func (d *Disk) at(kind Kind, name string, do func(slot, *node) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, n, err := d.resolve(name)
	if err == nil && n == nil && kind != Create && kind != Mkdir && kind != Lock {
		err = fs.ErrNotExist
	}
	if err == nil {
		err = do(s, n)
	}
	return pathError(kind, name, err)
}

// Create implements vfs.FS.
func (d *Disk) Create(name string) (vfs.File, error) {
	return d.openFile(Create, &diskFile{name: name, writable: true})
}

// Open implements vfs.FS.
func (d *Disk) Open(name string) (vfs.File, error) {
	return d.openFile(Open, &diskFile{name: name})
}

// Lock implements vfs.FS.
func (d *Disk) Lock(name string, mode vfs.LockMode) (io.Closer, error) {
	return d.openFile(Lock, &diskFile{name: name, locks: true, writable: mode == vfs.Exclusive})
}

// LockRange implements vfs.RangeLocker.
func (d *Disk) LockRange(name string, start, end int64) (io.Closer, error) {
	return d.openFile(Lock, &diskFile{name: name, locks: true, start: start, end: end})
}

// RangeLocked implements vfs.RangeLocker.
func (d *Disk) RangeLocked(name string, start, end int64) (locked bool, err error) {
	err = d.at(Stat, name, func(_ slot, n *node) error {
		for f := range d.open {
			locked = locked || f.node == n && f.start < end && start < f.end
		}
		return nil
	})
	return locked, err
}

func (d *Disk) openFile(kind Kind, f *diskFile) (vfs.File, error) {
	err := d.at(kind, f.name, func(s slot, n *node) error {
		switch {
		case n == nil && !f.writable:
			return fs.ErrNotExist
		case n == nil:
			n = &node{}
			d.change(dirChange{to: s, node: n})
		case n.isDir():
			return syscall.EISDIR
		case kind == Create:
			n.write(write{truncate: true})
		case kind == Lock:
			for other := range d.open {
				if other.node == n && other.locks && (other.writable || f.writable) {
					return vfs.ErrLocked
				}
			}
		}
		f.disk, f.node, d.open[f] = d, n, true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	return d.at(Remove, name, func(s slot, n *node) error {
		switch {
		case len(n.entries) > 0:
			return syscall.ENOTEMPTY
		case n == d.root:
			return fs.ErrInvalid
		}
		d.change(dirChange{from: s, node: n})
		return nil
	})
}

// Rename implements vfs.FS.
func (d *Disk) Rename(oldName, newName string) error {
	return d.at(Rename, oldName, func(from slot, n *node) error {
		to, replaced, err := d.resolve(newName)
		switch {
		case err != nil:
			return err
		case replaced != nil && replaced.isDir():
			return fs.ErrExist
		case replaced != nil && n.isDir():
			return syscall.ENOTDIR
		case n == d.root || strings.HasPrefix(rooted(newName), rooted(oldName)+"/"):
			return fs.ErrInvalid
		case replaced != n:
			d.change(dirChange{from: from, to: to, node: n})
		}
		return nil
	})
}

// Link implements vfs.FS.
func (d *Disk) Link(oldName, newName string) error {
	return d.at(Link, oldName, func(_ slot, n *node) error {
		to, taken, err := d.resolve(newName)
		switch {
		case err != nil:
			return err
		case n.isDir():
			return fs.ErrPermission
		case taken != nil:
			return fs.ErrExist
		}
		d.change(dirChange{to: to, node: n})
		return nil
	})
}

// Mkdir implements vfs.FS.
func (d *Disk) Mkdir(dir string) error {
	return d.at(Mkdir, dir, func(s slot, n *node) error {
		if n != nil {
			return fs.ErrExist
		}
		d.change(dirChange{to: s, node: newDir()})
		return nil
	})
}

// List implements vfs.FS.
func (d *Disk) List(dir string) ([]string, error) {
	var names []string
	err := d.at(List, dir, func(_ slot, n *node) error {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		names = sortedNames(n.entries)
		return nil
	})
	return names, err
}

func sortedNames(entries map[string]*node) []string { return slices.Sorted(maps.Keys(entries)) }

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (fs.FileInfo, error) {
	var found fs.FileInfo
	err := d.at(Stat, name, func(s slot, n *node) error {
		found = info{s.base, n.data.size, n.isDir()}
		return nil
	})
	return found, err
}

// SyncDir implements vfs.FS. A rename between two directories is synced by either.
func (d *Disk) SyncDir(dir string) error {
	return d.at(SyncDir, dir, func(_ slot, n *node) error {
		var synced []dirChange
		synced, d.unsynced = choose(d.unsynced, func(c dirChange) bool { return c.from.dir == n || c.to.dir == n })
		for _, c := range synced {
			c.apply(func(dir *node) map[string]*node { return dir.syncedEntries })
		}
		return nil
	})
}

type info struct {
	name string
	size int64
	dir  bool
}

func (i info) Name() string     { return i.name }
func (i info) Size() int64      { return i.size }
func (i info) IsDir() bool      { return i.dir }
func (info) ModTime() time.Time { return time.Time{} }
func (info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.dir {
		return fs.ModeDir | 0o755
	}
	return 0o644
}
