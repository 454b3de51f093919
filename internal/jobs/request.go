package jobs

import (
	"cmp"
	"context"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

// tablesPerCall bounds the tables that a request passes over under the lock.
const tablesPerCall = 256

// A request sweeps its range once in each level, from the top, and has the tables that it wants
// rewritten. Data only ever moves down, so none gets behind the sweep, whatever else runs.
// It is a part of a call of Compact, or a collection.
type request struct {
	ctx    context.Context
	bounds entry.Range
	// It wants the tables that refer to a collection's files or, if that is nil, those with data from before Compact was called.
	collection       *pick.Collection
	flushed, vintage uint64

	level      int
	rest       entry.Range // of bounds, in that level
	job        *job
	movedBytes int64
	err        error
}

func (r *request) ended() bool { return r.job == nil && (r.err != nil || r.level == version.NumLevels) }

// Compact rewrites all that is flushed and lies in r into the last level, by jobs of bounded
// size. Then it frees the blob files that may hold a dead value of those keys.
func (s *Scheduler) Compact(ctx context.Context, r entry.Range) error {
	ctx, cancel := monitor.WithEither(ctx, s.life)
	defer cancel()
	if keys.Empty(r) || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r = keys.Clone(r)
	own := &request{ctx: ctx, bounds: r, rest: r, flushed: s.config.Catalog.Current().Flushed}
	s.mu.Update(func() {
		s.vintage++
		own.vintage = s.vintage
	})
	if err := s.carryOut(own); err != nil {
		return err
	}
	if err := s.collectAll(ctx, r); err != nil {
		return err
	}
	return s.awaitAssessor(ctx) // so that the caller finds the space free
}

// carryOut returns once a request has ended. Its job does not outlast it.
func (s *Scheduler) carryOut(own *request) error {
	ctx, cancel := context.WithCancel(own.ctx)
	own.ctx = ctx
	s.mu.Update(func() {
		s.requests = append(s.requests, own)
		s.poke()
	})
	defer s.mu.Update(func() {
		cancel()
		s.requests = slices.DeleteFunc(s.requests, func(other *request) bool { return other == own })
		s.poke()
	})
	return s.mu.Await(ctx, func() (bool, error) {
		if !own.ended() {
			return false, s.suspended
		}
		return true, own.err
	})
}

// wants reports whether a table of the request's level has to be rewritten. One that
// was begun before the request may have kept what is dead by now. A later one
// above the last level may still hold old data.
func (r *request) wants(t *version.Table) bool {
	if r.collection != nil {
		return r.collection.RefersTo(t)
	}
	holdsOldData := r.level > 0 && r.level < version.LastLevel && t.MinSeq <= r.flushed
	return r.bounds.Touches(t.Smallest, t.Largest) && (t.Vintage < r.vintage || holdsOldData)
}

// startFor starts a request's next job, if it can. It is called under mu.
func (s *Scheduler) startFor(r *request, p *pick.Picker) (started *job, more bool) {
	plan, more := r.plan(p)
	if plan == nil {
		return nil, more
	}
	p.AddMoves(plan, cmp.Or(r.collection, s.collector.passing()), s.collector.mayMove)
	r.job = s.addJob(r.ctx, plan)
	r.job.request = r
	return r.job, false
}

// plan returns the next job, if it can start. If another is in its way, it adds a claim to p, so that no third one gets in first.
func (r *request) plan(p *pick.Picker) (plan *pick.Plan, more bool) {
	if r.job != nil || r.err != nil || r.ctx.Err() != nil {
		return nil, false
	}
	for range tablesPerCall {
		if r.level == version.NumLevels {
			return nil, false
		}
		t, position := r.next(p.Version())
		switch {
		case t == nil:
			r.level++
			r.rest = r.bounds
		case !r.wants(t) || r.level > 0 && r.collection != nil && p.IsSetAside(t):
			r.rest.Start = keys.After(t.Largest)
		default:
			plan = r.planAt(p, position)
			if plan == nil {
				p.Claims = append(p.Claims, pick.Claim{Span: t.Span(), Top: r.level, Target: version.LastLevel})
			}
			return plan, false
		}
	}
	return nil, true
}

// pass follows a job that has rewritten a span. A collection may still want those tables, for values that could not be moved.
func (r *request) pass(span version.Span) {
	if r.collection != nil && r.level > 0 {
		r.rest.Start = keys.After(span.Largest)
	}
}

func (r *request) planAt(p *pick.Picker, position int) *pick.Plan {
	if r.collection == nil || r.level == 0 { // a table that is written to level 0 would become its newest
		return p.Requested(r.level, position, r.wants)
	}
	return p.InPlace(r.level, position, r.wants)
}

// next returns the first table in the rest of the sweep, or in level 0 any that is wanted.
func (r *request) next(v *version.Version) (t *version.Table, position int) {
	if r.level == 0 {
		position = slices.IndexFunc(v.Level0, r.wants)
		if position < 0 {
			return nil, 0
		}
		return v.Level0[position], position
	}
	run := v.Level(r.level)
	from, to := run.Within(r.rest)
	if from == to || keys.Empty(r.rest) {
		return nil, 0
	}
	return run.At(from), from
}
