package vfs

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/tamisdb/tamis/internal/hidden"
)

// Map implements hidden.Mapper.
func (f osFile) Map(offset int64, length int) (hidden.Mapping, error) {
	m := &osMapping{start: offset &^ int64(os.Getpagesize()-1)}
	err := control(f.File, "map", func(fd uintptr) (err error) {
		m.memory, err = unix.Mmap(int(fd), m.start, int(offset-m.start)+length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		return err
	})
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(m.memory, unix.MADV_POPULATE_WRITE) // before Linux 5.14, each page faults at its first store
	return m, nil
}

type osMapping struct {
	memory []byte
	start  int64 // its offset in the file
}

// Store turns the signal of a page that cannot be written into a result. The
// setting for that belongs to the goroutine, and so is put back.
func (m *osMapping) Store(p []byte, offset int64) (stored bool) {
	at := offset - m.start
	if at < 0 || at > int64(len(m.memory)-len(p)) {
		return false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if !stored {
			_ = recover() // the copy is all that can panic
		}
	}()
	copy(m.memory[at:], p)
	return true
}

func (m *osMapping) Close() error {
	memory := m.memory
	m.memory = nil
	return os.NewSyscallError("munmap", unix.Munmap(memory))
}
