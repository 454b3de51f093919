package jobs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/pace"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

const (
	// writersShare of what a lagging compaction clears goes to writers.
	writersShare = 0.25

	// A slowdown is short, and only a full level 0 or a second full memtable stops writers.
	// So they may always fill a memtable in this time, and write this many bytes a second.
	maxFillTime = 25 * time.Second
	minRate     = 64 << 10
)

// throttle is what holds writers back. It is under Scheduler.mu.
type throttle struct {
	bucket pace.Bucket
	// activeBytes of layerBytes are used in the memtable that takes writes.
	activeBytes, layerBytes int64
	heldBack                time.Time // when writers last waited for compaction

	frozen      int // memtables that wait for their flush
	frozenBytes int64
	frozenAt    time.Time
	flushSpeed  pace.Meter
	// flushYield is a flush's table bytes for each byte of memtable.
	flushYield float64

	mergeSpeed pace.Meter // of one worker
	progressed time.Time  // when the last step landed
}

func (t *throttle) heldBackLately() bool { return time.Since(t.heldBack) < time.Second }

func (t *throttle) flushed(memtableBytes, tableBytes int64) {
	t.frozen--
	if memtableBytes > t.layerBytes/2 && tableBytes > 0 { // a small one tells little
		t.flushSpeed.Record(memtableBytes, time.Since(t.frozenAt))
		if t.mergeSpeed == (pace.Meter{}) { // a merge writes tables as a flush does
			t.mergeSpeed.Record(tableBytes, time.Since(t.frozenAt))
		}
		t.flushYield = float64(tableBytes) / float64(memtableBytes)
	}
}

// Charge takes step bytes from the bucket, for a write that brings the memtable to
// activeBytes of layerBytes. It reports whether writers must Pause first.
func (s *Scheduler) Charge(activeBytes, step, layerBytes int64) (mustPause bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle.activeBytes, s.throttle.layerBytes = activeBytes-step, layerBytes
	pause, _ := s.take(step)
	return pause > 0
}

// Pause returns once the bucket has what was taken from it, or writes are to fail anyway.
func (s *Scheduler) Pause() {
	start := time.Now()
	var cause *Stall
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.suspended == nil && s.life.Err() == nil {
		pause, present := s.take(0)
		if pause == 0 {
			break
		}
		cause = present
		s.noteHeldBack(cause)
		s.sleepWithoutLock(pause)
	}
	if cause != nil {
		cause.add(time.Since(start))
	}
}

// sleepWithoutLock ends early at any change, since that may raise the rate.
func (s *Scheduler) sleepWithoutLock(d time.Duration) {
	changed, timer := s.mu.Changed(), time.NewTimer(d)
	defer timer.Stop()
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-timer.C:
	case <-changed:
	case <-s.life.Done():
	}
}

// AwaitRoom returns once the store can take another full memtable, or with why it cannot.
// Writer says whose wait it is, for the counters.
func (s *Scheduler) AwaitRoom(ctx context.Context, writer bool) error {
	ctx, cancel := monitor.WithEither(ctx, s.life)
	defer cancel()
	start := time.Now()
	var cause *Stall
	err := s.mu.Await(ctx, func() (bool, error) {
		present, err := s.stop()
		if present != nil {
			cause = present
			s.noteHeldBack(cause)
			s.hurryRetry()
		}
		return present == nil, err
	})
	if cause != nil && writer {
		s.mu.Update(func() { cause.add(time.Since(start)) })
	}
	return err
}

// HasRoom reports whether AwaitRoom would return nil at once.
func (s *Scheduler) HasRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	cause, err := s.stop()
	return cause == nil && err == nil
}

// The methods from here on are called under mu.

// stop returns why there is no room for another memtable, or nil, and an error if waiting will not help.
func (s *Scheduler) stop() (*Stall, error) {
	switch {
	case s.suspended != nil:
		return nil, s.suspended
	case len(s.config.Catalog.Current().Level0) >= Level0Stop:
		return &s.counters.CompactionStops, s.stuck()
	case s.throttle.frozen > 0:
		return &s.counters.MemtableStops, nil
	}
	return nil, nil
}

