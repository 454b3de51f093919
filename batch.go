package tamis

import (
	"fmt"

	"github.com/tamisdb/tamis/internal/batch"
)

// Batch is a list of writes that [DB.Apply] commits together. The zero value is
// ready. Its methods copy their arguments, and return no error: Apply reports
// the first operation that was wrong, and then writes nothing.
//
// Copies of a Batch share its memory. Once one of them changes, Apply refuses
// the others with ErrInvalid until they are Reset.
type Batch struct {
	ops batch.Batch
	err error

	// The changes to the memory of ops: through this copy, and through all.
	edits    uint64
	allEdits *uint64
}

var errBatchCopied = fmt.Errorf("%w: the batch is a copy of one that has changed since; pass a *Batch", ErrInvalid)

func (b *Batch) outdated() bool { return b.allEdits != nil && *b.allEdits != b.edits }

// fault returns why the batch cannot be applied, or nil.
func (b *Batch) fault() error {
	if b.outdated() {
		return errBatchCopied
	}
	return b.err
}

// Put sets key's value. Opts may give an expiry.
func (b *Batch) Put(key, value []byte, opts ...WriteOption) { b.add(putOp(key, value, opts)) }

// Delete removes key's value.
func (b *Batch) Delete(key []byte) { b.add(batch.Op{Kind: batch.Delete, Key: key}, nil) }

// DeleteRange removes all values in r.
func (b *Batch) DeleteRange(r Range) { b.add(r.deletion(), nil) }

func (b *Batch) add(op batch.Op, err error) {
	if b.fault() != nil {
		return
	}
	b.err = err
	if err != nil {
		return
	}
	if b.allEdits == nil {
		b.allEdits = new(uint64)
	}
	b.edits++
	*b.allEdits, b.err = b.edits, b.ops.Add(&op)
}

// Len returns the number of operations.
func (b *Batch) Len() int { return b.ops.Len() }

// Size returns the bytes that count against the limit of 1 GiB: the keys and
// values, and 18 for each operation.
func (b *Batch) Size() int { return b.ops.Size() }

// Reset empties the batch, and keeps its memory for reuse.
func (b *Batch) Reset() {
	if b.outdated() {
		*b = Batch{}
	}
	b.ops.Reset()
	b.err = nil
}

// putOp makes a put that is part of a larger write, which has the durability.
func putOp(key, value []byte, opts []WriteOption) (batch.Op, error) {
	var s settings
	err := s.apply(opts, false, true)
	return batch.Op{Kind: batch.Put, Key: key, Value: value, Expiry: s.expiry}, err
}
