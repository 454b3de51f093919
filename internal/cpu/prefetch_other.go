//go:build !(amd64 || arm64) || purego

package cpu

// Prefetch does nothing on this platform.
func Prefetch[T any](*T, int) {}

// PrefetchFrom does nothing on this platform.
func PrefetchFrom[T any](*T, int, int) {}
