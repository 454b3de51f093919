package engine

import (
	"slices"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// A view is everything that a read needs. It never changes, except that its
// active layer's memtable gains later writes.
type view struct {
	// seq was visible when the view was made. A reader uses no lower number,
	// since the view may lack older versions and older range deletes.
	seq     uint64
	layers  []layer // newest first
	deletes tombstone.Stack
	// These are of State, one load nearer.
	runs     []version.Run
	hasBlobs bool
	*catalog.State

	// Only in a ReadOnly store.
	gaps    *atomic.Pointer[gaps.Set]
	editsID uint64
}

// A layer is writes that are in a log and in memory, and not yet in tables.
type layer struct {
	commit.Layer         // its Seq counts only once it is frozen
	after         uint64 // the number of the last write before it
	logID         uint64
	previousLogID uint64 // of the layer that it continues, or 0
	frozen        bool
	replayedBytes int64      // the length of its log, if Open read it from there
	replayedKey   seal.KeyID // and the key that the log is under
}

func newView(state *catalog.State, layers []layer, seq uint64) *view {
	v := &view{seq: seq, layers: layers, runs: state.Runs, hasBlobs: len(state.Blobs.All) > 0, State: state}
	for i := range layers {
		v.deletes = v.deletes.Over(layers[i].Deletes)
	}
	v.deletes = v.deletes.Over(state.Deletes)
	return v
}

// current returns the view, and the last write that a reader of it sees.
func (e *Engine) current() (*view, uint64) {
	seq := e.Commits.Visible() // first, so that the view holds all up to it
	v := e.view.Load()
	return v, max(seq, v.seq)
}

// viewFor is current for a read at a snapshot, which may be nil. A writer keeps in each new view what its snapshots
// see. It knows nothing of those in other processes, so there each has its own view.
func (e *Engine) viewFor(at *Snapshot) (*view, uint64) {
	if at != nil && at.own != nil {
		return at.own, at.own.seq
	}
	return e.current()
}

// holdViewFor is viewFor for a view whose files stay until its Release, if the snapshot is open on return.
func (e *Engine) holdViewFor(at *Snapshot) (*view, uint64) {
	for {
		v, seq := e.viewFor(at)
		if e.tryHold(v, at) {
			return v, seq
		}
	}
}

func (e *Engine) tryHold(v *view, at *Snapshot) bool {
	if at == nil || at.own == nil {
		return v.TryHold()
	}
	e.catalog.HoldAgain(v.State)
	return true
}

// activeLogID returns the number of the log that takes writes, or 0.
func (v *view) activeLogID() uint64 {
	if len(v.layers) == 0 || v.layers[0].frozen {
		return 0
	}
	return v.layers[0].logID
}

// oldestFrozen returns the layer that is to be flushed next, or nil.
func (v *view) oldestFrozen() *layer {
	n := len(v.layers)
	if n > 0 && v.layers[n-1].frozen {
		return &v.layers[n-1]
	}
	return nil
}

// publish shows readers a new state of the catalog, without the layers that it has taken in.
func (e *Engine) publish(state *catalog.State) {
	e.mu.Update(func() {
		v := e.view.Load()
		// A copy, or the old array would keep a flushed memtable alive.
		layers := slices.DeleteFunc(slices.Clone(v.layers), func(l layer) bool { return state.Log == 0 || l.logID < state.Log })
		e.view.Store(newView(state, layers, max(v.seq, state.Flushed)))
	})
	e.rebalance()
	e.noteUse()
	e.upkeep.changed.Ring() // beside smaller tables, what the memtable wastes weighs more
}

// freeze ends the active layer, and puts the next one, if any, in its place.
func (e *Engine) freeze(full commit.Layer, next ...layer) {
	e.jobs.Frozen(full.Size())
	e.mu.Update(func() {
		v := e.view.Load()
		frozen := v.layers[0]
		frozen.Layer, frozen.frozen = full, true
		e.view.Store(newView(v.State, slices.Concat(next, []layer{frozen}, v.layers[1:]), full.Seq))
	})
}

func (e *Engine) showDeletes(deletes tombstone.Set, seq uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.view.Load()
	layers := slices.Clone(v.layers)
	layers[0].Deletes = deletes
	e.view.Store(newView(v.State, layers, seq))
}
