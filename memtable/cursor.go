package memtable

import (
	"bytes"
	"sort"

	"github.com/google/btree"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/keys"
)

// prefetchDistance is how many keys ahead a walk in key order starts to load
// records, which lie in the order of writing.
const prefetchDistance = 12

// Cursors returns up to two cursors that together yield, for each key, the
// newest version whose number is at most seq. No key is in both. The keys and
// values are the table's own, as for Get.
func (t *Table) Cursors(seq uint64) []entry.Cursor {
	if t.Keys() == 0 {
		return nil
	}
	o := t.ordered(false)
	r := reader{arena: &t.arena, index: t.index.Load(), prefix: o.prefix, seq: seq}
	var cursors []entry.Cursor
	if len(o.sorted) > 0 {
		cursors = append(cursors, &arrayCursor{reader: r, items: o.sorted})
	}
	if o.recent != nil {
		cursors = append(cursors, &treeCursor{reader: r, tree: o.recent})
	}
	return cursors
}

// Bounds returns the smallest and largest key of a table that gets no more, or nil if it has none.
func (t *Table) Bounds() (smallest, largest []byte) {
	sorted := t.ordered(true).sorted
	if len(sorted) == 0 {
		return nil, nil
	}
	return t.arena.record(sorted[0].ref).key(), t.arena.record(sorted[len(sorted)-1].ref).key()
}

// Versions yields every version whose number is at most seq, of a table that gets no more.
func (t *Table) Versions(seq uint64) entry.Stream {
	items := t.ordered(true).sorted
	return &versions{arrayCursor: arrayCursor{reader{arena: &t.arena, index: t.index.Load(), seq: seq}, items, -1}}
}

// reader is what the cursors share.
type reader struct {
	arena  *arena
	index  *index
	prefix []byte
	seq    uint64
	record record
	entry  entry.Entry
}

// load reports whether a key has a visible version, and makes it the current entry.
func (r *reader) load(keyID uint32) bool {
	r.record = r.arena.visible(r.index.newestOf(keyID), r.seq)
	if r.record != nil {
		r.record.decode(&r.entry)
	}
	return r.record != nil
}

func (*reader) Err() error { return nil }
func (*reader) Close()     {}

type arrayCursor struct {
	reader
	items []item
	at    int
}

func (c *arrayCursor) search(key []byte) int {
	abbr := keys.AbbreviateAfter(c.prefix, key)
	return sort.Search(len(c.items), func(i int) bool {
		it := c.items[i]
		return it.abbr > abbr || it.abbr == abbr && bytes.Compare(c.arena.record(it.ref).key(), key) >= 0
	})
}

func (c *arrayCursor) Seek(key []byte) *entry.Entry {
	c.at = c.search(key) - 1
	return c.Next()
}

func (c *arrayCursor) SeekBefore(key []byte) *entry.Entry {
	c.at = len(c.items)
	if len(key) > 0 {
		c.at = c.search(key)
	}
	return c.Prev()
}

func (c *arrayCursor) Next() *entry.Entry { return c.move(1) }
func (c *arrayCursor) Prev() *entry.Entry { return c.move(-1) }

func (c *arrayCursor) move(step int) *entry.Entry {
	for c.at += step; uint(c.at) < uint(len(c.items)); c.at += step {
		if ahead := c.at + step*prefetchDistance; uint(ahead) < uint(len(c.items)) {
			cpu.Prefetch(&c.index.newest[c.items[ahead].keyID], 1)
			cpu.Prefetch(&c.arena.record(c.items[ahead].ref)[0], 3)
		}
		if c.load(c.items[c.at].keyID) {
			return &c.entry
		}
	}
	return nil
}

// versions is an arrayCursor that also walks down each key's older versions.
type versions struct{ arrayCursor }

func (v *versions) Next() *entry.Entry {
	if v.record != nil {
		if previous, _, _ := v.record.links(); previous != 0 {
			v.record = v.arena.record(previous)
			v.record.decode(&v.entry)
			return &v.entry
		}
		v.record = nil
	}
	return v.move(1)
}

// treeCursor takes items from the tree a few at a time, since the tree offers
// only callbacks.
type treeCursor struct {
	reader
	tree     *btree.BTreeG[treeItem]
	current  treeItem
	ahead    []treeItem // what comes next in the direction of travel
	backward bool
	buffer   [8]treeItem
}

func (c *treeCursor) pivot(key []byte) treeItem {
	return treeItem{abbr: keys.AbbreviateAfter(c.prefix, key), key: key}
}

func (c *treeCursor) Seek(key []byte) *entry.Entry {
	c.fill(c.pivot(key), false, true)
	return c.advance()
}

func (c *treeCursor) SeekBefore(key []byte) *entry.Entry {
	if len(key) == 0 {
		last, _ := c.tree.Max()
		c.fill(last, true, true)
	} else {
		c.fill(c.pivot(key), true, false)
	}
	return c.advance()
}

func (c *treeCursor) Next() *entry.Entry { return c.move(false) }
func (c *treeCursor) Prev() *entry.Entry { return c.move(true) }

func (c *treeCursor) move(backward bool) *entry.Entry {
	if backward != c.backward || len(c.ahead) == 0 {
		c.fill(c.current, backward, false)
	}
	return c.advance()
}

func (c *treeCursor) advance() *entry.Entry {
	for len(c.ahead) > 0 {
		c.current, c.ahead = c.ahead[0], c.ahead[1:]
		if c.load(c.current.keyID) {
			return &c.entry
		}
		if len(c.ahead) == 0 {
			c.fill(c.current, c.backward, false)
		}
	}
	return nil
}

func (c *treeCursor) fill(from treeItem, backward, inclusive bool) {
	c.ahead, c.backward = c.buffer[:0], backward
	take := func(it treeItem) bool {
		if inclusive || it.abbr != from.abbr || !bytes.Equal(it.key, from.key) {
			c.ahead = append(c.ahead, it)
		}
		return len(c.ahead) < len(c.buffer)
	}
	if backward {
		c.tree.DescendLessOrEqual(from, take)
	} else {
		c.tree.AscendGreaterOrEqual(from, take)
	}
}
