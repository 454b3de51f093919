//go:build !(amd64 || arm64) || purego

package lines

import "sync/atomic"

// Prefetch loads the line that holds word, by an atomic load because the compiler keeps it.
func Prefetch(word *uint32) { atomic.LoadUint32(word) }
