package txn

import (
	"bytes"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/keys"
)

// A Trail is the spans that one iterator has crossed.
type Trail struct {
	bounds      entry.Range
	spans       []span              // the iterator is in the last
	reservation *commit.Reservation // gains them, unless it is nil
}

// span is [start, end), or with open, all from start on.
type span struct {
	start, end []byte
	open       bool
}

// JumpTo starts a new span, for a seek to key or to just before it.
func (t *Trail) JumpTo(key []byte) {
	t.spans = append(t.spans, span{start: bytes.Clone(key), end: bytes.Clone(key)})
}

// JumpToLast starts a new span, for a move to the last entry that landed on e.
func (t *Trail) JumpToLast(e *entry.Entry) {
	last := span{open: true}
	if e != nil {
		last.start = bytes.Clone(e.Key)
	}
	t.spans = append(t.spans, last)
}

// Reach extends the span to where a move landed: on e or, if that is nil, off the end.
func (t *Trail) Reach(e *entry.Entry, backward bool) {
	s := &t.spans[len(t.spans)-1]
	switch {
	case e == nil && backward:
		s.start = s.start[:0]
	case e == nil:
		s.open = true
	case bytes.Compare(e.Key, s.start) < 0:
		s.start = append(s.start[:0], e.Key...)
	case !s.open && bytes.Compare(e.Key, s.end) >= 0:
		s.end = append(append(s.end[:0], e.Key...), 0)
	}
	if t.reservation == nil {
		return
	}
	if r, some := s.within(t.bounds); some {
		t.reservation.Add(r)
	}
}

func (s *span) within(bounds entry.Range) (r entry.Range, some bool) {
	r = entry.Range{Start: s.start, End: s.end}
	if s.open {
		r.End = nil
	} else if len(s.end) == 0 {
		return r, false
	}
	r = keys.Intersect(r, bounds)
	return r, !keys.Empty(r)
}

// spans returns all that the transaction's iterators have crossed, in order, and each key once.
func (tx *Tx) spans() []entry.Range {
	var all []entry.Range
	for _, t := range tx.trails {
		for i := range t.spans {
			if r, some := t.spans[i].within(t.bounds); some {
				all = append(all, r)
			}
		}
	}
	slices.SortFunc(all, func(a, b entry.Range) int { return bytes.Compare(a.Start, b.Start) })
	joined := all[:0]
	for _, r := range all {
		last := len(joined) - 1
		switch {
		case last < 0 || !joined[last].EndsAfter(r.Start):
			joined = append(joined, r)
		case !keys.Covers(joined[last], r):
			joined[last].End = r.End
		}
	}
	return joined
}
