// Package cache keeps decoded blocks in memory, within a budget.
//
// There is no shared map: whoever owns a block owns a Slot for it, so a hit is
// one atomic load and a reference count, or else a Sparse for all its blocks.
// Only a miss takes the cache's lock, and in a large cache most do not. Eviction
// is by CLOCK, and frames of the usual size are reused.
package cache

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/cpu"
)

const (
	frameBytes = 4096
	// Blocks from this size up to frameBytes go into slabs. Others get memory of their own.
	minSlabbedBytes = 2560
	frameOverhead   = 64
	slabFrameBytes  = frameBytes + frameOverhead
	// Slabs double in size, so that memory follows use. Most of a large one is on huge pages.
	maxSlabFrames = 4096

	// A short time is one miss for this many frames.
	largeMissShare = 16

	// free is added to the pins of a frame that holds no block, so that none succeeds.
	free = math.MinInt32 / 2
)

// A Frame holds one block. It is not reused while it is pinned.
type Frame struct {
	Data []byte
	pins atomic.Int32
	used atomic.Bool

	slot atomic.Pointer[Slot] // where it is published, unless in sparse
	// The rest changes under Cache.mu.
	sparse   *Sparse
	number   int32        // in sparse
	position atomic.Int32 // in Cache.ring, or -1
	slab     int32        // counted from 1; 0 for a frame with memory of its own
	page     bool
}

// slabFrame keeps a frame beside its bytes, so that one cache miss loads both.
// On 64-bit systems the frame fills a cache line.
type slabFrame struct {
	Frame
	bytes [frameBytes]byte
}

// Unpin gives up a frame from Pin or Alloc.
func (f *Frame) Unpin() { f.pins.Add(-1) }

func (f *Frame) markUsed() {
	if !f.used.Load() {
		f.used.Store(true)
	}
}

// A Slot is where one block may be cached. The zero value is empty.
type Slot struct{ frame atomic.Pointer[Frame] }

// Pin returns the slot's block, or nil.
func (s *Slot) Pin() *Frame {
	f := s.frame.Load()
	if f == nil {
		return nil
	}
	cpu.Prefetch(f, 4)
	if f.pins.Add(1) <= 0 || s.frame.Load() != f {
		f.Unpin()
		return nil
	}
	f.markUsed()
	return f
}

// Prefetch starts to load some cache lines of the slot's block, if it is there.
func (s *Slot) Prefetch(skip, lines int) {
	if f := s.frame.Load(); f != nil {
		cpu.PrefetchFrom(f, skip, lines)
	}
}

// A Place is where a block is to be cached: in Slot, or else under Number in
// Sparse. The zero value is nowhere.
type Place struct {
	Slot   *Slot
	Sparse *Sparse
	Number int
}

// A Use says why a block was read, and so what it may push out of the cache.
type Use uint8

// The uses.
const (
	// Passed is for a block that a scan went through. It only fills free room.
	Passed Use = iota
	// Sought is for a block that a search led to. A page serves a hundred such
	// blocks, so while the cache holds pages, it evicts only at its second miss
	// among as many as there are frames: then it is read as often as what stays.
	Sought
	// Page is for a part of a filter or an index. It always evicts.
	Page
	// Large is for a value that is kept apart. It would push out many blocks, and filling new
	// memory costs more than reading it again. So it evicts only at its second miss in a short time.
	Large
)

// Cache is a budget of memory, shared by cached blocks and by claims, which come first.
type Cache struct {
	claimLimit    atomic.Int64
	claimed       atomic.Int64
	maxSlabFrames int
	full          atomic.Bool // no slab frame is free, and there is no room for more
	paging        atomic.Bool // pages is above 0
	_             [64]byte
	files         atomic.Uint64
	stashes       [cpu.Stripes]stash

	mu         sync.Mutex
	limit      int64
	bytes      int64 // of slabs, and of frames with memory of their own
	slabs      [][]slabFrame
	slabFrames int      // in all slabs
	spare      []*Frame // slab frames that hold no block
	ring       []*Frame // frames that hold one
	hand       int

	pages               int   // how many frames in ring hold one
	sparseBytes         int64 // of all entries in a Sparse
	misses, largeMisses misses
}

// New returns a cache of limit bytes, of which claims may take claimLimit.
func New(limit, claimLimit int64) *Cache {
	c := &Cache{limit: limit, maxSlabFrames: int(min(max(limit/64/slabFrameBytes, 1), maxSlabFrames))}
	c.SetClaimLimit(claimLimit)
	return c
}

// NewFile returns the start of the names of one more file's blocks, to which their offsets are added.
func (c *Cache) NewFile() uint64 { return c.files.Add(1) << 40 }

// SetClaimLimit changes what claims may take. Those already made stand.
func (c *Cache) SetClaimLimit(limit int64) { c.claimLimit.Store(limit) }

