//go:build unix

package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// lock keeps writers out until Close, and fails if one is in. It needs no permission to write, and creates no file.
//
// It takes shared locks of both kinds: Badger and goleveldb use flock, and Pebble and LevelDB use fcntl.
// The process loses the second kind if it closes any descriptor of the file, so nothing else may open that.
func (s *Store) lock(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a writer would have made it
	}
	if err != nil {
		return err
	}
	s.hold(file)
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if err == nil && s.Engine != badgerEngine { // which locks a directory
		err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK})
	}
	switch {
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EACCES):
		return errInUse
	case err != nil:
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return nil
}
