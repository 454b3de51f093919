package sstable

import (
	"slices"

	"github.com/tamisdb/tamis/entry"
)

const entryOverhead = 5 // roughly what a block adds to a key and value

// tally counts a table's entries as they are written, or read back.
type tally struct{ info Info }

func (t *tally) add(e *entry.Entry, newKey bool) {
	i, size := &t.info, int64(len(e.Key)+len(e.Value)+entryOverhead)
	if i.Entries == 0 {
		i.Smallest, i.MinSeq = slices.Clone(e.Key), e.Seq
	}
	i.Entries++
	i.RawBytes += size
	i.MinSeq, i.MaxSeq = min(i.MinSeq, e.Seq), max(i.MaxSeq, e.Seq)
	if newKey {
		i.Keys++
	}
	if e.Kind == entry.Delete {
		i.Tombstones++
	}
}
