package admin

import (
	"context"
	"io"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
)

// The points of an archive are streams whose header has a Label. A base has puts as a backup
// does. Changes are operations of any kind, in the order of their commits.
var (
	baseHeader    = codec.Envelope{Magic: "TamisBas", Version: 1, What: "header of a base"}
	changesHeader = codec.Envelope{Magic: "TamisChg", Version: 1, What: "header of changes"}
)

// A Label says what a point's stream holds. A base has no From.
type Label struct {
	Time     int64
	From, To feed.Position
	// Key is the one that the stream is under. It is not stored in the header.
	Key seal.KeyID
}

const labelBytes = 5 * 8

func (l Label) bytes() (body []byte) {
	for _, n := range []uint64{uint64(l.Time), l.From.Epoch, l.From.Seq, l.To.Epoch, l.To.Seq} {
		body = le.AppendUint64(body, n)
	}
	return body
}

func parseLabel(body []byte) Label {
	at := func(i int) uint64 { return le.Uint64(body[8*i:]) }
	return Label{Time: int64(at(0)), From: feed.Position{Epoch: at(1), Seq: at(2)}, To: feed.Position{Epoch: at(3), Seq: at(4)}}
}

// WriteBase writes what a snapshot sees, as the point of that time.
func WriteBase(ctx context.Context, e *engine.Engine, at *engine.Snapshot, time int64, w io.Writer) error {
	return writeSnapshot(ctx, e, at, w, baseHeader.Seal(nil, Label{Time: time, To: at.Position()}.bytes()))
}

// WriteChanges writes all from the cursor up to the outline's last write, as the point of that time.
func WriteChanges(ctx context.Context, keys *seal.Ring, cursor *feed.Cursor, o *feed.Outline, time int64, w io.Writer) error {
	label := Label{Time: time, From: cursor.Position(), To: feed.PositionOf(o.Epochs, o.Last)}
	out, writeErr := startStream(ctx, w, "the changes", keys, changesHeader.Seal(nil, label.bytes()))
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

// A Point is what WriteBase or WriteChanges wrote, and what its name says of it.
type Point struct {
	io.Reader
	Name string
	Time int64
	Base bool
}

// open reads the first frame too, so that the label is proved.
func (p Point) open(keys *seal.Ring) (*frameReader, Label, error) {
	header := changesHeader
	if p.Base {
		header = baseHeader
	}
	in, body, err := openStream(p, p.Name, keys, header, labelBytes)
	if err != nil {
		return nil, Label{}, ownDamage(err, p.Name)
	}
	label := parseLabel(body)
	label.Key = in.key.Wrapped().KeyID()
	if label.Time != p.Time {
		return nil, Label{}, errs.Corrupt(p.Name, 0, "it was saved at another time")
	}
	in.err = in.readFrame()
	return in, label, in.Err()
}

// ReadLabel reads the start of the stream.
func (p Point) ReadLabel(keys *seal.Ring) (Label, error) {
	_, label, err := p.open(keys)
	return label, err
}

// Verify reads all of it.
func (p Point) Verify(ctx context.Context, keys *seal.Ring) (Label, error) {
	in, label, err := p.open(keys)
	switch {
	case err != nil:
	case p.Base:
		_, err = count(ctx, &backupReader{frameReader: in})
	default:
		err = in.eachOp(func(*batch.Op) error { return context.Cause(ctx) })
	}
	return label, err
}

// RequireAfter reports damage unless the named changes go on exactly where another point ends, and under its key.
func (l Label) RequireAfter(earlier Label, name string) error {
	if l.From != earlier.To || l.Key != earlier.Key {
		return errs.Corrupt(name, 0, "it does not go on from the point before it")
	}
	return nil
}

// RestorePoint makes a store from a base and the changes since, oldest first. It reads the
// base last, so that it has to sort only the changes. HeirOf goes into the manifest.
func RestorePoint(ctx context.Context, c *engine.Config, heirOf uint64, changes []Point, base Point) error {
	return load(ctx, c, func(l *Loader) (*manifest.Manifest, error) {
		first, err := l.applyAll(changes)
		if err != nil {
			return nil, err
		}
		in, label, err := base.open(c.Keys)
		if err == nil && len(changes) > 0 {
			err = first.RequireAfter(label, changes[0].Name)
		}
		if err != nil {
			return nil, err
		}
		m, err := l.finish(&backupReader{frameReader: in})
		if err == nil {
			m.HeirOf = heirOf
		}
		return m, err
	})
}

func (l *Loader) applyAll(changes []Point) (first Label, err error) {
	var earlier Label
	for i, p := range changes {
		in, label, err := p.open(l.Keys)
		switch {
		case err != nil:
		case i == 0:
			first = label
		default:
			err = label.RequireAfter(earlier, p.Name)
		}
		if err == nil {
			err = in.eachOp(l.apply)
		}
		if err != nil {
			return first, err
		}
		earlier = label
	}
	return first, nil
}
