package version

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/sstable"
)

// Cursor is an entry.Cursor over some of a run's tables, with one open at a time.
type Cursor struct {
	table sstable.Cursor
	at    int // the position of the open table, or -1

	run      Run
	from, to int
	cached   bool
}

// Reset makes c a cursor over the tables of a run from one position up to another.
func (c *Cursor) Reset(run Run, from, to int, cached bool) {
	c.run, c.at, c.from, c.to, c.cached = run, -1, from, to, cached
}

// Seek implements entry.Cursor.
func (c *Cursor) Seek(key []byte) *entry.Entry {
	return c.onward(max(c.run.FirstFrom(key), c.from), key)
}

// SeekBefore implements entry.Cursor.
func (c *Cursor) SeekBefore(key []byte) *entry.Entry {
	if len(key) == 0 {
		return c.back(c.to-1, nil)
	}
	return c.back(min(c.run.countBefore(key, false), c.to)-1, key)
}

// Next implements entry.Cursor.
func (c *Cursor) Next() *entry.Entry {
	if e := c.table.Next(); e != nil {
		return e
	}
	return c.onward(c.at+1, nil)
}

// Prev implements entry.Cursor.
func (c *Cursor) Prev() *entry.Entry {
	if e := c.table.Prev(); e != nil {
		return e
	}
	return c.back(c.at-1, nil)
}

func (c *Cursor) onward(at int, key []byte) *entry.Entry {
	if !c.open(at) {
		return nil
	}
	return c.table.Seek(key)
}

func (c *Cursor) back(at int, key []byte) *entry.Entry {
	if !c.open(at) {
		return nil
	}
	return c.table.SeekBefore(key)
}

func (c *Cursor) open(at int) bool {
	if c.Err() != nil || at < c.from || at >= c.to {
		return false
	}
	if at != c.at {
		c.at = at
		c.table.Reset(c.run.At(at).Reader, c.cached)
	}
	return true
}

// Err implements entry.Cursor.
func (c *Cursor) Err() error { return c.table.Err() }

// Failed returns the table that Err comes from, or nil.
func (c *Cursor) Failed() *Table {
	if c.Err() == nil {
		return nil
	}
	return c.run.At(c.at)
}

// Close leaves c ready for Reset.
func (c *Cursor) Close() {
	c.table.Reset(nil, false)
	c.run = Run{}
}
