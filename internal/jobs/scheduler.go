// Package jobs runs the store's background work: flushes, and compactions side by
// side on separate ranges. A job claims its inputs, can be cancelled, and ends in edits
// of the catalog. The package also holds writers back to what that work can take.
//
// What to do is package pick's business. It must not know about logs or readers,
// beyond their version.Horizon.
package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/ledger"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

// Level 0 is cheap to search, thanks to its filters, and costly to merge. So
// under heavy writes it may grow long before it is merged.
const (
	level0Tables = 12
	// level0TablesForReads holds while scans run, which no filter helps, and in a quiet store.
	level0TablesForReads = 4
	// level0Urgent leaves writers as much room as they had before level 0 was due.
	level0Urgent = Level0Stop - level0Tables
	// Level0Stop tables leave no room for another flush.
	Level0Stop = 30
)

// Config is what a scheduler works with.
type Config struct {
	Catalog *catalog.Catalog
	Ledger  *ledger.Ledger
	Writer  Writer
	// Policy has the sizes and the filters. The scheduler sets the rest by the load.
	Policy pick.Policy
	// Ribbon gives the last level Ribbon filters.
	Ribbon bool
	// Values says how large values are to be stored. Its codec is that of the last level too.
	Values build.ValueOptions
	// Workers is how many steps of compactions may run at once.
	Workers int
	Horizon func() version.Horizon
	// Failed is told of each compaction that fails, under the scheduler's lock.
	Failed func(error)
}

// Load is what the store's users have done lately.
type Load struct {
	Quiet    bool // they wrote little
	Scanning bool
}

// Scheduler is safe for concurrent use. One goroutine starts jobs, another keeps the
// estimates of dead bytes up to date, and each step of a job has one of its own.
type Scheduler struct {
	config      Config
	life        context.Context
	endLife     context.CancelCauseFunc
	goroutines  sync.WaitGroup
	dispatchDue monitor.Bell
	assessor    assessor

	mu        monitor.Monitor
	load      Load
	suspended error // why no step starts, and no writer waits
	waiters   int   // in WaitIdle
	settled   bool  // no job runs, and none is due

	agenda   pick.Agenda
	jobs     []*job
	claims   []*pick.Claim // beside those of jobs
	workers  int           // at work
	requests []*request
	vintage  uint64 // how many requests there have been

	collector collector
	trouble   trouble
	throttle  throttle
	counters  Counters
}

// New returns a scheduler that can flush, and does nothing else before Start.
func New(config Config) *Scheduler {
	s := &Scheduler{config: config, dispatchDue: monitor.NewBell()}
	s.assessor.due = monitor.NewBell()
	s.collector.stuck, s.collector.damaged = map[uint64]int64{}, map[uint64]bool{}
	s.life, s.endLife = context.WithCancelCause(context.Background())
	return s
}

// Start looks the whole store over, and from then on runs what is due.
func (s *Scheduler) Start() {
	s.mu.Update(s.reviewAll)
	s.goroutines.Go(s.dispatchLoop)
	s.goroutines.Go(s.assessLoop)
}

// Cancel ends all waits with ErrClosed, and cancels all compactions. Flush still works.
func (s *Scheduler) Cancel() { s.endLife(errs.ErrClosed) }

// Wait follows Cancel, and returns once no goroutine is left.
func (s *Scheduler) Wait() {
	s.goroutines.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		s.discardUnlanded(j)
	}
}

// SetLoad changes the prices by which jobs are picked.
func (s *Scheduler) SetLoad(load Load) {
	s.mu.Update(func() {
		if load != s.load {
			s.load = load
			s.poke()
		}
	})
}

// Suspend starts no more steps, and ends all waits with err, until it is called with nil.
func (s *Scheduler) Suspend(err error) {
	s.mu.Update(func() {
		s.suspended = err
		for _, j := range s.jobs {
			if err != nil && j.landsInGroups() { // the tables that wait for theirs may be what fills the disk
				j.cancel()
			}
		}
		s.poke()
		s.assessor.due.Ring()
	})
}

// WaitIdle returns once no flush or compaction is due, counting those that a
// quiet store would start, or when one fails.
func (s *Scheduler) WaitIdle(ctx context.Context) error {
	ctx, cancel := monitor.WithEither(ctx, s.life)
	defer cancel()
	var failures uint64
	s.mu.Update(func() {
		s.waiters++
		failures = s.trouble.count
		s.hurryRetry()
		s.assessor.ask(&assessment{held: true})
		s.poke()
	})
	defer s.mu.Update(func() { s.waiters-- })
	return s.mu.Await(ctx, func() (bool, error) {
		switch {
		case s.suspended != nil:
			return false, s.suspended
		case s.trouble.count > failures:
			return false, s.trouble.last
		}
		return s.settled && s.throttle.frozen == 0 && s.trouble.retryAt.IsZero() && !s.assessor.busy, nil
	})
}

// The methods from here on are called under mu, but for dispatchLoop.

// poke says that a job may have become due, or a worker free.
func (s *Scheduler) poke() {
	s.settled = false
	s.dispatchDue.Ring()
}

