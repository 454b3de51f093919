package vfs

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// withoutAccessTimes spares reads the upkeep of access times, which only a file's owner may do.
func withoutAccessTimes(flag int, open func(flag int) (*os.File, error)) (*os.File, error) {
	f, err := open(flag | unix.O_NOATIME)
	if errors.Is(err, unix.EPERM) {
		return open(flag)
	}
	return f, err
}

// lockDir takes over dir. It leaves flock to scripts, which may run `flock DIR kvctl put DIR ...`.
// A directory cannot be opened for writing, so it takes a read lock, and looks for another.
func lockDir(dir *os.File) (io.Closer, error) {
	held := osLock{dir, func(fd uintptr) error {
		return unix.FcntlFlock(fd, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	}}
	err := control(dir, "lock", func(fd uintptr) error {
		if err := unix.FcntlFlock(fd, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
			return err
		}
		other := unix.Flock_t{Type: unix.F_WRLCK}
		if err := unix.FcntlFlock(fd, unix.F_OFD_GETLK, &other); err != nil {
			return err
		}
		if other.Type != unix.F_UNLCK {
			return ErrLocked
		}
		return nil
	})
	if err != nil {
		_ = held.Close() // the first error says more
		return nil, err
	}
	return held, nil
}

// Sync uses fdatasync, which covers the length but does not wait for timestamps.
func (f osFile) Sync() error {
	return control(f.File, "sync", func(fd uintptr) error {
		for {
			if err := unix.Fdatasync(int(fd)); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

// StartWriteback passes no WAIT flag: with one, the kernel would report a
// failed write here and not to the next Sync.
func (f osFile) StartWriteback(offset, length int64) {
	if length <= 0 {
		return // to the kernel, zero means the rest of the file
	}
	_ = control(f.File, "writeback", func(fd uintptr) error {
		return unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE)
	})
}
