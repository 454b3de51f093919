package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// A pin is an open reader.
type pin struct {
	version.Moment
	gaps           *gaps.Set // of that moment
	kind           pinKind
	view           *view // of a filesPin, and of any in a ReadOnly store
	list           *pinList
	previous, next *pin

	// A watch also keeps the layers that are begun after its view, while it has room. Under list.mu.
	later []layer
	room  int
}

type pinKind uint8

const (
	filesPin       pinKind = iota // keeps its view's files from being deleted
	snapshotPin                   // keeps compactions from dropping what it sees
	transactionPin                // keeps later deletes too, to conflict with
)

// pins lists the open readers. A Get is not among them: memory is kept for it
// by the garbage collector, and if a file goes, it starts over.
type pins struct {
	lists     [cpu.Stripes]pinList // so that readers on different cores share no lock
	abandoned atomic.Bool          // the store has closed, so no reader counts
}

type pinList struct {
	mu    sync.Mutex
	first *pin
	_     [48]byte
}

// pin takes its moment under the list's lock. So one that a walk of the lists misses is later than that walk's start.
// It returns the view of that moment, as viewFor does.
func (e *Engine) pin(p *pin, kind pinKind, at *Snapshot) *view {
	e.noteUse()
	list := &e.pins.lists[cpu.Stripe()]
	list.mu.Lock()
	defer list.mu.Unlock()
	v, seq, known := e.viewWithGaps(at)
	if kind == filesPin || e.Config.ReadOnly {
		for !e.tryHold(v, at) {
			v, seq, known = e.viewWithGaps(at)
		}
		p.view = v
	}
	p.Moment, p.kind = version.Moment{Seq: seq, Now: time.Now().UnixNano(), Deletes: v.deletes}, kind
	p.gaps = known.For(p.Now)
	p.list, p.next, list.first = list, list.first, p
	if p.next != nil {
		p.next.previous = p
	}
	return v
}

// advance moves a new pin on to a write that is not visible yet, so no flush has it.
func (p *pin) advance(seq uint64, activeDeletes tombstone.Set) {
	p.list.mu.Lock()
	defer p.list.mu.Unlock()
	p.Seq, p.Deletes = seq, tombstone.Stack{}.Over(activeDeletes).Over(p.Deletes...)
}

func (e *Engine) unpin(p *pin) {
	e.noteUse()
	v := p.list.remove(p)
	if v == nil {
		e.jobs.SnapshotClosed()
		return
	}
	v.Release()
	if v.Log != e.view.Load().Log {
		e.upkeep.unpinned.Ring()
	}
}

// remove returns the view that the pin had.
func (l *pinList) remove(p *pin) *view {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.next != nil {
		p.next.previous = p.previous
	}
	if p.previous != nil {
		p.previous.next = p.next
	} else {
		l.first = p.next
	}
	v := p.view
	p.previous, p.next, p.view, p.later = nil, nil, nil, nil
	return v
}

func (ps *pins) each(visit func(*pin)) {
	for i := 0; i < len(ps.lists) && !ps.abandoned.Load(); i++ {
		ps.lists[i].each(visit)
	}
}

func (l *pinList) each(visit func(*pin)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := l.first; p != nil; p = p.next {
		visit(p)
	}
}

// offer hands a layer that has just joined the view to the watches that have room.
func (ps *pins) offer(l layer) {
	ps.each(func(p *pin) {
		if len(p.later) < p.room {
			p.later = append(p.later, l)
		}
	})
}

func (p *pin) laterLayers() []layer {
	p.list.mu.Lock()
	defer p.list.mu.Unlock()
	return p.later
}

func (ps *pins) abandon() { ps.abandoned.Store(true) }

func (ps *pins) horizon() version.Horizon {
	now := time.Now().UnixNano() // first, so that no snapshot that is left out has an earlier clock
	var snapshots []version.Moment
	ps.each(func(p *pin) {
		if p.kind != filesPin {
			snapshots = append(snapshots, p.Moment)
		}
	})
	return version.NewHorizon(snapshots, ps.oldestTransaction(), now)
}

func (ps *pins) oldestTransaction() uint64 {
	oldest := entry.MaxSeq
	ps.each(func(p *pin) {
		if p.kind == transactionPin {
			oldest = min(oldest, p.Seq)
		}
	})
	return oldest
}