// SetLimit changes the budget, and evicts what no longer fits.
func (c *Cache) SetLimit(limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = limit
	c.noteRoom()
	c.makeRoom(0)
}

// CanClaim reports whether Claim would succeed now.
func (c *Cache) CanClaim(bytes int64) bool { return bytes <= c.claimLimit.Load()-c.claimed.Load() }

// Claim sets bytes aside until Release, and reports whether it could.
func (c *Cache) Claim(bytes int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.CanClaim(bytes) {
		return false
	}
	c.claimed.Add(bytes)
	c.makeRoom(0)
	return true
}

// Release gives claimed bytes back.
func (c *Cache) Release(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claimed.Add(-bytes)
	c.noteRoom()
}

func (c *Cache) noteRoom() {
	if c.full.Load() {
		c.full.Store(false)
	}
}

// Usage returns the bytes held for blocks, and those claimed.
func (c *Cache) Usage() (blocks, claimed int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes + c.sparseBytes, c.claimed.Load()
}

// Alloc returns a pinned frame of that size for the caller to fill, or nil if
// the block is not to be cached. Its name tells it from nearly all other blocks.
func (c *Cache) Alloc(size int, use Use, name uint64) *Frame {
	slabbed := isSlabbed(size)
	if slabbed && use == Passed && c.full.Load() {
		return nil
	}
	var own *stash
	if slabbed && use == Sought && !c.paging.Load() {
		own = &c.stashes[cpu.Stripe()]
		if f := own.take(); f != nil {
			f.Data = f.Data[:size]
			return f
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.alloc(size, use == Page || use == Sought && c.pages == 0)
	if f == nil && c.missedLately(use, name) {
		f = c.alloc(size, true)
	}
	if f == nil {
		return nil
	}
	c.enter(f, use == Page)
	if own != nil {
		c.refill(own)
	}
	return f
}

// missedLately reports whether a block that has found no free room has earned some, and else remembers it.
func (c *Cache) missedLately(use Use, name uint64) bool {
	if use == Large {
		return c.largeMisses.repeat(name, len(c.ring)/largeMissShare)
	}
	return use == Sought && c.pages > 0 && c.misses.repeat(name, len(c.ring))
}

// enter puts a frame into the ring, and returns it.
func (c *Cache) enter(f *Frame, page bool) *Frame {
	f.position.Store(int32(len(c.ring)))
	f.page = page
	f.used.Store(false)
	c.ring = append(c.ring, f)
	if page {
		c.countPages(1)
	}
	return f
}

func (c *Cache) countPages(change int) {
	c.pages += change
	c.paging.Store(c.pages > 0)
}

func isSlabbed(size int) bool { return minSlabbedBytes <= size && size <= frameBytes }

func (c *Cache) alloc(size int, evict bool) *Frame {
	if isSlabbed(size) {
		return c.allocSlabbed(size, evict)
	}
	return c.allocOwn(size, evict)
}

func (c *Cache) allocSlabbed(size int, evict bool) *Frame {
	if len(c.spare) == 0 && c.fitsSlab() {
		c.addSlab()
	}
	for evict && len(c.spare) == 0 && c.evictOne() {
		if len(c.spare) == 0 && c.fitsSlab() {
			c.addSlab()
		}
	}
	if len(c.spare) == 0 {
		c.full.Store(true)
		return nil
	}
	return c.takeSpare(size)
}

func (c *Cache) takeSpare(size int) *Frame {
	f := c.spare[len(c.spare)-1]
	c.spare = c.spare[:len(c.spare)-1]
	f.Data = f.Data[:size]
	f.pins.Add(1 - free)
	return f
}

func (c *Cache) allocOwn(size int, evict bool) *Frame {
	cost := ownBytes(size)
	if evict && cost <= (c.limit-c.claimed.Load())/8 {
		c.makeRoom(cost)
	}
	if c.room() < cost {
		return nil
	}
	c.bytes += cost
	f := &Frame{Data: make([]byte, size)}
	f.pins.Store(1)
	return f
}

// ownBytes allows for the allocator's rounding.
func ownBytes(size int) int64 { return int64(size) + int64(min(size/8, 8<<10)) + frameOverhead }

// Publish puts a filled frame from Alloc into its place, unless another got there first.
func (c *Cache) Publish(f *Frame, p Place) {
	if p.Slot != nil {
		p.Slot.fill(f)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.position.Load() >= 0 && p.Sparse.add(int32(p.Number), f) { // or it was evicted meanwhile
		f.sparse, f.number = p.Sparse, int32(p.Number)
		c.sparseBytes += sparseEntryBytes
		c.makeRoom(0)
	}
}

// fill takes no lock. An eviction meanwhile either finds the frame in the slot, or is seen here.
func (s *Slot) fill(f *Frame) {
	f.slot.Store(s)
	if !s.frame.CompareAndSwap(nil, f) || f.position.Load() < 0 {
		s.frame.CompareAndSwap(f, nil)
		f.slot.Store(nil)
	}
}

// Drop empties slots that will not be read again.
func (c *Cache) Drop(slots []Slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range slots {
		if f := slots[i].frame.Load(); f != nil {
			c.drop(f)
		}
	}
}

// DropSparse is Drop for all the blocks in s.
func (c *Cache) DropSparse(s *Sparse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range slices.Collect(maps.Values(s.frames)) {
		c.drop(f)
	}
}

func (c *Cache) drop(f *Frame) {
	if f.position.Load() < 0 {
		return // it was evicted while it was filled, and Slot.fill is about to see that
	}
	if !c.tryEvict(f) {
		c.detach(f) // the clock will come by
	}
}

func (c *Cache) room() int64         { return c.limit - c.claimed.Load() - c.bytes - c.sparseBytes }
func (c *Cache) nextSlabFrames() int { return min(max(c.slabFrames, 1), c.maxSlabFrames) }
func slabBytes(frames int) int64     { return int64(frames) * slabFrameBytes }

// fitsSlab leaves room to list the slab's frames in a Sparse, if any is in use.
// Otherwise filling the slab would push it out, again and again.
func (c *Cache) fitsSlab() bool {
	need := slabBytes(c.nextSlabFrames())
	if c.sparseBytes > 0 {
		need += int64(c.nextSlabFrames()) * sparseEntryBytes
	}
	return c.room() >= need
}

func (c *Cache) addSlab() {
	slab := cpu.Alloc[slabFrame](c.nextSlabFrames())
	c.slabs = append(c.slabs, slab)
	c.slabFrames += len(slab)
	c.bytes += slabBytes(len(slab))
	for i := len(slab) - 1; i >= 0; i-- { // so that a scan fills the slab front to back
		f := &slab[i].Frame
		f.Data, f.slab = slab[i].bytes[:], int32(len(c.slabs))
		f.position.Store(-1)
		f.pins.Store(free)
		c.spare = append(c.spare, f)
	}
}

// dropSlab gives up the last slab. Pinned frames in it live on, as garbage-collected memory.
func (c *Cache) dropSlab() {
	c.emptyStashes()
	c.noteRoom()
	last := len(c.slabs)
	for i := range c.slabs[last-1] {
		if f := &c.slabs[last-1][i].Frame; f.position.Load() >= 0 {
			c.remove(f)
		}
	}
	c.spare = slices.DeleteFunc(c.spare, func(f *Frame) bool { return int(f.slab) == last })
	clear(c.spare[len(c.spare):cap(c.spare)])
	c.slabFrames -= len(c.slabs[last-1])
	c.bytes -= slabBytes(len(c.slabs[last-1]))
	c.slabs = slices.Delete(c.slabs, last-1, last)
}

func (c *Cache) makeRoom(bytes int64) {
	for c.room() < bytes && c.bytes > 0 {
		onlySlabs := c.bytes == slabBytes(c.slabFrames)
		slabIsSpare := len(c.slabs) > 0 && len(c.spare) >= len(c.slabs[len(c.slabs)-1])
		// Frames with memory of their own can always be evicted, so a slab is left otherwise.
		if onlySlabs && bytes == 0 || slabIsSpare || !c.evictOne() {
			c.dropSlab()
		}
	}
}

// evictOne reports false if every block is pinned in a slab.
func (c *Cache) evictOne() bool {
	for step := range 2 * len(c.ring) {
		c.hand++
		if c.hand >= len(c.ring) {
			c.hand = 0
		}
		f := c.ring[c.hand]
		spared := f.used.Swap(false) && step < len(c.ring)
		if !spared && c.tryEvict(f) {
			return true
		}
	}
	return false
}

func (c *Cache) tryEvict(f *Frame) bool {
	switch {
	case f.slab == 0:
		c.bytes -= ownBytes(len(f.Data))
	case f.pins.CompareAndSwap(0, free):
		c.spare = append(c.spare, f)
	default:
		return false
	}
	c.remove(f)
	c.noteRoom()
	return true
}

func (c *Cache) remove(f *Frame) {
	position := f.position.Swap(-1) // before it is detached, for Slot.fill
	c.detach(f)
	if f.page {
		c.countPages(-1)
	}
	last := len(c.ring) - 1
	if moved := c.ring[last]; moved != f {
		c.ring[position] = moved
		moved.position.Store(position)
	}
	c.ring[last] = nil
	c.ring = c.ring[:last]
}

func (c *Cache) detach(f *Frame) {
	if slot := f.slot.Swap(nil); slot != nil {
		slot.frame.CompareAndSwap(f, nil)
	}
	if f.sparse != nil {
		f.sparse.remove(f.number)
		c.sparseBytes -= sparseEntryBytes
	}
	f.sparse = nil
}
