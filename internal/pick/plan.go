package pick

import (
	"slices"

	"github.com/tamisdb/tamis/internal/version"
)

// maxCuts bounds a split. The last piece is split again if it needs more.
const maxCuts = 64

// Plan is one job: merge Inputs into new tables in level Target.
type Plan struct {
	Claim
	Inputs version.Levels
	// Bottom says that nothing older than Inputs lies in their span.
	Bottom bool
	// Move says that the one input goes to Target as it is.
	Move bool
	// Cuts is keys at which a new table must start.
	Cuts       [][]byte
	TableBytes int64   // of the new tables
	BitsPerKey float64 // of their filters
	Ribbon     bool
	Zstd       bool
	// Moves is the blob files whose values go to new ones, and MovedBytes is what the inputs have in them.
	Moves      map[uint64]bool
	MovedBytes int64
	Score      float64
}

// Size sums up the inputs.
func (p *Plan) Size() (size version.Size) {
	for _, tables := range p.Inputs {
		size = size.Plus(version.SizeOf(tables))
	}
	return size
}

// plan lists a merge's inputs, and fills in what follows from them.
func (p *Picker) plan(m *merge, mayMove bool) *Plan {
	plan := &Plan{Claim: Claim{version.SpanOf(m.seeds), m.top, m.target}, Score: m.score}
	plan.Inputs[m.top] = slices.Clone(m.seeds)
	for level := m.top + 1; level <= m.target; level++ {
		run := p.version.Level(level)
		plan.Inputs[level] = slices.Collect(run.Tables(run.Overlap(plan.Span)))
		if len(plan.Inputs[level]) > 0 {
			plan.Span = plan.Span.Join(version.SpanOf(plan.Inputs[level]))
		}
	}
	p.size(plan)
	if m.isFree() && (p.IsSetAside(m.seeds[0]) || mayMove && m.target < version.LastLevel) {
		plan.Move = true // it stays in a run of the same size, so its filter stays right
	} else {
		p.takeInSmallNeighbours(plan)
		// Only a rewrite drops tombstones, and no other would come for them in the last level.
		fits := m.seeds[0].Tombstones == 0 && plan.suits(m.seeds[0]) && m.seeds[0].Zstd == plan.Zstd
		plan.Move = mayMove && m.isFree() && plan.Size().Tables == 1 && fits
	}
	plan.Bottom = p.version.SizeBeneath(plan.Target, plan.Span).Tables == 0
	return plan
}

// size sets the size and the filters of a plan's new tables. It takes it that the rest
// of the plan's levels will follow, so that all parts of a run get about the same.
func (p *Picker) size(plan *Plan) {
	run := version.SizeOf(plan.Inputs[0])
	for level := max(plan.Top, 1); level <= plan.Target; level++ {
		run = run.Plus(p.version.Level(level).Totals().Size)
	}
	plan.TableBytes = p.TableBytesIn(run.Bytes)
	p.style(plan, run.Keys, 0)
}

// style sets the filters and the codec of a plan's new tables. The keys are as for bitsFor.
func (p *Picker) style(plan *Plan, runKeys, newKeys uint64) {
	plan.BitsPerKey, plan.Ribbon = p.bitsFor(plan, runKeys, newKeys), p.hasRibbons(plan.Target)
	plan.Zstd = p.Zstd && plan.Target == version.LastLevel
}

// takeInSmallNeighbours keeps small tables from piling up. It takes only those that
// are about as small as the job, so that a trickle does not write a table over and over.
func (p *Picker) takeInSmallNeighbours(plan *Plan) {
	run := p.version.Level(plan.Target)
	from, to := run.Overlap(plan.Span)
	size := plan.Size().Bytes
	var freed int64
	if plan.Target == version.LastLevel {
		freed = min(plan.Size().DeadBytes, size)
	}
	takes := func(position int) bool {
		if position < 0 || position >= run.Len() {
			return false
		}
		t := run.At(position)
		span := plan.Span.Join(t.Span())
		if t.Bytes > 2*size || size-freed+t.Bytes > plan.TableBytes || p.IsSetAside(t) || p.isClaimed(plan.Target, span) {
			return false
		}
		plan.Span = span
		size += t.Bytes
		return true
	}
	for takes(from - 1) {
		from--
	}
	for takes(to) {
		to++
	}
	plan.Inputs[plan.Target] = slices.Collect(run.Tables(from, to))
}

