package storedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/vfs"
)

// readerPatience is how long a reader waits for a lock that the writer holds only for an instant.
const readerPatience = 10 * time.Second

// ClaimWriter takes the writer's lock until the result is closed. Unless
// mustExist, it makes a new store if there is none. It touches nothing in a
// directory that it refuses.
func (d Dir) ClaimWriter(mustExist bool) (io.Closer, error) {
	exists, err := d.holdsStore()
	switch {
	case err != nil:
		return nil, err
	case exists:
		return d.lock()
	case mustExist:
		return nil, d.noStore()
	}
	if _, err := d.Make(); err != nil {
		return nil, err
	}
	lock, err := d.lock()
	if err != nil {
		return nil, err
	}
	exists, err = d.holdsStore() // someone else may just have made it
	if err == nil && !exists {
		err = d.CreateStore(&manifest.Manifest{NextID: 1}, ManifestTemporaryName)
	}
	if err != nil {
		_ = lock.Close() // the first error says more
		return nil, err
	}
	return lock, nil
}

// ClaimReader is HoldFiles for a directory that must hold a store. The result may be nil.
func (d Dir) ClaimReader() (io.Closer, error) {
	exists, err := d.holdsStore()
	switch {
	case err != nil:
		return nil, err
	case !exists:
		return nil, d.noStore()
	}
	return d.HoldFiles()
}

func (d Dir) noStore() error { return fmt.Errorf("tamis: no store in %s: %w", d.Path, fs.ErrNotExist) }

// holdsStore reports false if the directory is missing, or has nothing that a new
// store could harm. One that is neither that nor a readable store is an error.
func (d Dir) holdsStore() (bool, error) {
	names, err := d.List()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("tamis: open the store's directory: %w", err)
	}
	first := slices.IndexFunc(names, func(name string) bool { return !Harmless(name) })
	if first < 0 {
		return false, nil
	}
	// Also if it was not listed: a listing can miss a manifest that is being replaced.
	_, err = d.ReadManifest()
	switch {
	case !errors.Is(err, fs.ErrNotExist) || slices.Contains(names, ManifestName):
		return true, err
	case slices.ContainsFunc(names, func(name string) bool { return FileNumber(name) != 0 }):
		return false, fmt.Errorf("%w: %s has tables or logs but no %s; if it was a Tamis store, kvctl repair can save its data", errs.ErrFormat, d.Path, ManifestName)
	}
	return false, fmt.Errorf("%w: %s is not a Tamis store, and not empty: it holds %q", errs.ErrFormat, d.Path, names[first])
}

func (d Dir) lock() (io.Closer, error) {
	lock, err := d.FS.Lock(d.Join(LockName), vfs.Exclusive)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%w: %s is open for writing in %s; a read-only open still works", errs.ErrLocked, d.Path, d.lockHolder())
	}
	return lock, err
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

// HoldFiles keeps a writer from deleting any of the store's files, until the
// result is closed. That is nil if no writer has ever opened the store.
func (d Dir) HoldFiles() (io.Closer, error) {
	deadline := time.Now().Add(readerPatience)
	for {
		lock, err := d.FS.Lock(d.Join(ReadersName), vfs.Shared)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case !errors.Is(err, vfs.ErrLocked):
			return lock, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w: the writer of %s has kept readers out for %v", errs.ErrLocked, d.Path, readerPatience)
		}
		time.Sleep(time.Millisecond)
	}
}

// ReadersPresent reports whether anyone holds the store's files. If nobody does,
// the writer may delete those that its manifest had given up before the call:
// whoever comes later reads a manifest that names none of them.
func (d Dir) ReadersPresent() (bool, error) {
	lock, err := d.FS.Lock(d.Join(ReadersName), vfs.Exclusive)
	if errors.Is(err, vfs.ErrLocked) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, lock.Close()
}
