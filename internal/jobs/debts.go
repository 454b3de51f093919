package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/pace"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

// writersShare of what a lagging compaction clears goes to writers.
const writersShare = 0.25

// A backlog is work that compaction owes, in bytes of files.
type backlog struct {
	room   float64 // what flushes may add before its limit
	clears float64 // what the work takes away, of which writers always get a share
	work   int64   // what has to be merged for that
}

// A standing is how far compaction has got, in bytes of tables.
type standing struct {
	*version.Version
	policy     pick.Policy
	jobs       []*job
	flushBytes float64
	done, left int64 // of the running jobs
}

// compactionDebts returns none unless a job runs: what cannot be cleared must not
// hold writers back. It is called under mu.
func (s *Scheduler) compactionDebts() (debts []pace.Debt) {
	if len(s.jobs) == 0 {
		return nil
	}
	t := &s.throttle
	yield := cmp.Or(t.flushYield, 0.5)
	now := standing{Version: s.config.Catalog.Current().Version, policy: s.policy(), jobs: s.jobs, flushBytes: float64(t.layerBytes) * yield}
	for _, j := range s.jobs {
		now.done += j.doneBytes
		now.left += j.workBytes - j.doneBytes
	}
	unflushed := float64(t.activeBytes + int64(t.frozen)*t.layerBytes)
	add := func(backlogs []backlog, yield float64) {
		for _, b := range backlogs {
			debts = append(debts, pace.Debt{
				RoomBytes:  b.room/yield - unflushed,
				ShareBytes: writersShare * b.clears / yield,
				Takes:      t.mergeSpeed.Time(b.work) / time.Duration(max(s.workers, 1)),
				Elapsed:    time.Since(t.progressed),
			})
		}
	}
	add(slices.Concat(now.level0Backlog(), now.levelBacklogs(), now.wasteBacklog()), yield)
	yield += t.blobYield
	add(now.valueBacklog(s.collector.sweep, float64(t.layerBytes)*yield), yield)
	return debts
}

func (s *standing) level0Backlog() []backlog {
	// One more memtable fits. It is kept for work that is late, and fills at the least rate.
	room := float64(Level0Stop-len(s.Level0)) * s.flushBytes
	for _, j := range s.jobs {
		if j.Top == 0 {
			return []backlog{{room: room, work: j.workBytes - j.doneBytes}}
		}
	}
	if len(s.Level0) < s.policy.Level0Tables {
		return nil
	}
	// Any job may be in its way, and so may one that has yet to start. Half the room is kept for that.
	return []backlog{{room: room / 2, work: s.left + version.SizeOf(s.Level0).Bytes}}
}

// levelBacklogs lets a level carry twice what it should.
func (s *standing) levelBacklogs() (backlogs []backlog) {
	for _, a := range s.policy.Arrears(s.Version) {
		allowed, upper := max(float64(a.AllowedBytes), level0Tables*s.flushBytes), float64(a.UpperBytes)
		backlogs = append(backlogs, backlog{room: 2*allowed - upper, clears: upper, work: a.UpperBytes + a.LevelBytes})
	}
	return backlogs
}

func (s *standing) wasteBacklog() []backlog {
	dead := float64(s.Totals.DeadBytes)
	allowed := pick.MaxWaste * max(float64(s.Totals.Bytes)-dead, pick.MinStoreFlushes*s.flushBytes)
	// While level 0 is merged it is there twice, in the place of what was dead.
	waste := max(dead, float64(version.SizeOf(s.Level0).Bytes))
	if waste <= allowed/2 {
		return nil
	}
	// Waste goes only as a job ends, but writers have had their share of the part that is done.
	work := max(s.Totals.Bytes-s.done, s.left)
	return []backlog{{room: allowed - waste, clears: waste * float64(work) / float64(work+s.done), work: work}}
}

// valueBacklog is wasteBacklog for tables and blob files together, with the collection under way, if there is one. A flush writes flushBytes to all its files.
func (s *standing) valueBacklog(sweep *request, flushBytes float64) []backlog {
	if len(s.Blobs.All) == 0 {
		return nil
	}
	hidden := min(s.Totals.DeadValueBytes, s.Blobs.LiveBytes)
	live := float64(s.Blobs.LiveBytes - hidden + s.Totals.Bytes - s.Totals.DeadBytes)
	allowed := pick.MaxValueWaste * max(live, pick.MinStoreFlushes*flushBytes)
	// Until one starts, the running jobs are in its way.
	b := backlog{room: allowed - float64(s.Blobs.DeadBytes+hidden+s.Totals.DeadBytes), clears: float64(hidden) + flushBytes, work: s.left}
	if sweep != nil {
		c := sweep.collection
		b.room += float64(sweep.movedBytes) // they count as dead, until their files go
		b.work = max(c.LiveBytes+c.TableBytes-sweep.movedBytes, s.left)
		b.clears = float64(c.DeadBytes) * min(float64(b.work)/float64(c.LiveBytes+c.TableBytes), 1)
	}
	if b.room >= allowed/2 {
		return nil
	}
	return []backlog{b}
}
