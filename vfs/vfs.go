// Package vfs is the file system as the store sees it: the operating
// system's, or one in memory. The store reaches files through nothing else, so
// a wrapper can count, fail or delay any call.
//
// FS and File never gain a method. New abilities are optional interfaces.
package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// FS is a file system that is safe for concurrent use. Names are paths in the
// form of package filepath. Errors match fs.ErrNotExist and fs.ErrExist where
// those of package os would.
//
// A change to a directory's entries is sure to survive a power cut only after
// SyncDir. An open file may be removed or replaced, and stays usable until Close.
type FS interface {
	// Create opens name for writing. It creates the file, or empties it.
	Create(name string) (File, error)
	// Open opens name for reading.
	Open(name string) (File, error)
	// Remove deletes a file or an empty directory.
	Remove(name string) error
	// Rename atomically moves a file, replacing any file at newName, or moves a
	// directory to a name that does not exist.
	Rename(oldName, newName string) error
	// Link gives a file a second name, which must not exist. If it fails, the
	// store copies the file instead.
	Link(oldName, newName string) error
	// Mkdir creates one directory, whose parent must exist.
	Mkdir(dir string) error
	// List returns the names of dir's entries, sorted and without the dir.
	List(dir string) ([]string, error)
	// Stat describes a file or a directory.
	Stat(name string) (fs.FileInfo, error)
	// SyncDir makes dir's entries survive a power cut.
	SyncDir(dir string) error
	// Lock takes an advisory lock on a file, until Close or the death of the
	// process. It never waits: a conflicting holder, in this process or another,
	// gives ErrLocked. The file can still be read and rewritten by anyone.
	Lock(name string, mode LockMode) (io.Closer, error)
}

// File is an open file. ReadAt is safe for concurrent use. What WriteAt has
// written can be read at once, also by a File opened earlier, and survives the
// death of the process. Bytes that a write has skipped read as zeros.
//
// In a store whose changes are followed or kept, a Sync may run beside a WriteAt,
// and may be called on a File from Open.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes the file's bytes and length survive a power cut. After an error
	// they may be lost, even if a later Sync succeeds.
	Sync() error
	// Size returns the file's present length.
	Size() (int64, error)
}

// Writeback is an optional ability of a File.
type Writeback interface {
	// StartWriteback begins to move a span to the disk without waiting, so that
	// a later Sync is short. It promises nothing, and Sync reports its failures.
	StartWriteback(offset, length int64)
}

// Binder is an optional ability of an FS. With it, a store goes on in its directory
// when that is moved. Without it, the store refuses writes from then on.
type Binder interface {
	// Bind returns a view of the FS in which dir, and the names directly in it, keep
	// meaning the directory that is there now. Other names are paths as before.
	Bind(dir string) (BoundFS, error)
}

// BoundFS is an FS that holds on to a directory until Close.
type BoundFS interface {
	FS
	io.Closer
}

// Restricter is an optional ability of an FS. With it, the copy of a store is as private as the store.
type Restricter interface {
	// Restrict gives a file or directory the owner and group of model, which is from Stat,
	// and takes from it each permission of its group and of others that the model lacks.
	// It does so as far as the user and the file system may.
	Restrict(name string, model fs.FileInfo) error
}

// RangeLocker is an optional ability of an FS. With it, a ReadOnly store keeps its writer from
// deleting only the files that it uses. Both methods need a file that exists, and no right
// to write it. They give errors.ErrUnsupported where the system has no such locks.
type RangeLocker interface {
	// LockRange takes a Shared lock on a file, as Lock does, and with it marks the
	// offsets from start up to end. They need not lie in the file, but are below 2⁶¹.
	LockRange(name string, start, end int64) (io.Closer, error)
	// RangeLocked reports whether any lock, of any process, has marked one of those offsets.
	RangeLocked(name string, start, end int64) (bool, error)
}

// LockMode says who else may hold a lock.
type LockMode int

const (
	// Exclusive admits no other holder. It creates the file if it is missing.
	Exclusive LockMode = iota
	// Shared admits other Shared holders. The file must exist, and need not be writable.
	Shared
)

// ErrLocked means that someone else holds a conflicting lock.
var ErrLocked = errors.New("vfs: file is locked")
