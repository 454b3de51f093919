package merge

import (
	"bytes"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/memtable"
)

// unseen is the version for a key that was first written after the reader's moment. It is dead, and hides nothing.
// A cursor that passed over such keys by itself might walk far beyond what the reader wants.
var unseen = entry.Version{Kind: entry.Delete}

// Visible narrows a cursor to one entry for each key: the newest whose number is at
// most seq, or else a tombstone with the number 0. It must be placed anew to change direction.
func Visible(c entry.Cursor, seq uint64) entry.Cursor { return &visible{Cursor: c, seq: seq} }

type visible struct {
	entry.Cursor
	seq   uint64
	saved entry.Entry  // has the current key
	at    *entry.Entry // where the cursor is: at that key, or past it
}

func (v *visible) Seek(key []byte) *entry.Entry {
	v.at = v.Cursor.Seek(key)
	return v.newestVisible()
}

func (v *visible) Next() *entry.Entry {
	for v.atSavedKey() {
		v.at = v.Cursor.Next()
	}
	return v.newestVisible()
}

func (v *visible) atSavedKey() bool { return v.at != nil && bytes.Equal(v.at.Key, v.saved.Key) }

func (v *visible) saveKey() {
	v.saved.Key, v.saved.Value, v.saved.Version = append(v.saved.Key[:0], v.at.Key...), v.saved.Value[:0], unseen
}

func (v *visible) newestVisible() *entry.Entry {
	if v.at == nil {
		return nil
	}
	v.saveKey()
	for v.at.Seq > v.seq {
		v.at = v.Cursor.Next()
		if !v.atSavedKey() {
			return v.savedUnlessFailed()
		}
	}
	return v.at
}

func (v *visible) savedUnlessFailed() *entry.Entry {
	if v.at == nil && v.Err() != nil { // the right version may lie in what could not be read
		return nil
	}
	return &v.saved
}

func (v *visible) SeekBefore(key []byte) *entry.Entry {
	v.at = v.Cursor.SeekBefore(key)
	return v.Prev()
}

// Prev meets a key's versions oldest first, so it goes past the one that it yields.
func (v *visible) Prev() *entry.Entry {
	if v.at == nil {
		return nil
	}
	v.saveKey()
	for ; v.atSavedKey(); v.at = v.Cursor.Prev() {
		if v.at.Seq <= v.seq {
			v.saved.Value, v.saved.Version = append(v.saved.Value[:0], v.at.Value...), v.at.Version
		}
	}
	return v.savedUnlessFailed()
}

// VisibleIn is Visible for the cursors of a memtable.
func VisibleIn(t *memtable.Table, seq uint64) []entry.Cursor {
	cursors := t.Cursors(entry.MaxSeq)
	for i, c := range cursors {
		cursors[i] = &earlier{Cursor: c, table: t, seq: seq}
	}
	return cursors
}

// earlier goes back from each key's newest version to that of seq.
type earlier struct {
	entry.Cursor
	table *memtable.Table
	seq   uint64
	older entry.Entry
}

func (c *earlier) Seek(key []byte) *entry.Entry       { return c.visible(c.Cursor.Seek(key)) }
func (c *earlier) SeekBefore(key []byte) *entry.Entry { return c.visible(c.Cursor.SeekBefore(key)) }
func (c *earlier) Next() *entry.Entry                 { return c.visible(c.Cursor.Next()) }
func (c *earlier) Prev() *entry.Entry                 { return c.visible(c.Cursor.Prev()) }

func (c *earlier) visible(newest *entry.Entry) *entry.Entry {
	if newest == nil || newest.Seq <= c.seq {
		return newest
	}
	value, version, found := c.table.Get(newest.Key, bloom.Hash(newest.Key), c.seq)
	if !found {
		version = unseen
	}
	c.older = entry.Entry{Key: newest.Key, Value: value, Version: version}
	return &c.older
}
