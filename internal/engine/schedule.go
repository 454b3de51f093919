package engine

import (
	"context"
	"time"

	"github.com/tamisdb/tamis/compaction"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/storedir"
)

const (
	tickTime = 500 * time.Millisecond
	// The store is quiet while a tick sees less than this share of a memtable written.
	quietShare = 64
	// After this many ticks with no write, a memtable that makes data dead is flushed.
	idleTicks  = 2
	reportTime = 10 * time.Second
)

// schedule is what decides when background work runs. It is under Engine.mu.
type schedule struct {
	epoch     uint64 // rises whenever a compaction may have become due
	idleEpoch uint64 // the last one in which none was
	quiet     bool
	scanning  bool
	waiters   int // in WaitIdle

	compacting         *entry.Range // the span of the running compaction
	compactionErr      error        // of the last one, if it failed
	compactionFailures uint64
	pauseOwed          time.Duration
}

func (e *Engine) limits() compaction.Limits {
	e.mu.Lock()
	defer e.mu.Unlock()
	limits := compaction.Limits{
		TableBytes: e.Config.TableBytes(), Level0Tables: level0Tables, Level0Urgent: level0Stop,
		// Tidying up before a flush lands would have to be done again after it.
		Quiet:      (e.quiet || e.waiters > 0) && e.view.Load().oldestFrozen() == nil,
		BitsPerKey: e.Config.BitsPerKey, Tuned: e.Config.TunedFilters,
	}
	if e.scanning {
		limits.Level0Tables = level0TablesForScans
	}
	return limits
}

// compactLoop runs compactions while any is due.
func (e *Engine) compactLoop() {
	for retry := (backoff{}); ; {
		var epoch uint64
		if e.await(e.life, func() (bool, error) {
			epoch = e.epoch
			return epoch != e.idleEpoch && e.failure == nil, nil
		}) != nil {
			return
		}
		ran, err := e.compactOnce(e.life, e.pickDue)
		if e.closed.Load() {
			return
		}
		e.update(func() {
			if e.compactionErr = err; err != nil {
				e.compactionFailures++
				e.noteError("compact", err)
			} else if !ran {
				e.idleEpoch = epoch
			}
		})
		if err == nil {
			retry = backoff{}
		} else if !retry.sleep(e.life) {
			return
		}
	}
}

// WaitIdle returns once no flush or compaction is due, counting those that a
// quiet store would start, or when one fails.
func (e *Engine) WaitIdle(ctx context.Context) error {
	if err := e.readable(nil); err != nil || e.Config.ReadOnly {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if e.Commits.Totals().DeadFrom <= time.Now().UnixNano() {
		if _, err := e.rotate(ctx); err != nil {
			return err
		}
	}
	var failures uint64
	e.update(func() {
		e.waiters++
		e.epoch++
		failures = e.compactionFailures
	})
	defer e.sweep()
	defer e.update(func() { e.waiters-- })
	return e.await(ctx, func() (bool, error) {
		switch {
		case e.failure != nil:
			return false, e.failure
		case e.compactionFailures > failures && e.compactionErr != nil:
			return false, e.compactionErr
		}
		return e.idleEpoch == e.epoch && e.view.Load().oldestFrozen() == nil, nil
	})
}

// housekeepLoop does what time alone makes due, and deletes obsolete files.
func (e *Engine) housekeepLoop() {
	ticker := time.NewTicker(tickTime)
	defer ticker.Stop()
	for past := (activity{reported: time.Now()}); ; {
		select {
		case <-e.life.Done():
			return
		case <-ticker.C:
			e.tick(&past)
		case <-e.sweepDue:
		}
		e.sweep()
	}
}

// activity is what the last tick saw.
type activity struct {
	totals   commit.Totals
	idle     int
	reported time.Time
}

func (e *Engine) tick(past *activity) {
	e.rebalance() // iterators may have let go of memtables
	totals := e.Commits.Totals()
	// The log is compressed, and a write may have no bytes of the user's.
	written := max(totals.LogBytes-past.totals.LogBytes, totals.UserBytes-past.totals.UserBytes)
	if past.idle++; written > 0 {
		past.idle = 0
	}
	hasRoom := false
	e.update(func() {
		cause, _ := e.stall()
		hasRoom = cause == nil
		e.quiet, e.scanning = written <= e.Config.MemtableBytes/quietShare, e.scanned.Swap(false)
		e.epoch++
	})
	past.totals = totals
	if past.idle >= idleTicks && totals.DeadFrom <= time.Now().UnixNano() && hasRoom {
		_, _ = e.Commits.Rotate() // a failure is noted where it happens
	}
	if time.Since(past.reported) >= reportTime-tickTime/2 {
		past.reported = time.Now()
		e.writeReport()
	}
}

// writeReport leaves the counters for other processes. The store does not depend on it.
func (e *Engine) writeReport() {
	if e.Config.Report == nil {
		return
	}
	temporary := e.path(storedir.StatsTemporaryName)
	report, err := e.Config.Report(e.Stats())
	if err == nil {
		err = e.dir.WriteFile(storedir.StatsTemporaryName, report, false)
	}
	if err == nil {
		err = e.Config.FS.Rename(temporary, e.path(storedir.StatsName))
	}
	if err != nil {
		e.Config.Logger.Warn("tamis: write the statistics file", "error", err)
	}
}

func (e *Engine) removeReport() {
	for _, name := range []string{storedir.StatsName, storedir.StatsTemporaryName} {
		_ = e.Config.FS.Remove(e.path(name)) // mostly there is none
	}
}

// noteError is called under mu, with nil too.
func (e *Engine) noteError(what string, err error) {
	if err != nil {
		e.work.LastError, e.work.LastErrorTime = err, time.Now()
		e.Config.Logger.Error("tamis: "+what, "dir", e.Config.Dir, "error", err)
	}
}
