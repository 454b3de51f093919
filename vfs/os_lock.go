package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

func lockAt(p place, mode LockMode) (io.Closer, error) {
	f, err := p.open(os.O_RDONLY, 0)
	if mode == Exclusive {
		if err == nil && isDir(f) {
			return lockDir(f)
		}
		f, err = reopenToWrite(p, f)
	}
	if err != nil {
		return nil, err
	}
	return lockFile(f, mode)
}

func isDir(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.IsDir()
}

// reopenToWrite is for NFS, which grants an exclusive lock only to a writer. Elsewhere
// the right to read will do, which may be all that one has to another user's file or link.
// It takes over readable, which may be nil.
func reopenToWrite(p place, readable *os.File) (*os.File, error) {
	writable, err := openOrCreate(p, 0)
	if readable == nil {
		return writable, err
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ELOOP) {
		return readable, nil
	}
	readable.Close()
	return writable, err
}

// lockFile takes over f.
func lockFile(f *os.File, mode LockMode) (io.Closer, error) {
	if err := control(f, "lock", func(fd uintptr) error { return lock(fd, mode) }); err != nil {
		f.Close()
		return nil, err
	}
	return osLock{f, unlock}, nil
}

func lockRangeAt(p place, start, end int64) (io.Closer, error) {
	f, err := p.open(os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	if err := control(f, "lock", func(fd uintptr) error { return lockRange(fd, start, end) }); err != nil {
		f.Close()
		return nil, err
	}
	return osLock{f, func(fd uintptr) error { return unlockRange(fd, start, end) }}, nil
}

func rangeLockedAt(p place, start, end int64) (locked bool, err error) {
	f, err := p.open(os.O_RDONLY, 0)
	if err != nil {
		return false, err
	}
	defer f.Close()
	err = control(f, "lock", func(fd uintptr) (err error) {
		locked, err = rangeLocked(fd, start, end)
		return err
	})
	return locked, err
}

type osLock struct {
	file   *os.File
	unlock func(fd uintptr) error
}

// Close unlocks first, since closing alone may release late: on Unix a child
// between fork and exec shares the descriptor, and Windows takes its time.
func (l osLock) Close() error {
	err := control(l.file, "unlock", l.unlock)
	if closeErr := l.file.Close(); err == nil {
		err = closeErr
	}
	return err
}
