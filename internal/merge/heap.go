// Package merge turns many sorted sources into one: every version, for
// compaction, or what one reader sees, for iterators.
package merge

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
)

// Source is a cursor, and the highest sequence number in it.
type Source struct {
	Cursor entry.Cursor
	MaxSeq uint64
}

type head struct {
	abbr   uint64 // inverted when going backward
	entry  *entry.Entry
	source *Source
}

// heap orders the sources that have a current entry: by key in the direction of
// travel, and equal keys newest first.
type heap struct {
	heads  []head
	invert uint64 // all ones when going backward
	err    error
}

func (h *heap) backward() bool { return h.invert != 0 }

func (h *heap) before(a, b *head) bool {
	if a.abbr != b.abbr {
		return a.abbr < b.abbr
	}
	return h.beforeByKey(a.entry, b.entry)
}

func (h *heap) beforeByKey(a, b *entry.Entry) bool {
	if order := bytes.Compare(a.Key, b.Key); order != 0 {
		return order < 0 != h.backward()
	}
	return a.Seq > b.Seq || a.Seq == b.Seq && b.Version == unseen && a.Version != unseen // old entries have the number 0 too
}

// seek places every source: at or after key, or going backward, before it.
func (h *heap) seek(sources []Source, key []byte, backward bool) {
	h.heads, h.invert = h.heads[:0], 0
	if backward {
		h.invert = ^h.invert
	}
	for i := 0; i < len(sources) && h.err == nil; i++ {
		s := &sources[i]
		if e := h.place(s, key); e != nil {
			h.heads = append(h.heads, head{keys.Abbreviate(e.Key) ^ h.invert, e, s})
		} else {
			h.check(s)
		}
	}
	for i := len(h.heads)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}

func (h *heap) place(s *Source, key []byte) *entry.Entry {
	if h.backward() {
		return s.Cursor.SeekBefore(key)
	}
	return s.Cursor.Seek(key)
}

// check empties the heap if a source failed: going on without it could show an old version.
func (h *heap) check(s *Source) {
	if h.err = s.Cursor.Err(); h.err != nil {
		h.heads = h.heads[:0]
	}
}

// step moves the source at i on by one entry.
func (h *heap) step(i int) {
	if c := h.heads[i].source.Cursor; h.backward() {
		h.moved(i, c.Prev())
	} else {
		h.moved(i, c.Next())
	}
}

// moved takes the new entry of the source at i, which is the top or a child of it.
func (h *heap) moved(i int, e *entry.Entry) {
	if at := &h.heads[i]; e != nil {
		at.entry, at.abbr = e, keys.Abbreviate(e.Key)^h.invert
	} else {
		ended, last := at.source, len(h.heads)-1
		*at, h.heads = h.heads[last], h.heads[:last]
		h.check(ended)
	}
	h.sink(i)
}

func (h *heap) sink(i int) {
	heads := h.heads
	for child := 2*i + 1; child < len(heads); i, child = child, 2*child+1 {
		if child+1 < len(heads) && h.before(&heads[child+1], &heads[child]) {
			child++
		}
		if !h.before(&heads[child], &heads[i]) {
			return
		}
		heads[i], heads[child] = heads[child], heads[i]
	}
}

// dropShadowed moves all other sources past the top's key.
func (h *heap) dropShadowed() {
	for i := 1; i < min(len(h.heads), 3); {
		if top, other := &h.heads[0], &h.heads[i]; top.abbr == other.abbr && bytes.Equal(top.entry.Key, other.entry.Key) {
			h.step(i)
			i = 1
		} else {
			i++
		}
	}
}

// Stream yields every entry of its sources that lies in a range.
type Stream struct {
	heap
	sources []Source
	bounds  entry.Range
	started bool
}

// NewStream merges cursors, and closes them on Close.
func NewStream(cursors []entry.Cursor, bounds entry.Range) *Stream {
	s := &Stream{bounds: bounds}
	for _, c := range cursors {
		s.sources = append(s.sources, Source{Cursor: c})
	}
	return s
}

// Next implements entry.Stream.
func (s *Stream) Next() *entry.Entry {
	if !s.started {
		s.started = true
		s.seek(s.sources, s.bounds.Start, false)
	} else if len(s.heads) > 0 {
		s.moved(0, s.heads[0].source.Cursor.Next())
	}
	if len(s.heads) == 0 || !s.bounds.EndsAfter(s.heads[0].entry.Key) {
		return nil
	}
	return s.heads[0].entry
}

// Err implements entry.Stream.
func (s *Stream) Err() error { return s.err }

// Close closes the cursors.
func (s *Stream) Close() { closeAll(s.sources) }

func closeAll(sources []Source) {
	for _, s := range sources {
		s.Cursor.Close()
	}
}
