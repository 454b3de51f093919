//go:build (amd64 || arm64) && !purego

package cpu

import "unsafe"

// Prefetch starts to load that many cache lines, at least one, from p on.
func Prefetch[T any](p *T, lines int) { prefetch(unsafe.Pointer(p), 0, lines) }

// PrefetchFrom is Prefetch that skips some lines. They may lie past p's end.
func PrefetchFrom[T any](p *T, skip, lines int) { prefetch(unsafe.Pointer(p), skip, lines) }

//go:noescape
func prefetch(p unsafe.Pointer, skip, lines int)
