package sstable

import (
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// A Request is one [Reader.Get] of a [GetMany].
type Request struct {
	Reader *Reader
	Key    []byte
	Lookup Lookup
	Value  []byte // Get's dst, and then its result
	Err    error

	index index
	block int
	held  held
	done  bool
}

// GetMany answers each request as [Reader.Get] would. It takes all of them through each step
// before the next, so that their waits for memory overlap. So do their waits for the disk,
// if the files are vfs.Fetchers. It holds a block for each, so a few dozen at a time are best.
func GetMany(requests []*Request) {
	for _, step := range [...]func(*Request){(*Request).locate, (*Request).prefetchBlock, (*Request).askForBlock, (*Request).finish} {
		for _, r := range requests {
			if !r.done {
				step(r)
			}
		}
	}
	for _, r := range requests {
		r.index, r.done = index{}, false
	}
}

func (r *Request) locate() {
	r.index, r.block, r.Err = r.Reader.begin(r.Key, &r.Lookup)
	r.done = r.Err != nil || r.block == r.index.blocks()
}

func (r *Request) prefetchBlock() {
	if r.index.whole != nil {
		r.index.whole.slots[r.block].Prefetch(0, 4)
	}
}

// askForBlock takes the block from the cache, or from the system's memory, or else sets the disk to work.
func (r *Request) askForBlock() {
	x := r.index
	r.held = x.cachedBlock(r.block, &r.Lookup)
	if r.held.data != nil {
		block.PrefetchEntry(r.held.data, r.Lookup.Hash)
		return
	}
	at, err := x.extent(r.block)
	if x.fetcher == nil || err != nil {
		return // finish will meet the error too
	}
	w := windows.Get().(*window)
	if !w.tryFill(x.fetcher, at) {
		w.recycle()
		x.fetcher.Fetch(at.offset, int64(at.length))
		return
	}
	r.Lookup.Reads++
	r.held, r.Err = x.fetchThrough(w, at, dataRole, x.place(r.block), cache.Sought)
	r.finish()
}

func (r *Request) finish() {
	if r.held.data == nil && r.Err == nil {
		r.held, r.Err = r.index.dataBlock(r.block, &r.Lookup)
	}
	if r.Err == nil {
		r.Value, r.Err = r.index.search(r.Value, r.Key, r.block, &r.held, &r.Lookup)
	}
	r.done = true
}
