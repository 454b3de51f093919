//go:build darwin || linux

package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A range is marked by a lock of the open file description. Unlike fcntl's older locks, that belongs to no process.

func lockRange(fd uintptr, start, end int64) error {
	if rangesIgnoreFlock {
		if err := lock(fd, Shared); err != nil {
			return err
		}
	}
	return fcntlRange(fd, setRange, &unix.Flock_t{Type: unix.F_RDLCK, Start: start, Len: end - start})
}

func unlockRange(fd uintptr, start, end int64) error {
	err := fcntlRange(fd, setRange, &unix.Flock_t{Type: unix.F_UNLCK, Start: start, Len: end - start})
	return errors.Join(err, unlock(fd))
}

func rangeLocked(fd uintptr, start, end int64) (bool, error) {
	holder := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: end - start}
	err := fcntlRange(fd, getRange, &holder)
	return err == nil && holder.Type != unix.F_UNLCK, err
}

func fcntlRange(fd uintptr, command int, span *unix.Flock_t) error {
	switch err := unix.FcntlFlock(fd, command, span); {
	case errors.Is(err, unix.EINTR):
		return fcntlRange(fd, command, span)
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES):
		return ErrLocked
	case errors.Is(err, unix.EINVAL): // the system does not know the command
		return errors.ErrUnsupported
	default:
		return err
	}
}
