package jobs

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/version"
)

// A failed job is tried again after a time that doubles, so that an idle store does not
// repeat it for ever at full speed. For someone who waits, it is tried at least once a second.
const (
	minRetryTime     = 2 * time.Millisecond
	maxRetryTime     = 10 * time.Minute
	hurriedRetryTime = time.Second
)

// trouble is the failures of compactions. It is under Scheduler.mu, as are the calls of this file.
type trouble struct {
	count    uint64
	last     error
	failedAt time.Time

	// A failure to read a table keeps jobs away from that table. Any other pauses them all.
	setAside []setAside
	paused   bool

	delay   time.Duration
	retryAt time.Time // zero if nothing is to be tried again
}

type setAside struct {
	table *version.Table
	// damaged says that reading it again will not help.
	damaged bool
}

// knownDamaged reports whether a table has been set aside for good.
func (t *trouble) knownDamaged(table *version.Table) bool {
	return slices.ContainsFunc(t.setAside, func(a setAside) bool { return a.damaged && a.table.ID == table.ID })
}

func isDamage(err error) bool {
	return errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrFormat)
}

func (s *Scheduler) noteTrouble(err error) {
	t := &s.trouble
	unread, blamesTable := errors.AsType[*ReadError](err)
	damaged := blamesTable && isDamage(err)
	s.report(err, !damaged)
	if blamesTable {
		t.setAside = slices.DeleteFunc(t.setAside, func(a setAside) bool { return a.table.ID == unread.Table.ID })
		t.setAside = append(t.setAside, setAside{unread.Table, damaged})
	} else {
		t.paused = true
	}
}

// noteUnreadValue is for a value that a job has left in its blob file. That holds up no other job.
func (s *Scheduler) noteUnreadValue(file uint64, err error) {
	known := s.collector.damaged[file]
	if isDamage(err) {
		s.collector.damaged[file] = true
	}
	err = fmt.Errorf("move a large value: %w", err)
	if known {
		s.trouble.last = err
	} else {
		s.report(err, !isDamage(err))
	}
}

func (s *Scheduler) report(err error, retry bool) {
	t := &s.trouble
	t.count++
	t.last, t.failedAt = err, time.Now()
	s.config.Failed(err)
	s.poke()
	if retry && t.retryAt.IsZero() { // all failures of one round count as one
		t.delay = min(max(2*t.delay, minRetryTime), maxRetryTime)
		t.retryAt = t.failedAt.Add(t.delay)
	}
}

func (s *Scheduler) hurryRetry() {
	t := &s.trouble
	if t.retryAt.After(t.failedAt.Add(hurriedRetryTime)) {
		t.retryAt = t.failedAt.Add(hurriedRetryTime)
		s.poke()
	}
}

// retryIfDue lets failed work be tried again once it is time. Before that, it returns how long it is until then.
func (s *Scheduler) retryIfDue() time.Duration {
	t, v := &s.trouble, s.config.Catalog.Current().Version
	t.setAside = slices.DeleteFunc(t.setAside, func(a setAside) bool { return !holds(v, a.table) })
	if t.retryAt.IsZero() {
		return 0
	}
	wait := time.Until(t.retryAt)
	if wait > 0 {
		return wait
	}
	t.setAside = slices.DeleteFunc(t.setAside, func(a setAside) bool { return !a.damaged })
	t.paused, t.retryAt = false, time.Time{}
	s.collector.retry()
	s.reviewAll()
	return 0
}

// stuck returns why no compaction will make room, or nil if one may.
func (s *Scheduler) stuck() error {
	t := &s.trouble
	if t.paused || len(t.setAside) > 0 && s.settled {
		return t.last
	}
	return nil
}

func holds(v *version.Version, t *version.Table) bool {
	return slices.ContainsFunc(v.Runs, func(run version.Run) bool { return run.Holds(t) })
}
