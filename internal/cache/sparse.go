package cache

import (
	"maps"
	"sync"
)

// sparseEntryBytes is what a block costs in a Sparse, with the map's slack.
const sparseEntryBytes = 80

// A Sparse is where an owner's numbered blocks may be cached, if it has too many
// to keep a Slot for each. It takes memory only for those that are cached, and
// a hit takes its lock for reading. The zero value is empty.
type Sparse struct {
	mu     sync.RWMutex // after Cache.mu, which a writer holds too
	frames map[int32]*Frame
	peak   int // the most that this map has held
}

// Pin returns block n, or nil.
func (s *Sparse) Pin(n int) *Frame {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f := s.frames[int32(n)]
	if f == nil {
		return nil
	}
	if f.pins.Add(1) <= 0 {
		f.Unpin()
		return nil
	}
	f.markUsed()
	return f
}

// add reports false if block n is there already.
func (s *Sparse) add(n int32, f *Frame) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frames[n] != nil {
		return false
	}
	if s.frames == nil {
		s.frames = map[int32]*Frame{}
	}
	s.frames[n] = f
	s.peak = max(s.peak, len(s.frames))
	return true
}

// remove makes the map anew once it is half empty, since a map never shrinks.
func (s *Sparse) remove(n int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.frames, n)
	if len(s.frames) > s.peak/2 {
		return
	}
	old := s.frames
	s.frames, s.peak = nil, len(old)
	if len(old) > 0 {
		s.frames = make(map[int32]*Frame, len(old))
		maps.Copy(s.frames, old)
	}
}
