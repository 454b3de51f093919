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
	out, err := startStream(ctx, w, backupHeader, backupName)
	if err != nil {
		return err
	}
	return out.writeAll(ctx, it.Loading(), nil)
}

func startStream(ctx context.Context, w io.Writer, header codec.Envelope, name string) (*frameWriter, error) {
	out := &frameWriter{w: w, name: name, frameBytes: backupFrameBytes, compressed: true, plain: make([]byte, 4)}
	return out, out.write(ctx, header.Seal(nil, nil))
}

// Restore makes a store from what Backup wrote.
func Restore(ctx context.Context, r io.Reader, c *engine.Config) error {
	return create(ctx, c, nil, func(t *target) (*manifest.Manifest, error) {
		in, err := openBackup(r, backupName)
		if err != nil {
			return nil, err
		}
		return t.fillLastLevel(ctx, in)
	})
}

// VerifyBackup reads all that Restore would, and counts the keys.
func VerifyBackup(ctx context.Context, r io.Reader) (keys uint64, err error) {
	return verifyBackup(ctx, r, backupName)
}

func verifyBackup(ctx context.Context, r io.Reader, name string) (keys uint64, err error) {
	in, err := openBackup(r, name)
	if err != nil {
		return 0, err
	}
	for in.Next() != nil {
		keys++
		if keys%checkPuts == 0 && ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
	}
	return keys, in.Err()
}

func openStream(r io.Reader, header codec.Envelope, name string) (*frameReader, error) {
	in := &frameReader{r: r, name: name, putsBytes: maxFrameBytes, compressed: true}
	data, err := in.read(codec.EnvelopeBytes)
	if err != nil {
		return nil, err
	}
	_, err = header.Open(data, "the stream", 0)
	if errors.Is(err, errs.ErrFormat) {
		return nil, fmt.Errorf("%w (at offset 0)", err)
	}
	return in, err
}

// A backupReader refuses keys that do not ascend.
type backupReader struct {
	*frameReader
	least []byte // that the next key may be
}

func openBackup(r io.Reader, name string) (*backupReader, error) {
	in, err := openStream(r, backupHeader, name)
	return &backupReader{frameReader: in}, err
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
