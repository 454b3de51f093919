package hidden

import "io"

// Fetcher is an optional ability of a vfs.File. With it, the store decides what is read
// from the disk ahead of time. None of its methods changes what a read returns.
type Fetcher interface {
	// StopReadahead has the system read only what it is asked for.
	StopReadahead()
	// Fetch begins to bring a span from the disk without waiting, so that a later ReadAt is short.
	Fetch(offset, length int64)
	// TryReadAt fills p if that takes no wait for the disk, and reports whether it did.
	TryReadAt(p []byte, offset int64) bool
}

// Mapper is an optional ability of a vfs.File from Create. With it, a small write takes no system call.
type Mapper interface {
	// Map gives a way into a span that has been written. Close it before the file.
	Map(offset int64, length int) (Mapping, error)
}

// A Mapping is a span of a file. It is not safe for concurrent use.
type Mapping interface {
	// Store is WriteAt for bytes inside the span, at their offset in the file. If it
	// reports false, any part of p may have landed, and a WriteAt will tell the cause.
	Store(p []byte, offset int64) bool
	io.Closer
}
