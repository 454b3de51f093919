package jobs

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

const (
	// tablesPerEdit bounds the tables that one edit drops or revises.
	tablesPerEdit = 64
	// Expiry and closing snapshots cause an assessment at most this often.
	minAssessTime = 250 * time.Millisecond
	// A timer does not follow the wall clock, which expiry does.
	maxAssessTime = time.Hour
)

// An assessment says which tables' dead bytes may have changed, beside those in which more has expired.
type assessment struct {
	all     bool
	held    bool            // those that a reader holds
	claims  []pick.Claim    // those in which a job has worked
	deletes []tombstone.Set // those under new range deletes
}

// The assessor keeps the tables' estimates of dead bytes up to date, and drops the
// tables that are wholly dead. It wakes only when one of them may have changed.
type assessor struct {
	due monitor.Bell
	// watching says that a reader keeps dead data, so that the end of any snapshot matters.
	watching, snapshotClosed atomic.Bool

	// Under Scheduler.mu.
	next *assessment
	busy bool   // it has one to make, or is making it
	made uint64 // how many it has finished
}

// ask is called under Scheduler.mu.
func (a *assessor) ask(more *assessment) {
	if a.next != nil {
		more = &assessment{
			all: a.next.all || more.all, held: a.next.held || more.held,
			claims: append(a.next.claims, more.claims...), deletes: append(a.next.deletes, more.deletes...),
		}
	}
	a.next, a.busy = more, true
	a.due.Ring()
}

// SnapshotClosed is to be called after each has left the horizon. It takes no lock.
func (s *Scheduler) SnapshotClosed() {
	a := &s.assessor
	if a.watching.Load() && !a.snapshotClosed.Swap(true) {
		a.due.Ring()
	}
}

func (s *Scheduler) assessLoop() {
	a, timer := &s.assessor, time.NewTimer(maxAssessTime)
	defer timer.Stop()
	var timerDue time.Time // zero while it is not set
	for {
		select {
		case <-s.life.Done():
			return
		case <-a.due:
		case <-timer.C:
			timerDue = time.Time{}
			s.mu.Update(func() { a.ask(&assessment{held: a.snapshotClosed.Swap(false)}) })
		}
		next, suspended := s.takeAssessment()
		if suspended {
			continue
		}
		if next != nil {
			s.assess(next)
			s.mu.Update(func() {
				a.busy = a.next != nil
				a.made++
			})
		}
		wait, needed := s.untilNextAssessment()
		due := time.Now().Add(wait)
		switch {
		case !needed:
			timerDue = time.Time{}
			timer.Stop()
		case timerDue.IsZero() || due.Before(timerDue):
			timerDue = due
			timer.Reset(wait)
		}
	}
}

// takeAssessment returns the one that is asked for, if any. While work is suspended, that waits.
func (s *Scheduler) takeAssessment() (next *assessment, suspended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.suspended != nil {
		return nil, true
	}
	next, s.assessor.next = s.assessor.next, nil
	return next, false
}

func (s *Scheduler) untilNextAssessment() (wait time.Duration, needed bool) {
	if s.assessor.snapshotClosed.Load() {
		return minAssessTime, true
	}
	expiry := s.config.Catalog.Current().Totals.NextExpiry
	return min(max(time.Until(time.Unix(0, expiry)), minAssessTime), maxAssessTime), expiry != 0
}

func (s *Scheduler) assess(a *assessment) {
	c := s.config.Catalog
	s.assessor.watching.Store(true) // before the horizon, so that no snapshot in it closes unseen
	state := c.Current()
	horizon := s.config.Horizon()

	var found findings
	seen := map[uint64]bool{}
	for _, run := range state.Runs {
		for t := range a.tablesIn(run, horizon.Now) {
			if s.life.Err() != nil {
				return
			}
			if seen[t.ID] {
				continue
			}
			seen[t.ID] = true
			dead, present := s.assessTable(run.Level, t, state.Deletes, &horizon)
			if present {
				found.add(run.Level, t, dead)
			}
			if found.count == tablesPerEdit {
				s.record(&found)
			}
		}
	}
	s.record(&found)
	if c.SparesDeletes() {
		if err := c.RetireDeletes(); err != nil {
			s.mu.Update(func() { s.noteTrouble(err) })
		}
	}
	s.assessor.watching.Store(c.Current().Totals.Held || c.SparesDeletes())
}

