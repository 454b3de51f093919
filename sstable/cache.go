package sstable

import (
	"sync"

	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/compress"
)

// Cache is the memory that many Readers share. Whole filters and indexes have
// first claim on it, and data blocks get the rest. A table whose filter and
// index do not fit has them cached page by page instead, and then a data block
// pushes others out only if it was read not long before.
// It is safe for concurrent use.
type Cache struct {
	blocks   *cache.Cache
	decoders compress.Decoders
	// readAhead is less in a small cache, since a merge takes that much for each run.
	readAhead int

	mu             sync.Mutex
	oldest, newest *Reader // the ends of the list of those with a whole filter and index
}

func init() {
	cache.Of = func(owner cache.Owner) *cache.Cache { return owner.(*Cache).blocks }
}

// residentLinks are a Reader's neighbours in its Cache's list, under that one's lock.
type residentLinks struct{ older, newer *Reader }

// NewCache returns a cache of that many bytes, of which whole filters and
// indexes may take residentBytes.
func NewCache(bytes, residentBytes int64) *Cache {
	return &Cache{blocks: cache.New(bytes, residentBytes), readAhead: int(min(max(bytes/1024, maxReadAhead/4), maxReadAhead))}
}

// Resize changes both sizes, and evicts what no longer fits. A table takes its
// whole filter and index back at a read, when there is room again.
func (c *Cache) Resize(bytes, residentBytes int64) {
	c.blocks.SetClaimLimit(residentBytes)
	for r := c.surplusResident(); r != nil; r = c.surplusResident() {
		r.dropResident()
	}
	c.blocks.SetLimit(bytes)
}

// Usage returns the bytes held by blocks and pages, and by whole filters and indexes.
func (c *Cache) Usage() (blockBytes, residentBytes int64) { return c.blocks.Usage() }

func (c *Cache) addResident(r *Reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.links = residentLinks{older: c.newest}
	if c.newest == nil {
		c.oldest = r
	} else {
		c.newest.links.newer = r
	}
	c.newest = r
}

func (c *Cache) removeResident(r *Reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	older, newer := r.links.older, r.links.newer
	if older == nil {
		c.oldest = newer
	} else {
		older.links.newer = newer
	}
	if newer == nil {
		c.newest = older
	} else {
		newer.links.older = older
	}
	r.links = residentLinks{}
}

// surplusResident returns the oldest resident if they take too much, or else nil.
func (c *Cache) surplusResident() *Reader {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.blocks.CanClaim(0) {
		return nil
	}
	return c.oldest
}
