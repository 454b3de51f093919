// Package filepool lets any number of files be read through a bounded number of descriptors.
package filepool

import (
	"errors"
	"slices"
	"sync"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/vfs"
)

// ErrRetired means that a file was read after Retire.
var ErrRetired = errors.New("the table has been replaced")

// Pool opens files when they are read, and closes those not read lately. Its lock is
// taken only around an opening or closing, and is not held during one.
type Pool struct {
	fs    vfs.FS
	limit int

	mu      sync.Mutex // after those of a File
	changed sync.Cond
	open    []*File
	taken   int // descriptors: those of open, and of files that are being opened or closed
	hand    int
	closed  bool
}

// New returns a pool that keeps at most limit files open.
func New(fs vfs.FS, limit int) *Pool {
	p := &Pool{fs: fs, limit: limit}
	p.changed.L = &p.mu
	return p
}

// File names a file, and does not open it yet.
func (p *Pool) File(name string) *File { return &File{pool: p, name: name} }

func (p *Pool) isClosed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

// take gets the right to a descriptor. It is free once the victim, if any, has been closed.
func (p *Pool) take() (victim *File, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.closed && p.taken == p.limit && len(p.open) == 0 {
		p.changed.Wait()
	}
	switch {
	case p.closed:
		return nil, errs.ErrClosed
	case p.taken < p.limit:
		p.taken++
		return nil, nil
	}
	for range len(p.open) + 1 {
		p.hand = (p.hand + 1) % len(p.open)
		if !p.open[p.hand].used.Swap(false) {
			break
		}
	}
	victim = p.open[p.hand]
	p.open = slices.Delete(p.open, p.hand, p.hand+1)
	return victim, nil
}

// giveBack ends the right to a descriptor.
func (p *Pool) giveBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken--
	p.changed.Broadcast()
}

// add lets others close a file that has been opened.
func (p *Pool) add(f *File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, f)
	p.changed.Broadcast()
}

// remove reports whether the file was open. If so, its descriptor is the caller's to give back.
func (p *Pool) remove(f *File) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.open, f)
	if i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
	}
	return i >= 0
}

// Close closes all files. Later reads return ErrClosed.
func (p *Pool) Close() {
	for f := p.nextToClose(); f != nil; f = p.nextToClose() {
		f.close()
		p.giveBack()
	}
}

// nextToClose waits for the files that are being opened, and returns nil once no descriptor is taken.
func (p *Pool) nextToClose() *File {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.changed.Broadcast()
	for p.taken > 0 && len(p.open) == 0 {
		p.changed.Wait()
	}
	if p.taken == 0 {
		return nil
	}
	last := p.open[len(p.open)-1]
	p.open = slices.Delete(p.open, len(p.open)-1, len(p.open))
	return last
}
