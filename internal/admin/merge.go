package admin

import (
	"bytes"

	"github.com/tamisdb/tamis/compaction"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/merge"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// newest merges a range of the streams into each key's newest entry, with number
// 0, if it is live at now and no newer range delete covers it.
func newest(streams []entry.Stream, bounds entry.Range, deletes tombstone.Set, now int64) entry.Stream {
	var cursors []entry.Cursor
	for _, s := range streams {
		cursors = append(cursors, &forward{s})
	}
	readers := []compaction.Reader{{Seq: entry.MaxSeq, DeletedBelow: deletedBelow(deletes)}}
	return compaction.Survivors(merge.NewStream(cursors, bounds), compaction.Rules{Readers: readers, Now: now, Bottom: true, ZeroSeq: true})
}

// deletedBelow returns what a compaction.Reader takes.
func deletedBelow(deletes tombstone.Set) func(key []byte) uint64 {
	if deletes.Empty() {
		return nil
	}
	walker := tombstone.Walker{Stack: tombstone.Stack{deletes}}
	return func(key []byte) uint64 { return walker.At(key).Seq }
}

// forward lets a stream into a merge that seeks once, and never turns back.
type forward struct{ entry.Stream }

func (f *forward) Seek(key []byte) *entry.Entry {
	e := f.Next()
	for e != nil && bytes.Compare(e.Key, key) < 0 {
		e = f.Next()
	}
	return e
}

func (*forward) SeekBefore([]byte) *entry.Entry { panic("admin: a forward cursor was turned back") }
func (f *forward) Prev() *entry.Entry           { return f.SeekBefore(nil) }
func (*forward) Close()                         {}
