package tamis

import (
	"context"
	"fmt"
	"io"

	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/bridge"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/seal"
)

func init() {
	bridge.Set(bridge.Root[*DB, *Options]{
		Engine: func(db *DB) *engine.Engine { return db.engine },
		Config: (*Options).config,
		Ring:   func(opts *Options) *seal.Ring { return opts.Keyring.keys() },
	})
}

// Checkpoint makes dir a store of its own, which holds every write acknowledged
// before the call, and is durable on return. It shares tables by hard links
// where it can, and else copies them. It works on a ReadOnly store too.
//
// The target is treated as by [Restore], and loses each permission that the store's directory lacks.
func (db *DB) Checkpoint(dir string) error { return admin.Checkpoint(db.engine, dir) }

// Backup writes the store as it is now to w, for [Restore]. See [Snapshot.Backup].
func (db *DB) Backup(ctx context.Context, w io.Writer) error {
	s := db.Snapshot()
	defer s.Close()
	return s.Backup(ctx, w)
}

// Backup writes the snapshot's keys, values and expiries to w, as one stream
// with checksums, which is encrypted if the store has a Keyring. It takes little memory, and leaves the block cache as it is.
// It neither syncs nor closes w.
func (s *Snapshot) Backup(ctx context.Context, w io.Writer) error {
	if w == nil {
		return fmt.Errorf("%w: the writer is nil", ErrInvalid)
	}
	return admin.Backup(ctx, s.engine, s.at, w)
}

// Check reads the manifest, the live logs and every table from their files, and
// verifies every checksum, order, bound, count and filter. Damage matches
// ErrCorrupt, with one line for each damaged file. Writes go on meanwhile, and
// those before the call become Synced.
func (db *DB) Check(ctx context.Context) error { return admin.Check(ctx, db.engine) }

// Restore makes a new store in dir from what Backup wrote, with the filters,
// compression and memory of opts, which may be nil. A stream that is cut, damaged
// or followed by other bytes gives ErrCorrupt, one of another kind ErrFormat, and an encrypted
// one ErrKey unless opts has its key. The new store is encrypted if opts has a Keyring.
//
// Dir must be missing or empty; otherwise the error matches ErrInvalid and
// fs.ErrExist. The store is made whole and durable, or not at all. What a crash
// leaves behind is refused by Open, and replaced by the next try.
func Restore(ctx context.Context, r io.Reader, dir string, opts *Options) error {
	config, err := opts.config(dir)
	if err != nil {
		return err
	}
	if r == nil {
		return fmt.Errorf("%w: the reader is nil", ErrInvalid)
	}
	return admin.Restore(ctx, r, &config)
}

// Load makes a new store in dir from the entries that fill puts, much faster than
// writes to an open store would. They may come in any order, and the last of equal
// keys wins. What does not fit in MemoryBytes is sorted in files under dir.
//
// Put copies its arguments, takes [TTL] and [ExpiresAt], and counts a TTL from
// the call. It is not safe for concurrent use. After ErrTooLarge or ErrInvalid
// fill may go on without that entry; any other error ends the load. If fill
// returns an error, so does Load. The target is treated as by [Restore].
func Load(ctx context.Context, dir string, opts *Options, fill func(put func(key, value []byte, opts ...WriteOption) error) error) error {
	config, err := opts.config(dir)
	if err != nil {
		return err
	}
	if fill == nil {
		return fmt.Errorf("%w: the fill function is nil", ErrInvalid)
	}
	return admin.Load(ctx, &config, func(l *admin.Loader) error {
		return fill(func(key, value []byte, opts ...WriteOption) error {
			var s settings
			if err := s.apply(opts, false, true); err != nil {
				return err
			}
			return l.Put(&batch.Op{Key: key, Value: value, Expiry: s.expiry})
		})
	})
}
