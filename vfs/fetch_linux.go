package vfs

import "golang.org/x/sys/unix"

// fetchBytes is the most that Linux is sure to fetch for one call.
const fetchBytes = 128 << 10

// StopReadahead implements hidden.Fetcher.
func (f osFile) StopReadahead() { f.advise(0, 0, unix.FADV_RANDOM) }

// Fetch implements hidden.Fetcher.
func (f osFile) Fetch(offset, length int64) {
	for end := offset + length; offset < end; offset += fetchBytes {
		f.advise(offset, min(end-offset, fetchBytes), unix.FADV_WILLNEED)
	}
}

func (f osFile) advise(offset, length int64, advice int) {
	_ = control(f.File, "advise", func(fd uintptr) error { return unix.Fadvise(int(fd), offset, length, advice) })
}

// TryReadAt implements hidden.Fetcher.
func (f osFile) TryReadAt(p []byte, offset int64) bool {
	var n int
	err := control(f.File, "read", func(fd uintptr) error {
		n, _ = unix.Preadv2(int(fd), [][]byte{p}, offset, unix.RWF_NOWAIT) // ReadAt will say what is wrong
		return nil
	})
	return err == nil && n == len(p)
}
