package version

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
)

// Check visits all of a version, and returns the first invariant that it breaks.
func (v *Version) Check() error {
	seen := map[uint64]bool{}
	var all Size
	for _, run := range v.Runs {
		var previous *Table
		var size Size
		for t := range run.Tables(0, run.Len()) {
			switch {
			case seen[t.ID]:
				return fmt.Errorf("table %d is listed twice", t.ID)
			case bytes.Compare(t.Smallest, t.Largest) > 0:
				return fmt.Errorf("table %d ends before it starts", t.ID)
			case previous != nil && bytes.Compare(previous.Largest, t.Smallest) >= 0:
				return fmt.Errorf("tables %d and %d overlap in level %d", previous.ID, t.ID, run.Level)
			case run.Find(t.Smallest) != t || run.Find(t.Largest) != t:
				return fmt.Errorf("a search of level %d misses table %d", run.Level, t.ID)
			case t.MaxSeq > v.Flushed:
				return fmt.Errorf("table %d has write %d, but only %d are flushed", t.ID, t.MaxSeq, v.Flushed)
			}
			seen[t.ID] = true
			previous = t
			size = size.Plus(t.Size())
		}
		if size != run.Totals().Size {
			return fmt.Errorf("level %d sums up to %+v, and says %+v", run.Level, size, run.Totals().Size)
		}
		all = all.Plus(size)
	}
	if all != v.Totals.Size {
		return fmt.Errorf("the version sums up to %+v, and says %+v", all, v.Totals.Size)
	}
	return errors.Join(v.checkDeletes(), v.checkBlobs())
}

func (v *Version) checkBlobs() error {
	used := map[uint64]int64{}
	for _, run := range v.Runs {
		for t := range run.Tables(0, run.Len()) {
			for _, use := range t.Values.Uses {
				used[use.File] += use.Bytes
			}
		}
	}
	for _, b := range v.Blobs.All {
		if b.usedBytes != used[b.ID] {
			return fmt.Errorf("tables use %d bytes of blob file %d, which says %d", used[b.ID], b.ID, b.usedBytes)
		}
	}
	if len(used) != len(v.Blobs.All) {
		return fmt.Errorf("tables refer to %d blob files, and the version has %d", len(used), len(v.Blobs.All))
	}
	return nil
}

// CheckEdit says why an edit does not apply to the version, if it does not. Apply would
// take out the wrong tables, and no Open could read a manifest that records the edit.
func (v *Version) CheckEdit(edit *Edit) error {
	for level, removed := range edit.Removed {
		for _, t := range removed {
			if !v.Holds(level, t) {
				return fmt.Errorf("table %d is to leave level %d, but is not there", t.ID, level)
			}
		}
		if level == 0 {
			continue
		}
		if !ascend(removed) || !ascend(edit.Added[level]) {
			return fmt.Errorf("the tables for level %d overlap, or are out of order", level)
		}
		run := v.levels[level]
		for _, t := range edit.Added[level] {
			for met := range run.Tables(run.Overlap(t.Span())) {
				if _, leaves := slices.BinarySearchFunc(removed, met, bySmallest); !leaves {
					return fmt.Errorf("table %d would overlap table %d in level %d", t.ID, met.ID, level)
				}
			}
		}
	}
	return v.checkUses(edit)
}

func (v *Version) checkUses(edit *Edit) error {
	for _, t := range slices.Concat(edit.Added[:]...) {
		for _, use := range t.Values.Uses {
			_, held := v.Blobs.Find(use.File)
			if !held && !slices.ContainsFunc(edit.Blobs, func(b *Blob) bool { return b.ID == use.File }) {
				return fmt.Errorf("table %d refers to blob file %d, which is not there", t.ID, use.File)
			}
		}
	}
	return nil
}

func bySmallest(a, b *Table) int { return bytes.Compare(a.Smallest, b.Smallest) }

// ascend reports whether each table ends before the next starts.
func ascend(tables []*Table) bool {
	for i := 1; i < len(tables); i++ {
		if bytes.Compare(tables[i-1].Largest, tables[i].Smallest) >= 0 {
			return false
		}
	}
	return true
}

func (v *Version) checkDeletes() error {
	var previous *entry.Range
	for f := range v.Deletes.All() {
		switch {
		case keys.Empty(f.Range) || previous != nil && previous.EndsAfter(f.Start):
			return fmt.Errorf("the range delete from %q is empty or overlaps another", f.Start)
		case f.Seq > v.Flushed:
			return fmt.Errorf("the range delete from %q is write %d, but only %d are flushed", f.Start, f.Seq, v.Flushed)
		}
		previous = &f.Range
	}
	return nil
}
