// Package gaps remembers the ranges in which iterators have found only dead keys, so that
// later ones can leap over them. That keeps queues fast until compaction catches up.
//
// A set holds for any reader of the moment at which it was the latest, and for that reader
// it holds for good. To keep it the latest, cut it at each key that is put.
package gaps

import (
	"bytes"
	"iter"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// nodeBytes is what a gap takes beside its bounds.
const nodeBytes = 96

// Set is gaps that do not overlap, none of which has an open end. It never changes.
type Set struct {
	ranges tombstone.Set // each Seq is the epoch in which the gap last grew
	now    int64         // some of the keys may be dead only from this time on
	epoch  uint64        // goes up whenever a key leaves the gaps

	// A gap goes once it has not grown for a whole generation.
	generation             uint64 // the epoch with which the present one began
	addedBytes, limitBytes int64  // it ends, at the latest, when it has added this much
}

// New returns an empty set. What is made of it stays within about twice limitBytes.
func New(limitBytes int64) *Set { return &Set{epoch: 1, generation: 1, limitBytes: limitBytes} }

// For returns the gaps for a reader with that clock, which are none if it has been set back.
func (s *Set) For(now int64) *Set {
	if now < s.now {
		return New(s.limitBytes)
	}
	return s
}

// Around returns the gap that key lies in, or else the stretch between the gaps.
func (s *Set) Around(key []byte) (r entry.Range, isGap bool) {
	f := s.ranges.At(key)
	return f.Range, f.Seq != 0
}

// With adds a range in which every key was dead at now, and joins it with the gaps that it overlaps.
func (s *Set) With(r entry.Range, now int64) *Set {
	next := s.withRoom()
	joined, counted := r, false
	for f := range next.ranges.Within(r) {
		if bytes.Compare(f.Start, joined.Start) < 0 {
			joined.Start = f.Start
		}
		if bytes.Compare(f.End, joined.End) > 0 {
			joined.End = f.End
		}
		counted = counted || f.Seq >= next.generation
	}
	if !counted {
		next.count(joined)
	}
	next.ranges = next.ranges.With(tombstone.Fragment{Range: keys.Clone(joined), Seq: next.epoch})
	next.now = max(next.now, now)
	return next
}

// Cut returns the set without a key. That is s itself if no gap has it.
func (s *Set) Cut(key []byte) *Set {
	if s.ranges.Empty() || s.ranges.At(key).Seq == 0 {
		return s
	}
	next, cut := s.withRoom(), keys.Only(key)
	next.ranges = next.ranges.Without(cut)
	next.count(cut)
	next.epoch++
	return next
}

func (s *Set) count(r entry.Range) { s.addedBytes += int64(nodeBytes + len(r.Start) + len(r.End)) }

// withRoom returns a copy that may gain a gap.
func (s *Set) withRoom() *Set {
	if s.addedBytes >= s.limitBytes {
		return s.Aged()
	}
	return new(*s)
}

// Aged begins a new generation.
func (s *Set) Aged() *Set {
	next := *s
	for f := range s.ranges.All() {
		if f.Seq < s.generation {
			next.ranges = next.ranges.Without(f.Range)
		}
	}
	next.epoch++
	next.generation, next.addedBytes = next.epoch, 0
	return &next
}

// Outside yields the parts of r that lie in no gap.
func (s *Set) Outside(r entry.Range) iter.Seq[entry.Range] { return s.outside(r, s.epoch) }

// MayHaveChanged yields parts of r, outside of which nothing was live in an earlier state of the set, or has been put since.
func (s *Set) MayHaveChanged(earlier *Set, r entry.Range) iter.Seq[entry.Range] {
	return func(yield func(entry.Range) bool) {
		for part := range earlier.Outside(r) {
			if !yield(part) {
				return
			}
		}
		if s.epoch == earlier.epoch {
			return
		}
		for f := range earlier.ranges.Within(r) {
			// A gap that has grown since a cut may have closed over it.
			for part := range s.outside(keys.Intersect(f.Range, r), earlier.epoch) {
				if !yield(part) {
					return
				}
			}
		}
	}
}

// outside is Outside for the gaps that last grew in that epoch, or before.
func (s *Set) outside(r entry.Range, epoch uint64) iter.Seq[entry.Range] {
	return func(yield func(entry.Range) bool) {
		rest := r
		for f := range s.ranges.Within(r) {
			if f.Seq > epoch {
				continue
			}
			if bytes.Compare(rest.Start, f.Start) < 0 && !yield(entry.Range{Start: rest.Start, End: f.Start}) {
				return
			}
			rest.Start = f.End
		}
		if !keys.Empty(rest) {
			yield(rest)
		}
	}
}
