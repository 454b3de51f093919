package pick

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/version"
)

// seedsPerCall bounds the tables of one level that a call of Next looks at.
const seedsPerCall = 32

// An Agenda is the places in which a job may have become due, so that nobody has to
// search the whole store for one. Level 0 is always on it. The zero value has nothing else.
type Agenda struct {
	open [version.NumLevels][]entry.Range // oldest first
	// waiting is the places where another job was in the way.
	waiting [version.NumLevels][]entry.Range
	// skimmed says that some place was taken off at the prices of a busy store.
	skimmed bool
}

// Touch notes that tables have changed in a range of a level. That matters to the tables above, too.
func (a *Agenda) Touch(deepest int, r entry.Range) {
	for level := 1; level <= deepest; level++ {
		a.open[level] = append(a.open[level], r)
	}
}

// TouchAll puts the whole store on the agenda.
func (a *Agenda) TouchAll() {
	*a = Agenda{}
	a.Touch(version.LastLevel, entry.Range{})
}

// ClaimEnded notes that a job is out of the way, having changed what it claimed.
func (a *Agenda) ClaimEnded(c Claim) {
	for level, places := range a.waiting {
		a.open[level] = append(a.open[level], places...)
		a.waiting[level] = nil
	}
	a.Touch(c.Target, c.Span.Range())
}

// Next returns the job with the highest score among the first that is due in each
// level above limit, or nil. More says that it stopped looking, to keep the call short.
func (a *Agenda) Next(p *Picker, limit int) (best *Plan, more bool) {
	if p.Quiet && a.skimmed {
		a.TouchAll()
	}
	if limit > 0 {
		best = p.Level0(false)
	}
	for level := 1; level < limit; level++ {
		if p.Quiet && (best != nil || more) {
			break // what comes down from above goes first
		}
		if level == 1 && p.level0Waits() {
			continue // or one job after another could keep it waiting
		}
		plan, unfinished := a.firstDue(p, level)
		more = more || unfinished
		if plan != nil && (best == nil || plan.Score > best.Score) {
			best = plan
		}
	}
	if best == nil && !more && len(p.Claims) == 0 {
		best = p.Level0(true)
	}
	return best, more
}

// firstDue takes the tables before the one that it returns a job for off the agenda.
func (a *Agenda) firstDue(p *Picker, level int) (plan *Plan, unfinished bool) {
	run := p.version.Level(level)
	for range seedsPerCall {
		if len(a.open[level]) == 0 {
			return nil, false
		}
		place := &a.open[level][0]
		from, to := run.Within(*place)
		if from == to || !place.EndsAfter(place.Start) {
			a.open[level] = a.open[level][1:]
			continue
		}
		plan, waits := p.From(level, from)
		if plan != nil {
			return plan, false
		}
		passed := run.At(from).Bounds()
		if waits {
			a.waiting[level] = append(a.waiting[level], passed)
		}
		place.Start = passed.End
		a.skimmed = a.skimmed || !p.Quiet
	}
	return nil, true
}
