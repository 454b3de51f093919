package commit

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
)

// maxGaps bounds what each put must look through.
const maxGaps = 64

// A Gap is a range in which an iterator found only dead entries, and in which
// nothing has been put since. Readers from Seq and Now on may leap over it.
// That keeps seeks to the head of a queue fast until compaction catches up.
type Gap struct {
	entry.Range
	Seq      uint64
	Now      int64
	Backward bool // it was walked from its end

	base *Gap // what it extends, for readers that are a little older
}

// Gaps is the gaps found last. Only the admitted writer changes it, or Pipeline.Exclusively.
type Gaps struct {
	list   atomic.Pointer[[]*Gap]
	agedAt uint64
}

// age drops the gaps that have not grown since the last call, so that puts do not look through them for ever.
func (g *Gaps) age(seq uint64) {
	kept := slices.DeleteFunc(slices.Clone(g.all()), func(gap *Gap) bool { return gap.Seq < g.agedAt })
	g.list.Store(&kept)
	g.agedAt = seq
}

func (g *Gaps) all() []*Gap {
	list := g.list.Load()
	if list == nil {
		return nil
	}
	return *list
}

// Find returns a gap that holds for a reader, or nil: one around key or, going
// backward, just before it. There, an empty key is the end of all keys. The
// reader must have fixed its seq before the call.
func (g *Gaps) Find(key []byte, backward bool, seq uint64, now int64) *Gap {
	for _, gap := range g.all() {
		for ; gap != nil && gap.Backward == backward && gap.liesAt(key); gap = gap.base {
			if gap.Seq <= seq && gap.Now <= now {
				return gap
			}
		}
	}
	return nil
}

func (gap *Gap) liesAt(key []byte) bool {
	switch {
	case !gap.Backward:
		return gap.Contains(key)
	case len(key) == 0:
		return len(gap.End) == 0
	}
	return bytes.Compare(gap.Start, key) < 0 && (len(gap.End) == 0 || bytes.Compare(key, gap.End) <= 0)
}

// Add records a gap, from inside Pipeline.Exclusively. If it is an extension of
// base, it replaces that, and is dropped if base is no longer listed.
func (g *Gaps) Add(gap Gap, base *Gap) {
	list := slices.Clone(g.all())
	if base != nil {
		i := slices.Index(list, base)
		if i < 0 {
			return
		}
		list = slices.Delete(list, i, i+1)
		if gap.Backward {
			gap.End = base.End
		} else {
			gap.Start = base.Start
		}
		gap.base = &Gap{Range: base.Range, Seq: base.Seq, Now: base.Now, Backward: base.Backward}
	}
	gap.Range = keys.Clone(gap.Range)
	list = append(list[max(len(list)+1-maxGaps, 0):], &gap)
	g.list.Store(&list)
}

// fill cuts the gaps short at a key that is being put.
func (g *Gaps) fill(key []byte) {
	list := g.all()
	if !slices.ContainsFunc(list, func(gap *Gap) bool { return gap.Contains(key) }) {
		return
	}
	var kept []*Gap
	for _, gap := range list {
		if gap.Contains(key) {
			gap = gap.cutAt(key)
		}
		if gap != nil && !keys.Empty(gap.Range) {
			kept = append(kept, gap)
		}
	}
	g.list.Store(&kept)
}

// cutAt returns the side of the gap that it was walked from, or nil.
func (gap *Gap) cutAt(key []byte) *Gap {
	cut := &Gap{Range: gap.Range, Seq: gap.Seq, Now: gap.Now, Backward: gap.Backward}
	switch {
	case gap.Backward:
		cut.Start = keys.After(key)
	case len(key) == 0:
		return nil // an empty end would be open
	default:
		cut.End = bytes.Clone(key)
	}
	return cut
}
