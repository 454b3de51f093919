package storedir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/vfs"
)

// maxLockPause bounds the pauses between a writer's tries, which double.
const maxLockPause = 50 * time.Millisecond

// maxListings bounds the looks at a directory that keeps changing, such as another library's live store.
const maxListings = 5

var errUnfinished = errors.New("a store that is still being made, or whose making was cut short")

// WorthWaiting reports whether an error of OpenWriter may end when another writer does.
func WorthWaiting(err error) bool {
	return errors.Is(err, errs.ErrLocked) || errors.Is(err, errUnfinished)
}

// A Handle is a Dir whose FS never reaches another directory, whatever becomes of the
// path. It holds that, and any locks, until Close.
type Handle struct {
	Dir
	held []io.Closer
	// onOS says that the directory is the operating system's, where other programs can get at it.
	onOS       bool
	restricter vfs.Restricter // or nil
}

// Close lets go of the locks and the directory.
func (h *Handle) Close() (err error) {
	for _, held := range slices.Backward(h.held) {
		err = errors.Join(err, held.Close())
	}
	return err
}

// closeOnError returns the handle, or closes it if there is an error.
func (h *Handle) closeOnError(err error) (*Handle, error) {
	if err != nil {
		_ = h.Close() // the first error says more
		return nil, err
	}
	return h, nil
}

// OpenWriter takes the writer's lock, and waits up to timeout for it. Unless
// mustExist, it makes a new store if there is none. It touches nothing in a
// directory that it refuses.
func (d Dir) OpenWriter(mustExist bool, timeout time.Duration) (*Handle, error) {
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, maxLockPause) {
		handle, err := d.tryOpenWriter(mustExist)
		if err == nil {
			return handle.closeOnError(handle.moveIn())
		}
		left := timeout - time.Since(start)
		if !WorthWaiting(err) || left <= 0 {
			return nil, err
		}
		time.Sleep(min(pause/2+rand.N(pause/2), left)) // at random, so that waiters do not move in step
	}
}

func (d Dir) tryOpenWriter(mustExist bool) (*Handle, error) {
	exists, err := d.holdsStore()
	switch {
	case err != nil:
		return nil, err
	case exists:
		return d.Lock()
	case mustExist:
		return nil, d.noStore()
	}
	if _, err := d.Make(); err != nil {
		return nil, err
	}
	h, err := d.Lock()
	if err != nil {
		return nil, err
	}
	exists, err = h.holdsStore() // someone else may just have made it
	if err == nil && !exists {
		err = h.CreateStore(&manifest.Manifest{NextID: 1}, manifest.EmptyEpoch, ManifestTemporaryName)
	}
	return h.closeOnError(err)
}

// OpenReader opens a directory that must hold a store. It holds no file yet.
func (d Dir) OpenReader() (*Handle, error) {
	exists, err := d.holdsStore()
	switch {
	case err != nil:
		return nil, err
	case !exists:
		return nil, d.noStore()
	}
	return d.bind()
}

func (d Dir) noStore() error { return fmt.Errorf("tamis: no store in %s: %w", d.Path, fs.ErrNotExist) }

// holdsStore reports false if the directory is missing, or has nothing that a new
// store could harm. One that is neither that nor a readable store is an error.
func (d Dir) holdsStore() (bool, error) {
	var judged []string
	var verdict error
	// No lock is held, so someone may be making a store or clearing one away.
	// A refusal stands only if the directory still has the names that led to it.
	for range maxListings {
		names, err := d.List()
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return false, nil
		case err != nil:
			return false, cmp.Or(d.refusePeer(nil), fmt.Errorf("tamis: open the store's directory: %w", err))
		case verdict != nil && slices.Equal(names, judged):
			return false, verdict
		}
		exists, err := d.judge(names)
		if exists || err == nil {
			return exists, err
		}
		judged, verdict = names, err
	}
	return false, verdict
}

// judge is holdsStore for one listing.
func (d Dir) judge(names []string) (bool, error) {
	first := slices.IndexFunc(names, func(name string) bool { return !Harmless(name) })
	if first < 0 {
		return false, nil
	}
	// Also if it was not listed: a listing can miss a manifest that is being replaced.
	_, err := d.ReadManifest()
	if err != nil {
		if peer := d.refusePeer(names); peer != nil {
			return false, peer
		}
	}
	switch {
	case !errors.Is(err, fs.ErrNotExist) || slices.Contains(names, ManifestName):
		return true, err
	case slices.Contains(names, UnfinishedName):
		return false, fmt.Errorf("%w: %s holds %w", errs.ErrFormat, d.Path, errUnfinished)
	case slices.ContainsFunc(names, func(name string) bool { return FileNumber(name) != 0 }):
		return false, fmt.Errorf("%w: %s has tables or logs but no %s; if it was a Tamis store, kvctl repair can save its data", errs.ErrFormat, d.Path, ManifestName)
	}
	return false, fmt.Errorf("%w: %s is not a Tamis store, and not empty: it holds %q", errs.ErrFormat, d.Path, names[first])
}
