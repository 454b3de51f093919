// Package engine is the store behind the public API. It opens a directory, answers reads
// from an immutable view, and joins the commit pipeline to the catalog and the jobs.
//
// A write's way is in package commit; a read's starts in get.go.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/ledger"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
)

// Engine is an open store. docs/architecture.md gives its goroutines, and the order of its locks.
type Engine struct {
	// Read by every Get.
	view          atomic.Pointer[view]
	closed        atomic.Bool
	reportPending atomic.Bool // see noteUse
	Commits       *commit.Pipeline
	reads         *readCounters

	// Fixed at Open.
	Config   Config
	Dir      storedir.Dir // the one that was opened, wherever it is now
	handle   io.Closer
	cache    *sstable.Cache
	files    *filepool.Pool
	ledger   *ledger.Ledger
	catalog  *catalog.Catalog
	jobs     *jobs.Scheduler
	keeper   *feed.Keeper
	follower *follower       // nil unless the store is ReadOnly
	life     context.Context // ends when Close starts
	endLife  context.CancelCauseFunc

	// Synchronised on their own.
	pins       pins
	upkeep     upkeep
	goroutines sync.WaitGroup
	closeOnce  sync.Once

	mu     monitor.Monitor // held to replace the view
	health health
}

// Open opens or creates the store.
func Open(config Config) (*Engine, error) {
	handle, err := openDir(&config)
	if err != nil {
		return nil, err
	}
	e := newEngine(config, handle)
	if err := e.start(); err != nil {
		e.endLife(err)
		_ = e.release() // the first error says more
		return nil, err
	}
	return e, nil
}

func openDir(config *Config) (*storedir.Handle, error) {
	dir := config.Directory()
	if config.ReadOnly {
		return dir.OpenReader()
	}
	return dir.OpenWriter(config.MustExist, config.LockTimeout)
}

func newEngine(config Config, handle *storedir.Handle) *Engine {
	e := &Engine{Config: config, reads: new(readCounters), Dir: handle.Dir, handle: handle}
	e.life, e.endLife = context.WithCancelCause(context.Background())
	e.cache = sstable.NewCache(config.MemoryBytes, 0)
	e.ledger = ledger.New(config.budget(), e.cache)
	e.files = filepool.New(handle.FS, config.openTables())
	e.upkeep.changed, e.upkeep.unpinned, e.upkeep.used = monitor.NewBell(), monitor.NewBell(), monitor.NewBell()
	e.reportPending.Store(true) // what Open itself does is no news
	return e
}

func (e *Engine) start() error {
	if e.Config.ReadOnly {
		return e.startFollower()
	}
	return e.startWriter()
}

func (e *Engine) startWriter() error {
	found, err := e.recover()
	if err != nil {
		return err
	}
	if err := e.tidyDirectory(found); err != nil {
		return err
	}
	if err := e.resume(); err != nil {
		return err
	}
	e.reportPending.Store(false)
	e.jobs.Start()
	e.goroutines.Go(e.flushLoop)
	e.goroutines.Go(e.upkeepLoop)
	e.goroutines.Go(func() { e.catalog.SweepUntil(e.life) })
	return nil
}

// Close makes all writes durable and lets go of everything. Only the first
// call does the work and can fail; the others wait for it.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.closed.Store(true)
		e.endLife(errs.ErrClosed)
		e.Commits.Refuse(errs.ErrClosed)
		e.jobs.Cancel()
		e.jobs.Wait()
		e.follower.awaitRefresh()
		e.goroutines.Wait()
		if !e.Config.ReadOnly {
			err = e.shutDown()
		}
		err = errors.Join(err, e.release())
	})
	return err
}

// shutDown flushes everything, so that the next Open has no log to replay.
func (e *Engine) shutDown() error {
	defer e.removeReport()
	flushErr := e.flushAll()
	var sealErr error
	if flushErr != nil {
		sealErr = e.Commits.Seal()
	}
	switch lost := e.findLostFile(); {
	case lost != nil:
		return errors.Join(lost, flushErr, sealErr)
	case sealErr != nil:
		return fmt.Errorf("writes that were not Synced may be lost: %w", errors.Join(flushErr, sealErr))
	case flushErr != nil:
		return fmt.Errorf("all writes are safe in the log, but flushing them failed: %w", flushErr)
	}
	return nil
}

func (e *Engine) release() error {
	e.files.Close()
	e.pins.abandon()
	v := e.view.Load()
	if v != nil {
		for _, l := range v.layers {
			e.Commits.CloseLog(l.logID)
		}
		e.catalog.Close()
	}
	e.ledger.Close()
	return e.handle.Close()
}

// Closed reports whether Close has started.
func (e *Engine) Closed() bool { return e.closed.Load() }

// Life returns a context that ends when Close starts.
func (e *Engine) Life() context.Context { return e.life }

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
