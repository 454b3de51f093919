package engine

import (
	"sync"
	"time"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/wal"
)

// The store tries to resume after a time that doubles, between these.
const (
	minResumeTime = 2 * time.Millisecond
	maxResumeTime = time.Second
)

// health is what has gone wrong.
type health struct {
	// Under Engine.mu.
	failure error // why writes are refused until the store resumes
	latest  error // the last failure since the present try to resume began

	mu            sync.Mutex // after all other locks
	lastError     error
	lastErrorTime time.Time
}

func (e *Engine) noteError(what string, err error) {
	e.health.mu.Lock()
	defer e.health.mu.Unlock()
	e.health.lastError, e.health.lastErrorTime = err, time.Now()
	e.noteUse()
	e.Config.Logger.Error("tamis: "+what, "dir", e.Config.Dir, "error", err)
}

// fail refuses writes until the store has resumed.
func (e *Engine) fail(err error) {
	e.Commits.Refuse(err)
	e.noteFailure(err)
}

// noteFailure is for a pipeline that already refuses writes.
func (e *Engine) noteFailure(err error) {
	e.mu.Update(func() {
		e.health.latest = err
		if e.health.failure == nil {
			e.health.failure = err
			e.jobs.Suspend(err)
			e.noteError("writes are refused until the store resumes", err)
		}
	})
}

// keepResuming returns once the store has resumed, or is closing.
func (e *Engine) keepResuming() {
	for delay := minResumeTime; ; delay = min(2*delay, maxResumeTime) {
		select {
		case <-time.After(delay):
		case <-e.life.Done():
			return
		}
		err := e.findLostData() // a store without one would never open again
		if err == nil {
			err = e.resume()
		}
		if err == nil {
			e.Config.Logger.Info("tamis: writes resumed", "dir", e.Config.Dir)
			return
		}
		e.noteError("resume", err)
	}
}

// resume takes the store from stopped to writable, after Open and after a failure
// alike: flush, new log, new manifest. It waits for no compaction.
func (e *Engine) resume() error {
	if err := e.catalog.Settle(); err != nil {
		return err
	}
	if err := e.flushAll(); err != nil {
		return err
	}
	log, err := e.createLog(nil)
	if err != nil {
		return err
	}
	// The new manifest makes up for all that has failed so far.
	e.mu.Update(func() { e.health.latest = nil })
	seq := e.Commits.Visible()
	epochs := e.catalog.Current().History.Epochs.Next(e.keeper.Oldest(), seq)
	if err := e.catalog.Install(&catalog.Edit{SetsLog: true, Log: log.ID, Epochs: epochs}); err != nil {
		_ = log.Close() // it is empty
		return err
	}
	e.keeper.Begin(log.ID, seq+1)
	active := layer{Layer: commit.NewLayer(seq), logID: log.ID, after: seq}
	e.mu.Update(func() {
		e.view.Store(newView(e.view.Load().State, []layer{active}, seq))
		// Before Start, so that a failure of the very next write is not wiped out.
		e.health.failure = nil
		e.jobs.Suspend(nil)
	})
	e.Commits.Start(active.Layer, log)
	e.upkeep.changed.Ring()

	// Start has taken back the refusal of a compaction that failed meanwhile.
	e.mu.Lock()
	missed := e.health.latest
	e.mu.Unlock()
	if missed != nil {
		e.fail(missed)
	}
	return nil
}

func (e *Engine) createLog(previous *commit.Log) (*commit.Log, error) {
	id := e.catalog.NewID()
	header := wal.Header{Salt: e.catalog.LogSalt(id)}
	if previous != nil {
		header.Previous, header.PreviousBytes = previous.ID, previous.Size()
	}
	w, err := e.Dir.CreateLog(id, header)
	if err != nil {
		e.catalog.Discard(e.Dir.LogPath(id))
		return nil, err
	}
	return &commit.Log{Writer: w, ID: id, Compress: e.Config.Codec != compress.None}, nil
}
