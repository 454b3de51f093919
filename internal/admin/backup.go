package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
)

// A backup is this header, and compressed frames of puts in ascending order.
var backupHeader = codec.Envelope{Magic: "TamisBak", Version: 1, What: "backup header"}

const (
	backupName       = "the backup"
	backupFrameBytes = 64 << 10
	maxFrameBytes    = backupFrameBytes + batch.MaxKeyBytes + batch.MaxValueBytes + 32
)

// Backup writes what a snapshot sees to w.
func Backup(ctx context.Context, e *engine.Engine, at *engine.Snapshot, w io.Writer) error {
	var it engine.Iterator
	if err := e.Iter(&it, entry.Range{}, engine.Scan{At: at, Uncached: true}); err != nil {
		return err
	}
	defer it.Close()
	out := frameWriter{w: w, name: backupName, frameBytes: backupFrameBytes, compressed: true}
	if err := out.write(ctx, backupHeader.Seal(nil, nil)); err != nil {
		return err
	}
	return out.writeAll(ctx, it.Loading(), nil)
}

// Restore makes a store from what Backup wrote.
func Restore(ctx context.Context, r io.Reader, c *engine.Config) error {
	return create(ctx, c, nil, func(t *target) (*manifest.Manifest, error) {
		in := &backupReader{frameReader: frameReader{r: r, name: backupName, putsBytes: maxFrameBytes, compressed: true}}
		if err := in.readHeader(); err != nil {
			return nil, err
		}
		return t.fillLastLevel(ctx, in)
	})
}

// A backupReader refuses keys that do not ascend.
type backupReader struct {
	frameReader
	least []byte // that the next key may be
}

func (b *backupReader) readHeader() error {
	header, err := b.read(codec.EnvelopeBytes)
	if err != nil {
		return err
	}
	if _, err = backupHeader.Open(header, "the stream", 0); errors.Is(err, errs.ErrFormat) {
		return fmt.Errorf("%w (at offset 0)", err)
	}
	return err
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
