package cache

import (
	"sync"

	"github.com/tamisdb/tamis/internal/cpu"
)

const (
	maxStashFrames = 32
	// All stashes together hold at most this part of the frames.
	stashShare = 32
)

// A stash holds frames that were taken in one go for the misses of a few goroutines.
// So most misses in a large cache take no lock that all cores share.
type stash struct {
	mu     sync.Mutex // after Cache.mu
	frames []*Frame   // pinned, and in the ring
	_      [32]byte
}

func (s *stash) take() *Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.frames) == 0 {
		return nil
	}
	last := len(s.frames) - 1
	f := s.frames[last]
	s.frames[last], s.frames = nil, s.frames[:last]
	return f
}

// stashFrames returns how many frames a stash takes at a time. It is called under mu.
func (c *Cache) stashFrames() int {
	return min(c.slabFrames/(stashShare*cpu.Stripes), maxStashFrames)
}

// refill is called under mu.
func (c *Cache) refill(s *stash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.frames) < c.stashFrames() && (len(c.spare) > 0 || c.reuseOne()) {
		s.frames = append(s.frames, c.enter(c.takeSpare(frameBytes), false))
	}
}

// reuseOne makes a frame spare, unless the cache can still grow. Unlike allocSlabbed,
// it never drops a slab or adds one.
func (c *Cache) reuseOne() bool { return !c.fitsSlab() && c.evictOne() && len(c.spare) > 0 }

// emptyStashes leaves their frames to the clock. It is called under mu.
func (c *Cache) emptyStashes() {
	for i := range c.stashes {
		for f := c.stashes[i].take(); f != nil; f = c.stashes[i].take() {
			f.Unpin()
		}
	}
}
