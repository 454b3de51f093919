package filepool

import (
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/vfs"
)

// File is a file of a pool. It is an io.ReaderAt, and a hidden.Fetcher whose hints do nothing
// unless its FS takes them. The system does not read ahead in it.
type File struct {
	pool *Pool
	name string
	used atomic.Bool

	opening sync.Mutex // before mu
	retired bool       // under opening

	mu      sync.RWMutex // read-locked during a read
	handle  vfs.File
	fetcher hidden.Fetcher // the handle, or nil
}

// Name returns the file's path.
func (f *File) Name() string { return f.name }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.readLockOpen(); err != nil {
		return 0, err
	}
	defer f.mu.RUnlock()
	return f.handle.ReadAt(p, offset)
}

// TryReadAt implements hidden.Fetcher.
func (f *File) TryReadAt(p []byte, offset int64) bool {
	if !f.readLockIfOpen() {
		return false
	}
	defer f.mu.RUnlock()
	return f.fetcher != nil && f.fetcher.TryReadAt(p, offset)
}

// Fetch implements hidden.Fetcher.
func (f *File) Fetch(offset, length int64) {
	if f.readLockOpen() != nil {
		return // the read will say why
	}
	defer f.mu.RUnlock()
	if f.fetcher != nil {
		f.fetcher.Fetch(offset, length)
	}
}

// StopReadahead implements hidden.Fetcher.
func (*File) StopReadahead() {}

func (f *File) readLockIfOpen() bool {
	f.mu.RLock()
	if f.handle == nil {
		f.mu.RUnlock()
		return false
	}
	if !f.used.Load() {
		f.used.Store(true)
	}
	return true
}

// readLockOpen opens the file if it must. Unless it fails, it returns with mu read-locked.
func (f *File) readLockOpen() error {
	if f.readLockIfOpen() {
		return nil
	}
	f.opening.Lock()
	defer f.opening.Unlock()
	switch {
	case f.readLockIfOpen():
		return nil
	case f.retired && !f.pool.isClosed():
		return ErrRetired
	}
	if err := f.open(); err != nil {
		return err
	}
	f.readLockIfOpen()
	f.pool.add(f)
	return nil
}

func (f *File) open() error {
	victim, err := f.pool.take()
	if err != nil {
		return err
	}
	if victim != nil {
		victim.close()
	}
	handle, err := f.pool.fs.Open(f.name)
	if err != nil {
		f.pool.giveBack()
		return err
	}
	fetcher, _ := handle.(hidden.Fetcher)
	if fetcher != nil {
		fetcher.StopReadahead()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handle, f.fetcher = handle, fetcher
	return nil
}

// close waits for the reads that are under way.
func (f *File) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handle != nil {
		_ = f.handle.Close() // it was only read
	}
	f.handle, f.fetcher = nil, nil
}

// Retire closes the file for good.
func (f *File) Retire() {
	f.opening.Lock()
	defer f.opening.Unlock()
	f.retired = true
	wasOpen := f.pool.remove(f)
	f.close() // also if another is about to
	if wasOpen {
		f.pool.giveBack()
	}
}
