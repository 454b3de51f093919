// Package commit puts writes in order, into the log and the memtable, and
// makes each visible once it is as durable as it asked.
//
// A write first takes its place under one lock: it is validated, numbered,
// encoded into the log's buffer and added to the memtable, where readers do not
// see it yet. Then, if it must wait for the log, either it leads, writing and
// syncing the buffer for all who are in it, or it waits for the leader.
package commit

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/wal"
)

// Durability is what a write must have survived before it returns.
type Durability int

// The levels, as in the root package.
const (
	Synced Durability = iota
	Written
	Buffered
)

// Write is one atomic commit.
type Write struct {
	// Batch holds the operations, or if it is nil, Op is the only one.
	Batch *batch.Batch
	Op    batch.Op
	// Expiry covers the puts that have none of their own.
	Expiry     batch.Expiry
	Durability Durability
	// Validate, if not nil, may refuse the write. No other write is admitted
	// while it runs. It gets the active layer's range deletes, visible or not.
	Validate func(pending tombstone.Set) error
	// Turn, if not nil, is the turn that the writer holds.
	Turn *Turn
}

// Host is the store, as the pipeline needs it. Only Pause and AwaitRoom are sure
// to be called without the pipeline's locks. No method may call the pipeline.
type Host interface {
	// Charge is told that a write is about to bring the active layer to size, which is
	// step bytes more than it was last told. It reports whether writers must Pause
	// first, and the size at which the layer is full. A rotation calls it with zeros.
	Charge(size, step int64) (mustPause bool, layerBytes int64)
	// Pause runs while all writers are held back. It returns when they may go
	// on, or the store fails or closes.
	Pause()
	// AwaitRoom waits until the store can take another full layer.
	AwaitRoom() error
	// Rotate takes over a full layer, and makes next the active one. It returns
	// the log that continues old.
	Rotate(full, next Layer, old *Log) (*Log, error)
	// ShowDeletes makes the active layer's range deletes up to seq visible.
	ShowDeletes(deletes tombstone.Set, seq uint64)
	// SyncDir makes the logs' directory entries durable.
	SyncDir() error
	// Failed is told that the log cannot be used any more.
	Failed(err error)
	// Written is called once, by the first write after WatchForWrite. It does not block.
	Written()
}

// Pipeline is the way of all writes.
type Pipeline struct {
	visible atomic.Uint64
	Gaps    Gaps
	_       [64]byte // keeps what readers load apart from what writers change

	watched    atomic.Bool
	host       Host
	layerBytes int64
	turns      chan struct{} // holds a token while someone has, or is next to get, the turn

	mu      sync.Mutex
	changed sync.Cond
	refusal error // why no write is admitted
	paused  bool  // someone holds all writers back, for a pause or a rotation
	turn    *Turn
	gated   int // writers that wait for the turn to end

	justStarted bool // no write has been admitted since Start

	active       Layer
	shownDeletes tombstone.Set
	pacedSize    int64
	userBytes    int64
	logState
}

// New returns a pipeline at seq that refuses writes with refusal, until Start.
func New(host Host, layerBytes int64, seq uint64, refusal error) *Pipeline {
	p := &Pipeline{host: host, layerBytes: layerBytes, refusal: refusal, turns: make(chan struct{}, 1)}
	p.changed.L = &p.mu
	p.bufferBytes = int(min(max(layerBytes/256, minBufferBytes), maxBufferBytes))
	p.timer = time.AfterFunc(time.Hour, p.onTimer)
	p.timer.Stop()
	p.visible.Store(seq)
	return p
}

// Visible returns the number of the last write that readers may see.
func (p *Pipeline) Visible() uint64 { return p.visible.Load() }

