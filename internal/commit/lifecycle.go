package commit

import (
	"errors"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/memtable"
	"github.com/tamisdb/tamis/wal"
)

// paceSteps is how often the host is asked for a pause while a layer fills.
const paceSteps = 256

// Start admits writes, to an empty layer and a new log. All earlier writes are in tables.
func (p *Pipeline) Start(active Layer, log *Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activate(active, log)
	p.refuse(nil)
	p.justStarted = true
	p.logErr, p.buffer, p.syncWaiters = nil, p.buffer[:0], 0
	p.wantWritten, p.wantSynced, p.synced = active.Seq, active.Seq, active.Seq
}

func (p *Pipeline) activate(active Layer, log *Log) {
	p.active, p.log, p.shownDeletes, p.pacedSize = active, log, tombstone.Set{}, 0
	p.Gaps.age(active.Seq)
}

// Refuse makes new writes fail with err, until Start. Those already admitted go on.
func (p *Pipeline) Refuse(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse(err)
}

// refuse never takes ErrClosed back.
func (p *Pipeline) refuse(err error) {
	if !errors.Is(p.refusal, errs.ErrClosed) {
		p.refusal = err
	}
	p.changed.Broadcast()
}

// Stop follows Refuse. It waits for the admitted writes, and returns the active
// layer as far as it became visible. It reports false if it has done so before.
func (p *Pipeline) Stop() (Layer, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.paused {
		p.changed.Wait()
	}
	_ = p.drain()       // the layer holds what the log could not take
	for p.waiting > 0 { // or they would take a later Start for their own success
		p.changed.Wait()
	}
	if p.timer.Stop() {
		p.timerState = timerOff
	}
	last := p.active
	last.Seq, last.Deletes = p.Visible(), p.shownDeletes
	p.active = Layer{Seq: last.Seq}
	return last, last.Table != nil
}

// Seal follows Stop, if the layers could not be flushed. It syncs the log, and
// marks all of it as acknowledged.
func (p *Pipeline) Seal() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == nil || p.logErr != nil {
		return p.logErr
	}
	if err := p.writeOut(nil, true); err != nil {
		return err
	}
	return p.writeOut(make([]byte, wal.FrameBytes), true)
}

// CloseLog closes the log with that number, if it is still open. Its writes are
// in tables, or the pipeline has stopped for good.
func (p *Pipeline) CloseLog(id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.anchoring { // the only time that a leader uses the previous log
		p.changed.Wait()
	}
	for _, log := range []**Log{&p.log, &p.previous} {
		if *log != nil && (*log).ID == id {
			(*log).close()
			*log = nil
		}
	}
}

// Rotate hands the active layer to the host now, unless it is empty. It returns
// the number of the last write so far.
func (p *Pipeline) Rotate() (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.paused && p.refusal == nil {
		p.changed.Wait()
	}
	if p.refusal != nil || p.active.Size() == 0 {
		return p.active.Seq, p.refusal
	}
	seq := p.active.Seq
	return seq, p.rotate()
}

func (p *Pipeline) rotate() error {
	var err error
	p.pause(func() { err = p.host.AwaitRoom() })
	defer p.unpause()
	if err == nil {
		err = p.drain()
	}
	if err == nil {
		err = p.refusal
	}
	if err != nil {
		return err
	}
	_, p.layerBytes = p.host.Charge(0, 0) // writes that each fill a layer are never paced
	// The next layer will probably be like this one.
	size := min(p.active.Size(), p.layerBytes)
	next := Layer{Table: memtable.New(min(p.active.Table.Keys(), int(size/64)), size), Seq: p.active.Seq, deadFrom: never}
	log, err := p.host.Rotate(p.active, next, p.log)
	if err != nil {
		p.refuse(err)
		p.host.Failed(err)
		return err
	}
	p.previous.close() // AwaitRoom saw it flushed
	p.previous = p.log
	p.activate(next, log)
	return nil
}

// awaitFirstRoom holds the first layer to the rule for all later ones. Otherwise
// programs that end before a compaction can would pile up tables without limit.
func (p *Pipeline) awaitFirstRoom() {
	p.justStarted = false
	p.pause(func() { _ = p.host.AwaitRoom() }) // if waiting cannot help, the layer still has room
	p.unpause()
}

func (p *Pipeline) pace(size int64) {
	mustPause, layerBytes := p.host.Charge(size, size-p.pacedSize)
	p.pacedSize, p.layerBytes = size, layerBytes
	if mustPause {
		p.pause(p.host.Pause)
		p.unpause()
	}
}

// pause holds all writers back until unpause, and runs wait without the lock.
func (p *Pipeline) pause(wait func()) {
	p.paused = true
	p.mu.Unlock()
	wait()
	p.mu.Lock()
}

func (p *Pipeline) unpause() {
	p.paused = false
	p.changed.Broadcast()
}
