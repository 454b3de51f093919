package storedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/vfs"
)

// glancePatience is how long to wait for a lock that others take only for an instant.
const glancePatience = 10 * time.Second

// Lock takes the writer's lock on a directory that exists, whatever it holds.
func (d Dir) Lock() (*Handle, error) {
	h, err := d.bind()
	if err != nil {
		return nil, err
	}
	err = h.lockFile()
	if err == nil && h.onOS {
		err = h.lockDirectory()
	}
	if errors.Is(err, vfs.ErrLocked) {
		err = fmt.Errorf("%w: %s is open for writing in %s; a read-only open still works", errs.ErrLocked, d.Path, h.lockHolder())
	}
	return h.closeOnError(err)
}

// lockFile sits out the glances of WriterPresent.
func (h *Handle) lockFile() error {
	deadline := time.Now().Add(glancePatience)
	for {
		lock, err := h.FS.Lock(h.Join(LockName), vfs.Exclusive)
		if err == nil {
			h.held = append(h.held, lock)
		}
		if !errors.Is(err, vfs.ErrLocked) || time.Now().After(deadline) {
			return err
		}
		if present, probeErr := h.WriterPresent(); present || probeErr != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// lockDirectory keeps other writers out even if someone deletes the lock's file. Where
// a directory cannot be locked, the handle lasts only as long as that file does.
func (h *Handle) lockDirectory() error {
	lock, err := h.FS.Lock(h.Path, vfs.Exclusive)
	switch {
	case err == nil:
		h.held = append(h.held, lock)
		return nil
	case errors.Is(err, vfs.ErrLocked):
		return err
	}
	info, err := h.FS.Stat(h.Join(LockName))
	if err == nil {
		h.FS = &guardedFS{h.FS, h.Join(LockName), info}
	}
	return err
}

// WriterPresent reports whether the store is open for writing. It changes no file.
func (d Dir) WriterPresent() (bool, error) {
	lock, err := d.FS.Lock(d.Join(LockName), vfs.Shared)
	switch {
	case errors.Is(err, vfs.ErrLocked):
		return true, nil
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	}
	return false, lock.Close()
}

// SignLock says in the lock's file which process holds it. That only improves
// the message for others, so it may fail.
func (d Dir) SignLock() {
	holder := fmt.Sprintf("process %d", os.Getpid())
	if len(os.Args) > 0 {
		holder += fmt.Sprintf(" (%s)", filepath.Base(os.Args[0]))
	}
	_ = d.WriteFile(LockName, []byte(holder), false)
}

// lockHolder returns what SignLock wrote, made safe to print.
func (d Dir) lockHolder() string {
	const unsigned = "another process"
	file, err := d.FS.Open(d.Join(LockName))
	if err != nil {
		return unsigned
	}
	defer file.Close()
	text := make([]byte, 200)
	n, _ := file.ReadAt(text, 0)
	if n == 0 {
		return unsigned
	}
	return strings.Trim(fmt.Sprintf("%q", text[:n]), `"`)
}
