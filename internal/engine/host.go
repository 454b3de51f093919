package engine

import (
	"context"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// host is the engine's side of the commit pipeline.
type host struct{ *Engine }

func (e host) Charge(size, addedBytes int64) (mustPause bool, layerBytes int64) {
	layerBytes = e.rebalance()
	return addedBytes > 0 && e.jobs.Charge(size, addedBytes, layerBytes), layerBytes
}

func (e host) Pause() { e.jobs.Pause() }

func (e host) AwaitRoom(ctx context.Context) error { return e.jobs.AwaitRoom(ctx, true) }

func (e host) Rotate(full, next commit.Layer, old *commit.Log) (*commit.Log, error) {
	log, err := e.createLog(old)
	if err != nil {
		return nil, err
	}
	active := layer{Layer: next, logID: log.ID, previousLogID: old.ID, after: next.Seq}
	e.keeper.Begin(log.ID, next.Seq+1)
	e.freeze(full, active)
	e.pins.offer(active)
	return log, nil
}

func (e host) ShowDeletes(deletes tombstone.Set, seq uint64) { e.showDeletes(deletes, seq) }

func (e host) SyncDir() error { return e.Dir.Sync() }

func (e host) CheckFiles() error { return e.checkDirectory() }

func (e host) Failed(err error) { e.noteFailure(err) }

func (e host) Written() {
	e.upkeep.changed.Ring()
	e.noteUse()
}
