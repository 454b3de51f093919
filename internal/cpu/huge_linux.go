//go:build !purego

package cpu

import (
	"bytes"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

const (
	hugePageBytes = 2 << 20
	// madvCollapse, from Linux 6.1 on, acts once. MADV_HUGEPAGE would mark Go's heap
	// for good, and the kernel would then fill in all that the runtime gives back.
	madvCollapse = 25
)

// hugePagesOnRequest is false where the system gives them unasked, or is set to give none.
var hugePagesOnRequest = sync.OnceValue(func() bool {
	setting, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return bytes.Contains(setting, []byte("[madvise]"))
})

// useHugePages leaves out the ends of s, which share a huge page with other memory.
// The kernel refuses under GODEBUG=disablethp=1. All of s must be zero.
func useHugePages[T any](s []T) {
	size := uintptr(len(s)) * unsafe.Sizeof(*new(T))
	if size < hugePageBytes || !hugePagesOnRequest() {
		return
	}
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), size)
	memory = memory[-uintptr(unsafe.Pointer(&s[0]))%hugePageBytes:]
	for ; len(memory) >= hugePageBytes; memory = memory[hugePageBytes:] {
		memory[0] = 0 // the kernel wants something to be there
		if syscall.Madvise(memory[:hugePageBytes], madvCollapse) != nil {
			return // it is only a hint, and the rest would fare no better
		}
	}
}
