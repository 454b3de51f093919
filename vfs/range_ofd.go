//go:build darwin || linux

package vfs

import (
	"errors"
	"syscall"
)

// A range is marked by a lock of the open file description. Unlike fcntl's older locks, that belongs to no process.

func lockRange(fd uintptr, start, end int64) error {
	if rangesIgnoreFlock {
		if err := lock(fd, Shared); err != nil {
			return err
		}
	}
	return fcntlRange(fd, setRange, &syscall.Flock_t{Type: syscall.F_RDLCK, Start: start, Len: end - start})
}

func unlockRange(fd uintptr, start, end int64) error {
	err := fcntlRange(fd, setRange, &syscall.Flock_t{Type: syscall.F_UNLCK, Start: start, Len: end - start})
	return errors.Join(err, unlock(fd))
}

func rangeLocked(fd uintptr, start, end int64) (bool, error) {
	holder := syscall.Flock_t{Type: syscall.F_WRLCK, Start: start, Len: end - start}
	err := fcntlRange(fd, getRange, &holder)
	return err == nil && holder.Type != syscall.F_UNLCK, err
}

// fcntlRange avoids x/sys, whose older versions pass span to macOS as an integer, though the stack may move.
func fcntlRange(fd uintptr, command int, span *syscall.Flock_t) error {
	switch err := syscall.FcntlFlock(fd, command, span); {
	case errors.Is(err, syscall.EINTR):
		return fcntlRange(fd, command, span)
	case errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES):
		return ErrLocked
	case errors.Is(err, syscall.EINVAL): // the system does not know the command
		return errors.ErrUnsupported
	default:
		return err
	}
}
