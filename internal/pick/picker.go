package pick

import (
	"math"
	"slices"

	"github.com/tamisdb/tamis/internal/version"
)

// A Claim keeps other jobs out of a span, in the levels from Top to Target.
type Claim struct {
	Span        version.Span
	Top, Target int
}

// Conflicts reports whether the claims have a key of a level in common. Level 0 is claimed only whole.
func (c Claim) Conflicts(other Claim) bool {
	sharesLevel := c.Top <= other.Target && other.Top <= c.Target
	sharesLevel0 := c.Top == 0 && other.Top == 0
	return sharesLevel0 || sharesLevel && c.Span.Overlaps(other.Span)
}

// Picker plans jobs on one version.
type Picker struct {
	Policy
	// Claims is those of the running jobs.
	Claims []Claim
	// SetAside is tables that cannot be read. They may move, but no merge takes them in.
	SetAside []*version.Table
	// NoSplits lets a job be as large as it must, where it would else cut a table up first.
	NoSplits bool
	// These give the last level Ribbon filters, and Zstd.
	Ribbon, Zstd bool

	version *version.Version
	// rewrites is m, of score.go.
	rewrites float64
}

// New returns a picker with no claims.
func New(v *version.Version, policy Policy) *Picker {
	return &Picker{Policy: policy, version: v, rewrites: policy.rewrites(v.Totals.Bytes)}
}

// Version returns what the picker plans on.
func (p *Picker) Version() *version.Version { return p.version }

// A merge takes some neighbours in one level, the seeds, down to a target level, with all that they meet.
type merge struct {
	seeds       []*version.Table
	top, target int
	span        version.Span
	// lower is the inputs in the deepest level that has any beside the seeds, and upper the others.
	upper, lower version.Size
	lowerLevel   int
	score        float64
}

func (m *merge) size() version.Size { return m.upper.Plus(m.lower) }

// beats prefers the deeper merge, and then the higher score.
func (m *merge) beats(other *merge) bool {
	if m.target != other.target {
		return m.target > other.target
	}
	return m.score > other.score
}

// isFree reports whether the merge is one table that only changes its level.
func (m *merge) isFree() bool { return m.size().Tables == 1 && m.target > m.top }

// An obstacle is why a merge can go no deeper.
type obstacle uint8

const (
	bottom obstacle = iota
	tooLarge
	unreadable
	claimed // the only one that passes by itself
)

// options returns the merges that start with the seeds, from the shallowest to the
// deepest, and what keeps them from going on. With force, one of them may be too large.
func (p *Picker) options(level int, seeds []*version.Table, force bool) ([]merge, obstacle) {
	m := merge{seeds: seeds, top: level, target: level, span: version.SpanOf(seeds), upper: version.SizeOf(seeds)}
	if p.isClaimed(level, m.span) {
		return nil, claimed
	}
	var options []merge
	keep := func() {
		if m.target > m.top || m.top == version.LastLevel {
			options = append(options, m)
		}
	}
	seedsUnreadable := slices.ContainsFunc(seeds, p.IsSetAside)
	for level++; level <= version.LastLevel; level++ {
		run := p.version.Level(level)
		from, to := run.Overlap(m.span)
		span := m.span
		if from < to {
			span = span.Join(run.At(from).Span()).Join(run.At(to - 1).Span())
		}
		if p.isClaimed(level, span) {
			keep()
			return options, claimed
		}
		if from < to {
			keep()
			met := run.Size(from, to)
			switch {
			case seedsUnreadable || p.hasSetAside(level, m.span):
				return options, unreadable
			case m.size().Bytes+met.Bytes > p.jobBytes(m.top, level) && (len(options) > 0 || !force):
				return options, tooLarge
			}
			m.upper, m.span = m.size(), span
			m.lower, m.lowerLevel = met, level
		}
		m.target = level
	}
	keep()
	return options, bottom
}

func (p *Picker) isClaimed(level int, span version.Span) bool {
	return slices.ContainsFunc(p.Claims, func(c Claim) bool {
		if p.Quiet { // it can wait for what is on its way down, and then writes the deeper levels only once
			c.Target = version.LastLevel
		}
		return c.Conflicts(Claim{span, level, level})
	})
}

