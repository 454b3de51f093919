// Package batch encodes lists of writes, for callers' batches and for the log,
// and holds the limits on their sizes.
package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
)

// The limits.
const (
	MaxKeyBytes   = 64 << 10
	MaxValueBytes = 256 << 20
	MaxBytes      = 1 << 30
)

// opBytes is what an operation counts for beyond its key and value. It is no
// less than the encoding adds, and it bounds the operations in one batch.
const opBytes = 18

// Kind is the kind of an Op. The values are part of the log's format.
type Kind uint8

// The kinds.
const (
	Put Kind = iota
	Delete
	DeleteRange
	putExpiring // the encoding of a Put whose Expiry is set
)

// Expiry is when a put ends: 0 is never, above 0 is a time in Unix
// nanoseconds, and below 0 is a lifetime that starts at the commit.
type Expiry int64

// Never is 0 for a put that is not to take the expiry of its commit either.
const Never Expiry = math.MinInt64

// Resolve returns the expiry as a time, for a commit at now.
func (e Expiry) Resolve(now int64) Expiry {
	if e == Never {
		return 0
	}
	if e >= 0 {
		return e
	}
	return Expiry(now + min(-int64(e), math.MaxInt64-now))
}

// Op is one write. In a DeleteRange, Key and Value are the range's start and end.
type Op struct {
	Key, Value []byte
	Expiry     Expiry
	Kind       Kind
}

// Range returns what a DeleteRange covers.
func (op *Op) Range() entry.Range { return entry.Range{Start: op.Key, End: op.Value} }

// String names the operation, for a message.
func (op *Op) String() string {
	const most = 80
	key, end := string(op.Key[:min(len(op.Key), most)]), string(op.Value[:min(len(op.Value), most)])
	switch op.Kind {
	case Delete:
		return fmt.Sprintf("a delete of %q", key)
	case DeleteRange:
		return fmt.Sprintf("a delete of [%q, %q)", key, end)
	}
	return fmt.Sprintf("a put of %q", key)
}

// Size returns what the operation counts for against MaxBytes.
func (op *Op) Size() int { return len(op.Key) + len(op.Value) + opBytes }

// Check returns an error if the operation is past a limit.
func (op *Op) Check() error {
	if op.Kind == DeleteRange {
		// One byte more, since the bound just after a key is that key and a zero.
		if longest := max(len(op.Key), len(op.Value)); longest > MaxKeyBytes+1 {
			return tooLarge("range bound", longest, MaxKeyBytes+1)
		}
		return nil
	}
	if len(op.Key) > MaxKeyBytes {
		return tooLarge("key", len(op.Key), MaxKeyBytes)
	}
	if len(op.Value) > MaxValueBytes {
		return tooLarge("value", len(op.Value), MaxValueBytes)
	}
	return nil
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%w: a %s of %d bytes; the limit is %d", errs.ErrTooLarge, what, size, limit)
}

// Append appends the operation's encoding.
func (op *Op) Append(dst []byte) []byte {
	if op.Expiry != 0 {
		dst = binary.LittleEndian.AppendUint64(append(dst, byte(putExpiring)), uint64(op.Expiry))
	} else {
		dst = append(dst, byte(op.Kind))
	}
	dst = codec.AppendBytes(dst, op.Key)
	if op.Kind != Delete {
		dst = codec.AppendBytes(dst, op.Value)
	}
	return dst
}

// Next decodes the first operation of data, which it points into, and returns
// the rest. It reports false if data is malformed.
func Next(data []byte) (op Op, rest []byte, ok bool) {
	if len(data) == 0 || Kind(data[0]) > putExpiring {
		return Op{}, nil, false
	}
	op.Kind, data = Kind(data[0]), data[1:]
	if op.Kind == putExpiring {
		if len(data) < 8 {
			return Op{}, nil, false
		}
		op.Kind, op.Expiry, data = Put, Expiry(binary.LittleEndian.Uint64(data)), data[8:]
	}
	d := codec.Decoder{Rest: data}
	op.Key = d.Bytes()
	if op.Kind != Delete {
		op.Value = d.Bytes()
	}
	return op, d.Rest, !d.Bad
}

// Batch is a list of operations. The zero value is empty.
type Batch struct {
	data  []byte
	count int
	size  int
}

// Add appends a copy of op, or returns an error and changes nothing.
func (b *Batch) Add(op *Op) error {
	if err := op.Check(); err != nil {
		return err
	}
	if op.Size() > MaxBytes-b.size {
		return tooLarge("batch", b.size+op.Size(), MaxBytes)
	}
	b.AddUnchecked(op)
	return nil
}

// AddUnchecked is Add for an operation from a log, where several commits together may pass MaxBytes.
func (b *Batch) AddUnchecked(op *Op) {
	b.data = op.Append(b.data)
	b.count++
	b.size += op.Size()
}

// Clone returns a copy that has just the memory that it needs.
func (b *Batch) Clone() Batch { return Batch{data: bytes.Clone(b.data), count: b.count, size: b.size} }

// Data returns the encoded operations, for Next.
func (b *Batch) Data() []byte { return b.data }

// Len returns the number of operations.
func (b *Batch) Len() int { return b.count }

// Size returns the sum of the operations' sizes.
func (b *Batch) Size() int { return b.size }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { *b = Batch{data: b.data[:0]} }
