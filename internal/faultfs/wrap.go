// Package faultfs holds file systems for testing and measuring the store. Wrap
// fails or delays any call, Count counts calls, and a Disk loses power.
//
// It knows nothing of the store's files or formats.
package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/vfs"
)

// Kind is a method of vfs.FS or vfs.File.
type Kind int

// The kinds of call. Close covers files and locks.
const (
	Create Kind = iota
	Open
	Read
	Write
	Sync
	SyncDir
	Rename
	Link
	Remove
	Mkdir
	List
	Stat
	Size
	Lock
	Close
	Map
	NumKinds // for ranging over them
)

func (k Kind) String() string {
	return [NumKinds]string{
		"create", "open", "read", "write", "sync", "syncdir", "rename", "link",
		"remove", "mkdir", "list", "stat", "size", "lock", "close", "map",
	}[k]
}

// Op is a call that is about to happen.
type Op struct {
	Kind    Kind
	Name    string // for an open file, the name that it was opened by
	NewName string // of a Rename or Link
	Offset  int64  // of a Read or Write
	Length  int    // of a Read or Write
	Data    []byte // of a Write; valid only during the hook
	Mapped  bool   // a Write is a hidden.Mapping's Store
}

// Wrap returns inner with a hook that sees each call first, on the caller's
// goroutine and with no lock held. The hook may block. If it returns an error,
// the call fails with that error in a *fs.PathError and has no effect, except:
//
//   - A Write lands its first half if the error matches io.ErrShortWrite.
//   - So does a Store, whatever the error.
//   - A Sync on a Disk gives up on the bytes that it covered, as Linux does.
//   - A Close still closes.
func Wrap(inner vfs.FS, hook func(Op) error) vfs.FS {
	return &wrapper{inner: inner, hook: hook, opened: func(string, int64) {}}
}

type wrapper struct {
	inner  vfs.FS
	hook   func(Op) error
	opened func(name string, change int64) // told of each file and lock that opens or closes
}

func (w *wrapper) before(op Op) error { return pathError(op.Kind, op.Name, w.hook(op)) }

// pathError names the call and the file in err, unless err is nil.
func pathError(kind Kind, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: kind.String(), Path: name, Err: err}
}

func (w *wrapper) change(op Op, call func() error) error {
	if err := w.before(op); err != nil {
		return err
	}
	return call()
}

func (w *wrapper) Remove(name string) error {
	return w.change(Op{Kind: Remove, Name: name}, func() error { return w.inner.Remove(name) })
}

func (w *wrapper) Rename(from, to string) error {
	return w.change(Op{Kind: Rename, Name: from, NewName: to}, func() error { return w.inner.Rename(from, to) })
}

func (w *wrapper) Link(from, to string) error {
	return w.change(Op{Kind: Link, Name: from, NewName: to}, func() error { return w.inner.Link(from, to) })
}

func (w *wrapper) Mkdir(dir string) error {
	return w.change(Op{Kind: Mkdir, Name: dir}, func() error { return w.inner.Mkdir(dir) })
}

func (w *wrapper) SyncDir(dir string) error {
	return w.change(Op{Kind: SyncDir, Name: dir}, func() error { return w.inner.SyncDir(dir) })
}

func (w *wrapper) List(dir string) ([]string, error) {
	if err := w.before(Op{Kind: List, Name: dir}); err != nil {
		return nil, err
	}
	return w.inner.List(dir)
}

func (w *wrapper) Stat(name string) (fs.FileInfo, error) {
	if err := w.before(Op{Kind: Stat, Name: name}); err != nil {
		return nil, err
	}
	return w.inner.Stat(name)
}

func (w *wrapper) Lock(name string, mode vfs.LockMode) (io.Closer, error) {
	return w.lock(name, func() (io.Closer, error) { return w.inner.Lock(name, mode) })
}

