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
	c := Cursor{Uncached: true}
	for offset := int64(HeaderBytes); offset < r.size; {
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
	header := make([]byte, HeaderBytes)
	if err := codec.ReadAt(r.file, r.name, header, 0); err != nil {
		return err
	}
	_, err := envelope.Open(header, r.name, 0)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign {
		return errs.Corrupt(r.name, 0, "the blob file's header is unreadable")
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
