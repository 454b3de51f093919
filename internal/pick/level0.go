package pick

import (
	"math"
	"slices"

	"github.com/tamisdb/tamis/internal/version"
)

// Level 0 is merged whole, and writers stop when it is at its limit. So once it is full it leaves, whatever its score.

// level0IsFull counts tables, and in a busy store bytes too: a merge holds all of level 0 twice.
func (p *Picker) level0IsFull() bool {
	level0, all := version.SizeOf(p.version.Level0), p.version.Totals.Size
	if level0.Tables >= min(p.Level0Tables, p.Level0Urgent) {
		return true
	}
	flushBytes := level0.Bytes / int64(max(level0.Tables, 1))
	nextIsTooMany := float64(level0.Bytes+flushBytes) >= MaxWaste*float64(all.Bytes-all.DeadBytes)
	return !p.Quiet && nextIsTooMany && all.Bytes >= MinStoreFlushes*flushBytes
}

// level0Seeds returns all of level 0 or, if some table is set aside, the ones under
// it. If there are none, it returns that table, which has to move out of the way.
func (p *Picker) level0Seeds() []*version.Table {
	tables := p.version.Level0
	for i, t := range slices.Backward(tables) {
		if p.IsSetAside(t) {
			return tables[min(i+1, len(tables)-1):]
		}
	}
	return tables
}

// Level0 returns the job for level 0 if one is due, or one that makes room for it. With lastResort it may be too large.
func (p *Picker) Level0(lastResort bool) *Plan {
	seeds := p.level0Seeds()
	if len(seeds) == 0 {
		return nil
	}
	options, end := p.options(0, seeds, lastResort || p.NoSplits)
	m := p.deepestDue(options, goalOf(options, end))
	if m == nil && !p.level0IsFull() {
		return nil
	}
	needsFurtherJobs := p.Quiet && end == tooLarge
	var plan *Plan
	switch {
	case m != nil && !needsFurtherJobs:
		plan = p.plan(m, true)
	case len(options) > 0:
		// It has to leave, or the rest of its way takes further jobs. So this one is to be cheap.
		options[0].score = 1
		plan = p.plan(&options[0], true)
	case end == tooLarge && p.isUrgent(): // until then, jobs that are due may make room for less
		plan = p.makeRoom(version.SpanOf(seeds))
	}
	if plan != nil && p.isUrgent() {
		plan.Score = math.Inf(1)
	}
	return plan
}

func (p *Picker) isUrgent() bool { return len(p.version.Level0) >= p.Level0Urgent }

// level0Waits reports whether level 0 is urgent, and another job is in its way.
func (p *Picker) level0Waits() bool {
	seeds := p.level0Seeds()
	if len(seeds) == 0 || !p.isUrgent() {
		return false
	}
	options, end := p.options(0, seeds, false)
	return len(options) == 0 && end == claimed
}

// makeRoom returns a job that takes some of a span out of level 1, whatever that gains.
func (p *Picker) makeRoom(span version.Span) *Plan {
	from, to := p.version.Level(1).Overlap(span)
	for position := from; position < min(to, from+seedsPerCall); position++ {
		if plan := p.shortestWayOut(position, to); plan != nil {
			plan.Score = 1
			return plan
		}
	}
	return nil
}

// shortestWayOut takes as many tables of level 1 as it can, from one position up to another, to the
// next level. A deeper merge would keep level 0 waiting long, and free little of level 1.
func (p *Picker) shortestWayOut(from, to int) *Plan {
	var seeds []*version.Table
	var widest *merge
	for t := range p.version.Level(1).Tables(from, to) {
		seeds = append(seeds, t)
		options, _ := p.options(1, seeds, false)
		if len(options) == 0 || widest != nil && (widest.isFree() || p.IsSetAside(t)) {
			break
		}
		widest = &options[0]
	}
	if widest != nil {
		return p.plan(widest, true)
	}
	_, end := p.options(1, seeds, false)
	if end == claimed || p.IsSetAside(seeds[0]) {
		return nil
	}
	plan, _ := p.splitOrForce(1, seeds[0])
	return plan
}
