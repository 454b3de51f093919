package tamis

import "github.com/tamisdb/tamis/internal/errs"

// Match these with [errors.Is]. Failed I/O keeps its own cause, such as syscall.ENOSPC.
var (
	// ErrNotFound means that a key has no value.
	ErrNotFound = errs.ErrNotFound
	// ErrClosed means that the store, snapshot, iterator or transaction has ended.
	ErrClosed = errs.ErrClosed
	// ErrLocked means that the store is already open for writing.
	ErrLocked = errs.ErrLocked
	// ErrReadOnly means a write to a store opened with Options.ReadOnly, or to a Snapshot's bucket.
	ErrReadOnly = errs.ErrReadOnly
	// ErrCorrupt means that stored bytes are damaged. The message names the file and offset.
	ErrCorrupt = errs.ErrCorrupt
	// ErrFormat means a directory or file that this release does not know.
	ErrFormat = errs.ErrFormat
	// ErrTooLarge means that a key, value, batch or transaction is past its limit.
	ErrTooLarge = errs.ErrTooLarge
	// ErrConflict means that another write changed what a transaction read. Run it again.
	ErrConflict = errs.ErrConflict
	// ErrInvalid means a bad argument, or an option where it has no meaning.
	ErrInvalid = errs.ErrInvalid
	// ErrTooOld means a Position that the kept history no longer reaches, or that is not
	// from this store's history. Start again from a snapshot.
	ErrTooOld = errs.ErrTooOld
	// ErrKey means that a store or backup is encrypted, and that none of the Keyring's keys opens it, or a part of it.
	ErrKey = errs.ErrKey
)
