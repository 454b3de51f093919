// Package pick decides which tables to merge next, by one score: what a merge
// gains over the bytes that it writes. A merge is due when its score reaches 1.
//
// It has no I/O, lock, goroutine or clock. score.go derives the score.
package pick

import (
	"math"

	"github.com/tamisdb/tamis/internal/version"
)

const (
	// maxTableGrowth bounds a table, in units of Policy.TableBytes.
	maxTableGrowth = 8
	// A level of this many units has tables of one unit.
	unitLevelTables = 64
	// A job may read this many units. That is so many of the largest tables that
	// the two at its edges, which are written again by its neighbours, cost little.
	jobUnits = 32 * maxTableGrowth
	// Level 0 gets no room until its whole job has ended, so that one is smaller. But it may
	// go to the last level in one job: in so small a store, two would take too much space.
	level0JobUnits = 64
)

// Policy is what plans follow, beside the store's tables.
type Policy struct {
	// TableBytes is the unit of all sizes: about what a flush writes.
	TableBytes int64
	// Level0Tables is how many tables level 0 may gather before it is due.
	// From Level0Urgent on, it goes before all other work.
	Level0Tables, Level0Urgent int
	// Quiet says that few writes arrive, so that writing costs less.
	Quiet bool

	BitsPerKey float64 // the filters' average; 0 for none
	Tuned      bool    // give small runs more bits than large ones
}

// TableBytesIn returns the size of a table in a level of that size. Both the size and
// the number of tables grow as the root of the level's, so a table is a small share
// of a small store, and a terabyte is a few thousand files.
func (p *Policy) TableBytesIn(levelBytes int64) int64 {
	unit := float64(p.TableBytes)
	size := min(math.Sqrt(unit*float64(levelBytes)/unitLevelTables), maxTableGrowth*unit)
	return max(int64(size), 1)
}

// jobBytes bounds the input of a job between those levels, in a store of any size.
func (p *Policy) jobBytes(top, target int) int64 {
	if top == 0 && target < version.LastLevel {
		return level0JobUnits * p.TableBytes
	}
	return jobUnits * p.TableBytes
}
