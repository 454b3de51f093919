package compaction

import (
	"slices"

	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

// Limits is the policy that plans follow.
type Limits struct {
	// TableBytes is the size at which a merge starts a new table.
	TableBytes int64
	// Level0Tables is how many tables level 0 may gather before it is due.
	// From Level0Urgent on, it goes before all other work.
	Level0Tables, Level0Urgent int
	// Quiet says that few writes arrive, so there is time to tidy up.
	Quiet bool

	BitsPerKey float64 // the filters' average; 0 for none
	Tuned      bool    // give small runs more bits than large ones
}

// Plan is one job: merge Inputs into new tables in level Target.
type Plan struct {
	Inputs     Levels
	Target     int
	BitsPerKey float64 // for the new filters
	// Bottom says that nothing older than Inputs lies in their span.
	Bottom bool
	// Move says that the one input may go to Target as it is.
	Move bool
}

// Pick returns the most urgent compaction, or false if none is due. One is due when what
// it gains, in space freed, reads saved and order kept, is worth the bytes that it writes.
func Pick(l *Levels, limits Limits) (Plan, bool) {
	store := describe(l)
	picker := store.picker(limits)
	var agenda pick.Agenda
	agenda.TouchAll()
	for {
		plan, more := agenda.Next(picker, numLevels)
		if plan != nil || !more {
			return store.export(plan)
		}
	}
}

// PickRequested returns the next job that takes the Requested tables to the last
// level and rewrites them there, or false if there is no such table. A job that
// would be too large ends in a higher level: mark its results as Requested to go on.
func PickRequested(l *Levels, limits Limits) (Plan, bool) {
	store := describe(l)
	requested := func(t *version.Table) bool { return store.originals[t].Requested }
	for level, tables := range l {
		if position := slices.IndexFunc(tables, func(t Table) bool { return t.Requested }); position >= 0 {
			plan := store.picker(limits).Requested(level, position, requested)
			plan.Move = false
			return store.export(plan)
		}
	}
	return Plan{}, false
}

// PlaceFlush plans for a new table that is newer than all others. It goes
// straight to the last level if it overlaps nothing, and is not small.
func PlaceFlush(l *Levels, t Table, limits Limits) Plan {
	store := describe(l)
	plan, _ := store.export(store.picker(limits).PlaceFlush(t.span(), t.Bytes, t.Keys))
	return plan
}

// PendingBytes returns by how much the levels are over their sizes.
func PendingBytes(l *Levels, limits Limits) (pending int64) {
	return (*pick.Policy)(&limits).PendingBytes(describe(l).Version)
}

func (d described) picker(limits Limits) *pick.Picker {
	picker := pick.New(d.Version, pick.Policy(limits))
	picker.NoSplits = true // a Plan cannot say where to cut
	return picker
}

func (d described) export(plan *pick.Plan) (Plan, bool) {
	if plan == nil {
		return Plan{}, false
	}
	exported := Plan{Target: plan.Target, BitsPerKey: plan.BitsPerKey, Bottom: plan.Bottom, Move: plan.Move}
	for level, tables := range plan.Inputs {
		for _, t := range tables {
			exported.Inputs[level] = append(exported.Inputs[level], d.originals[t])
		}
	}
	return exported, true
}
