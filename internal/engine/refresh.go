package engine

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
)

// A follower is how far a ReadOnly store has read its directory.
type follower struct {
	mu       monitor.Turnstile // held across a Refresh
	tail     *storedir.Tail
	manifest *manifest.Manifest // of the view
	layers   []layer            // of the view, or nil if a failed read may have added to their memtables
	sweeping bool               // its goroutine has been started
}

// Refresh moves a ReadOnly store on to what its directory holds now. After an error its view is as before.
func (e *Engine) Refresh() error {
	f := e.follower
	if f == nil {
		return e.readable(nil)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := e.readable(nil); err != nil {
		return err
	}
	old, oldManifest := e.view.Load(), f.manifest
	found, hold, err := e.readBesideWriter()
	if err != nil {
		return e.UnlessClosed(err)
	}
	show := func(state *catalog.State) { e.view.Store(e.followerView(state, found)) }
	switch {
	case found.manifest != oldManifest:
		e.catalog.Adopt(found.manifest, hold, show)
		e.catalog.Sweep()
		f.startSweeping(e)
	case found.seq() != old.seq || len(found.layers) != len(old.layers) || len(old.layers) > 0 && found.layers[0].Table != old.layers[0].Table:
		show(old.State)
	}
	e.rebalance()
	return nil
}

// startSweeping is for the versions that snapshots and iterators let go of later.
func (f *follower) startSweeping(e *Engine) {
	if !f.sweeping {
		f.sweeping = true
		e.goroutines.Go(func() { e.catalog.SweepUntil(e.life) })
	}
}

// awaitRefresh follows the closing of the store, so that none is under way or can start.
func (f *follower) awaitRefresh() {
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
	}
}

// followerView has gaps of its own, since nothing cuts them when the writer puts a key.
func (e *Engine) followerView(state *catalog.State, found *contents) *view {
	v := newView(state, found.layers, found.seq())
	v.editsID, v.gaps = found.manifest.Edits, new(atomic.Pointer[gaps.Set])
	v.gaps.Store(e.Commits.Gaps())
	return v
}

// readBesideWriter reads what is new. If that includes the manifest, it returns a lock on its version.
func (e *Engine) readBesideWriter() (found *contents, hold io.Closer, err error) {
	f := e.follower
	known := f.manifest
	if known == nil {
		known, err = f.tail.Manifest()
		if err != nil {
			return nil, nil, err
		}
	}
	guard, err := e.Dir.HoldLater(known)
	if err != nil {
		return nil, nil, err
	}
	defer guard.Close()
	err = storedir.Reread(func() (err error) {
		layers := f.layers
		f.layers = nil
		found, err = e.readStore(f.tail, known, layers)
		return err
	})
	if err == nil && found.manifest != f.manifest {
		hold, err = e.Dir.HoldVersion(found.manifest)
	}
	if err != nil {
		return nil, nil, err
	}
	f.manifest, f.layers = found.manifest, found.layers
	return found, hold, nil
}

var errOtherStore = errors.New("it now holds another store, or an earlier state of this one")

// checkSuccessor refuses a manifest in which a file's number may stand for other bytes than before.
func checkSuccessor(dir storedir.Dir, m, earlier *manifest.Manifest) error {
	if m.StoreID != earlier.StoreID || m.NextID < earlier.NextID {
		return fmt.Errorf("%w: %s: %w", storedir.ErrLost, dir.Path, errOtherStore)
	}
	return dir.RequireStillSealed(m, earlier)
}
