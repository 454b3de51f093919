package engine

import (
	"cmp"
	"slices"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/memtable"
	"github.com/tamisdb/tamis/sstable"
)

// A Watch finds the writes after some moment in two parts, so that no file is read
// while writers wait: those in tables at its start, and all later ones in memory.
//
// It keeps no list of writes, and reads the store instead. So its part in tables
// is right only if a TransactionSnapshot holds that moment.
type Watch struct {
	engine *Engine
	pin    pin
	since  uint64
}

// Watch starts one on the writes after since. It keeps that many of the memtables
// that are begun from now on, even once they are flushed. Close it afterwards.
func (e *Engine) Watch(since uint64, laterMemtables int) *Watch {
	w := &Watch{engine: e, since: since}
	w.pin.room = laterMemtables
	e.pin(&w.pin, filesPin, nil)
	return w
}

// Close lets go of the store's files and memtables.
func (w *Watch) Close() { w.engine.unpin(&w.pin) }

// InTables returns the writes that were flushed at the watch's start, and false if there are none.
func (w *Watch) InTables() (Changes, bool) {
	v := w.pin.view
	return Changes{engine: w.engine, since: w.since, runs: v.runs}, v.Flushed > w.since
}

// InMemory returns all the others, visible yet or not, for commit.Write.Validate. It
// reports false if more has been flushed meanwhile than the watch has kept.
func (w *Watch) InMemory(pending tombstone.Set) (Changes, bool) {
	changes, _ := w.engine.Unflushed(w.since, pending)
	first := w.pin.view.layers
	if len(first) == 0 { // the store was about to resume
		return changes, false
	}
	if hasLayer(changes.layers, &first[len(first)-1]) { // nothing was flushed
		return changes, true
	}
	layers := slices.Concat(changes.layers, w.pin.laterLayers(), first)
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(b.logID, a.logID) })
	changes.layers = slices.CompactFunc(layers, func(a, b layer) bool { return a.logID == b.logID })
	return changes, continueFrom(changes.layers, first[0].logID)
}

// continueFrom reports whether no layer is missing after the one with that log. It is among them, and the newest is first.
func continueFrom(layers []layer, logID uint64) bool {
	for i := 0; layers[i].logID != logID; i++ {
		if layers[i].previousLogID != layers[i+1].logID {
			return false
		}
	}
	return true
}

// Unflushed returns the writes after since that are in memory, visible yet or not, and
// whether that is all of them. It is for commit.Write.Validate, which gives pending.
func (e *Engine) Unflushed(since uint64, pending tombstone.Set) (changes Changes, all bool) {
	v := e.view.Load()
	deletes := tombstone.Stack{}.Over(pending).Over(v.deletes...)
	return Changes{engine: e, since: since, deletes: deletes, layers: v.layers}, v.Flushed <= since
}

// Changes is some of the writes after a moment.
type Changes struct {
	engine  *Engine
	since   uint64
	deletes tombstone.Stack
	layers  []layer
	runs    []version.Run
}

// Key reports whether key was written.
func (c *Changes) Key(key []byte) (bool, error) {
	hash := bloom.Hash(key)
	if c.deletes.NewestOver(key) > c.since {
		return true, nil
	}
	for i := range c.layers {
		_, newest, found := c.layers[i].Table.Get(key, hash, entry.MaxSeq)
		if found {
			return newest.Seq > c.since, nil
		}
	}
	for _, run := range c.runs {
		t := run.Find(key)
		if t != nil && t.MaxSeq > c.since {
			lookup := sstable.Lookup{Hash: hash, MaxSeq: entry.MaxSeq}
			if _, _, err := searchTable(t, nil, key, &lookup); lookup.Found || err != nil {
				return lookup.Version.Seq > c.since, err
			}
		}
	}
	return false, nil
}

// LastInMemory returns the last write of key, if there is one in the layers. A range delete counts as a Delete.
func (c *Changes) LastInMemory(key []byte) (value []byte, last entry.Version, written bool) {
	last = entry.Version{Seq: c.deletes.NewestOver(key), Kind: entry.Delete}
	hash := bloom.Hash(key)
	for i := range c.layers {
		stored, newest, found := c.layers[i].Table.Get(key, hash, entry.MaxSeq)
		if found && newest.Seq > last.Seq {
			value, last = stored, newest
		}
		if found {
			break
		}
	}
	return value, last, last.Seq > c.since
}

// Range reports whether any key in r was written. It may overlook the deletion of a key in the gaps that held at the moment.
func (c *Changes) Range(r entry.Range, then *gaps.Set) (bool, error) {
	for part := range c.engine.Commits.Gaps().MayHaveChanged(then, r) {
		if changed, err := c.anyIn(part); changed || err != nil {
			return changed, err
		}
	}
	return false, nil
}

func (c *Changes) anyIn(r entry.Range) (bool, error) {
	if c.deletes.NewerThan(c.since, r) || layersChanged(c.layers, r, c.since) {
		return true, nil
	}
	for _, run := range c.runs {
		for t := range run.Tables(run.Within(r)) {
			if t.MaxSeq <= c.since {
				continue
			}
			changed, err := holdsNewer(t.Reader.Cursor(), r, c.since)
			if changed || err != nil {
				return changed, err
			}
		}
	}
	return false, nil
}

func layersChanged(layers []layer, r entry.Range, since uint64) bool {
	for i := range layers {
		l := &layers[i]
		if (!l.frozen || l.Seq > since) && memtableChanged(l.Table, r, since) {
			return true
		}
	}
	return false
}

func memtableChanged(t *memtable.Table, r entry.Range, since uint64) bool {
	for _, cursor := range t.Cursors(entry.MaxSeq) {
		changed, _ := holdsNewer(cursor, r, since)
		if changed { // memory cannot fail
			return true
		}
	}
	return false
}

func holdsNewer(c entry.Cursor, r entry.Range, since uint64) (bool, error) {
	defer c.Close()
	for e := c.Seek(r.Start); e != nil && r.EndsAfter(e.Key); e = c.Next() {
		if e.Seq > since {
			return true, nil
		}
	}
	return false, c.Err()
}
