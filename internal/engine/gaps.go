package engine

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/keys"
)

// An iterator starts with the gaps of its moment. What it learns goes to itself, to
// its snapshot and, if it holds for the present too, to the store.

// viewWithGaps is viewFor, with gaps that were the latest both before and after. So none was found later, or lacks a cut.
func (e *Engine) viewWithGaps(at *Snapshot) (*view, uint64, *gaps.Set) {
	for {
		known := e.Commits.Gaps()
		v, seq := e.viewFor(at)
		if v.gaps != nil {
			return v, seq, v.gaps.Load()
		}
		if known == e.Commits.Gaps() {
			return v, seq, known
		}
	}
}

// Learn implements merge.Learner.
func (it *Iterator) Learn(gap entry.Range) {
	known := it.Gaps
	it.Gaps = known.With(gap, it.at.Now)
	s := it.snapshot
	if s != nil && s.ownPuts == it.ownPuts && !s.gaps.CompareAndSwap(known, it.Gaps) {
		s.gaps.Store(s.gaps.Load().With(gap, it.at.Now)) // to lose another iterator's gap only costs time
	}
	if s != nil && s.ahead {
		return // the deletes may yet fail
	}
	front, back := it.beyondOverlay(gap)
	it.tellStore(front)
	if !bytes.Equal(front.End, gap.End) {
		it.tellStore(back)
	}
}

func (it *Iterator) tellStore(gap entry.Range) {
	if bytes.Compare(gap.Start, gap.End) >= 0 {
		return
	}
	if own := it.pin.view.gaps; own != nil {
		own.Store(own.Load().With(gap, it.at.Now))
		return
	}
	it.engine.Commits.AddGap(gap, it.at.Seq, it.at.Now, func(part entry.Range) bool {
		v := it.engine.view.Load()
		return v.Flushed > it.at.Seq || layersChanged(v.layers, part, it.at.Seq)
	})
}

// beyondOverlay returns the parts of a gap before the overlay's first write in it, and after its
// last. What lies between may be dead for no other reader. Here an empty end is not open.
func (it *Iterator) beyondOverlay(gap entry.Range) (front, back entry.Range) {
	front, back = gap, gap
	if it.overlay.Table == nil {
		return front, back
	}
	first, last := it.overlay.Deletes.At(gap.Start), it.overlay.Deletes.At(gap.End[:len(gap.End)-1])
	front, back = keys.Intersect(gap, first.Range), keys.Intersect(gap, last.Range)
	if first.Seq != 0 {
		front.End = front.Start
	}
	if last.Seq != 0 {
		back.Start = back.End
	}
	for _, c := range it.overlay.Table.Cursors(it.overlay.Seq) {
		if e := c.Seek(gap.Start); e != nil && bytes.Compare(e.Key, front.End) < 0 {
			front.End = e.Key
		}
		if e := c.SeekBefore(gap.End); e != nil && bytes.Compare(e.Key, back.Start) >= 0 {
			back.Start = keys.After(e.Key)
		}
	}
	return front, back
}

// NoteOwnPut must come before a scan's Overlay gains a put. The snapshot is then not safe for concurrent use.
func (s *Snapshot) NoteOwnPut(key []byte) {
	s.ownPuts++
	s.gaps.Store(s.gaps.Load().Cut(key))
}
