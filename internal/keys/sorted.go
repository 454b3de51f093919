package keys

import (
	"bytes"
	"math/bits"
	"slices"
)

// groupKeys abbreviations fill one cache line.
const groupKeys = 8

// Sorted is an immutable ascending list of keys. A search reads flat arrays
// of abbreviations, and whole keys only where those tie.
type Sorted struct {
	prefix []byte
	abbrs  []uint64
	// Each tier has the last of each whole group in the one below, and abbrs is
	// below the last. So a long list costs a cache line for each tier, where a
	// binary search would load three.
	tiers [][]uint64
	ends  []int
	data  []byte
}

// Add appends a key, which must not be below the last. Call Seal after the last one.
func (s *Sorted) Add(key []byte) {
	s.data = append(s.data, key...)
	s.ends = append(s.ends, len(s.data))
}

// Seal makes the list ready for Search.
func (s *Sorted) Seal() {
	n := len(s.ends)
	if n == 0 {
		return
	}
	// Drop the spare capacity that append left.
	s.data, s.ends = bytes.Clone(s.data), append([]int(nil), s.ends...)
	s.prefix = s.data[:Shared(s.Key(0), s.Key(n-1))]
	s.abbrs = make([]uint64, n)
	for i := range n {
		s.abbrs[i] = AbbreviateAfter(s.prefix, s.Key(i))
	}
	for below := s.abbrs; len(below) > groupKeys*groupKeys; below = s.tiers[0] {
		tier := make([]uint64, len(below)/groupKeys)
		for i := range tier {
			tier[i] = below[(i+1)*groupKeys-1]
		}
		s.tiers = slices.Insert(s.tiers, 0, tier)
	}
}

// Key returns the key at position i.
func (s *Sorted) Key(i int) []byte {
	if i == 0 {
		return s.data[:s.ends[0]]
	}
	return s.data[s.ends[i-1]:s.ends[i]]
}

// Search returns the position of the first key at or after key, and whether it is key itself.
func (s *Sorted) Search(key []byte) (int, bool) { return s.SearchNear(s.Narrow(key), key) }

// A Vicinity is the few positions, from First on, at which a search will probably end.
type Vicinity struct {
	First int
	width int
	abbr  uint64
}

// Narrow is the first half of Search, which reads little memory. Before the second, the
// caller can start to load the items that it keeps by position.
func (s *Sorted) Narrow(key []byte) Vicinity {
	abbr := AbbreviateAfter(s.prefix, key)
	low, width := 0, groupKeys*groupKeys
	for _, tier := range s.tiers {
		low, width = groupKeys*(low+lowerBound(tier[low:min(low+width, len(tier))], abbr)), groupKeys
	}
	return Vicinity{low, width, abbr}
}

// SearchNear is the second half of Search.
func (s *Sorted) SearchNear(v Vicinity, key []byte) (int, bool) {
	low, abbr := v.First, v.abbr
	low += lowerBound(s.abbrs[low:min(low+v.width, len(s.abbrs))], abbr)
	if low == len(s.abbrs) || s.abbrs[low] != abbr {
		return low, false
	}
	high := low + 1
	for step := 1; high < len(s.abbrs) && s.abbrs[high] == abbr; step *= 2 {
		high = min(high+step, len(s.abbrs))
	}
	for low < high {
		if middle := int(uint(low+high) / 2); bytes.Compare(s.Key(middle), key) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(s.abbrs) && bytes.Equal(s.Key(low), key)
}

// lowerBound is a binary search with no branch for the processor to mispredict.
func lowerBound(sorted []uint64, x uint64) int {
	if len(sorted) == 0 {
		return 0
	}
	low := 0
	for n := len(sorted); n > 1; n -= n / 2 {
		_, below := bits.Sub64(sorted[low+n/2-1], x, 0)
		low += n / 2 & -int(below)
	}
	_, below := bits.Sub64(sorted[low], x, 0)
	return low + int(below)
}
