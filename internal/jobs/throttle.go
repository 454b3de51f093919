package jobs

import (
	"context"
	"math"
	"time"

	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/pace"
	"github.com/tamisdb/tamis/internal/version"
)

const (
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
	// For each byte of memtable, a flush writes flushYield to its table, and blobYield to blob files.
	flushYield, blobYield float64

	mergeSpeed pace.Meter // of one worker
	progressed time.Time  // when the last step landed
}

func (t *throttle) heldBackLately() bool { return time.Since(t.heldBack) < time.Second }

func (t *throttle) flushed(memtableBytes int64, output *Output) {
	tableBytes := version.SizeOf(output.Tables).Bytes
	t.frozen--
	if memtableBytes > t.layerBytes/2 && tableBytes > 0 { // a small one tells little
		t.flushSpeed.Record(memtableBytes, time.Since(t.frozenAt))
		if t.mergeSpeed == (pace.Meter{}) { // a merge writes tables as a flush does
			t.mergeSpeed.Record(output.bytes(), time.Since(t.frozenAt))
		}
		t.flushYield = float64(tableBytes) / float64(memtableBytes)
		t.blobYield = float64(output.blobBytes()) / float64(memtableBytes)
	}
}

// Charge takes addedBytes from the bucket, for a write that brings the memtable to
// activeBytes of layerBytes. It reports whether writers must Pause first.
func (s *Scheduler) Charge(activeBytes, addedBytes, layerBytes int64) (mustPause bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle.activeBytes, s.throttle.layerBytes = activeBytes-addedBytes, layerBytes
	pause, _ := s.take(addedBytes)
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
		if s.level0IsAtLimit() { // so that no writer gets an error whose cause is long gone
			s.hurryRetry()
			s.retryIfDue()
		}
		present, err := s.stop()
		if present != nil {
			cause = present
			s.noteHeldBack(cause)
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
	case s.level0IsAtLimit():
		return &s.counters.CompactionStops, s.stuck()
	case s.throttle.frozen > 0:
		return &s.counters.MemtableStops, nil
	}
	return nil, nil
}

func (s *Scheduler) level0IsAtLimit() bool {
	return len(s.config.Catalog.Current().Level0) >= Level0Stop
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