func (w *wrapper) LockRange(name string, start, end int64) (io.Closer, error) {
	inner, ok := w.inner.(vfs.RangeLocker)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return w.lock(name, func() (io.Closer, error) { return inner.LockRange(name, start, end) })
}

func (w *wrapper) RangeLocked(name string, start, end int64) (bool, error) {
	inner, ok := w.inner.(vfs.RangeLocker)
	if !ok {
		return false, errors.ErrUnsupported
	}
	if err := w.before(Op{Kind: Lock, Name: name}); err != nil {
		return false, err
	}
	return inner.RangeLocked(name, start, end)
}

func (w *wrapper) lock(name string, take func() (io.Closer, error)) (io.Closer, error) {
	if err := w.before(Op{Kind: Lock, Name: name}); err != nil {
		return nil, err
	}
	held, err := take()
	if err != nil {
		return nil, err
	}
	return w.newHandle(name, held), nil
}

func (w *wrapper) Create(name string) (vfs.File, error) { return w.open(Create, name, w.inner.Create) }
func (w *wrapper) Open(name string) (vfs.File, error)   { return w.open(Open, name, w.inner.Open) }

func (w *wrapper) open(kind Kind, name string, open func(string) (vfs.File, error)) (vfs.File, error) {
	if err := w.before(Op{Kind: kind, Name: name}); err != nil {
		return nil, err
	}
	inner, err := open(name)
	if err != nil {
		return nil, err
	}
	f := &wrappedFile{w.newHandle(name, inner), inner}
	writeback, canWriteBack := inner.(vfs.Writeback)
	mapper, canMap := inner.(hidden.Mapper)
	switch {
	case canWriteBack && canMap:
		return writebackMapperFile{mapperFile{f, mapper}, writeback}, nil
	case canMap:
		return mapperFile{f, mapper}, nil
	case canWriteBack:
		return writebackFile{f, writeback}, nil
	}
	return f, nil
}

// handle is an open file or a held lock.
type handle struct {
	fs     *wrapper
	name   string
	closer io.Closer
	closed atomic.Bool
}

func (w *wrapper) newHandle(name string, closer io.Closer) *handle {
	w.opened(name, 1)
	return &handle{fs: w, name: name, closer: closer}
}

func (h *handle) Close() error {
	injected := h.fs.before(Op{Kind: Close, Name: h.name})
	err := h.closer.Close()
	if !h.closed.Swap(true) {
		h.fs.opened(h.name, -1)
	}
	if injected != nil {
		return injected
	}
	return err
}

type wrappedFile struct {
	*handle
	inner vfs.File
}

type writebackFile struct {
	*wrappedFile
	vfs.Writeback
}

func (f *wrappedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fs.before(Op{Kind: Read, Name: f.name, Offset: offset, Length: len(p)}); err != nil {
		return 0, err
	}
	return f.inner.ReadAt(p, offset)
}

func (f *wrappedFile) WriteAt(p []byte, offset int64) (int, error) {
	injected := f.fs.before(Op{Kind: Write, Name: f.name, Offset: offset, Length: len(p), Data: p})
	switch {
	case injected == nil:
		return f.inner.WriteAt(p, offset)
	case errors.Is(injected, io.ErrShortWrite):
		n, err := f.inner.WriteAt(p[:len(p)/2], offset)
		return n, errors.Join(injected, err)
	}
	return 0, injected
}

func (f *wrappedFile) Size() (int64, error) {
	if err := f.fs.before(Op{Kind: Size, Name: f.name}); err != nil {
		return 0, err
	}
	return f.inner.Size()
}

func (f *wrappedFile) Sync() error {
	if err := f.fs.before(Op{Kind: Sync, Name: f.name}); err != nil {
		f.failSync()
		return err
	}
	return f.inner.Sync()
}

// failSync passes the news down to a Disk, through any other wrappers.
func (f *wrappedFile) failSync() {
	if inner, ok := f.inner.(interface{ failSync() }); ok {
		inner.failSync()
	}
}
