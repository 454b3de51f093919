// Package engine is the store behind the public API. It opens a directory,
// answers reads from an immutable view, and schedules flushes and compactions.
//
// A write's way is in package commit; a read's starts in get.go.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// Config is the store's options, checked and with the defaults filled in.
type Config struct {
	Dir           string
	FS            vfs.FS
	Logger        *slog.Logger
	MemoryBytes   int64
	MemtableBytes int64
	MaxOpenFiles  int
	Compress      bool
	BitsPerKey    float64 // 0: build no filter, and ask none
	TunedFilters  bool
	PrefixLen     int
	ReadOnly      bool
	MustExist     bool
	// Report returns what a writer leaves in the directory for other processes to read.
	Report func(Stats) ([]byte, error)
}

// TableBytes returns the size at which a compaction starts a new table.
func (c *Config) TableBytes() int64 { return c.MemtableBytes / 2 }

// Engine is an open store.
//
// Lock order: compactMu, installMu or sweepMu, the pipeline's lock, mu, pins.mu.
type Engine struct {
	// Read by every Get.
	view    atomic.Pointer[view]
	closed  atomic.Bool
	Commits *commit.Pipeline
	reads   *readCounters

	// Fixed at Open.
	Config   Config
	dir      storedir.Dir
	storeID  uint64
	recorded *manifest.Options
	unknown  []byte
	lock     io.Closer
	cache    *sstable.Cache
	files    *filepool.Pool
	sweepDue chan struct{}   // holds a token when there are new obsolete files
	life     context.Context // ends when Close starts
	endLife  context.CancelCauseFunc

	// Synchronised on their own.
	lastID        atomic.Uint64
	flushProgress atomic.Int64
	pauseDue      atomic.Int64
	scanned       atomic.Bool // an iterator was opened since the last tick
	pins          pins
	workers       sync.WaitGroup
	closeOnce     sync.Once
	compactMu     semaphore  // one compaction at a time
	installMu     sync.Mutex // one change of the manifest at a time

	sweepMu sync.Mutex // one round of deletions at a time
	swept   bool       // Close has done the last, and the directory may be someone else's

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when the view, or anything below, changes
	failure error         // why writes are refused until the store resumes
	schedule
	garbage
	work workCounters
}

// Open opens or creates the store.
func Open(config Config) (*Engine, error) {
	e := &Engine{Config: config, reads: new(readCounters), changed: make(chan struct{}), sweepDue: make(chan struct{}, 1)}
	e.compactMu = make(semaphore, 1)
	e.life, e.endLife = context.WithCancelCause(context.Background())
	e.cache = sstable.NewCache(config.MemoryBytes, config.residentBytes())
	e.files = filepool.New(config.FS, config.openTables())

	e.dir = storedir.Dir{FS: config.FS, Path: config.Dir}
	var err error
	if config.ReadOnly {
		e.lock, err = e.dir.ClaimReader()
	} else {
		e.lock, err = e.dir.ClaimWriter(config.MustExist)
	}
	if err == nil {
		err = e.recover()
	}
	if err == nil && !config.ReadOnly {
		err = e.resume()
	}
	if err != nil {
		e.endLife(err)
		_ = e.release() // the first error says more
		return nil, err
	}
	if !config.ReadOnly {
		e.workers.Go(e.flushLoop)
		e.workers.Go(e.compactLoop)
		e.workers.Go(e.housekeepLoop)
	}
	return e, nil
}

// Close makes all writes durable and lets go of everything. Only the first
// call does the work and can fail; the others wait for it.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.closed.Store(true)
		e.endLife(errs.ErrClosed)
		e.Commits.Refuse(errs.ErrClosed)
		e.workers.Wait()
		e.compactMu.Lock()
		defer e.compactMu.Unlock()
		if !e.Config.ReadOnly {
			err = e.shutDown()
		}
		err = errors.Join(err, e.release())
	})
	return err
}

// shutDown flushes everything, so that the next Open has no log to replay.
func (e *Engine) shutDown() error {
	err := e.flushAll()
	if err != nil {
		if sealErr := e.Commits.Seal(); sealErr != nil {
			err = fmt.Errorf("writes that were not Synced may be lost: %w", errors.Join(err, sealErr))
		} else {
			err = fmt.Errorf("all writes are safe in the log, but flushing them failed: %w", err)
		}
	}
	e.files.Close()
	e.pins.abandon()
	e.sweep()
	e.sweepMu.Lock()
	e.swept = true
	e.sweepMu.Unlock()
	e.removeReport()
	return err
}

func (e *Engine) release() error {
	e.files.Close()
	if v := e.view.Load(); v != nil {
		for _, l := range v.layers {
			e.Commits.CloseLog(l.logID)
		}
	}
	e.cache.Resize(0, 0)
	if e.lock == nil {
		return nil
	}
	return e.lock.Close()
}

// Closed reports whether Close has started.
func (e *Engine) Closed() bool { return e.closed.Load() }

// Writable returns why the store can never be written to, or nil.
func (e *Engine) Writable() error {
	switch {
	case e.closed.Load():
		return errs.ErrClosed
	case e.Config.ReadOnly:
		return errs.ErrReadOnly
	}
	return nil
}

func (e *Engine) newID() uint64 { return e.lastID.Add(1) }

func (e *Engine) path(name string) string { return filepath.Join(e.Config.Dir, name) }

func (e *Engine) logPath(id uint64) string { return e.dir.LogPath(id) }

// update changes what mu guards, and wakes all who await.
func (e *Engine) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	close(e.changed)
	e.changed = make(chan struct{})
}

// await returns once done, which runs under mu, reports true or an error.
func (e *Engine) await(ctx context.Context, done func() (bool, error)) error {
	for {
		e.mu.Lock()
		ok, err := done()
		changed := e.changed
		e.mu.Unlock()
		if ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-e.life.Done():
			return errs.ErrClosed
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A semaphore is a mutex for which a wait can be given up.
type semaphore chan struct{}

func (s semaphore) Lock()   { s <- struct{}{} }
func (s semaphore) Unlock() { <-s }

func (s semaphore) lockUnlessDone(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
