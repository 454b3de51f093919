package storedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/vfs"
)

// A reader in another process holds files by a lock, which needs no right to write, and dies with it.
//
// On HOLDS, offset 2n stands for the tables and blob files of version n, and offset 2n-1 for the
// logs that version n gave up. A shared lock on READERS holds everything. The two are apart
// because some systems cannot tell a lock on a range from one on the whole file.

const lastVersion = 1 << 59

func offsetOf(version uint64) int64 { return 2 * int64(min(version, lastVersion)) }

// Hold opens a directory for reading, with HoldFiles.
func (d Dir) Hold() (*Handle, error) {
	h, err := d.bind()
	if err != nil {
		return nil, err
	}
	lock, err := h.HoldFiles()
	if err == nil {
		h.held = append(h.held, lock)
	}
	return h.closeOnError(err)
}

// HoldFiles keeps a writer from deleting any of the store's files, until the result is closed.
func (d Dir) HoldFiles() (io.Closer, error) {
	lock, err := d.sitOutGlances(func() (io.Closer, error) { return d.FS.Lock(d.Join(ReadersName), vfs.Shared) })
	if errors.Is(err, fs.ErrNotExist) { // no writer has ever opened the store
		return io.NopCloser(nil), nil
	}
	return lock, err
}

// HoldLater is HoldFiles for all that a manifest names which is read after the call, if it is no older than m.
func (d Dir) HoldLater(m *manifest.Manifest) (io.Closer, error) {
	return d.holdRange(m, offsetOf(lastVersion)+1)
}

// HoldVersion is HoldFiles for m's tables and blob files. They must be held already.
func (d Dir) HoldVersion(m *manifest.Manifest) (io.Closer, error) {
	return d.holdRange(m, offsetOf(m.NextID)+1)
}

func (d Dir) holdRange(m *manifest.Manifest, end int64) (io.Closer, error) {
	if d.ranges == nil || m.Format1 { // the first release looks only at READERS
		return d.HoldFiles()
	}
	lock, err := d.sitOutGlances(func() (io.Closer, error) { return d.ranges.LockRange(d.Join(HoldsName), offsetOf(m.NextID), end) })
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) {
		return d.HoldFiles()
	}
	return lock, err
}

// sitOutGlances takes a lock that the writer has for an instant whenever it looks for readers.
func (d Dir) sitOutGlances(take func() (io.Closer, error)) (io.Closer, error) {
	deadline := time.Now().Add(glancePatience)
	for {
		lock, err := take()
		switch {
		case !errors.Is(err, vfs.ErrLocked):
			return lock, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w: the writer of %s has kept readers out for %v", errs.ErrLocked, d.Path, glancePatience)
		}
		time.Sleep(time.Millisecond)
	}
}

// Holds is what a writer has seen of the readers. It tells of the files that the manifest had
// given up before the look: whoever comes later reads a manifest that names none of them.
type Holds struct {
	// All says that no file may be deleted.
	All bool

	dir  Dir
	some bool
}

// Holds looks for readers.
func (d Dir) Holds() (Holds, error) {
	all, err := d.anyoneLocks(ReadersName)
	if all || err != nil {
		return Holds{All: true}, err
	}
	some, err := d.rangeLocked(0, offsetOf(lastVersion)+1)
	if errors.Is(err, errors.ErrUnsupported) { // a reader's FS may still have the ability
		all, err = d.anyoneLocks(HoldsName)
	}
	return Holds{All: all || err != nil, dir: d, some: some}, err
}

// Data reports whether a reader holds a version from born up to died.
func (h Holds) Data(born, died uint64) (bool, error) {
	if !h.some || born >= died {
		return false, nil
	}
	return h.dir.rangeLocked(offsetOf(born), offsetOf(died))
}

// Log reports whether a reader holds the logs that a version gave up.
func (h Holds) Log(died uint64) (bool, error) {
	if !h.some || died == 0 {
		return false, nil
	}
	return h.dir.rangeLocked(offsetOf(died)-1, offsetOf(died))
}

func (d Dir) rangeLocked(start, end int64) (bool, error) {
	if d.ranges == nil {
		return false, errors.ErrUnsupported
	}
	locked, err := d.ranges.RangeLocked(d.Join(HoldsName), start, end)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return locked, err
}

func (d Dir) anyoneLocks(name string) (bool, error) {
	lock, err := d.FS.Lock(d.Join(name), vfs.Exclusive)
	if errors.Is(err, vfs.ErrLocked) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, lock.Close()
}
