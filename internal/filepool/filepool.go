// Package filepool lets any number of files be read through a bounded number of descriptors.
package filepool

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/vfs"
)

// ErrRetired means that a file was read after Retire.
var ErrRetired = errors.New("the table has been replaced")

// Pool opens files when they are read, and closes those not read lately.
type Pool struct {
	fs    vfs.FS
	limit int

	mu     sync.Mutex // before any File.mu
	open   []*File
	hand   int
	closed bool
}

// New returns a pool that keeps at most limit files open.
func New(fs vfs.FS, limit int) *Pool { return &Pool{fs: fs, limit: limit} }

// File is a file of a pool. It is an io.ReaderAt.
type File struct {
	pool    *Pool
	name    string
	used    atomic.Bool
	retired bool // under pool.mu

	mu     sync.RWMutex // read-locked during a read
	handle vfs.File     // changed under both locks
}

// File names a file, and does not open it yet.
func (p *Pool) File(name string) *File { return &File{pool: p, name: name} }

// Name returns the file's path.
func (f *File) Name() string { return f.name }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.RLock()
	if f.handle == nil {
		f.mu.RUnlock()
		if err := f.openAndLock(); err != nil {
			return 0, err
		}
	}
	defer f.mu.RUnlock()
	if !f.used.Load() {
		f.used.Store(true)
	}
	return f.handle.ReadAt(p, offset)
}

func (f *File) openAndLock() error {
	p := f.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return errs.ErrClosed
	case f.retired:
		return ErrRetired
	case f.handle == nil:
		if len(p.open) >= p.limit {
			p.closeAt(p.victim())
		}
		handle, err := p.fs.Open(f.name)
		if err != nil {
			return err
		}
		f.mu.Lock()
		f.handle, p.open = handle, append(p.open, f)
		f.mu.Unlock()
	}
	f.mu.RLock()
	return nil
}

func (p *Pool) victim() int {
	for range len(p.open) {
		p.hand = (p.hand + 1) % len(p.open)
		if !p.open[p.hand].used.Swap(false) {
			break
		}
	}
	return p.hand
}

// closeAt waits for the reads that are under way.
func (p *Pool) closeAt(i int) {
	f := p.open[i]
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.handle.Close() // it was only read
	f.handle, p.open = nil, slices.Delete(p.open, i, i+1)
}

// Retire closes the file for good.
func (f *File) Retire() {
	p := f.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	f.retired = true
	if f.handle != nil {
		p.closeAt(slices.Index(p.open, f))
	}
}

// Close closes all files. Later reads return ErrClosed.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for len(p.open) > 0 {
		p.closeAt(len(p.open) - 1)
	}
}
