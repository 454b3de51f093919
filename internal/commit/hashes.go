package commit

import (
	"slices"
	"sync"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/batch"
)

// The memory of more hashes is not used again.
const maxKeptHashes = 16 << 10

// batchHashes has the hashes of a batch's keys, which a writer works out before it takes the lock.
type batchHashes struct{ list []uint64 }

var spareHashes = sync.Pool{New: func() any { return new(batchHashes) }}

func hashKeys(b *batch.Batch) *batchHashes {
	h := spareHashes.Get().(*batchHashes)
	h.list = slices.Grow(h.list[:0], b.Len())
	for data := b.Data(); len(data) > 0; {
		var op batch.Op
		op, data, _ = batch.Next(data)
		h.list = append(h.list, bloom.Hash(op.Key))
	}
	return h
}

func (h *batchHashes) release() {
	if cap(h.list) <= maxKeptHashes {
		spareHashes.Put(h)
	}
}