// Commit returns once the write is as durable as it asks, and visible.
func (p *Pipeline) Commit(w *Write) error {
	var hash uint64
	size := int64(w.Op.Size() + opMemoryBytes)
	if w.Batch != nil {
		size = int64(w.Batch.Size()) + int64(w.Batch.Len())*opMemoryBytes
	} else {
		hash = bloom.Hash(w.Op.Key)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.admit(size, w.Turn); err != nil {
		return err
	}
	if w.Validate != nil {
		if err := w.Validate(p.active.Deletes); err != nil {
			// Until what it lost to is visible, a second try would lose again.
			_ = p.awaitVisible(p.active.Seq) // the first error is the caller's
			return err
		}
	}
	if w.Batch != nil {
		p.addBatch(w.Batch, w.Expiry)
	} else {
		p.active.Table.Prefetch(hash)
		var now int64
		p.add(&w.Op, hash, w.Expiry, &now)
	}
	if p.watched.Load() && p.watched.Swap(false) {
		p.host.Written()
	}
	if w.Turn != nil {
		p.endTurn(w.Turn)
	}
	return p.finish(w.Durability)
}

// admit returns when a write of that size may be added.
func (p *Pipeline) admit(size int64, turn *Turn) error {
	charged := false
	for {
		if p.refusal != nil {
			return p.refusal
		}
		switch used := p.active.Size(); {
		case p.turn != nil && p.turn != turn:
			p.awaitTurnEnd()
		case p.paused:
			p.changed.Wait()
		case p.justStarted:
			p.awaitFirstRoom()
		case !charged && used > 0 && used+size > p.layerBytes:
			if err := p.rotate(); err != nil {
				return err
			}
		case !charged && used+size-p.pacedSize > p.layerBytes/paceSteps:
			charged = true
			p.pace(used + size)
		case len(p.buffer) >= p.bufferBytes && size > int64(backlogBuffers*p.bufferBytes-len(p.buffer)):
			p.leadOrWait()
		default:
			return nil
		}
	}
}

// addBatch looks a few operations ahead, so that their memory loads overlap.
func (p *Pipeline) addBatch(b *batch.Batch, expiry batch.Expiry) {
	var ops [8]batch.Op
	var hashes [len(ops)]uint64
	var now int64
	p.buffer = slices.Grow(p.buffer, wal.FrameBytes+seqBytes+b.Size()) // or a huge batch is copied over and over
	for data := b.Data(); len(data) > 0; {
		n := 0
		for ; n < len(ops) && len(data) > 0; n++ {
			ops[n], data, _ = batch.Next(data)
			hashes[n] = bloom.Hash(ops[n].Key)
			p.active.Table.Prefetch(hashes[n])
		}
		for i := range n {
			p.add(&ops[i], hashes[i], expiry, &now)
		}
	}
}

// add reads the clock at most once for a commit, into now.
func (p *Pipeline) add(op *batch.Op, hash uint64, expiry batch.Expiry, now *int64) {
	if op.Kind == batch.Put {
		if op.Expiry == 0 {
			op.Expiry = expiry
		}
		if op.Expiry < 0 && *now == 0 {
			*now = time.Now().UnixNano()
		}
		op.Expiry = op.Expiry.Resolve(*now)
		p.Gaps.fill(op.Key)
	}
	p.encode(op)
	p.active.Apply(op, hash)
	p.userBytes += int64(len(op.Key) + len(op.Value))
}

// finish waits for the writes just added.
func (p *Pipeline) finish(d Durability) error {
	seq := p.active.Seq
	switch d {
	case Synced:
		p.wantSynced, p.wantWritten = seq, seq
		p.syncWaiters++
	case Written:
		p.wantWritten = seq
	default:
		p.writeLater()
		if p.wantWritten <= p.Visible() { // no earlier write is waiting
			p.show(seq, p.active.Deletes)
			return nil
		}
	}
	return p.awaitVisible(seq)
}

func (p *Pipeline) awaitVisible(seq uint64) error {
	return p.await(func() bool { return p.Visible() >= seq })
}

func (p *Pipeline) show(seq uint64, deletes tombstone.Set) {
	if seq <= p.Visible() {
		return
	}
	if deletes != p.shownDeletes {
		p.host.ShowDeletes(deletes, seq)
		p.shownDeletes = deletes
	}
	p.visible.Store(seq)
}

// Sync returns once all earlier writes have been synced.
func (p *Pipeline) Sync() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil {
		return p.refusal
	}
	seq := p.active.Seq
	p.wantSynced = seq
	return p.await(func() bool { return p.synced >= seq })
}

// Exclusively runs fn while no write is admitted, unless the pipeline is busy or stopped.
func (p *Pipeline) Exclusively(fn func(lastSeq uint64)) {
	if p.mu.TryLock() {
		defer p.mu.Unlock()
		if p.refusal == nil {
			fn(p.active.Seq)
		}
	}
}

// Totals is what has gone through the pipeline.
type Totals struct {
	UserBytes int64 // keys and values
	LogBytes  int64
	LogSyncs  uint64
	// LiveLogBytes is the length of the logs that are not flushed yet.
	LiveLogBytes int64
	// ActiveBytes is the active layer's Size.
	ActiveBytes int64
	// ActiveLogBytes is the length of the active log, with what is still buffered.
	ActiveLogBytes int64
	// DeadFrom is the time, in Unix nanoseconds, from which the active layer holds
	// something dead: 0 for already, and math.MaxInt64 for never.
	DeadFrom int64
}

// Totals returns the counts so far.
func (p *Pipeline) Totals() Totals {
	p.mu.Lock()
	defer p.mu.Unlock()
	totals := Totals{UserBytes: p.userBytes, LogBytes: p.logBytes, LogSyncs: p.logSyncs, DeadFrom: never}
	totals.LiveLogBytes = p.log.length() + p.previous.length()
	if p.active.Table != nil {
		totals.ActiveBytes, totals.DeadFrom = p.active.Size(), p.active.deadFrom
		totals.ActiveLogBytes = p.log.length() + int64(len(p.buffer))
	}
	return totals
}

// WatchForWrite makes the next write call Host.Written. It takes no lock.
func (p *Pipeline) WatchForWrite() { p.watched.Store(true) }

// Active returns a copy of the active layer as far as it is visible, or false if
// the pipeline is stopped. The copy's Table may be read while writes go on.
func (p *Pipeline) Active() (Layer, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	active := p.active
	active.Seq, active.Deletes = p.Visible(), p.shownDeletes
	return active, active.Table != nil
}
