package engine

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/monitor"
)

const (
	// lookTime is how often the store looks at its load, while writes arrive.
	lookTime = 500 * time.Millisecond
	// It is quiet while a look sees less than this share of a memtable written.
	quietShare = 64
	// weighTime is the least time between two estimates of what the memtable hides, which take reads.
	weighTime = 5 * time.Second
	// A timer does not follow the wall clock, which expiry does.
	maxLookTime = time.Hour
	// reportTime after a use of the store, its counters are left for other processes.
	reportTime = 10 * time.Second
)

// upkeep is how the rest of the store wakes upkeepLoop.
type upkeep struct {
	changed  monitor.Bell // by the first write after a rest, and by any change of the tables
	unpinned monitor.Bell // an iterator may have let go of a memtable
	used     monitor.Bell // by noteUse
	scanned  atomic.Bool  // an iterator was opened since the last look
}

// A look is what the store last saw of its load.
type look struct {
	totals commit.Totals
	seq    uint64

	weighedAt time.Time // when all of the memtable last was
}

// untilExpiry returns how long it is until an entry of the memtable is the first to die, if one will.
func (l *look) untilExpiry() (wait time.Duration, expires bool) {
	wait = time.Until(time.Unix(0, l.totals.DeadFrom))
	return min(wait, maxLookTime), wait > 0 && l.totals.DeadFrom != math.MaxInt64
}

// upkeepLoop does what the load, or time alone, makes due. Once writes have ended
// it looks again only at the next one, when the tables change, or when the memtable's first entry expires.
func (e *Engine) upkeepLoop() {
	lookDue, reportDue := time.NewTimer(lookTime), time.NewTimer(reportTime)
	reportDue.Stop()
	defer lookDue.Stop()
	defer reportDue.Stop()
	var last look
	resting := false
	for {
		select {
		case <-e.life.Done():
			return
		case <-e.upkeep.unpinned:
			e.rebalance()
		case <-e.upkeep.used:
			reportDue.Reset(reportTime)
		case <-reportDue.C:
			e.reportPending.Store(false) // first, so that no use goes unreported
			e.writeReport()
		case <-e.upkeep.changed:
			if resting {
				lookDue.Reset(lookTime)
			}
			resting = false
		case <-lookDue.C:
			e.Commits.WatchForWrite() // first, so that no write goes unseen
			resting = e.look(&last)
			wait, expires := last.untilExpiry()
			switch {
			case !resting:
				lookDue.Reset(lookTime)
			case expires:
				lookDue.Reset(wait)
			}
		}
	}
}

// look tells the jobs of the load, and flushes early if that pays. It reports whether nothing is left to watch.
func (e *Engine) look(last *look) (rest bool) {
	seq, totals := e.Commits.Visible(), e.Commits.Totals()
	// The log is compressed, and a write may have no bytes of the user's.
	written := max(totals.LogBytes-last.totals.LogBytes, totals.UserBytes-last.totals.UserBytes)
	quiet := written <= e.Config.MemtableBytes/quietShare
	if seq != last.seq {
		e.noteUse() // a report may have gone out since the first of these writes
	}
	// Last, so that a flush which is due comes before the merges of a quiet store.
	defer e.jobs.SetLoad(jobs.Load{Quiet: quiet, Scanning: e.upkeep.scanned.Swap(false)})

	// A busy store's memtable will soon be full, so there only new range deletes count.
	weighAll := quiet && time.Since(last.weighedAt) >= weighTime
	unflushed := jobs.Unflushed{Quiet: quiet, RecentBytes: written, SeenSeq: last.seq}
	if weighAll {
		unflushed.SeenSeq = 0
		last.weighedAt = time.Now()
	}
	rest = weighAll && written == 0 && seq == last.seq
	last.totals, last.seq = totals, seq
	if !e.worthFlushing(&totals, unflushed, weighAll) {
		return rest
	}
	if e.jobs.HasRoom() {
		_, _ = e.Commits.Rotate() // a failure is noted where it happens
	}
	return false
}

// worthFlushing fills in what it knows of the active layer.
func (e *Engine) worthFlushing(totals *commit.Totals, u jobs.Unflushed, withKeys bool) bool {
	active, ok := e.Commits.Active()
	v := e.view.Load()
	if !ok || totals.ActiveBytes == 0 || len(v.layers) == 0 || v.layers[0].Table != active.Table {
		return false
	}
	if u.Quiet && e.jobs.MergesOnceQuiet() {
		return true
	}
	overwrites := active.Seq-v.layers[0].after > uint64(active.Table.Keys())
	u.HasDead = overwrites || totals.DeadFrom <= time.Now().UnixNano()
	u.Deletes, u.LogBytes = active.Deletes, totals.ActiveLogBytes
	if withKeys {
		u.Cursors = func() []entry.Cursor { return active.Table.Cursors(active.Seq) }
	}
	return e.jobs.WorthFlushing(&u)
}
