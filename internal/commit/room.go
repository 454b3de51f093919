package commit

import (
	"cmp"
	"context"

	"github.com/tamisdb/tamis/memtable"
)

// chargeSteps is how often the host is charged while small writes fill a layer.
const chargeSteps = 256

// room is what the pipeline remembers, so that most writes ask neither the host nor the log for room.
type room struct {
	layerBytes   int64 // the size at which the active layer is full
	chargedBytes int64 // the size that the host was last told
	backlogBytes int   // what the log had buffered after the last write; it can only have shrunk
	granted      bool  // the host has been asked for room since Start
}

// makeRoomDroppingLock returns when an admitted write of that size may be added.
// Each step may wait, and writes may be refused meanwhile.
func (p *Pipeline) makeRoomDroppingLock(ctx context.Context, size int64) error {
	if !p.room.granted {
		// The first layer waits as all later ones do. Otherwise programs that end
		// before a compaction can would pile up tables without limit.
		p.withoutLock(func() { _ = p.host.AwaitRoom(ctx) }) // if waiting cannot help, the layer still has room
		if err := ctx.Err(); err != nil {
			return err
		}
		p.room.granted = true
	}
	if p.refusal == nil && p.active.Size() > 0 && p.active.Size()+size > p.room.layerBytes {
		if err := p.rotateDroppingLock(ctx); err != nil {
			return err
		}
	}
	if p.refusal == nil && p.active.Size()+size-p.room.chargedBytes >= max(p.room.layerBytes/chargeSteps, 1) {
		p.chargeDroppingLock(p.active.Size() + size)
	}
	if p.refusal == nil && p.log.tooFarBehind(p.room.backlogBytes, size) {
		p.withoutLock(func() { p.log.awaitRoom(size) }) // a failed log is a refusal
	}
	return p.refusal
}

// chargeDroppingLock tells the host what the active layer is about to grow to, and pauses if it says so.
func (p *Pipeline) chargeDroppingLock(size int64) {
	mustPause, layerBytes := p.host.Charge(size, size-p.room.chargedBytes)
	p.room.chargedBytes, p.room.layerBytes = size, layerBytes
	if mustPause {
		p.withoutLock(p.host.Pause)
	}
}

// Rotate hands the active layer to the host now, unless it is empty. It returns
// the number of the last write so far.
func (p *Pipeline) Rotate() (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ctx := context.Background()
	if err := p.admitDroppingLock(ctx); err != nil {
		return p.active.Seq, err
	}
	defer p.release()
	if p.active.Size() == 0 {
		return p.active.Seq, nil
	}
	err := p.rotateDroppingLock(ctx)
	return p.active.Seq, err
}

// rotateDroppingLock puts a new layer and a new log in the place of the active ones.
func (p *Pipeline) rotateDroppingLock(ctx context.Context) (err error) {
	p.withoutLock(func() {
		err = p.host.AwaitRoom(ctx)
		if err == nil {
			err = p.log.drain()
		}
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if p.refusal != nil {
		return p.refusal
	}

	_, p.room.layerBytes = p.host.Charge(0, 0)
	full, layerBytes := p.active, p.room.layerBytes
	var next Layer
	p.withoutLock(func() {
		next = layerAfter(&full, layerBytes)
		err = p.log.rotate(func(old *Log) (*Log, error) { return p.host.Rotate(full, next, old) })
	})
	if err == nil {
		p.activate(next)
	}
	return err
}

// layerAfter returns an empty layer with room for writes like those of full.
func layerAfter(full *Layer, layerBytes int64) Layer {
	const leastKeyBytes = 64 // about what a memtable charges for the smallest entry
	size := min(full.Size(), layerBytes)
	keys := min(full.Table.Keys(), int(size/leastKeyBytes))
	return Layer{Table: memtable.New(keys, size), Seq: full.Seq, deadFrom: never}
}

func (p *Pipeline) activate(empty Layer) {
	p.active = empty
	p.table.Store(empty.Table)
	p.room.chargedBytes, p.room.backlogBytes = 0, 0
	p.gaps.Store(p.Gaps().Aged()) // so that puts do not look through them for ever
}
