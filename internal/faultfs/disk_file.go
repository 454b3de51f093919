package faultfs

import (
	"bytes"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// maxFileBytes bounds the table of sectors that one stray write can ask for.
const maxFileBytes = 16 << 30

// diskFile is an open file or a held lock.
type diskFile struct {
	disk     *Disk
	node     *node
	name     string
	locks    bool
	writable bool // for a lock, exclusive
	// The offsets that a lock marks.
	start, end int64
}

// use calls do under the mutex, if the file is open.
func (f *diskFile) use(kind Kind, do func() error) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if !f.disk.open[f] {
		return pathError(kind, f.name, fs.ErrClosed)
	}
	return pathError(kind, f.name, do())
}

func (f *diskFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.use(Read, func() error {
		if offset < 0 {
			return fs.ErrInvalid
		}
		n = f.node.data.read(p, offset)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *diskFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.use(Write, func() error {
		switch {
		case !f.writable:
			return syscall.EBADF
		case offset < 0:
			return fs.ErrInvalid
		case offset > maxFileBytes-int64(len(p)):
			return syscall.EFBIG
		}
		n = f.disk.fit(f.node, offset, len(p))
		for rest := bytes.Clone(p[:n]); len(rest) > 0; {
			part := min(len(rest), sectorBytes-int(offset%sectorBytes))
			f.node.write(write{offset: offset, data: rest[:part]})
			rest, offset = rest[part:], offset+int64(part)
		}
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (n *node) write(w write) {
	n.data.apply(w)
	n.unsynced = append(n.unsynced, w)
}

func (f *diskFile) Sync() error {
	return f.use(Sync, func() error {
		n := f.node
		for _, w := range n.unsynced {
			n.syncedData.apply(w)
		}
		n.syncedData.size, n.unsynced = n.data.size, nil
		return nil
	})
}

// failSync acts as Linux does when writing back fails: it marks the bytes clean,
// so they can be read but will never reach the disk. A truncation still may.
func (f *diskFile) failSync() {
	_ = f.use(Sync, func() error { // a closed file has nothing to give up
		f.node.unsynced = slices.DeleteFunc(f.node.unsynced, func(w write) bool { return !w.truncate })
		return nil
	})
}

func (f *diskFile) Size() (size int64, err error) {
	err = f.use(Size, func() error {
		size = f.node.data.size
		return nil
	})
	return size, err
}

func (f *diskFile) Close() error {
	return f.use(Close, func() error {
		delete(f.disk.open, f)
		return nil
	})
}
