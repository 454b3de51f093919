package sstable

import (
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// A request is one Get on its way through getMany.
type request struct {
	*hidden.Request[*Reader, Lookup]
	index index
	block int
	held  held
	done  bool
}

// getMany takes all requests through each step before the next, so that their waits for
// memory overlap. So do their waits for the disk, if the files are hidden.Fetchers.
func getMany(asked []*hidden.Request[*Reader, Lookup]) {
	var room [hidden.MaxRequests]request
	requests := room[:len(asked)]
	for i := range requests {
		requests[i].Request = asked[i]
		requests[i].locate()
	}
	for i := range requests {
		requests[i].prefetchBlock()
	}
	for i := range requests {
		requests[i].askForBlock()
	}
	for i := range requests {
		requests[i].finish()
	}
}

func (r *request) locate() {
	r.index, r.block, r.Err = r.Reader.begin(r.Key, &r.Lookup)
	r.done = r.Err != nil || r.block == r.index.blocks()
}

func (r *request) prefetchBlock() {
	if !r.done && r.index.whole != nil {
		r.index.whole.slots[r.block].Prefetch(0, 4)
	}
}

// askForBlock takes the block from the cache, or from the system's memory, or else sets the disk to work.
func (r *request) askForBlock() {
	if r.done {
		return
	}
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

func (r *request) finish() {
	if r.done {
		return
	}
	if r.held.data == nil && r.Err == nil {
		r.held, r.Err = r.index.dataBlock(r.block, &r.Lookup)
	}
	if r.Err == nil {
		r.Value, r.Err = r.index.search(r.Value, r.Key, r.block, &r.held, &r.Lookup)
	}
	r.done = true
}
