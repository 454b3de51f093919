package version

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// Retire returns the version without the range deletes that cover nothing any
// more, and their ranges. It spares those with numbers above limit.
//
// V is the result of an edit of a version that had the range deletes before. Those up
// to the number examined were all needed then, so only what the edit touches is looked at.
func (v *Version) Retire(before tombstone.Set, edit *Edit, examined, limit uint64) (*Version, []entry.Range) {
	next := *v
	var retired []entry.Range
	examine := func(above uint64, bounds entry.Range) {
		for f := range next.Deletes.NewerWithin(above, bounds) {
			if f.Seq <= limit && !v.awaits(f) {
				next.Deletes = next.Deletes.Without(f.Range)
				retired = append(retired, f.Range)
			}
		}
	}
	if limit > examined {
		examine(examined, entry.Range{})
	}
	for _, tables := range edit.Removed {
		for _, t := range tables {
			examine(t.coveredAbove(), t.Bounds())
		}
	}
	// What is left of a fragment that a new one cuts may cover nothing.
	var last tombstone.Fragment
	for f := range edit.Deletes.All() {
		for _, edge := range [][]byte{f.Start, f.End} {
			cut := before.At(edge)
			if cut.Seq != 0 && (last.Seq == 0 || !bytes.Equal(cut.Start, last.Start)) {
				examine(0, cut.Range)
				last = cut
			}
		}
	}
	return &next, retired
}

// awaits reports whether some table may still hold an entry that f covers.
func (v *Version) awaits(f tombstone.Fragment) bool {
	for _, run := range v.Runs {
		for t := range run.Tables(run.Within(f.Range)) {
			if f.Seq > t.coveredAbove() {
				return true
			}
		}
	}
	return false
}

// coveredAbove returns the number above which a range delete may cover an entry of the table.
func (t *Table) coveredAbove() uint64 { return max(t.AppliedSeq, t.MinSeq) }