// IsSetAside reports whether a table is in SetAside.
func (p *Picker) IsSetAside(t *version.Table) bool {
	return slices.ContainsFunc(p.SetAside, func(aside *version.Table) bool { return aside.ID == t.ID })
}

func (p *Picker) hasSetAside(level int, span version.Span) bool {
	return slices.ContainsFunc(p.SetAside, func(t *version.Table) bool {
		return t.Span().Overlaps(span) && p.version.Holds(level, t)
	})
}

// deepestDue scores the options, and returns the deepest that is due, so that
// nothing is written only to move on at once. Goal is the deepest that any could go.
func (p *Picker) deepestDue(options []merge, goal int) *merge {
	for i := range slices.Backward(options) {
		m := &options[i]
		unreadable := p.IsSetAside(m.seeds[0])
		if m.isFree() && (m.top > 0 || unreadable) {
			m.score = math.Inf(1) // it makes room above
			return m
		}
		if m.target > m.top {
			m.score = p.orderScore(m)
		}
		if m.target >= goal {
			m.score += p.spaceScore(m)
		}
		if m.score >= 1 && !unreadable {
			return m
		}
	}
	return nil
}

// goalOf returns the deepest level that the options could reach, once no other job is in their way.
func goalOf(options []merge, end obstacle) int {
	if len(options) == 0 || end == claimed {
		return version.NumLevels
	}
	return options[len(options)-1].target
}

// From returns the job that starts with the table at a position in a level from 1
// on, if one is due. If not, waits says that one may be once another job has ended.
func (p *Picker) From(level, position int) (plan *Plan, waits bool) {
	run := p.version.Level(level)
	seeds := []*version.Table{run.At(position)}
	options, end := p.options(level, seeds, false)
	if len(options) == 0 && end != claimed {
		return p.unblock(level, seeds[0])
	}
	goal := goalOf(options, end)
	best := p.deepestDue(options, goal)
	if level == version.LastLevel || p.IsSetAside(seeds[0]) {
		return p.planIfDue(best), end == claimed
	}
	// More seeds waste less on the tables at the edges, which overlap only in part.
	for len(options) > 0 && position+len(seeds) < run.Len() {
		seeds = slices.Collect(run.Tables(position, min(position+2*len(seeds), run.Len())))
		if slices.ContainsFunc(seeds, p.IsSetAside) || version.SizeOf(seeds).Bytes > p.jobBytes(level, level) {
			break
		}
		var widerEnd obstacle
		options, widerEnd = p.options(level, seeds, false)
		waits = waits || widerEnd == claimed
		// Tables that have nothing to meet only move, one by one.
		options = slices.DeleteFunc(options, func(m merge) bool { return m.lower.Tables == 0 })
		wider := p.deepestDue(options, goal)
		if wider != nil && (best == nil || !best.beats(wider)) {
			best = wider
		}
	}
	return p.planIfDue(best), waits || end == claimed
}

func (p *Picker) planIfDue(m *merge) *Plan {
	if m == nil {
		return nil
	}
	return p.plan(m, true)
}

// unblock is From for a table that meets too much in the very next level, or something unreadable.
func (p *Picker) unblock(level int, t *version.Table) (plan *Plan, waits bool) {
	if p.IsSetAside(t) {
		return nil, false
	}
	next := p.version.Level(level + 1)
	m := &merge{
		seeds: []*version.Table{t}, top: level, target: level + 1, span: t.Span(),
		upper: t.Size(), lower: next.Size(next.Overlap(t.Span())), lowerLevel: level + 1,
	}
	score := p.orderScore(m) + p.spaceScore(m)
	if score < 1 {
		return nil, false
	}
	plan, waits = p.splitOrForce(level, t)
	if plan != nil {
		plan.Score = score
	}
	return plan, waits
}

// splitOrForce cuts such a table into pieces that each meet less. If no cut would help, it merges it all the same.
func (p *Picker) splitOrForce(level int, t *version.Table) (plan *Plan, waits bool) {
	if cuts := p.cuts(level, t); len(cuts) > 0 {
		return p.planSplit(level, t, cuts), false
	}
	options, end := p.options(level, []*version.Table{t}, true)
	if len(options) == 0 {
		return nil, end == claimed
	}
	return p.plan(&options[0], false), false
}
