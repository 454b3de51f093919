package engine

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/keys"
)

// Each seek leaps over a known gap, and records one that it had to walk.

// gapEntries is how many dead entries a seek must pass for the gap to be worth recording.
const gapEntries = 32

// Seek goes to the first entry at or after key.
func (it *Iterator) Seek(key []byte) *entry.Entry {
	if bytes.Compare(key, it.Bounds.Start) < 0 {
		key = it.Bounds.Start
	}
	known := it.gapAt(key, false)
	if known != nil {
		if len(known.End) == 0 {
			return it.Exhaust()
		}
		key = known.End
	}
	key, it.Skipped = it.Keep(key), 0
	e := it.Iterator.Seek(key)
	if it.Skipped >= gapEntries {
		walked := entry.Range{Start: key, End: it.Bounds.End}
		if e != nil {
			walked.End = e.Key
		}
		it.record(commit.Gap{Range: walked}, known)
	}
	return e
}

// SeekBefore goes to the last entry before key.
func (it *Iterator) SeekBefore(key []byte) *entry.Entry {
	switch {
	case len(key) == 0:
		return it.Iterator.SeekBefore(key)
	case it.Bounds.EndsAfter(key):
		return it.lastBefore(key)
	}
	return it.Last()
}

// Last goes to the last entry.
func (it *Iterator) Last() *entry.Entry { return it.lastBefore(it.Bounds.End) }

// lastBefore takes an empty end for open.
func (it *Iterator) lastBefore(end []byte) (e *entry.Entry) {
	known := it.gapAt(end, true)
	if known != nil {
		end = known.Start
	}
	end, it.Skipped = it.Keep(end), 0
	if known == nil && len(end) == 0 {
		e = it.Iterator.Last()
	} else {
		e = it.Iterator.SeekBefore(end)
	}
	if it.Skipped >= gapEntries {
		walked := entry.Range{Start: it.Bounds.Start, End: end}
		if e != nil {
			walked.Start = keys.After(e.Key)
		}
		it.record(commit.Gap{Range: walked, Backward: true}, known)
	}
	return e
}

func (it *Iterator) gapAt(key []byte, backward bool) *commit.Gap {
	gap := it.engine.Commits.Gaps.Find(key, backward, it.at.Seq, it.at.Now)
	if gap == nil || it.overlayHasKeyIn(gap.Range) {
		return nil
	}
	return gap
}

func (it *Iterator) overlayHasKeyIn(r entry.Range) bool {
	return it.overlay.Table != nil && memtableChanged(it.overlay.Table, r, 0)
}

// record keeps a gap, unless something may have been put in it since the iterator's moment.
func (it *Iterator) record(gap commit.Gap, base *commit.Gap) {
	if it.Err() != nil || it.overlayHasKeyIn(gap.Range) {
		return
	}
	for range it.overlay.Deletes.Within(gap.Range) {
		return // what it hides is dead for no other reader
	}
	gap.Seq, gap.Now = it.at.Seq, it.at.Now
	it.engine.Commits.Exclusively(func(lastSeq uint64) {
		v := it.engine.view.Load()
		if lastSeq == gap.Seq || v.Flushed <= gap.Seq && !layersChanged(v.layers, gap.Range, gap.Seq) {
			it.engine.Commits.Gaps.Add(gap, base)
		}
	})
}
