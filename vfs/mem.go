package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	errNotEmpty = fmt.Errorf("directory not empty: %w", fs.ErrExist)
	errReadOnly = errors.New("file is not open for writing")
)

// NewMem returns an empty file system in memory. Relative names start at its
// root, which is the only directory at first. A file's memory is freed once it
// has been removed and closed. It keeps no times, and syncs do nothing. It is a [RangeLocker].
func NewMem() FS { return &memFS{root: newMemDir()} }

type memFS struct {
	mu   sync.Mutex // guards every node's entries and locks; taken before memData.mu
	root *memNode
}

// memNode is a directory, or a file with any number of names.
type memNode struct {
	entries map[string]*memNode // nil for a file
	locks   []*memLock
	data    memData
}

func newMemDir() *memNode { return &memNode{entries: map[string]*memNode{}} }

func (n *memNode) isDir() bool { return n.entries != nil }

// memEntry is a name in a directory that exists.
type memEntry struct {
	dir  *memNode // nil for the root's own entry
	base string
	node *memNode // nil if the name is free
}

func rooted(name string) string {
	return path.Join("/", filepath.ToSlash(name[len(filepath.VolumeName(name)):]))
}

func (m *memFS) resolve(name string) (memEntry, error) {
	if name == "" {
		return memEntry{}, fs.ErrNotExist
	}
	e := memEntry{base: "/", node: m.root}
	for base := range strings.FieldsFuncSeq(rooted(name), func(r rune) bool { return r == '/' }) {
		if e.node == nil {
			return memEntry{}, fs.ErrNotExist
		}
		if !e.node.isDir() {
			return memEntry{}, syscall.ENOTDIR
		}
		e = memEntry{dir: e.node, base: base, node: e.node.entries[base]}
	}
	return e, nil
}

// at calls do, under the mutex, with the entry for name.
func (m *memFS) at(op, name string, do func(memEntry) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, err := m.resolve(name)
	if err == nil {
		err = do(e)
	}
	return pathError(op, name, err)
}

// atExisting is at for a name that must exist.
func (m *memFS) atExisting(op, name string, do func(memEntry) error) error {
	return m.at(op, name, func(e memEntry) error {
		if e.node == nil {
			return fs.ErrNotExist
		}
		return do(e)
	})
}

// open opens the file at e. Opening to write creates a file that is missing.
func (e memEntry) open(name string, writable bool) (*memFile, error) {
	switch {
	case e.node == nil && !writable:
		return nil, fs.ErrNotExist
	case e.node == nil:
		e.node = &memNode{}
		e.dir.entries[e.base] = e.node
	case e.node.isDir():
		return nil, syscall.EISDIR
	}
	return &memFile{name: name, node: e.node, writable: writable}, nil
}

// add gives a free name to n.
func (e memEntry) add(n *memNode) error {
	if e.node != nil {
		return fs.ErrExist
	}
	e.dir.entries[e.base] = n
	return nil
}

func (m *memFS) Create(name string) (File, error) { return m.open(name, true) }
func (m *memFS) Open(name string) (File, error)   { return m.open(name, false) }

func (m *memFS) open(name string, create bool) (File, error) {
	var f *memFile
	err := m.at("open", name, func(e memEntry) (err error) {
		f, err = e.open(name, create)
		return err
	})
	if err != nil {
		return nil, err
	}
	if create {
		f.node.data.empty()
	}
	return f, nil
}

func (m *memFS) Remove(name string) error {
	return m.atExisting("remove", name, func(e memEntry) error {
		if len(e.node.entries) > 0 {
			return errNotEmpty
		}
		if e.dir == nil {
			return fs.ErrInvalid
		}
		delete(e.dir.entries, e.base)
		return nil
	})
}

func (m *memFS) Rename(oldName, newName string) error {
	return m.atExisting("rename", oldName, func(from memEntry) error {
		to, err := m.resolve(newName)
		switch {
		case err != nil:
			return err
		case to.node != nil && to.node.isDir():
			return fs.ErrExist
		case to.node != nil && from.node.isDir():
			return syscall.ENOTDIR
		case from.dir == nil || strings.HasPrefix(rooted(newName), rooted(oldName)+"/"):
			return fs.ErrInvalid // a directory into itself
		case to.node != from.node: // POSIX leaves two names of one file alone
			delete(from.dir.entries, from.base)
			to.dir.entries[to.base] = from.node
		}
		return nil
	})
}

func (m *memFS) Link(oldName, newName string) error {
	return m.atExisting("link", oldName, func(from memEntry) error {
		if from.node.isDir() {
			return fs.ErrPermission
		}
		to, err := m.resolve(newName)
		if err != nil {
			return err
		}
		return to.add(from.node)
	})
}

func (m *memFS) Mkdir(dir string) error {
	return m.at("mkdir", dir, func(e memEntry) error { return e.add(newMemDir()) })
}

func (m *memFS) List(dir string) (names []string, err error) {
	err = m.atExisting("list", dir, func(e memEntry) error {
		if !e.node.isDir() {
			return syscall.ENOTDIR
		}
		names = slices.Sorted(maps.Keys(e.node.entries))
		return nil
	})
	return names, err
}

func (m *memFS) Stat(name string) (info fs.FileInfo, err error) {
	err = m.atExisting("stat", name, func(e memEntry) error {
		mode := fs.FileMode(0o644)
		if e.node.isDir() {
			mode = fs.ModeDir | 0o755
		}
		info = memInfo{name: e.base, size: e.node.data.length(), mode: mode}
		return nil
	})
	return info, err
}

func (m *memFS) SyncDir(dir string) error {
	return m.atExisting("sync", dir, func(memEntry) error { return nil })
}

type memInfo struct {
	name string
	size int64
	mode fs.FileMode
}

func (i memInfo) Name() string      { return i.name }
func (i memInfo) Size() int64       { return i.size }
func (i memInfo) Mode() fs.FileMode { return i.mode }
func (i memInfo) IsDir() bool       { return i.mode.IsDir() }
func (memInfo) ModTime() time.Time  { return time.Time{} }
func (memInfo) Sys() any            { return nil }