func (s *Scheduler) reviewAll() {
	s.agenda.TouchAll()
	s.assessor.ask(&assessment{all: true})
	s.poke()
}

func (s *Scheduler) policy() pick.Policy {
	policy := s.config.Policy
	policy.Level0Tables, policy.Level0Urgent = level0Tables, level0Urgent
	// Tidying up before a flush lands would have to be done again after it.
	policy.Quiet = (s.load.Quiet || s.waiters > 0) && s.throttle.frozen == 0
	if policy.Quiet || s.load.Scanning {
		policy.Level0Tables = level0TablesForReads
	}
	// An unreadable table takes levels out of use, so the others must be kept tidier.
	if len(s.trouble.setAside) > 0 && len(s.config.Catalog.Current().Level0) >= level0Tables {
		policy.Quiet = true
	}
	return policy
}

func (s *Scheduler) picker() *pick.Picker {
	p := pick.New(s.config.Catalog.Current().Version, s.policy())
	p.Ribbon, p.Zstd = s.config.Ribbon, s.config.Values.Codec == compress.Zstd
	for _, j := range s.jobs {
		p.Claims = append(p.Claims, j.Claim)
	}
	for _, claim := range s.claims {
		p.Claims = append(p.Claims, *claim)
	}
	for _, aside := range s.trouble.setAside {
		p.SetAside = append(p.SetAside, aside.table)
	}
	return p
}

func (s *Scheduler) dispatchLoop() {
	retry := time.NewTimer(0)
	defer retry.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.dispatchDue:
		case <-retry.C:
		}
		s.mu.Update(func() {
			retry.Stop()
			if wait := s.retryIfDue(); wait > 0 {
				retry.Reset(wait)
			}
			s.dispatch()
		})
	}
}

// dispatch sets free workers to work.
func (s *Scheduler) dispatch() {
	s.endIdleJobs()
	for s.suspended == nil && s.life.Err() == nil && s.workers < s.workerLimit() {
		next, above := s.nextInLine()
		started, more := s.startJob(above)
		if started != nil {
			next = started
		}
		if more {
			s.dispatchDue.Ring()
		}
		if next == nil {
			s.settled = !more && len(s.jobs)+len(s.claims) == 0
			return
		}
		if !s.startStep(next) {
			return
		}
	}
}

// workerLimit leaves a core to the store's users, unless they have little to write or must wait anyway.
func (s *Scheduler) workerLimit() int {
	if s.load.Quiet || s.waiters > 0 || len(s.requests) > 0 || s.throttle.heldBackLately() {
		return s.config.Workers
	}
	return max(s.config.Workers-1, 1)
}

// nextInLine returns the job that gets the next worker, unless a new one starts above some level.
//
// Writers wait for level 0, and that waits for level 1. All other jobs take turns, oldest
// first. If each upper level went first, a deep job would keep its claim and never run.
func (s *Scheduler) nextInLine() (next *job, above int) {
	goesBefore := func(j, older *job) bool { return j.Top <= 1 && j.Top < older.Top }
	for _, j := range s.jobs {
		if j.hasStepsToStart() && (next == nil || goesBefore(j, next)) {
			next = j
		}
	}
	if next == nil {
		return nil, version.NumLevels
	}
	return next, min(next.Top, 1)
}

// startJob claims the inputs of a job that starts above some level, if there is one. More is as in Agenda.Next.
func (s *Scheduler) startJob(above int) (started *job, more bool) {
	p := s.picker()
	s.reviewCollection(p)
	for _, r := range s.requests {
		started, unfinished := s.startFor(r, p)
		if started != nil {
			return started, false
		}
		more = more || unfinished
	}
	if s.trouble.paused {
		return nil, more
	}
	// Collections and the agenda take turns, so that neither starves the other.
	sources := []func(*pick.Picker, int) (*job, bool){s.startCollecting, s.startFromAgenda}
	if s.collector.sweep == nil && s.collector.yields {
		slices.Reverse(sources)
	}
	for _, start := range sources {
		started, unfinished := start(p, above)
		if started != nil {
			return started, false
		}
		more = more || unfinished
	}
	return nil, more
}

func (s *Scheduler) startFromAgenda(p *pick.Picker, above int) (started *job, more bool) {
	plan, more := s.agenda.Next(p, above)
	if plan == nil {
		return nil, more
	}
	s.collector.yields = false
	p.AddMoves(plan, s.collector.passing(), s.collector.mayMove)
	return s.addJob(s.life, plan), false
}

func (s *Scheduler) endClaim(claim *pick.Claim) {
	s.claims = slices.DeleteFunc(s.claims, func(other *pick.Claim) bool { return other == claim })
	s.agenda.ClaimEnded(*claim)
	s.poke()
}

// tryClaim claims a span outside any job, and reports whether nobody else has it. End it with endClaim.
func (s *Scheduler) tryClaim(claim *pick.Claim) bool {
	if slices.ContainsFunc(s.picker().Claims, claim.Conflicts) {
		return false
	}
	s.claims = append(s.claims, claim)
	s.settled = false
	return true
}
