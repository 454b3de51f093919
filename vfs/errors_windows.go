package vfs

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// heldFileWait is how long a call waits for another program to let go of a file.
const heldFileWait = 2 * time.Second

// onPath makes a call that names a file, and repeats it while another program may hold that file.
func onPath(call func() error) error {
	deadline := time.Now().Add(heldFileWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := call()
		if !mayBeHeld(err) || time.Now().After(deadline) {
			return portable(err)
		}
		time.Sleep(pause)
	}
}

// mayBeHeld cannot be sure. Windows denies access for good to a user who lacks the right, but also
// for the moment: to replace an open file, to move its directory, or to use its name once it is deleted.
func mayBeHeld(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

// portable makes err match the number that Unix has for its cause, where the manual names that number.
func portable(err error) error {
	switch number, _ := errors.AsType[syscall.Errno](err); number {
	case windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL:
		return twinError{err, syscall.ENOSPC}
	case windows.ERROR_TOO_MANY_OPEN_FILES:
		return twinError{err, syscall.EMFILE}
	}
	return err
}

// A twinError reads and matches as the error from Windows, and matches its twin too.
type twinError struct {
	error
	twin syscall.Errno
}

func (e twinError) Unwrap() []error { return []error{e.error, e.twin} }
