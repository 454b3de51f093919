//go:build (amd64 || arm64) && !purego

package lines

// Prefetch starts to load the line that holds word.
//
//go:noescape
func Prefetch(word *uint32)
