package engine

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
)

// An iterator starts with the gaps of its moment. What it learns goes to itself, to
// its snapshot and, if it holds for the present too, to the store.

// currentWithGaps is current, with gaps that were the latest both before and after. So none was found later, or lacks a cut.
func (e *Engine) currentWithGaps() (*view, uint64, *gaps.Set) {
	for {
		known := e.Commits.Gaps()
		v, seq := e.current()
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
	if s != nil && s.ownPuts == it.ownPuts {
		s.gaps.CompareAndSwap(known, it.Gaps)
	}
	if s != nil && s.ahead || it.overlayTouches(gap) {
		return // the keys may be dead for no other reader
	}
	it.engine.Commits.AddGap(gap, it.at.Seq, it.at.Now, func(part entry.Range) bool {
		v := it.engine.view.Load()
		return v.Flushed > it.at.Seq || layersChanged(v.layers, part, it.at.Seq)
	})
}

func (it *Iterator) overlayTouches(r entry.Range) bool {
	for range it.overlay.Deletes.Within(r) {
		return true
	}
	return it.overlay.Table != nil && memtableChanged(it.overlay.Table, r, 0)
}

// NoteOwnPut must come before a scan's Overlay gains a put. The snapshot is then not safe for concurrent use.
func (s *Snapshot) NoteOwnPut(key []byte) {
	s.ownPuts++
	s.gaps.Store(s.gaps.Load().Cut(key))
}
