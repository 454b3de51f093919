package merge

import (
	"bytes"
	"math"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// Iterator yields the live entries that one reader sees in a range. Each move
// returns the entry that it lands on, or nil.
//
// After running off one end, it stays there, and a step back returns to that end's entry.
type Iterator struct {
	heap
	// Each source has at most one entry for a key, and all are visible.
	Sources []Source
	Bounds  entry.Range
	Deletes tombstone.Walker
	Now     int64
	Gaps    *gaps.Set // that hold for this reader
	Learner Learner   // may be nil

	state    state
	runnerUp uint64 // the least abbreviation of any source but the top one
	turnKey  []byte
	walk     walk
	headRoom [4]head
}

type state uint8

const (
	unplaced state = iota
	onEntry
	offEnd // the one that lies in the direction of travel
)

// Seek goes to the first entry at or after key.
func (it *Iterator) Seek(key []byte) *entry.Entry {
	if bytes.Compare(key, it.Bounds.Start) < 0 {
		key = it.Bounds.Start
	}
	return it.restart(key, false, it.Bounds.EndsAfter(key))
}

// SeekBefore goes to the last entry before key.
func (it *Iterator) SeekBefore(key []byte) *entry.Entry {
	if !it.Bounds.EndsAfter(key) {
		key = it.Bounds.End
	}
	return it.restart(key, true, bytes.Compare(key, it.Bounds.Start) > 0)
}

// Last goes to the last entry.
func (it *Iterator) Last() *entry.Entry {
	return it.restart(it.Bounds.End, true, !keys.Empty(it.Bounds))
}

func (it *Iterator) restart(key []byte, backward, possible bool) *entry.Entry {
	if it.heads == nil {
		it.heads = it.headRoom[:0]
	}
	sources := it.Sources
	if !possible {
		sources = nil
	}
	it.seek(sources, it.keep(key), backward)
	return it.settle()
}

// keep returns a key to seek to that stays as it is during the seek. The caller
// may have got it from the iterator, and then the first source to move would overwrite it.
func (it *Iterator) keep(key []byte) []byte {
	if it.state != onEntry {
		return key
	}
	it.turnKey = append(it.turnKey[:0], key...)
	return it.turnKey
}

// Unplaced reports whether the iterator has never moved.
func (it *Iterator) Unplaced() bool { return it.state == unplaced }

// Next goes to the following entry.
func (it *Iterator) Next() *entry.Entry {
	if it.state != onEntry || it.backward() {
		return it.turnForward()
	}
	if it.heads[0].abbr >= it.runnerUp {
		it.skipKey()
		return it.settle()
	}
	// Mostly one source has many entries in a row, and they are live.
	top := &it.heads[0]
	e := top.source.Cursor.Next()
	if e != nil && e.Kind == entry.Put && e.Expiry == 0 && len(it.Deletes.Stack) == 0 &&
		(len(it.Bounds.End) == 0 || bytes.Compare(e.Key, it.Bounds.End) < 0) { // EndsAfter would copy the range
		top.entry = e
		if len(it.heads) == 1 {
			return e
		}
		top.abbr = keys.Abbreviate(e.Key)
		if top.abbr < it.runnerUp {
			return e
		}
	}
	it.moved(0, e)
	return it.settle()
}

func (it *Iterator) turnForward() *entry.Entry {
	switch {
	case it.state == onEntry:
		return it.Seek(keys.After(it.heads[0].entry.Key))
	case it.state == unplaced || it.backward():
		return it.Seek(nil)
	}
	return nil
}

// Prev goes to the preceding entry.
func (it *Iterator) Prev() *entry.Entry {
	switch {
	case it.state == onEntry && it.backward():
		it.skipKey()
		return it.settle()
	case it.state == onEntry:
		return it.SeekBefore(it.heads[0].entry.Key)
	case it.state == unplaced || !it.backward():
		return it.Last()
	}
	return nil
}

func (it *Iterator) skipKey() {
	if it.dropShadowed(); it.err == nil {
		it.step(0)
	}
}

// settle moves on until the top entry is live, or out of bounds.
func (it *Iterator) settle() *entry.Entry {
	steps := 0
	for ; len(it.heads) > 0; steps++ {
		e := it.heads[0].entry
		if it.backward() && bytes.Compare(e.Key, it.Bounds.Start) < 0 || !it.backward() && !it.Bounds.EndsAfter(e.Key) {
			break
		}
		var over *tombstone.Fragment
		if len(it.Deletes.Stack) > 0 {
			over = it.Deletes.At(e.Key)
		}
		covered := over != nil && over.Seq > e.Seq
		switch {
		case !covered && e.Live(it.Now):
			it.state, it.runnerUp = onEntry, math.MaxUint64
			for i := 1; i < min(len(it.heads), 3); i++ {
				it.runnerUp = min(it.runnerUp, it.heads[i].abbr)
			}
			if steps > 0 {
				it.endWalk(steps)
			}
			return e
		case steps >= leapAfter && it.leap(e.Key, steps == leapAfter):
		case !covered:
			it.skipKey()
		case it.heads[0].source.MaxSeq < over.Seq: // so all that the source has under it is dead
			it.moveTopPast(over.Range)
		default:
			it.step(0)
		}
	}
	it.state = offEnd
	it.endWalk(steps)
	return nil
}

// Fail stops the iterator with an error.
func (it *Iterator) Fail(err error) { it.err, it.heads, it.state = err, it.heads[:0], offEnd }

// Err returns the error that stopped the iterator, if one did. It stays stopped.
func (it *Iterator) Err() error { return it.err }

// Close closes the sources.
func (it *Iterator) Close() { closeAll(it.Sources) }
