package vfs

import (
	"io"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"
)

// memFile is an open file of a memFS.
type memFile struct {
	name     string
	node     *memNode
	writable bool
	closed   atomic.Bool
}

// check refuses a call on a closed file, or on a span that no file can have.
func (f *memFile) check(op string, offset int64, length int) error {
	if f.closed.Load() {
		return pathError(op, f.name, fs.ErrClosed)
	}
	if offset < 0 || offset > math.MaxInt64-int64(length) {
		return pathError(op, f.name, fs.ErrInvalid)
	}
	return nil
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.check("read", offset, len(p)); err != nil {
		return 0, err
	}
	if n := f.node.data.read(p, offset); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *memFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.check("write", offset, len(p)); err != nil {
		return 0, err
	}
	if !f.writable {
		return 0, pathError("write", f.name, errReadOnly)
	}
	f.node.data.write(p, offset)
	return len(p), nil
}

func (f *memFile) Sync() error { return f.check("sync", 0, 0) }

func (f *memFile) Size() (int64, error) {
	if err := f.check("stat", 0, 0); err != nil {
		return 0, err
	}
	return f.node.data.length(), nil
}

func (f *memFile) Close() error {
	if f.closed.Swap(true) {
		return pathError("close", f.name, fs.ErrClosed)
	}
	return nil
}

const chunkBytes = 32 << 10

// memData holds a file's bytes in chunks, so that a file grows without moving
// them. Bytes that no chunk holds are zeros.
type memData struct {
	mu     sync.RWMutex
	size   int64
	chunks map[int64][]byte // by offset / chunkBytes
}

func (d *memData) length() int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.size
}

func (d *memData) empty() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.size, d.chunks = 0, nil
}

func (d *memData) read(p []byte, offset int64) int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	total := int(min(int64(len(p)), max(d.size-offset, 0)))
	p = p[:total]
	for len(p) > 0 {
		chunk, start := d.chunks[offset/chunkBytes], int(offset%chunkBytes)
		n := min(len(p), chunkBytes-start)
		copied := copy(p[:n], chunk[min(start, len(chunk)):])
		clear(p[copied:n])
		p, offset = p[n:], offset+int64(n)
	}
	return total
}

func (d *memData) write(p []byte, offset int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.chunks == nil {
		d.chunks = map[int64][]byte{}
	}
	for len(p) > 0 {
		index, start := offset/chunkBytes, int(offset%chunkBytes)
		chunk := d.chunks[index]
		if len(chunk) < min(start+len(p), chunkBytes) {
			// Twice the file's new length, up to a whole chunk: small files stay small.
			grown := make([]byte, 2*min(offset+int64(len(p)), chunkBytes/2))
			copy(grown, chunk)
			chunk, d.chunks[index] = grown, grown
		}
		n := copy(chunk[start:], p)
		p, offset = p[n:], offset+int64(n)
		d.size = max(d.size, offset)
	}
}
