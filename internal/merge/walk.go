package merge

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
)

const (
	// After leapAfter dead entries in a row, a move looks for a gap to leap over. Fewer cost it nothing.
	leapAfter = 4
	// A walk of gapSteps is worth remembering.
	gapSteps = 16
)

// A Learner is told of each gap that an Iterator has had to walk.
type Learner interface {
	// Learn gets the range from the first dead key to just after the last, and must not keep it. It may replace the iterator's Gaps.
	Learn(gap entry.Range)
}

// A walk is one move's way over dead keys.
type walk struct {
	first, last []byte      // in the direction of travel
	clear       entry.Range // around last, and in no known gap
}

// leap notes that a walk has come to a dead key. If that lies in a gap, it moves every source out of the gap, and reports true.
func (it *Iterator) leap(key []byte, begins bool) bool {
	w := &it.walk
	if begins {
		w.first = append(w.first[:0], key...)
	}
	w.last = append(w.last[:0], key...)
	if !begins && w.clear.Contains(key) {
		return false
	}
	around, isGap := it.Gaps.Around(key)
	if !isGap {
		w.clear = around
		return false
	}
	w.clear = entry.Range{Start: around.End, End: around.End}
	if it.reachesBound(around) {
		it.heads = it.heads[:0]
	}
	for len(it.heads) > 0 && around.Contains(it.heads[0].entry.Key) {
		it.moveTopPast(around)
	}
	return true
}

// reachesBound reports whether the iterator's range has no key beyond a gap.
func (it *Iterator) reachesBound(gap entry.Range) bool {
	if it.backward() {
		return bytes.Compare(gap.Start, it.Bounds.Start) <= 0
	}
	return !it.Bounds.EndsAfter(gap.End)
}

// moveTopPast takes the top source to its first entry beyond a range.
func (it *Iterator) moveTopPast(r entry.Range) {
	edge := r.End
	if it.backward() {
		edge = r.Start
	}
	if len(edge) == 0 {
		it.moved(0, nil)
		return
	}
	it.moved(0, it.place(it.heads[0].source, edge))
}

// endWalk follows a move that took so many steps.
func (it *Iterator) endWalk(steps int) {
	if steps < gapSteps || it.err != nil || it.Learner == nil {
		return
	}
	smallest, largest := it.walk.first, it.walk.last
	if it.backward() {
		smallest, largest = largest, smallest
	}
	it.Learner.Learn(entry.Range{Start: smallest, End: append(largest, 0)})
}
