package admin

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/seal"
)

// Backups, archived changes and the runs of a load keep their operations in frames. A frame is
//
//	payload length (4)  payload  checksum (4)
//
// Each checksum continues the one before it, so a frame is intact only in its
// own place. An empty frame ends the series. In a sealed series each payload ends in
// a tag, even the empty one. docs/formats.md gives the layout.

var le = binary.LittleEndian

// A place is the start of a frame.
type place struct {
	offset int64
	sum    uint32 // of the frames before it
}

type frameWriter struct {
	w          io.Writer
	name       string
	frameBytes int          // the size of the operations at which a frame ends
	compressed bool         // the payloads are in Snappy
	sealer     *seal.Sealer // or nil
	context    []byte       // that sealed frames are bound to
	place
	plain, packed []byte // a frame each
}

// writeAll writes a stream of puts and the closing frame. Unless it is nil, it
// calls starting with the first key of each frame.
func (f *frameWriter) writeAll(ctx context.Context, in entry.Stream, starting func(key []byte)) error {
	f.plain = make([]byte, 4, f.frameBytes+f.frameBytes/8)
	for e := in.Next(); e != nil; e = in.Next() {
		if starting != nil && len(f.plain) == 4 {
			starting(e.Key)
		}
		if err := f.add(ctx, &batch.Op{Key: e.Key, Value: e.Value, Expiry: batch.Expiry(e.Expiry)}); err != nil {
			return err
		}
	}
	if err := in.Err(); err != nil {
		return err
	}
	return f.finish(ctx)
}

// add needs plain to start with the room for a length.
func (f *frameWriter) add(ctx context.Context, op *batch.Op) error {
	f.plain = op.Append(f.plain)
	if len(f.plain)-4 < f.frameBytes {
		return nil
	}
	return f.endFrame(ctx)
}

func (f *frameWriter) endFrame(ctx context.Context) error {
	frame := f.pack()
	f.plain = f.plain[:4]
	return f.writeFrame(ctx, frame)
}

// finish writes what is left, and the closing frame.
func (f *frameWriter) finish(ctx context.Context) error {
	if len(f.plain) > 4 {
		if err := f.endFrame(ctx); err != nil {
			return err
		}
	}
	return f.writeFrame(ctx, f.plain)
}

func (f *frameWriter) pack() []byte {
	if !f.compressed {
		return f.plain
	}
	f.packed = slices.Grow(f.packed[:0], 4+snappy.MaxEncodedLen(len(f.plain))+seal.TagBytes+4)
	return f.packed[:4+len(snappy.Encode(f.packed[4:cap(f.packed)], f.plain[4:]))]
}

// writeFrame writes one that lacks only its length and its checksum.
func (f *frameWriter) writeFrame(ctx context.Context, frame []byte) error {
	if f.sealer != nil {
		frame = f.sealer.SealTail(frame, 4, f.offset, f.context)
	}
	le.PutUint32(frame, uint32(len(frame)-4))
	f.sum = codec.Checksum(f.sum, frame)
	return f.write(ctx, le.AppendUint32(frame, f.sum))
}

func (f *frameWriter) write(ctx context.Context, p []byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	n, err := f.w.Write(p)
	f.offset += int64(n)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", f.name, err)
	}
	return nil
}

// A frameReader is the entry.Stream of a series of frames. It ends without an
// error only after the closing frame and the end of the input.
type frameReader struct {
	r          io.Reader
	name       string
	putsBytes  int // the most that a frame may hold
	compressed bool
	key        *seal.Key // or nil
	context    []byte
	place            // of the next byte of r
	err        error // io.EOF at the proper end

	frameOffset int64
	stored      bytes.Buffer
	decoded     []byte
	ops         []byte // what is left of the frame
	entry       entry.Entry
}

// nextOp reports false at the end, or with an error.
func (f *frameReader) nextOp() (op batch.Op, ok bool) {
	if len(f.ops) == 0 && f.err == nil {
		f.err = f.readFrame()
	}
	if f.err != nil {
		return op, false
	}
	op, f.ops, ok = commit.NextOp(f.ops)
	if !ok {
		f.err = f.damage(badEntry)
	}
	return op, ok
}

func (f *frameReader) eachOp(visit func(*batch.Op) error) error {
	var op batch.Op
	for {
		var ok bool
		op, ok = f.nextOp()
		if !ok {
			return f.Err()
		}
		if err := visit(&op); err != nil {
			return err
		}
	}
}

const badEntry = "an entry is malformed"

func (f *frameReader) Next() *entry.Entry {
	op, ok := f.nextOp()
	if !ok {
		return nil
	}
	if op.Kind != batch.Put {
		f.err = f.damage(badEntry)
		return nil
	}
	f.entry.Key, f.entry.Value, f.entry.Expiry = op.Key, op.Value, int64(op.Expiry)
	return &f.entry
}

func (f *frameReader) Err() error {
	if f.err == io.EOF { //nolint:errorlint // one that is wrapped is a failure of the reader
		return nil
	}
	return f.err
}

func (f *frameReader) damage(cause string) error { return errs.Corrupt(f.name, f.frameOffset, cause) }

// read takes memory only as the bytes arrive. They are valid until the next call.
func (f *frameReader) read(n int64) ([]byte, error) {
	f.stored.Reset()
	got, err := f.stored.ReadFrom(io.LimitReader(f.r, n))
	f.offset += got
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s at offset %d: %w", f.name, f.offset, err)
	case got < n:
		return nil, errs.Corrupt(f.name, f.offset, "the stream is cut short")
	}
	return f.stored.Bytes(), nil
}

func (f *frameReader) readFrame() error {
	f.frameOffset = f.offset
	field, err := f.read(4)
	if err != nil {
		return err
	}
	length := int64(le.Uint32(field))
	f.sum = codec.Checksum(f.sum, field)
	if length > int64(snappy.MaxEncodedLen(f.putsBytes))+seal.TagBytes {
		return f.damage("a frame's length is past the limit")
	}
	frame, err := f.read(length + 4)
	if err != nil {
		return err
	}
	payload := frame[:length]
	f.sum = codec.Checksum(f.sum, payload)
	if f.sum != le.Uint32(frame[length:]) {
		return f.damage("a frame fails its checksum, or is out of place")
	}
	if f.key != nil {
		payload, err = f.key.Open(payload[:0], payload, f.frameOffset, f.context)
	}
	switch {
	case err != nil:
		return err
	case len(payload) == 0:
		return f.readEnd()
	case !f.compressed:
		f.ops = payload
		return nil
	}
	if _, ok := codec.SnappyLen(payload, f.putsBytes); ok {
		if f.decoded, err = snappy.Decode(f.decoded[:cap(f.decoded)], payload); err == nil {
			f.ops = f.decoded
			return nil
		}
	}
	return f.damage("a frame is malformed")
}

func (f *frameReader) readEnd() error {
	switch _, err := io.ReadFull(f.r, make([]byte, 1)); {
	case err == nil:
		return errs.Corrupt(f.name, f.offset, "other bytes follow its end")
	case errors.Is(err, io.EOF):
		return io.EOF
	default:
		return fmt.Errorf("read %s at offset %d: %w", f.name, f.offset, err)
	}
}
