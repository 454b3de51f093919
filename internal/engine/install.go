package engine

import (
	"bytes"
	"slices"

	"github.com/tamisdb/tamis/internal/tombstone"
)

// An edit is one atomic change of the store's files.
type edit struct {
	removed []*table
	added   []*table // new, or also in removed if it only moves
	level   int      // of added

	flushed  *layer // the oldest layer, which added now holds
	activate *layer // a new active layer, when there is no other
}

// install writes the manifest that an edit leads to, and then shows it to
// readers. After an error nothing has changed in memory, no file that either
// manifest names is deleted, and writes are refused until the store has resumed.
func (e *Engine) install(ed *edit) error {
	e.installMu.Lock()
	defer e.installMu.Unlock()
	v := e.view.Load()
	if ed.flushed != nil && !e.staysClear(v, ed.added) {
		ed.level = 0
	}
	next := v.apply(ed)
	next.retireRanges(e.horizon(next.flushed).oldest())

	m := next.manifest()
	m.StoreID, m.NextID, m.Log = e.storeID, e.lastID.Load()+1, ed.firstLog(v)
	m.Options, m.Unknown = e.recorded, e.unknown
	if _, err := e.dir.WriteManifest(m); err != nil {
		e.update(func() { e.doubt(ed) })
		e.fail(err)
		return err
	}

	e.update(func() {
		now := e.view.Load() // it may have a newer layer by now
		layers := now.layers
		if ed.flushed != nil {
			layers = slices.Clone(layers[:len(layers)-1]) // a copy, or the old array would keep the memtable alive
		}
		if ed.activate != nil {
			layers = []layer{*ed.activate}
		}
		e.view.Store(newView(next, layers, max(now.seq, next.flushed)))
		e.discard(ed, next.number)
		e.epoch++
	})
	e.rebalance()
	return nil
}

// firstLog returns the oldest log that is still needed after the edit, or 0.
func (ed *edit) firstLog(v *view) uint64 {
	oldest := len(v.layers) - 1
	switch {
	case ed.activate != nil:
		return ed.activate.logID
	case ed.flushed != nil:
		oldest--
	}
	if oldest < 0 {
		return 0
	}
	return v.layers[oldest].logID
}

// staysClear reports whether flushed tables overlap no table, nor what a compaction is writing.
func (e *Engine) staysClear(v *view, flushed []*table) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range flushed {
		if e.compacting != nil && e.compacting.Touches(t.Smallest, t.Largest) {
			return false
		}
		for other := range v.tables() {
			if other.Overlaps(&t.Table) {
				return false
			}
		}
	}
	return true
}

func (ver *version) apply(ed *edit) *version {
	next := &version{number: ver.number + 1, flushed: ver.flushed, ranges: ver.ranges}
	for level, tables := range ver.levels {
		next.levels[level] = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return slices.Contains(ed.removed, t) })
	}
	for _, t := range ed.added {
		if !slices.Contains(ed.removed, t) {
			t.born = next.number
		}
	}
	next.levels[ed.level] = slices.Concat(ed.added, next.levels[ed.level])
	if ed.level > 0 {
		slices.SortFunc(next.levels[ed.level], func(a, b *table) int { return bytes.Compare(a.Smallest, b.Smallest) })
	}
	if ed.flushed != nil {
		next.flushed, next.ranges = ed.flushed.Seq, next.ranges.Under(ed.flushed.Deletes)
	}
	next.makeRuns()
	return next
}

// retireRanges drops the range deletes that have been applied to all they
// overlap. It keeps those after oldestReader, with which a transaction may conflict.
func (ver *version) retireRanges(oldestReader uint64) {
	var kept []tombstone.Fragment
	all := 0
	for f := range ver.ranges.All() {
		if all++; f.Seq > oldestReader || ver.pending(f) {
			kept = append(kept, f)
		}
	}
	if len(kept) < all {
		ver.ranges = tombstone.Set{}
		for _, f := range kept {
			ver.ranges = ver.ranges.With(f)
		}
	}
}

// pending reports whether some table may still hold an entry that f covers.
func (ver *version) pending(f tombstone.Fragment) bool {
	for i := range ver.runs {
		for _, t := range ver.runs[i].within(f.Range) {
			if t.AppliedSeq < f.Seq {
				return true
			}
		}
	}
	return false
}