// assessTable holds the store's files for one table at a time, so that a long assessment keeps no
// replaced ones on the disk. It passes over a table that has left its level: that job's end brings up what came of it.
func (s *Scheduler) assessTable(level int, t *version.Table, deletes tombstone.Set, h *version.Horizon) (dead version.Dead, present bool) {
	state := s.config.Catalog.Hold()
	defer state.Release()
	if !state.Holds(level, t) {
		return dead, false
	}
	dead, err := t.Assess(deletes, h)
	if err != nil {
		s.mu.Update(func() {
			if !s.trouble.knownDamaged(t) {
				s.noteTrouble(&ReadError{t, err})
			}
		})
	}
	return dead, true
}

// awaitAssessor returns once it holds no file that was replaced before the call.
func (s *Scheduler) awaitAssessor(ctx context.Context) error {
	a := &s.assessor
	s.mu.Lock()
	made := a.made
	s.mu.Unlock()
	return s.mu.Await(ctx, func() (bool, error) { return !a.busy || a.made > made || s.suspended != nil, nil })
}

// tablesIn yields the tables of a run that are to be assessed, some perhaps twice.
func (a *assessment) tablesIn(run version.Run, now int64) iter.Seq[*version.Table] {
	parts := []iter.Seq[*version.Table]{run.Where(func(t *version.Totals) bool {
		return a.all || a.held && t.Held || t.NextExpiry != 0 && t.NextExpiry <= now
	})}
	for _, claim := range a.claims {
		if claim.Top <= run.Level && run.Level <= claim.Target {
			parts = append(parts, run.Tables(run.Overlap(claim.Span)))
		}
	}
	for _, deletes := range a.deletes {
		passed := 0
		for f := range deletes.All() {
			from, to := run.Within(f.Range)
			if to > max(from, passed) {
				parts = append(parts, run.Tables(max(from, passed), to))
				passed = to
			}
		}
	}
	return func(yield func(*version.Table) bool) {
		for _, part := range parts {
			for t := range part {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// findings is copies of tables, with their new estimates.
type findings struct {
	copies version.Levels
	count  int
}

func (f *findings) add(level int, t *version.Table, dead version.Dead) {
	if dead != t.Dead || dead.Whole {
		revised := *t
		revised.Dead = dead
		f.copies[level] = append(f.copies[level], &revised)
		f.count++
	}
}

// record puts the findings into the catalog, and empties them.
func (s *Scheduler) record(found *findings) {
	if found.count == 0 {
		return
	}
	copies := found.copies
	*found = findings{}
	for _, tables := range copies {
		slices.SortFunc(tables, func(a, b *version.Table) int { return bytes.Compare(a.Smallest, b.Smallest) })
	}
	s.dropWhollyDead(&copies)
	s.config.Catalog.Revise(&copies)
	s.mu.Update(func() {
		for level, tables := range copies {
			for _, t := range tables {
				s.agenda.Touch(level, t.Bounds())
			}
		}
		s.poke()
	})
}

// dropWhollyDead removes those tables unread, but for the ones that a job has claimed: its end brings them up again.
func (s *Scheduler) dropWhollyDead(tables *version.Levels) {
	var edit catalog.Edit
	var claims []*pick.Claim
	s.mu.Update(func() {
		current, others := s.config.Catalog.Current(), s.picker().Claims
		for level := range tables {
			for _, t := range tables[level] {
				claim := &pick.Claim{Span: t.Span(), Top: level, Target: level}
				if t.Dead.Whole && current.Holds(level, t) && !slices.ContainsFunc(others, claim.Conflicts) {
					edit.Removed[level] = append(edit.Removed[level], t)
					claims = append(claims, claim)
				}
			}
		}
		s.claims = append(s.claims, claims...)
	})
	if len(claims) == 0 {
		return
	}
	err := s.config.Catalog.Install(&edit)
	s.mu.Update(func() {
		for _, claim := range claims {
			s.endClaim(claim)
		}
		if err != nil {
			s.noteTrouble(err)
		}
	})
}