// noteHeldBack gives compaction the core that writers are not using.
func (s *Scheduler) noteHeldBack(cause *Stall) {
	if cause != &s.counters.CompactionSlowdowns && cause != &s.counters.CompactionStops {
		return
	}
	if !s.throttle.heldBackLately() {
		s.dispatchDue.Ring()
	}
	s.throttle.heldBack = time.Now()
}

// take takes bytes from the bucket, at the rate that the most pressing debt allows.
func (s *Scheduler) take(bytes int64) (pause time.Duration, cause *Stall) {
	t := &s.throttle
	rate, cause := math.Inf(1), &s.counters.MemtableSlowdowns
	if t.frozen > 0 {
		room := float64(t.layerBytes - t.activeBytes)
		rate = pace.Debt{RoomBytes: room, Takes: t.flushSpeed.Time(t.frozenBytes), Elapsed: time.Since(t.frozenAt)}.Rate()
	}
	for _, debt := range s.compactionDebts() {
		if debt.Rate() < rate {
			rate, cause = debt.Rate(), &s.counters.CompactionSlowdowns
		}
	}
	rate = max(rate, float64(t.layerBytes)/maxFillTime.Seconds(), minRate)
	return t.bucket.Take(bytes, rate, time.Now()), cause
}

// compactionDebts returns none unless a job runs: what cannot be cleared must not hold writers back.
func (s *Scheduler) compactionDebts() (debts []pace.Debt) {
	if len(s.jobs) == 0 {
		return nil
	}
	t, v, policy := &s.throttle, s.config.Catalog.Current().Version, s.policy()
	yield := cmp.Or(t.flushYield, 0.5)
	unflushed := float64(t.activeBytes + int64(t.frozen)*t.layerBytes)
	// All three sizes are bytes of tables.
	owe := func(room, excess float64, work int64) {
		debts = append(debts, pace.Debt{
			RoomBytes: room/yield - unflushed, ShareBytes: writersShare * excess / yield,
			Takes: t.mergeSpeed.Time(work) / time.Duration(max(s.workers, 1)), Elapsed: time.Since(t.progressed),
		})
	}
	flushBytes := float64(t.layerBytes) * yield

	var done, left int64
	for _, j := range s.jobs {
		done += j.doneBytes
		left += j.size.Bytes - j.doneBytes
	}
	// One more memtable fits. It is kept for work that is late, and fills at the least rate.
	level0Room := float64(Level0Stop-len(v.Level0)) * flushBytes
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.Top == 0 }); i >= 0 {
		owe(level0Room, 0, s.jobs[i].size.Bytes-s.jobs[i].doneBytes)
	} else if len(v.Level0) >= policy.Level0Tables {
		// Any job may be in its way, and so may one that has yet to start. Half the room is kept for that.
		owe(level0Room/2, 0, left+version.SizeOf(v.Level0).Bytes)
	}

	// A level may carry twice what it should.
	for _, a := range policy.Arrears(v) {
		allowed := max(float64(a.AllowedBytes), level0Tables*flushBytes)
		owe(2*allowed-float64(a.UpperBytes), float64(a.UpperBytes), a.UpperBytes+a.LevelBytes)
	}

	dead := float64(v.Totals.DeadBytes)
	allowed := pick.MaxWaste * max(float64(v.Totals.Bytes)-dead, pick.MinStoreFlushes*flushBytes)
	// While level 0 is merged it is there twice, in the place of what was dead.
	waste := max(dead, float64(version.SizeOf(v.Level0).Bytes))
	if waste > allowed/2 {
		// Waste goes only as a job ends, but writers have had their share of the part that is done.
		work := max(v.Totals.Bytes-done, left)
		owe(allowed-waste, waste*float64(work)/float64(work+done), work)
	}
	return debts
}
