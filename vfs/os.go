package vfs

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// OS returns the operating system's file system. It is a [Restricter], and on Linux,
// macOS and the BSDs a [Binder]. Its [RangeLocker] works on Linux, macOS and Windows.
// On Linux its files have [Writeback]. There the store also maps its log, and steers
// the reading ahead; with files that another FS has wrapped, it does without both.
//
// A directory is made with mode 0777. A file gets its directory's permissions to read
// and write, and its group. Both are less the umask. A file that root makes goes to the
// directory's owner. On Windows, files inherit their directory's access list.
//
// Sync is fdatasync on Linux, F_FULLFSYNC on macOS and FlushFileBuffers on
// Windows. SyncDir does nothing on a file system that cannot sync a directory.
//
// On Windows, a call that finds a file held by another program, such as a virus scanner,
// tries again for two seconds. A full disk matches syscall.ENOSPC there too.
//
// Lock works on Linux, macOS, Windows, the BSDs and illumos. Elsewhere it
// returns an error that matches errors.ErrUnsupported. Windows may take a
// moment to free the lock of a process that was killed. On a Linux mount of an
// SMB share, a lock also keeps others from reading and writing the file.
// An Exclusive lock may also be taken on a directory, among the processes of one machine.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(name string) (File, error) { return create(pathPlace(name)) }
func (osFS) Open(name string) (File, error)   { return newOSFile(pathPlace(name).open(os.O_RDONLY, 0)) }

func (osFS) Remove(name string) error {
	return onPath(func() error { return os.Remove(name) })
}

func (osFS) Rename(oldName, newName string) error {
	return onPath(func() error { return rename(oldName, newName) })
}

func (osFS) Link(oldName, newName string) error {
	return onPath(func() error { return os.Link(oldName, newName) })
}

func (osFS) Mkdir(dir string) error {
	return onPath(func() error { return os.Mkdir(dir, fs.ModePerm) })
}

func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
func (osFS) SyncDir(dir string) error              { return syncDir(dir) }

func (osFS) Lock(name string, mode LockMode) (io.Closer, error) { return lockAt(pathPlace(name), mode) }

func (osFS) LockRange(name string, start, end int64) (io.Closer, error) {
	return lockRangeAt(pathPlace(name), start, end)
}

func (osFS) RangeLocked(name string, start, end int64) (bool, error) {
	return rangeLockedAt(pathPlace(name), start, end)
}

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, nil
}

// A place is where a file is, or is to be: at a path, or in a bound directory.
type place interface {
	open(flag int, perm fs.FileMode) (*os.File, error)
	// parent describes the directory that it is in.
	parent() (fs.FileInfo, error)
}

type pathPlace string

func (p pathPlace) open(flag int, perm fs.FileMode) (*os.File, error) {
	return openFile(string(p), flag, perm)
}

func (p pathPlace) parent() (fs.FileInfo, error) { return os.Stat(filepath.Dir(string(p))) }

// osFile keeps os.File's ReadAt and WriteAt. On Unix they are pread and pwrite,
// retried on EINTR, under a reference count that stops a racing Close from
// handing the descriptor to another file.
type osFile struct{ *os.File }

func newOSFile(f *os.File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// control makes a system call on f's descriptor, which stays open meanwhile.
func control(f *os.File, op string, call func(fd uintptr) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return pathError(op, f.Name(), err)
	}
	if conn.Control(func(fd uintptr) { err = call(fd) }) != nil {
		err = fs.ErrClosed // Control's only failure, in a form that does not match it
	}
	return pathError(op, f.Name(), err)
}

// pathError names the call and the file in err, unless err is nil.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
