package admin

import (
	"context"
	"io"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/manifest"
)

// A stream of changes is like a backup, but has this header, and operations of any kind in the order of their commits.
var changesHeader = codec.Envelope{Magic: "TamisChg", Version: 1, What: "header of changes"}

// WriteChanges writes all from the cursor up to the outline's last write.
func WriteChanges(ctx context.Context, cursor *feed.Cursor, o *feed.Outline, w io.Writer) error {
	out, writeErr := startStream(ctx, w, changesHeader, "the changes")
	add := func(op *batch.Op) {
		if writeErr == nil {
			writeErr = out.add(ctx, op)
		}
	}
	for more := true; more && writeErr == nil; more = cursor.Position().Seq < o.Last {
		if err := cursor.Read(o, add); err != nil {
			return err
		}
	}
	if writeErr != nil {
		return writeErr
	}
	return out.finish(ctx)
}

// A Stream is a backup, or what WriteChanges wrote.
type Stream struct {
	io.Reader
	Name   string
	Backup bool
}

// Verify reads all of it.
func (s Stream) Verify(ctx context.Context) error {
	if s.Backup {
		_, err := verifyBackup(ctx, s, s.Name)
		return err
	}
	return s.eachChange(func(*batch.Op) error { return context.Cause(ctx) })
}

func (s Stream) eachChange(visit func(*batch.Op) error) error {
	in, err := openStream(s, changesHeader, s.Name)
	if err != nil {
		return err
	}
	var op batch.Op
	for ok := true; ok && err == nil; {
		op, ok = in.nextOp()
		if ok {
			err = visit(&op)
		}
	}
	if err != nil {
		return err
	}
	return in.Err()
}

// RestoreWithChanges makes a store from a backup and the changes since, oldest first. It reads the
// backup last, so that it has to sort only the changes. HeirOf goes into the manifest.
func RestoreWithChanges(ctx context.Context, c *engine.Config, heirOf uint64, changes []Stream, backup Stream) error {
	return load(ctx, c, func(l *Loader) (*manifest.Manifest, error) {
		for _, s := range changes {
			if err := s.eachChange(l.apply); err != nil {
				return nil, err
			}
		}
		base, err := openBackup(backup, backup.Name)
		if err != nil {
			return nil, err
		}
		m, err := l.finish(base)
		if err == nil {
			m.HeirOf = heirOf
		}
		return m, err
	})
}
