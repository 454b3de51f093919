package commit

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// A Reservation holds back the writers of some keys, so that a transaction which keeps losing can
// win. It ends by itself after a while: its holder may be slow, or may be waiting for a write of its own.
//
// Reservations form a queue, which a write that is held back joins with one that reserves nothing.
// Each waits for the earlier ones that it meets: one of the two writes what the other reserves.
// So the first never waits, and nobody in the queue is passed over.
type Reservation struct {
	ranges  atomic.Pointer[tombstone.Set] // nil while it reserves nothing
	writes  batch.Batch                   // what its holder is expected to write
	ended   chan struct{}
	timer   *time.Timer
	inForce bool // it has nothing left to wait for
}

// NewReservation returns one for the holder of those writes, which must not change any more. It reserves nothing yet.
func NewReservation(writes batch.Batch) *Reservation {
	return &Reservation{writes: writes, ended: make(chan struct{})}
}

// Add reserves a range, before Reserve or after. Only the holder may call it.
func (r *Reservation) Add(more entry.Range) {
	var ranges tombstone.Set
	if held := r.ranges.Load(); held != nil {
		ranges = *held
	}
	around := ranges.At(more.Start)
	if keys.Empty(more) || around.Seq != 0 && keys.Covers(around.Range, more) {
		return
	}
	r.ranges.Store(new(ranges.With(tombstone.Fragment{Range: keys.Clone(more), Seq: 1})))
}

// holdsBack reports whether a write touches a reserved key.
func (r *Reservation) holdsBack(w *Write) bool {
	ranges := r.ranges.Load()
	if ranges == nil {
		return false
	}
	if w.Batch == nil {
		return touches(&w.Op, *ranges)
	}
	for data := w.Batch.Data(); len(data) > 0; {
		var op batch.Op
		op, data, _ = batch.Next(data)
		if touches(&op, *ranges) {
			return true
		}
	}
	return false
}

func touches(op *batch.Op, ranges tombstone.Set) bool {
	if op.Kind != batch.DeleteRange {
		return ranges.At(op.Key).Seq != 0
	}
	return !keys.Empty(op.Range()) && tombstone.Stack{ranges}.NewerThan(0, op.Range())
}

// Waits sums up the waits for reservations.
type Waits struct {
	Count uint64
	Time  time.Duration
}

// reservations is the queue. The sequencer's lock guards it.
type reservations struct {
	queue []*Reservation
	waits Waits
}

// ahead returns the last reservation that a write has to wait for, or nil. The write's own place may be nil, or have ended.
func (rs *reservations) ahead(w *Write, own *Reservation) *Reservation {
	earlier := rs.queue
	if i := slices.Index(earlier, own); i >= 0 {
		earlier = earlier[:i]
	} else {
		own = nil
	}
	for _, other := range slices.Backward(earlier) {
		if own == nil && !other.inForce { // its run has not begun, so it cannot lose to this write
			continue
		}
		if other.holdsBack(w) || own != nil && own.holdsBack(&Write{Batch: &other.writes}) {
			return other
		}
	}
	return nil
}

func (rs *reservations) holds(r *Reservation) bool { return slices.Contains(rs.queue, r) }

// end reports false if the reservation is not in the queue.
func (rs *reservations) end(r *Reservation) bool {
	i := slices.Index(rs.queue, r)
	if i < 0 {
		return false
	}
	rs.queue = slices.Delete(rs.queue, i, i+1)
	if r.timer != nil {
		r.timer.Stop()
	}
	close(r.ended)
	return true
}

func (rs *reservations) endAll() {
	for len(rs.queue) > 0 {
		rs.end(rs.queue[len(rs.queue)-1])
	}
}

// Reserve queues a reservation, and returns once it is in force, for at most that long. No write to its keys is
// under way then. Unless it fails, call Release afterwards.
//
// While writes are refused it is over at once, and the holder's commit says why.
func (p *Pipeline) Reserve(ctx context.Context, r *Reservation, length time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil {
		return nil
	}
	p.reservations.queue = append(p.reservations.queue, r)
	err := p.awaitPlaceDroppingLock(ctx, &Write{Batch: &r.writes}, r)
	r.inForce = err == nil
	if r.inForce && p.addingLong && p.writers.enterDroppingLock(&p.mu, ctx.Done()) {
		p.writers.leave()
	}
	if err != nil {
		p.reservations.end(r)
	} else if p.reservations.holds(r) {
		r.timer = time.AfterFunc(length, func() { p.Release(r) })
	}
	return err
}

// Release ends a reservation, and reports whether it was still in force.
func (p *Pipeline) Release(r *Reservation) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reservations.end(r)
}

// awaitPlaceDroppingLock returns once nothing is ahead of a write in the queue, or its place has ended.
func (p *Pipeline) awaitPlaceDroppingLock(ctx context.Context, w *Write, own *Reservation) error {
	other := p.reservations.ahead(w, own)
	if other == nil {
		return nil
	}
	start := time.Now()
	p.reservations.waits.Count++
	for other != nil && ctx.Err() == nil && p.reservations.holds(own) {
		p.mu.Unlock()
		select {
		case <-other.ended:
		case <-ctx.Done():
		}
		p.mu.Lock()
		other = p.reservations.ahead(w, own)
	}
	p.reservations.waits.Time += time.Since(start)
	return ctx.Err()
}

// placeFor queues a write that is held back.
func (rs *reservations) placeFor(w *Write) *Reservation {
	var writes batch.Batch
	switch {
	case w.Batch != nil:
		writes = *w.Batch
	case w.Op.Kind == batch.DeleteRange:
		_ = writes.Add(&w.Op) // it has been checked
	default:
		_ = writes.Add(&batch.Op{Kind: batch.Delete, Key: w.Op.Key}) // only the key matters
	}
	place := NewReservation(writes)
	rs.queue = append(rs.queue, place)
	return place
}
