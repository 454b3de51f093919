package blob

import (
	"context"
	"errors"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
)

// Summary sums up the records of a file, live or dead.
type Summary struct {
	Values     uint64
	ValueBytes int64 // before compression
}

// Verify reads and decodes the whole file, past the cache. Beside an error, it returns what lay before it.
func (r *Reader) Verify(ctx context.Context) (s Summary, err error) {
	if err := r.verifyHeader(); err != nil {
		return s, err
	}
	c, keyBytes := Cursor{Uncached: true}, r.key.Wrapped().EnvelopeBytes()
	for offset := keyBytes + HeaderBytes; offset < r.size-keyBytes; {
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		header, err := r.readHeader(offset)
		if err != nil {
			return s, err
		}
		ref, ok := header.ref(0, offset)
		if !ok {
			return s, errs.Corrupt(r.name, offset, "a value's header is malformed")
		}
		if _, err := c.Value(r, ref); err != nil {
			return s, err
		}
		s.Values++
		s.ValueBytes += int64(ref.ValueBytes)
		offset = ref.end()
	}
	return s, nil
}

func (r *Reader) verifyHeader() error {
	if err := r.key.VerifyCopies(r.file, r.size); err != nil {
		return err
	}
	header, offset := make([]byte, HeaderBytes), r.key.Wrapped().EnvelopeBytes()
	if err := codec.ReadAt(r.file, r.name, header, offset); err != nil {
		return err
	}
	_, err := envelope.Open(header, r.name, offset)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign {
		return errs.Corrupt(r.name, offset, "the blob file's header is unreadable")
	}
	return err
}

// VerifyRef makes sure that a reference leads to its record, in a file that has passed Verify.
func (r *Reader) VerifyRef(ref Ref) error {
	header, err := r.readHeader(ref.Offset)
	if err == nil && !header.isAt(ref) {
		return r.otherValue(ref)
	}
	return err
}

func (r *Reader) readHeader(offset int64) (Record, error) {
	header := make(Record, recordHeaderBytes)
	return header, codec.ReadAt(r.file, r.name, header, offset)
}
