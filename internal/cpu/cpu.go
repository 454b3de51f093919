// Package cpu gives hints to the processor and its memory system. None of
// them changes a result, and each has a portable twin under -tags purego.
package cpu

// Stripes is the number of values that Stripe returns.
const Stripes = 32

// Alloc makes a slice that will be read at random. A large one is moved to huge
// pages where the system offers them, which saves a TLB miss on most reads.
func Alloc[T any](n int) []T {
	s := make([]T, n)
	useHugePages(s)
	return s
}
