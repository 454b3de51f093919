package tamis

import (
	"fmt"
	"iter"
	"time"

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
	resets   uint64
}

func batchOf(ops batch.Batch) *Batch { return &Batch{ops: ops, allEdits: new(uint64)} }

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
	if err == nil {
		b.noteEdit()
		err = b.ops.Add(&op)
	}
	if err != nil {
		b.err = fmt.Errorf("operation %d of the batch, %s: %w", b.Len()+1, op.String(), err)
	}
}

func (b *Batch) noteEdit() {
	if b.allEdits == nil {
		b.allEdits = new(uint64)
	}
	b.edits++
	*b.allEdits = b.edits
}

// OpKind says what an [Op] does. A later release may add kinds, but only for new ways to write.
type OpKind int

// The kinds.
const (
	OpPut OpKind = iota
	OpDelete
	OpDeleteRange
)

// Op is one operation of a [Batch].
type Op struct {
	Kind       OpKind
	Key, Value []byte
	Range      Range         // of OpDeleteRange
	Expiry     time.Time     // from ExpiresAt
	TTL        time.Duration // from TTL
}

// All yields the operations in order, up to the first that was wrong. Their bytes must not be
// changed, and are valid until the batch is Reset. A copy that Apply would refuse yields none.
func (b *Batch) All() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		for data, resets := b.ops.Data(), b.resets; len(data) > 0 && !b.outdated() && b.resets == resets; {
			var op batch.Op
			op, data, _ = batch.Next(data)
			if !yield(publicOp(&op)) {
				return
			}
		}
	}
}

func publicOp(op *batch.Op) Op {
	switch {
	case op.Kind == batch.DeleteRange:
		return Op{Kind: OpDeleteRange, Range: Range(op.Range())}
	case op.Kind == batch.Delete:
		return Op{Kind: OpDelete, Key: op.Key}
	case op.Expiry < 0:
		return Op{Kind: OpPut, Key: op.Key, Value: op.Value, TTL: time.Duration(-op.Expiry)}
	}
	return Op{Kind: OpPut, Key: op.Key, Value: op.Value, Expiry: timeOf(int64(op.Expiry))}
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
	b.resets++
	b.err = nil
}

// putOp makes a put that is part of a larger write, which has the durability.
func putOp(key, value []byte, opts []WriteOption) (batch.Op, error) {
	var s settings
	err := s.apply(opts, false, true)
	return batch.Op{Kind: batch.Put, Key: key, Value: value, Expiry: s.expiry}, err
}
