package admin

import (
	"bytes"
	"context"
	"io"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
)

// A backup is a stream with this header, and puts in ascending order.
var backupHeader = codec.Envelope{Magic: "TamisBak", Version: 1, What: "backup header"}

const backupName = "the backup"

// Backup writes what a snapshot sees to w.
func Backup(ctx context.Context, e *engine.Engine, at *engine.Snapshot, w io.Writer) error {
	return writeSnapshot(ctx, e, at, w, backupHeader.Seal(nil))
}

func writeSnapshot(ctx context.Context, e *engine.Engine, at *engine.Snapshot, w io.Writer, header []byte) error {
	var it engine.Iterator
	if err := e.Iter(&it, entry.Range{}, engine.Scan{At: at, Uncached: true}); err != nil {
		return err
	}
	defer it.Close()
	out, err := startStream(ctx, w, backupName, e.Config.Keys, header)
	if err != nil {
		return err
	}
	return out.writeAll(ctx, it.Loading(), nil)
}

// Restore makes a store from what Backup wrote.
func Restore(ctx context.Context, r io.Reader, c *engine.Config) error {
	return create(ctx, c, nil, func(t *target) (*manifest.Manifest, error) {
		in, _, err := openStream(r, backupName, c.Keys, backupHeader, 0)
		if err != nil {
			return nil, err
		}
		return t.fillLastLevel(ctx, &backupReader{frameReader: in})
	})
}

// VerifyBackup reads all that Restore would, and counts the entries.
func VerifyBackup(ctx context.Context, r io.Reader, keys *seal.Ring) (entries uint64, err error) {
	in, _, err := openStream(r, backupName, keys, backupHeader, 0)
	if err != nil {
		return 0, err
	}
	return count(ctx, &backupReader{frameReader: in})
}

func count(ctx context.Context, in entry.Stream) (entries uint64, err error) {
	for in.Next() != nil {
		entries++
		if entries%checkPuts == 0 && ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
	}
	return entries, in.Err()
}

// A backupReader refuses keys that do not ascend.
type backupReader struct {
	*frameReader
	least []byte // that the next key may be
}

func (b *backupReader) Next() *entry.Entry {
	e := b.frameReader.Next()
	if e == nil {
		return nil
	}
	if bytes.Compare(e.Key, b.least) < 0 {
		b.err = b.damage("an entry is out of order")
		return nil
	}
	b.least = append(append(b.least[:0], e.Key...), 0)
	return e
}