// cuts returns where to cut a table so that each piece meets at most half a job's
// bytes in the next level, or else just one table, which an unreadable one always is.
func (p *Picker) cuts(level int, t *version.Table) (cuts [][]byte) {
	next := p.version.Level(level + 1)
	from, to := next.Overlap(t.Span())
	limit := p.jobBytes(level, level+1)
	if p.NoSplits || next.Size(from, to).Bytes <= limit && !p.hasSetAside(level+1, t.Span()) {
		return nil
	}
	var previous *version.Table
	var met int64
	for lower := range next.Tables(from, to) {
		if previous != nil && (met+lower.Bytes > limit/2 || p.IsSetAside(lower) || p.IsSetAside(previous)) {
			cuts = append(cuts, lower.Smallest)
			met = 0
		}
		if len(cuts) == maxCuts {
			break
		}
		previous = lower
		met += lower.Bytes
	}
	return cuts
}

func (p *Picker) planSplit(level int, t *version.Table, cuts [][]byte) *Plan {
	plan := &Plan{Claim: Claim{t.Span(), level, level}, Cuts: cuts}
	plan.Inputs[level] = []*version.Table{t}
	p.size(plan)
	return plan
}

// Requested returns a job that takes the table at a position as far down as one job can, or
// rewrites it in the last level, with the wanted ones after it. In level 0 it takes all.
// It returns nil if another job is in the way. It goes around the tables
// of SetAside that are not wanted, as far as it can, and tries the others again.
func (p *Picker) Requested(level, position int, wanted func(*version.Table) bool) *Plan {
	insistent := *p
	insistent.Quiet = false
	insistent.SetAside = slices.DeleteFunc(slices.Clone(p.SetAside), wanted)
	if plan := insistent.requested(level, position, wanted); plan != nil {
		return plan
	}
	insistent.SetAside = nil
	return insistent.requested(level, position, wanted)
}

func (p *Picker) requested(level, position int, wanted func(*version.Table) bool) *Plan {
	seeds := p.version.Level0
	if level > 0 {
		seeds = []*version.Table{p.version.Level(level).At(position)}
	}
	options, end := p.options(level, seeds, level == 0)
	if end == claimed || level == 0 && len(options) == 0 {
		return nil
	}
	if len(options) == 0 {
		plan, _ := p.splitOrForce(level, seeds[0])
		return plan
	}
	best := options[len(options)-1]
	for level > 0 && position+len(seeds) < p.version.Level(level).Len() {
		run := p.version.Level(level)
		seeds = append(slices.Clip(seeds), run.At(position+len(seeds)))
		if !wanted(seeds[len(seeds)-1]) || version.SizeOf(seeds).Bytes > p.jobBytes(level, level) {
			break
		}
		options, _ = p.options(level, seeds, false)
		if len(options) == 0 || options[len(options)-1].target < best.target {
			break
		}
		best = options[len(options)-1]
	}
	// Above the last level a move will do, since the table's turn comes again.
	return p.plan(&best, best.target < version.LastLevel)
}

// PlaceFlush plans for a new table that is newer than all others. It goes
// straight to the last level if it overlaps nothing, and is not small.
func (p *Picker) PlaceFlush(span version.Span, bytes int64, keys uint64) *Plan {
	plan := &Plan{Claim: Claim{Span: span}, Bottom: p.version.SizeBeneath(-1, span).Tables == 0}
	last, runKeys := p.version.Level(version.LastLevel), keys
	if plan.Bottom && (bytes >= p.TableBytes/2 || last.Len() == 0) {
		plan.Top, plan.Target = version.LastLevel, version.LastLevel
		runKeys += last.Totals().Keys
	}
	p.style(plan, runKeys, keys)
	return plan
}
