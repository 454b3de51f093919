// Package commit puts writes in order, into the log and the memtable, and
// makes each visible once it is as durable as it asked.
//
// It has two parts, each with a lock. The sequencer admits one writer at a time,
// who makes room, and adds its write to the memtable and to the log's buffer. The
// log writer then takes the buffer to the disk, and shows the writes to readers.
// Pipeline.Commit is the way through both.
//
// The sequencer's lock comes before the log writer's. Neither is held across I/O
// or a wait. A function that is called with a lock, and may let go of it for a
// while, has DroppingLock or withoutLock in its name.
package commit

import (
	"cmp"
	"errors"
	"math"
	"sync/atomic"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/memtable"
)

// longWriteBytes take a few hundred microseconds to add. Behind that, writers
// should wait in line, and not on a lock that keeps no order.
const longWriteBytes = 256 << 10

// Pipeline is the way of all writes.
type Pipeline struct {
	visible atomic.Uint64
	gaps    atomic.Pointer[gaps.Set] // changed by the admitted writer, or under the lock
	_       [64]byte                 // keeps what readers load apart from what writers change

	host            Host
	largeValueBytes int
	watched         atomic.Bool // the next write calls Host.Written
	check           fileCheck
	table           atomic.Pointer[memtable.Table] // active's, for a hint before the lock

	// The sequencer's lock guards all below.
	sequencer
	active     Layer      // its Table is nil while the pipeline is stopped
	log        *logWriter // a new one at each Start
	room       room
	addingLong bool // a writer is changing the active Table and the gaps without the lock
	userBytes  int64
}

// New returns a pipeline at seq that refuses writes with refusal, until Start.
// Values from largeValueBytes on, unless that is 0, will go to blob files.
func New(host Host, layerBytes int64, largeValueBytes int, seq uint64, refusal error) *Pipeline {
	p := &Pipeline{host: host, largeValueBytes: cmp.Or(largeValueBytes, math.MaxInt), active: Layer{Seq: seq}, room: room{layerBytes: layerBytes}}
	p.refusal, p.check.mu = refusal, monitor.NewTurnstile()
	p.visible.Store(seq)
	p.gaps.Store(gaps.New(max(layerBytes/gapShare, leastGapBytes)))
	p.log = newLogWriter(host, p.fail, &p.visible, bufferBytesFor(layerBytes))
	return p
}

// Visible returns the number of the last write that readers may see.
func (p *Pipeline) Visible() uint64 { return p.visible.Load() }

// Commit returns once the write, and every earlier one, is visible and as durable as it asks.
func (p *Pipeline) Commit(w *Write) error {
	if w.Batch != nil && w.Batch.Len() == 0 {
		return p.catchUp(w.Durability)
	}
	p.checkFilesIfDue()
	add := addition{Write: w, largeFrom: p.largeValueBytes}
	if w.Batch == nil {
		add.hash = bloom.Hash(w.Op.Key)
	} else {
		hashes := hashKeys(w.Batch)
		defer hashes.release()
		add.hashes = hashes.list
	}
	if table := p.table.Load(); table != nil {
		add.prefetch(table)
	}

	p.mu.Lock()
	rejection, err := p.sequenceDroppingLock(&add)
	log, seq := p.log, p.active.Seq
	shown := p.Visible() >= seq // under the lock: after a Start, the number may be another write's
	p.mu.Unlock()

	// A rejected write waits too: what it lost to may yet fail, and until that is visible, a second try would lose again.
	waits := rejection == nil || w.Run == nil
	if err == nil && !shown && waits {
		err = log.awaitVisible(seq)
	}
	if err != nil {
		return err
	}
	return rejection
}

// errHeldBack means that a write has to wait for a reservation.
var errHeldBack = errors.New("the write's keys are reserved")

// sequenceDroppingLock gives a write its place among all others, unless its Validate rejects it.
func (p *Pipeline) sequenceDroppingLock(add *addition) (rejection, err error) {
	held := add.reservation()
	place := held
	for {
		rejection, err = p.tryDroppingLock(add, place)
		if rejection != errHeldBack { //nolint:errorlint // it is never wrapped
			break
		}
		if !p.reservations.holds(place) {
			place = p.reservations.placeFor(add.Write)
		}
		if err = p.awaitPlaceDroppingLock(add.context(), add.Write, place); err != nil {
			break
		}
	}
	if place != nil && (place != held || rejection == nil) {
		p.reservations.end(place)
	}
	return rejection, err
}

func (p *Pipeline) tryDroppingLock(add *addition, place *Reservation) (rejection, err error) {
	ctx := add.context()
	if err := p.admitDroppingLock(ctx); err != nil {
		return nil, err
	}
	defer p.release()
	if err := p.makeRoomDroppingLock(ctx, add.size()); err != nil {
		return nil, err
	}
	if len(p.reservations.queue) > 0 && p.reservations.ahead(add.Write, place) != nil {
		return errHeldBack, nil
	}
	if add.Run != nil {
		if err := cmp.Or(ctx.Err(), add.Run.Read.failure(p.log)); err != nil {
			return nil, err
		}
	}
	if add.Validate != nil {
		if err := add.Validate(p.active.Deletes); err != nil {
			return err, nil
		}
	}
	return nil, p.addDroppingLock(add)
}

// addDroppingLock puts an admitted write into the active layer and the log's buffer.
func (p *Pipeline) addDroppingLock(add *addition) (err error) {
	if add.size() < longWriteBytes {
		p.room.backlogBytes, err = add.to(&p.active, &p.gaps, p.log)
	} else {
		layer, backlogBytes := p.active, 0 // others may read p's own meanwhile
		p.addingLong = true
		p.withoutLock(func() { backlogBytes, err = add.to(&layer, &p.gaps, p.log) })
		p.addingLong = false
		p.active, p.room.backlogBytes = layer, backlogBytes
	}
	p.userBytes += add.userBytes
	if p.watched.Load() && p.watched.Swap(false) {
		p.host.Written()
	}
	return err
}

// Sync returns once all earlier writes have been synced.
func (p *Pipeline) Sync() error { return p.catchUp(Synced) }

// catchUp makes all earlier writes that durable. It adds nothing, so it waits in no line.
func (p *Pipeline) catchUp(d Durability) error {
	p.checkFilesIfDue()
	p.mu.Lock()
	log, err := p.log, p.refusal
	if err != nil {
		p.mu.Unlock()
		return err
	}
	seq := log.request(d) // under the lock, so that a later Stop sees it through
	p.mu.Unlock()
	return log.awaitDurable(seq, d)
}

// WatchForWrite makes the next write call Host.Written. It takes no lock. A write
// that does not call it is in the Totals that are asked for afterwards.
func (p *Pipeline) WatchForWrite() { p.watched.Store(true) }

// Active returns a copy of the active layer as far as it is visible, or false if
// the pipeline is stopped. The copy's Table may be read while writes go on.
func (p *Pipeline) Active() (Layer, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.visibleLayer(), p.active.Table != nil
}

func (p *Pipeline) visibleLayer() Layer {
	layer, shown := p.active, p.log.shown()
	if shown.seq != layer.Seq { // at the same number, the log may be on to the next layer
		layer.Seq, layer.Deletes = shown.seq, shown.deletes
	}
	return layer
}
