// Package version owns the immutable set of a store's files: its runs of tables, its
// blob files, its range deletes, how an edit changes them, and how much of them is dead.
//
// It has no lock, goroutine or clock, and writes nothing. An edit takes a time
// that follows its own size, and the logarithm of the store's.
package version

import (
	"iter"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// The levels. Level 0 is the newest.
const (
	NumLevels = manifest.NumLevels
	LastLevel = NumLevels - 1
)

// Levels lists tables by level: newest first in level 0, and in key order in the others.
type Levels [NumLevels][]*Table

// Version is what the manifest says at one moment, ready for searching.
type Version struct {
	// Runs is newest first: each table of level 0, and then each level that is not empty.
	Runs    []Run
	Flushed uint64 // the last write in it
	Deletes tombstone.Set
	Level0  []*Table // newest first
	Totals  Totals
	Blobs   *Blobs

	levels [NumLevels]Run // all but level 0
}

// An Edit is one atomic change of a version.
type Edit struct {
	// A table that moves is in both. Those added to level 0 become its newest.
	Removed, Added Levels
	// Blobs is the new files that added tables refer to. One leaves with the last table that does.
	Blobs []*Blob
	// Flushed, if above 0, is the last write that the edit brings in, with these range deletes.
	Flushed uint64
	Deletes tombstone.Set
}

// New returns the version that holds just what an edit adds.
func New(edit *Edit) *Version {
	empty := &Version{Blobs: noBlobs}
	for level := range empty.levels {
		empty.levels[level] = Run{level, noTables}
	}
	return empty.Apply(edit)
}

// Level returns a level from 1 on.
func (v *Version) Level(level int) Run { return v.levels[level] }

// Apply returns the version that an edit leads to. The edit must pass CheckEdit.
func (v *Version) Apply(edit *Edit) *Version {
	next := &Version{Flushed: max(v.Flushed, edit.Flushed), Deletes: v.Deletes.Under(edit.Deletes), Blobs: v.Blobs.apply(edit)}
	for level := 1; level < NumLevels; level++ {
		next.levels[level] = v.levels[level].without(edit.Removed[level]).with(edit.Added[level])
	}
	var level0 []Run
	for _, t := range edit.Added[0] {
		level0 = append(level0, RunOf(t))
	}
	for i, t := range v.Level0 {
		if indexOf(edit.Removed[0], t) < 0 {
			level0 = append(level0, v.Runs[i])
		}
	}
	next.seal(level0)
	return next
}

// Revise returns the version with these copies in the place of their tables. It
// passes over a copy whose table has left that level.
func (v *Version) Revise(copies *Levels) *Version {
	next := &Version{Flushed: v.Flushed, Deletes: v.Deletes, Blobs: v.Blobs}
	for level := 1; level < NumLevels; level++ {
		run := v.levels[level]
		present := slices.DeleteFunc(slices.Clone(copies[level]), func(t *Table) bool { return !run.Holds(t) })
		next.levels[level] = run.without(present).with(present)
	}
	level0 := slices.Clone(v.Runs[:len(v.Level0)])
	for _, t := range copies[0] {
		if i := indexOf(v.Level0, t); i >= 0 {
			level0[i] = RunOf(t)
		}
	}
	next.seal(level0)
	return next
}

// RunOf returns the run of one table.
func RunOf(t *Table) Run { return Run{0, newLeaf([]*Table{t})} }

func indexOf(tables []*Table, t *Table) int {
	return slices.IndexFunc(tables, func(other *Table) bool { return other.ID == t.ID })
}

// seal derives the other fields from the runs of level 0 and from v.levels.
func (v *Version) seal(level0 []Run) {
	v.Runs = level0
	for _, run := range level0 {
		v.Level0 = append(v.Level0, run.At(0))
	}
	for _, run := range v.levels[1:] {
		if run.Len() > 0 {
			v.Runs = append(v.Runs, run)
		}
	}
	for _, run := range v.Runs {
		v.Totals.add(run.Totals())
	}
}

// Holds reports whether a level has the table, or a copy of it.
func (v *Version) Holds(level int, t *Table) bool {
	if level == 0 {
		return indexOf(v.Level0, t) >= 0
	}
	return v.levels[level].Holds(t)
}

// Beneath returns the runs in the levels under one. All lie under level -1.
func (v *Version) Beneath(level int) []Run {
	for i, run := range v.Runs {
		if run.Level > level {
			return v.Runs[i:]
		}
	}
	return nil
}

// SizeBeneath sums up the tables that overlap a span in the levels under one.
func (v *Version) SizeBeneath(level int, span Span) (size Size) {
	for _, run := range v.Beneath(level) {
		size = size.Plus(run.Size(run.Overlap(span)))
	}
	return size
}

// SizeWithin sums up the tables that overlap a range.
func (v *Version) SizeWithin(r entry.Range) (size Size) {
	for _, run := range v.Runs {
		size = size.Plus(run.Size(run.Within(r)))
	}
	return size
}

// Tables yields all of them.
func (v *Version) Tables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for _, run := range v.Runs {
			for t := range run.Tables(0, run.Len()) {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// Manifest lists the version's files and range deletes.
func (v *Version) Manifest() *manifest.Manifest {
	m := &manifest.Manifest{Seq: v.Flushed, Deletes: v.Deletes}
	for _, run := range v.Runs {
		m.Levels[run.Level] = slices.Grow(m.Levels[run.Level], run.Len())
		for t := range run.Tables(0, run.Len()) {
			m.Levels[run.Level] = append(m.Levels[run.Level], t.Table)
			m.NextID = max(m.NextID, t.ID+1)
		}
	}
	for _, b := range v.Blobs.All {
		m.Blobs = append(m.Blobs, b.Blob.Blob)
		m.NextID = max(m.NextID, b.ID+1)
	}
	return m
}
