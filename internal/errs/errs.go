// Package errs holds the sentinel errors that the store's parts share. The
// root package exports and documents them.
package errs

import (
	"errors"
	"fmt"
)

// The sentinels. Wrap them with %w.
var (
	ErrNotFound = errors.New("tamis: key not found")
	ErrClosed   = errors.New("tamis: closed")
	ErrLocked   = errors.New("tamis: store is locked")
	ErrReadOnly = errors.New("tamis: store is read-only")
	ErrCorrupt  = errors.New("tamis: damaged data")
	ErrFormat   = errors.New("tamis: unknown format")
	ErrTooLarge = errors.New("tamis: too large")
	ErrConflict = errors.New("tamis: transaction conflict")
	ErrInvalid  = errors.New("tamis: invalid argument")
	ErrKey      = errors.New("tamis: wrong or missing key")
	ErrTooOld   = errors.New("tamis: position is not in the kept history")
)

// Corrupt reports damage at an offset of a file.
func Corrupt(file string, offset int64, cause string) error {
	return fmt.Errorf("%w: %s at offset %d: %s", ErrCorrupt, file, offset, cause)
}

// Version reports an intact file of a format version that this release cannot read.
func Version(file string, got, known uint32) error {
	return fmt.Errorf("%w: %s has format version %d, and this release reads version %d", ErrFormat, file, got, known)
}

// BadReference reports an intact entry whose large value is said to lie where none can.
func BadReference(key []byte) error {
	return fmt.Errorf("%w: the table entry of key %.80q refers to no value in the store's blob files", ErrCorrupt, key)
}

// Unknown reports an intact file that needs something which this release lacks, such as "feature 3".
func Unknown(file, what string) error {
	return fmt.Errorf("%w: %s uses %s, which this release does not know", ErrFormat, file, what)
}
