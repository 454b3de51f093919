package transfer

import (
	"context"
	"fmt"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

const (
	// mergeMemoryBytes is below a store's default, since an import has little use for a cache.
	mergeMemoryBytes = 88 << 20
	// mergeMemtableBytes leaves room for the filters of about 10 million keys.
	mergeMemtableBytes = 32 << 20
	// mergeSyncBytes is how much is written between syncs, which bounds what a failed disk leaves in doubt.
	mergeSyncBytes = 32 << 20
	// flushRows is the size of import from which its last rows go to a table
	// too. A reader would otherwise replay them from the log at each open.
	flushRows = 1000
)

// merge puts the rows into the store that is in dir.
func (j *importJob) merge(ctx context.Context, dir string) error {
	adjust := func(opts *tamis.Options) {
		j.writer.Apply(opts)
		store.LimitMemory(opts, mergeMemoryBytes, mergeMemtableBytes)
		opts.Durability = tamis.Buffered
	}
	opened, synced, unsynced, safe := false, false, 0, "No row is sure to be stored."
	err := j.wait.WithStore(dir, adjust, func(db *tamis.DB) error {
		it := db.Keys(tamis.Range{})
		opened, j.hadKeys = true, it.First()
		if err := it.Close(); err != nil {
			return err
		}
		repeats := newRepeatCounter(db)
		err := j.putRows(ctx, func(key, value []byte, opts ...tamis.WriteOption) error {
			if unsynced >= mergeSyncBytes {
				if err := db.Sync(); err != nil {
					return err
				}
				unsynced, safe = 0, fmt.Sprintf("The rows up to line %d are stored.", j.line)
			}
			if err := repeats.add(key, j.isShortLived()); err != nil {
				return err
			}
			unsynced += len(key) + len(value) + 1
			return db.Put(key, value, opts...)
		})
		if err == nil && j.stored >= flushRows {
			err = db.Flush()
		}
		if err != nil {
			return err
		}
		if err := db.Sync(); err != nil {
			return err
		}
		synced, err = true, repeats.settle()
		j.repeated = repeats.repeated
		return err
	})
	switch {
	case err == nil:
		return nil
	case synced:
		return withState(err, fmt.Sprintf("Stored %s, up to line %d, and nothing after that.", render.Counted(j.stored, "row"), j.line))
	case !opened:
		return withState(err, "Nothing was stored.")
	}
	return withState(err, fmt.Sprintf("%s Those up to line %d may be, each whole or not at all.\nImporting again is safe.", safe, j.reader.Line()))
}

// isShortLived reports whether the row may expire before the import ends.
func (j *importJob) isShortLived() bool {
	if !j.row.Expiry.IsZero() {
		return time.Until(j.row.Expiry) < longestImport
	}
	return *j.ttl != 0 && time.Duration(*j.ttl) < longestImport
}
