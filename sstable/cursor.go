package sstable

import (
	"fmt"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/streak"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

const (
	// A cursor that goes on forward reads twice as far ahead for each block, up to this.
	maxReadAhead = 64 << 10

	blockLines    = block.MaxBytes/64 + 1
	prefetchLines = 11
)

// Cursor returns a cursor over all the table's entries. The block that a seek
// lands in is cached as for Get; the blocks after it only fill free room.
func (r *Reader) Cursor() *Cursor { return &Cursor{x: index{Reader: r}, cached: true} }

// Cursor is an [entry.Cursor] over one table. It is not safe for concurrent use.
// The zero value is ready for Reset.
type Cursor struct {
	block      block.Reader
	at         int // in block
	n          int // block's number
	prefetched int // cache lines of the block after it

	x      index
	cached bool
	held   held
	window *window
	streak streak.Streak // while it has no window
	ahead  int
	reads  uint32
	err    error
}

// Reset closes c, and makes it a cursor over r without allocating. If cached, it
// is as from [Reader.Cursor]; if not, it takes every data block from the file and
// leaves none in the cache. With a nil r, it only lets go of all that c points to.
func (c *Cursor) Reset(r *Reader, cached bool) {
	c.Close()
	*c = Cursor{block: c.block.Emptied(), x: index{Reader: r}, cached: cached}
}

// Seek goes to the first entry at or after key, or returns nil.
func (c *Cursor) Seek(key []byte) *entry.Entry {
	if n, ok := c.locateKey(key); !ok || !c.enter(n, true) {
		return nil
	}
	c.at = c.block.Search(key) - 1
	return c.Next()
}

// SeekBefore goes to the last entry before key, or returns nil. With an empty
// key it goes to the last of all.
func (c *Cursor) SeekBefore(key []byte) *entry.Entry {
	n, ok := c.locateKey(key)
	if !ok {
		return nil
	}
	toEnd := len(key) == 0 || n == c.x.blocks()
	if toEnd {
		n = c.x.blocks() - 1
	}
	if !c.enter(n, true) {
		return nil
	}
	c.at = c.block.Len()
	if !toEnd {
		c.at = c.block.Search(key)
	}
	return c.Prev()
}

func (c *Cursor) locateKey(key []byte) (n int, ok bool) {
	if c.err == nil && !c.x.loaded() {
		var x index
		x, c.err = c.x.index(c.cached)
		if c.err == nil {
			c.x = x
		}
	}
	if c.err == nil {
		n, c.err = c.x.locate(key)
	}
	if c.err != nil {
		c.leave()
	}
	return n, c.err == nil
}

// Next goes to the following entry, or returns nil. A seek must come first, and again after nil.
func (c *Cursor) Next() *entry.Entry {
	c.at++
	if c.at >= c.block.Len() {
		c.ahead = min(max(2*c.ahead, block.MaxBytes), maxReadAhead)
		c.at = 0
		if !c.enter(c.n+1, false) {
			return nil
		}
	}
	if c.at%4 == 3 {
		c.prefetchNext()
	}
	if !c.block.Load(c.at) {
		return c.fail()
	}
	return &c.block.Entry
}

// Prev goes to the preceding entry, or returns nil. A seek must come first, and again after nil.
func (c *Cursor) Prev() *entry.Entry {
	c.at--
	if c.at < 0 {
		c.ahead = 0
		if !c.enter(c.n-1, false) {
			return nil
		}
		c.at = c.block.Len() - 1
	}
	if !c.block.Load(c.at) {
		return c.fail()
	}
	return &c.block.Entry
}

func (c *Cursor) fail() *entry.Entry {
	c.err = c.x.badData(c.n, c.block.Entry.Kind)
	c.leave()
	return nil
}

// leave goes to a place with no block on either side, so that only a seek finds an entry again.
func (c *Cursor) leave() { c.block, c.at, c.n = c.block.Emptied(), 0, -2 }

// enter makes block n the current one, and reports whether there is such a block.
func (c *Cursor) enter(n int, seeking bool) bool {
	if seeking {
		c.ahead = 0
	}
	if c.err == nil && !c.x.loaded() {
		c.err = fmt.Errorf("%w: a table's cursor was moved before its first seek", errs.ErrInvalid)
	}
	if c.err != nil || n < 0 || n >= c.x.blocks() {
		c.leave()
		return false
	}
	if n == c.n && c.held.data != nil {
		return true
	}
	c.held.release()
	if n != c.n+1 {
		c.prefetched = 0
	}
	c.n = n
	if !c.pin() {
		c.read(seeking)
	}
	if c.err != nil {
		c.leave()
	} else if !c.block.Reset(c.held.data) {
		c.fail()
	}
	return c.err == nil
}

func (c *Cursor) pin() bool {
	if !c.cached {
		return false
	}
	if c.x.whole != nil && c.prefetched < blockLines { // or each step of a binary search would wait for memory
		c.x.whole.slots[c.n].Prefetch(c.prefetched, blockLines-c.prefetched)
	}
	frame := c.x.pin(c.n)
	if frame == nil {
		return false
	}
	c.held, c.prefetched = held{data: frame.Data, frame: frame}, 0
	return true
}

// prefetchNext loads the next block a little at a time, so that the loads overlap with the work on this one.
func (c *Cursor) prefetchNext() {
	if c.held.frame != nil && c.prefetched < blockLines && c.x.whole != nil && c.n+1 < len(c.x.whole.slots) {
		c.x.whole.slots[c.n+1].Prefetch(c.prefetched, prefetchLines)
		c.prefetched += prefetchLines
	}
}

func (c *Cursor) read(seeking bool) {
	var at extent
	at, c.err = c.x.extent(c.n)
	if c.err != nil {
		return
	}
	var place cache.Place
	if c.cached {
		place = c.x.place(c.n)
	}
	use := cache.Passed
	if seeking {
		use = cache.Sought
	}
	c.reads++
	c.held, c.err = c.x.load(c.ownWindow(), at, dataRole, min(c.ahead, c.x.cache.readAhead), place, use)
	if c.held.frame != nil && c.window.endsWith(at) {
		c.recycleWindow() // so that a cursor on a cached block holds nothing outside the cache
	}
}

func (c *Cursor) ownWindow() *window {
	if c.window == nil {
		c.window = windows.Get().(*window)
		c.window.streak = c.streak
	}
	return c.window
}

func (c *Cursor) recycleWindow() {
	if c.window != nil {
		c.streak = c.window.streak
		c.window.recycle()
		c.window = nil
	}
}

// Err returns the error that made a move return nil, if one did.
func (c *Cursor) Err() error { return c.err }

// Close gives back the block that the last entry points into.
func (c *Cursor) Close() {
	c.held.release()
	c.recycleWindow()
}
