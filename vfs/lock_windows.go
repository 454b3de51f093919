package vfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sys/windows"
)

// lockedByte lies far past the end of any file, since Windows bars other
// handles from reading or writing a locked range.
const lockedByte int64 = 1 << 62

func lock(fd uintptr, mode LockMode) error { return lockBytes(fd, mode, lockedByte, lockedByte+1) }
func unlock(fd uintptr) error              { return unlockBytes(fd, lockedByte, lockedByte+1) }

func lockRange(fd uintptr, start, end int64) error {
	if err := lock(fd, Shared); err != nil {
		return err
	}
	return lockBytes(fd, Shared, start, end)
}

func unlockRange(fd uintptr, start, end int64) error {
	return errors.Join(unlockBytes(fd, start, end), unlock(fd))
}

// rangeLocked has to take the range for an instant, since Windows cannot be asked.
func rangeLocked(fd uintptr, start, end int64) (bool, error) {
	switch err := lockBytes(fd, Exclusive, start, end); {
	case errors.Is(err, ErrLocked):
		return true, nil
	case err != nil:
		return false, err
	}
	return false, unlockBytes(fd, start, end)
}

func lockBytes(fd uintptr, mode LockMode, start, end int64) error {
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if mode == Exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	length := end - start
	err := windows.LockFileEx(windows.Handle(fd), flags, 0, uint32(length), uint32(length>>32), overlappedAt(start))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func unlockBytes(fd uintptr, start, end int64) error {
	length := end - start
	return windows.UnlockFileEx(windows.Handle(fd), 0, uint32(length), uint32(length>>32), overlappedAt(start))
}

func overlappedAt(offset int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
}

// lockDir takes over dir. Windows cannot lock a directory, so the lock is a kernel
// object that is named after it, and that ends with its last handle.
func lockDir(dir *os.File) (io.Closer, error) {
	held := &dirLock{dir: dir}
	err := control(dir, "lock", func(fd uintptr) (err error) {
		held.event, err = createEventFor(windows.Handle(fd))
		return err
	})
	if err != nil {
		dir.Close()
		return nil, err
	}
	return held, nil
}

func createEventFor(dir windows.Handle) (windows.Handle, error) {
	var id windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(dir, &id); err != nil {
		return 0, err
	}
	if id.FileIndexHigh|id.FileIndexLow == 0 { // some shares number no files
		return 0, errors.ErrUnsupported
	}
	name := fmt.Sprintf(`Global\tamis-%08x-%08x%08x`, id.VolumeSerialNumber, id.FileIndexHigh, id.FileIndexLow)
	event, err := windows.CreateEvent(nil, 0, 0, windows.StringToUTF16Ptr(name))
	switch {
	case errors.Is(err, windows.ERROR_ALREADY_EXISTS):
		return 0, errors.Join(ErrLocked, windows.CloseHandle(event))
	case errors.Is(err, windows.ERROR_ACCESS_DENIED): // it is another user's
		return 0, ErrLocked
	}
	return event, err
}

type dirLock struct {
	dir    *os.File // kept open, so that no other directory gets its number
	event  windows.Handle
	closed atomic.Bool
}

func (l *dirLock) Close() error {
	if l.closed.Swap(true) {
		return os.ErrClosed
	}
	return errors.Join(windows.CloseHandle(l.event), l.dir.Close())
}
