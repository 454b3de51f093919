package commit

import (
	"context"

	"github.com/tamisdb/tamis/internal/tombstone"
)

// Host is the store, as the pipeline needs it. No method may call the pipeline.
// Charge, ShowDeletes and Written run under its locks, and must not wait for long.
type Host interface {
	// Charge is told that a write is about to bring the active layer to size, which is
	// addedBytes more than it was last told. It reports whether writers must Pause
	// first, and the size at which the layer is full. A rotation calls it with zeros.
	Charge(size, addedBytes int64) (mustPause bool, layerBytes int64)
	// Pause runs while all writers are held back. It returns when they may go
	// on, or the store fails or closes.
	Pause()
	// AwaitRoom waits until the last full layer is in tables, and the store can
	// take another. It returns too if the store fails or closes, or ctx ends.
	AwaitRoom(ctx context.Context) error
	// Rotate takes over a full layer, and makes next the active one. It returns the
	// log that continues old. It may still run after Refuse, but not after Stop.
	Rotate(full, next Layer, old *Log) (*Log, error)
	// ShowDeletes makes the active layer's range deletes up to seq visible.
	ShowDeletes(deletes tombstone.Set, seq uint64)
	// SyncDir makes the logs' directory entries durable.
	SyncDir() error
	// CheckFiles fails if the log is no longer where the next Open would find it.
	CheckFiles() error
	// Failed is told that the log cannot be used any more. Writes are refused by then.
	Failed(err error)
	// Written is called once, by the first write after WatchForWrite.
	Written()
}
