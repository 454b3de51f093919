package sstable

import (
	"errors"
	"math"

	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/keys"
)

// residentBlockBytes is what a data block costs in a resident, beside its separator.
const residentBlockBytes = 33

// resident is a table's whole filter and index, in the form that is fastest to search.
type resident struct {
	filter wholeFilter

	separators keys.Sorted
	slots      []cache.Slot
	offsets    []int64 // of each data block, and then of their end
	claim      int64
}

// locate returns the first block that may hold key or a later one. Its slot is loaded beside the last separators.
func (res *resident) locate(key []byte) int {
	near := res.separators.Narrow(key)
	if near.First < len(res.slots) {
		cpu.Prefetch(&res.slots[near.First], 1)
	}
	n, _ := res.separators.SearchNear(near, key)
	return n
}

func (r *Reader) residentBytes(l *layout) int64 {
	if l.separatorBytes > maxBlockBytes { // too much for one allocation
		return math.MaxInt64
	}
	size := int64(l.info.Blocks)*residentBlockBytes + l.separatorBytes
	if r.asksFilter(l) {
		size += l.info.Filter.Bytes()
	}
	return size
}

// makeResident returns nil if the table is to stay paged.
func (r *Reader) makeResident(l *layout, claim int64) (*resident, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if res := r.resident.Load(); res != nil || r.pagedOnly.Load() || !r.cache.blocks.Claim(claim) {
		return res, nil
	}
	res, err := r.readResident(l)
	if err == nil {
		res.claim = claim
		r.resident.Store(res)
		r.cache.addResident(r)
		r.dropPaged(l)
		return res, nil
	}
	r.cache.blocks.Release(claim)
	if errors.Is(err, errs.ErrCorrupt) {
		r.pagedOnly.Store(true) // so that only the keys on the damaged page fail
		err = nil
	}
	return nil, err
}

func (r *Reader) readResident(l *layout) (*resident, error) {
	w := windows.Get().(*window)
	defer w.recycle()
	res := &resident{slots: make([]cache.Slot, l.info.Blocks), offsets: make([]int64, 1, l.info.Blocks+1)}
	res.offsets[0] = l.dataStart
	err := r.walkIndex(w, l, func(separator []byte, at extent) error {
		res.separators.Add(separator)
		res.offsets = append(res.offsets, at.end())
		return nil
	})
	if err == nil && r.asksFilter(l) {
		res.filter, err = r.readFilter(w, l)
	}
	res.separators.Seal()
	return res, err
}

func (r *Reader) dropResident() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if res := r.resident.Swap(nil); res != nil {
		r.cache.removeResident(r)
		r.cache.blocks.Drop(res.slots)
		r.cache.blocks.Release(res.claim)
	}
}
