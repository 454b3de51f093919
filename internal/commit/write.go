package commit

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/memtable"
)

// Durability is what a write must have survived before it returns.
type Durability int

// The levels, as in the root package.
const (
	Synced Durability = iota
	Written
	Buffered
)

// Write is one atomic commit.
type Write struct {
	// Batch holds the operations, or if it is nil, Op is the only one. Of a write
	// with an empty Batch, only the Durability counts.
	Batch *batch.Batch
	Op    batch.Op
	// Expiry covers the puts that have none of their own.
	Expiry     batch.Expiry
	Durability Durability
	// Validate, if not nil, may refuse the write, or fill in its Op. No other write is admitted
	// while it runs. It gets the active layer's range deletes, visible or not.
	Validate func(pending tombstone.Set) error
	// Run is set if the write ends a run of an Update. A rejection is then returned without a wait.
	Run *Run
}

// Run is what the pipeline needs to know of one run of a transaction that can be run again.
type Run struct {
	// Ctx ends the write's wait for its place in the order.
	Ctx context.Context
	// Read is the writes that it has read before they were visible. It fails if they do.
	Read Pending
	// Reservation, if not nil, ends once the write has its number.
	Reservation *Reservation
}

func (w *Write) context() context.Context {
	if w.Run == nil {
		return context.Background()
	}
	return w.Run.Ctx
}

func (w *Write) reservation() *Reservation {
	if w.Run == nil {
		return nil
	}
	return w.Run.Reservation
}

// size returns about what the write adds to a layer's Size, before it is added.
func (w *Write) size() int64 {
	if w.Batch == nil {
		return int64(w.Op.Size()) + opMemoryBytes
	}
	return int64(w.Batch.Size()) + int64(w.Batch.Len())*opMemoryBytes
}

// An addition is a write on its way into a layer and the log.
type addition struct {
	*Write
	hash       uint64   // of Op's key
	hashes     []uint64 // of Batch's keys
	now        int64    // when its lifetimes start; 0 until one needs the clock
	setsExpiry bool     // some put has another expiry than its batch's bytes say
	userBytes  int64
	// largeBytes is what the values take that have largeFrom or more.
	largeFrom, largeBytes int
}

// lookAhead is how many operations ahead a batch starts to load the memtable's index.
const lookAhead = 8

// prefetch starts the first loads from the table that the write will probably go to. It needs no lock.
func (a *addition) prefetch(table *memtable.Table) {
	if a.Batch == nil {
		table.Prefetch(a.hash)
	}
	for _, hash := range a.hashes[:min(len(a.hashes), lookAhead)] {
		table.Prefetch(hash)
	}
}

// to adds the write to the layer first, since the log may show it at once. It
// returns how many bytes the log has buffered by then.
func (a *addition) to(layer *Layer, known *atomic.Pointer[gaps.Set], log *logWriter) (backlogBytes int, err error) {
	firstSeq := layer.Seq + 1
	if a.Batch == nil {
		a.applyOp(layer, known, &a.Op, a.hash)
	} else {
		a.applyBatch(layer, known)
	}
	return log.append(a, firstSeq, position{layer.Seq, layer.Deletes})
}

func (a *addition) applyBatch(layer *Layer, known *atomic.Pointer[gaps.Set]) {
	data, hashes := a.Batch.Data(), a.hashes
	for i, hash := range hashes {
		if i+lookAhead < len(hashes) {
			layer.Table.Prefetch(hashes[i+lookAhead])
		}
		var op batch.Op
		op, data, _ = batch.Next(data)
		a.applyOp(layer, known, &op, hash)
	}
}

func (a *addition) applyOp(layer *Layer, known *atomic.Pointer[gaps.Set], op *batch.Op, hash uint64) {
	if op.Kind == batch.Put {
		a.resolveExpiry(op)
		whole := known.Load()
		if cut := whole.Cut(op.Key); cut != whole {
			known.Store(cut)
		}
		if len(op.Value) >= a.largeFrom {
			a.largeBytes += len(op.Value)
		}
	}
	layer.Apply(op, hash)
	a.userBytes += int64(len(op.Key) + len(op.Value))
}

// resolveExpiry makes a put's expiry a time. All puts of a write start their lifetimes together.
func (a *addition) resolveExpiry(put *batch.Op) {
	if put.Expiry == 0 && a.Expiry != 0 {
		put.Expiry, a.setsExpiry = a.Expiry, true
	}
	if put.Expiry < 0 {
		if a.now == 0 {
			a.now = time.Now().UnixNano()
		}
		put.Expiry, a.setsExpiry = put.Expiry.Resolve(a.now), true
	}
}

// encode appends the operations, with the expiries that the layer got.
func (a *addition) encode(record []byte) []byte {
	if a.Batch == nil {
		return a.Op.Append(record)
	}
	if !a.setsExpiry {
		return append(record, a.Batch.Data()...)
	}
	record = slices.Grow(record, a.Batch.Size()) // or a huge batch is copied over and over
	for data := a.Batch.Data(); len(data) > 0; {
		var op batch.Op
		op, data, _ = batch.Next(data)
		if op.Kind == batch.Put {
			a.resolveExpiry(&op)
		}
		record = op.Append(record)
	}
	return record
}
