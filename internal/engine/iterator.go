package engine

import (
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/merge"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// Iterator reads a range of one state of the store, until Close.
type Iterator struct {
	merge.Iterator
	engine     *Engine
	pin        pin
	at         version.Moment
	snapshot   *Snapshot    // or nil
	ownPuts    uint64       // of the snapshot, at the start
	overlay    commit.Layer // its Table is nil if there is none
	boundsRoom []byte
	runCursors []version.Cursor
	uncached   bool
	large      *largeValues
}

// Scan is the options of an Iterator.
type Scan struct {
	At *Snapshot // nil: the present
	// Overlay, if not nil, holds writes that are newer than all in the store.
	Overlay *commit.Layer
	// Uncached keeps the scan out of the block cache.
	Uncached bool
}

// Iter opens an iterator in it, which must be zero or closed. After an error it needs no Close.
func (e *Engine) Iter(it *Iterator, bounds entry.Range, scan Scan) error {
	if !e.upkeep.scanned.Load() {
		e.upkeep.scanned.Store(true)
	}
	e.pin(&it.pin, filesPin, scan.At)
	it.engine, it.at, it.uncached = e, it.pin.Moment, scan.Uncached
	it.Gaps, it.Learner = it.pin.gaps, it
	if s := scan.At; s != nil {
		it.snapshot, it.at, it.Gaps, it.ownPuts = s, s.pin.Moment, s.gaps.Load(), s.ownPuts
	}
	it.boundsRoom = append(append(it.boundsRoom[:0], bounds.Start...), bounds.End...)
	it.Bounds = entry.Range{Start: it.boundsRoom[:len(bounds.Start)], End: it.boundsRoom[len(bounds.Start):]}
	it.Now, it.Deletes.Stack = it.at.Now, it.at.Deletes
	o := scan.Overlay
	if o != nil {
		it.addMemtable(o.Table.Cursors(o.Seq), o.Seq)
		it.overlay, it.Deletes.Stack = *o, tombstone.Stack{}.Over(o.Deletes).Over(it.at.Deletes...)
	}
	err := e.readable(scan.At) // after the pin, so that the view has what the snapshot sees
	if err == nil {
		err = it.addSources(it.pin.view)
	}
	if err != nil {
		it.Close()
	}
	return err
}

func (it *Iterator) addMemtable(cursors []entry.Cursor, maxSeq uint64) {
	for _, c := range cursors {
		it.Sources = append(it.Sources, merge.Source{Cursor: c, MaxSeq: maxSeq})
	}
}

func (it *Iterator) addSources(v *view) error {
	seq := it.at.Seq
	for i := range v.layers {
		l, maxSeq, lastSeq := &v.layers[i], seq, it.pin.Seq
		if l.frozen {
			maxSeq, lastSeq = min(seq, l.Seq), l.Seq
		}
		if i == 0 && v.gaps != nil && v != it.engine.view.Load() { // a Refresh may have added to it
			lastSeq = entry.MaxSeq
		}
		switch {
		case l.after >= seq:
		case lastSeq > seq:
			it.addMemtable(merge.VisibleIn(l.Table, seq), maxSeq)
		default:
			it.addMemtable(l.Table.Cursors(seq), maxSeq)
		}
	}
	it.runCursors = slices.Grow(it.runCursors, len(v.runs))[:len(v.runs)]
	for i, run := range v.runs {
		from, to := run.Within(it.Bounds)
		wanted, err := it.mayHold(run, from, to)
		if err != nil {
			return err
		}
		if !wanted {
			continue
		}
		c, totals := &it.runCursors[i], run.Totals()
		c.Reset(run, from, to, !it.uncached)
		source := merge.Source{Cursor: c, MaxSeq: totals.MaxSeq}
		if totals.ManyVersions || totals.MaxSeq > seq {
			source.Cursor = merge.Visible(c, seq)
		}
		it.Sources = append(it.Sources, source)
	}
	return nil
}

// mayHold reports whether some tables of a run may hold a key of the scan. It asks the prefix
// filter, if the scan stays inside one prefix. Two tables can both overlap such a scan only if both hold the prefix.
func (it *Iterator) mayHold(run version.Run, from, to int) (bool, error) {
	if to-from != 1 {
		return from < to, nil
	}
	t := run.At(from)
	if !t.AsksFilter || t.Filter.PrefixLen == 0 {
		return true, nil
	}
	prefix, ok := keys.SolePrefix(it.Bounds, bucket.PrefixLen(it.Bounds.Start)+t.Filter.PrefixLen)
	if !ok {
		prefix, ok = keys.SolePrefix(it.Bounds, t.Filter.PrefixLen)
	}
	if !ok {
		return true, nil
	}
	maybe, err := t.Reader.MayContainPrefix(prefix)
	if !maybe {
		it.engine.reads.stripe(nil).prefixSkips.Add(1)
	}
	return maybe, err
}

// Close must be called once. It forgets Err, and keeps only its own memory, for the next Iter.
func (it *Iterator) Close() {
	it.Iterator.Close()
	it.large.close()
	it.engine.unpin(&it.pin)
	clear(it.Sources)
	*it = Iterator{Iterator: merge.Iterator{Sources: it.Sources[:0]}, runCursors: it.runCursors[:0], boundsRoom: it.boundsRoom, large: it.large}
}
