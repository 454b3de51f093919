//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Bind implements Binder. It does not use os.Root, which cannot link to another
// directory, and refuses a store whose files are symbolic links.
func (osFS) Bind(dir string) (BoundFS, error) {
	handle, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &boundFS{filepath.Clean(dir), handle}, nil
}

type boundFS struct {
	dir    string
	handle *os.File
}

// A boundPlace is a name in the form that the *at system calls take.
type boundPlace struct {
	name     string   // as the caller gave it
	dir      *os.File // nil for a name outside the bound directory
	relative string
}

func (b *boundFS) place(name string) boundPlace {
	switch clean := filepath.Clean(name); {
	case name == "": // it names nothing, though it cleans to "."
	case clean == b.dir:
		return boundPlace{name, b.handle, "."}
	case filepath.Dir(clean) == b.dir:
		return boundPlace{name, b.handle, filepath.Base(clean)}
	}
	return boundPlace{name, nil, name}
}

// call makes a system call, again after each signal. The directory stays open meanwhile.
func (p boundPlace) call(syscall func(dirfd int, relative string) error) (err error) {
	untilDone := func(dirfd int) {
		err = unix.EINTR
		for errors.Is(err, unix.EINTR) {
			err = syscall(dirfd, p.relative)
		}
	}
	if p.dir == nil {
		untilDone(unix.AT_FDCWD)
		return err
	}
	conn, connErr := p.dir.SyscallConn()
	if connErr != nil || conn.Control(func(fd uintptr) { untilDone(int(fd)) }) != nil {
		return fs.ErrClosed
	}
	return err
}

func (p boundPlace) open(flag int, perm fs.FileMode) (*os.File, error) {
	// Root works in other users' stores, and their links must not lead it to write elsewhere.
	if flag&os.O_CREATE != 0 && p.dir != nil && os.Geteuid() == 0 {
		flag |= unix.O_NOFOLLOW
	}
	return withoutAccessTimes(flag, func(flag int) (f *os.File, err error) {
		err = p.call(func(dirfd int, relative string) error {
			fd, err := unix.Openat(dirfd, relative, flag|unix.O_CLOEXEC, uint32(perm))
			if err == nil {
				f = os.NewFile(uintptr(fd), p.name)
			}
			return err
		})
		return f, pathError("open", p.name, err)
	})
}

func (p boundPlace) remove() error {
	return pathError("remove", p.name, p.call(func(dirfd int, relative string) error {
		err := unix.Unlinkat(dirfd, relative, 0)
		if !errors.Is(err, unix.EISDIR) && !errors.Is(err, unix.EPERM) { // the systems' two ways to say "a directory"
			return err
		}
		if dirErr := unix.Unlinkat(dirfd, relative, unix.AT_REMOVEDIR); !errors.Is(dirErr, unix.ENOTDIR) {
			return dirErr
		}
		return err
	}))
}

func (p boundPlace) parent() (fs.FileInfo, error) {
	if p.dir == nil {
		return pathPlace(p.name).parent()
	}
	return p.dir.Stat()
}

func (b *boundFS) Close() error                     { return b.handle.Close() }
func (b *boundFS) Create(name string) (File, error) { return create(b.place(name)) }
func (b *boundFS) Remove(name string) error         { return b.place(name).remove() }

func (b *boundFS) Open(name string) (File, error) {
	return newOSFile(b.place(name).open(os.O_RDONLY, 0))
}

func (b *boundFS) Lock(name string, mode LockMode) (io.Closer, error) {
	return lockAt(b.place(name), mode)
}

func (b *boundFS) LockRange(name string, start, end int64) (io.Closer, error) {
	return lockRangeAt(b.place(name), start, end)
}

func (b *boundFS) RangeLocked(name string, start, end int64) (bool, error) {
	return rangeLockedAt(b.place(name), start, end)
}

// Restrict implements Restricter.
func (b *boundFS) Restrict(name string, model fs.FileInfo) error {
	f, err := b.place(name).open(os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return restrict(f, model)
}

func (b *boundFS) Mkdir(dir string) error {
	return pathError("mkdir", dir, b.place(dir).call(func(dirfd int, relative string) error {
		return unix.Mkdirat(dirfd, relative, uint32(fs.ModePerm))
	}))
}

func (b *boundFS) Rename(oldName, newName string) error {
	if info, err := b.Stat(newName); err == nil && info.IsDir() { // the system would replace an empty one
		return &os.LinkError{Op: "rename", Old: oldName, New: newName, Err: unix.EEXIST}
	}
	return b.callWithBoth("rename", oldName, newName, unix.Renameat)
}

func (b *boundFS) Link(oldName, newName string) error {
	return b.callWithBoth("link", oldName, newName, func(oldDirfd int, oldRelative string, newDirfd int, newRelative string) error {
		return unix.Linkat(oldDirfd, oldRelative, newDirfd, newRelative, unix.AT_SYMLINK_FOLLOW)
	})
}

func (b *boundFS) callWithBoth(op, oldName, newName string, syscall func(int, string, int, string) error) error {
	err := b.place(oldName).call(func(oldDirfd int, oldRelative string) error {
		return b.place(newName).call(func(newDirfd int, newRelative string) error {
			return syscall(oldDirfd, oldRelative, newDirfd, newRelative)
		})
	})
	if err != nil {
		return &os.LinkError{Op: op, Old: oldName, New: newName, Err: err}
	}
	return nil
}

func (b *boundFS) List(dir string) ([]string, error) {
	f, err := b.place(dir).open(os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// Stat opens the file, since only package os makes a FileInfo that os.SameFile takes.
func (b *boundFS) Stat(name string) (fs.FileInfo, error) {
	f, err := b.place(name).open(os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Stat()
}

func (b *boundFS) SyncDir(dir string) error {
	if b.place(dir).relative == "." {
		return syncOpenDir(b.handle)
	}
	f, err := b.place(dir).open(os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return syncOpenDir(f)
}
