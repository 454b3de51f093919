package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// Level 0 is cheap to search, thanks to its filters, and costly to merge. So
// under heavy writes it may grow long before it is merged.
const (
	level0Tables         = 12
	level0TablesForScans = 4 // no filter helps a scan
	level0Slow           = 20
	level0Stop           = 30

	maxRuns = level0Stop + manifest.NumLevels + 3
)

// host is the engine's side of the commit pipeline.
type host struct{ *Engine }

func (e host) Charge(size, step int64) (mustPause bool, layerBytes int64) {
	layerBytes = e.Config.layerBytes(e.rebalance())
	pause := e.slowdown(size, step, layerBytes)
	e.pauseDue.Store(int64(pause))
	return pause > 0, layerBytes
}

func (e host) Pause() { time.Sleep(time.Duration(e.pauseDue.Load())) }

func (e host) Written() {}

// slowdown slows writers down before they would have to stop: in proportion to how
// far the flush lags behind them, and by half for each table too many in level 0.
func (e *Engine) slowdown(size, step, layerBytes int64) time.Duration {
	v, limit := e.view.Load(), float64(layerBytes)
	paced := min(float64(step), limit/16)
	cause, ns := &e.work.MemtableSlowdowns, 0.0
	if l := v.oldestFrozen(); l != nil {
		full, done := float64(size)/limit, float64(e.flushProgress.Load())/float64(l.Table.Keys()+1)
		lagging := 64 * (full - 0.25 - 0.65*done) * paced
		// The syncs that end a flush show no progress, so the last tenth of the room
		// is spent waiting for them. They may end at any moment: each pause is short.
		ending := 640 * (full - 0.9) * min(paced, limit/256)
		ns = max(lagging, ending)
	}
	if excess := len(v.levels[0]) - level0Slow; excess >= 0 {
		if crowded := float64(int(1)<<min(excess, 8)) / 4 * paced; crowded > ns {
			cause, ns = &e.work.Level0Slowdowns, crowded
		}
	}
	if ns <= 0 {
		return 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pauseOwed += time.Duration(ns); e.pauseOwed < time.Millisecond {
		return 0 // a shorter sleep would not be any shorter
	}
	pause := e.pauseOwed
	e.pauseOwed = 0
	cause.add(pause)
	return pause
}

// AwaitRoom waits for the flush, and for level 0 alone of the levels.
func (e host) AwaitRoom() error {
	var cause *Stall
	start := time.Now()
	err := e.await(context.Background(), func() (bool, error) {
		present, err := e.stall()
		cause = cmp.Or(present, cause)
		return present == nil, err
	})
	if cause != nil {
		e.update(func() { cause.add(time.Since(start)) })
	}
	return err
}

// stall returns why there is no room for another layer, or nil, and an error if
// waiting will not help. It is called under mu.
func (e *Engine) stall() (*Stall, error) {
	switch v := e.view.Load(); {
	case e.failure != nil:
		return nil, e.failure
	case len(v.levels[0]) >= level0Stop:
		return &e.work.Level0Stops, e.compactionErr
	case v.oldestFrozen() != nil:
		return &e.work.MemtableStops, nil
	}
	return nil, nil
}

func (e host) Rotate(full, next commit.Layer, old *commit.Log) (*commit.Log, error) {
	log, err := e.createLog(old)
	if err != nil {
		return nil, err
	}
	e.freeze(full, layer{Layer: next, logID: log.ID})
	return log, nil
}

// freeze ends the active layer, and puts the next one, if any, in its place.
func (e *Engine) freeze(full commit.Layer, next ...layer) {
	e.update(func() {
		v := e.view.Load()
		frozen := layer{Layer: full, logID: v.layers[0].logID, frozen: true}
		e.view.Store(newView(v.version, slices.Concat(next, []layer{frozen}, v.layers[1:]), full.Seq))
		e.flushProgress.Store(0)
		if full.Size() > e.Config.MemtableBytes/2 {
			e.quiet = false
		}
	})
}

func (e host) ShowDeletes(deletes tombstone.Set, seq uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.view.Load()
	layers := slices.Clone(v.layers)
	layers[0].Deletes = deletes
	e.view.Store(newView(v.version, layers, seq))
}

func (e host) SyncDir() error { return e.Config.FS.SyncDir(e.Config.Dir) }

func (e host) Failed(err error) { e.noteFailure(err) }
