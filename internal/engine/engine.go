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
	view    atomic.Pointer[view]
	closed  atomic.Bool
	Commits *commit.Pipeline
	reads   *readCounters

	// Fixed at Open.
	Config  Config
	dir     storedir.Dir
	lock    io.Closer
	cache   *sstable.Cache
	files   *filepool.Pool
	ledger  *ledger.Ledger
	catalog *catalog.Catalog
	jobs    *jobs.Scheduler
	life    context.Context // ends when Close starts
	endLife context.CancelCauseFunc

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
	e := newEngine(config)
	if err := e.start(); err != nil {
		e.endLife(err)
		_ = e.release() // the first error says more
		return nil, err
	}
	return e, nil
}

func newEngine(config Config) *Engine {
	e := &Engine{Config: config, reads: new(readCounters), dir: storedir.Dir{FS: config.FS, Path: config.Dir}}
	e.life, e.endLife = context.WithCancelCause(context.Background())
	e.cache = sstable.NewCache(config.MemoryBytes, 0)
	e.ledger = ledger.New(config.budget(), e.cache)
	e.files = filepool.New(config.FS, config.openTables())
	e.upkeep.changed, e.upkeep.unpinned = monitor.NewBell(), monitor.NewBell()
	return e
}

func (e *Engine) start() error {
	if e.Config.ReadOnly {
		return e.startReader()
	}
	return e.startWriter()
}

func (e *Engine) startReader() (err error) {
	e.lock, err = e.dir.ClaimReader()
	if err != nil {
		return err
	}
	_, err = e.recover()
	return err
}

func (e *Engine) startWriter() (err error) {
	e.lock, err = e.dir.ClaimWriter(e.Config.MustExist)
	if err != nil {
		return err
	}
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
	err := e.flushAll()
	if err == nil {
		return nil
	}
	if sealErr := e.Commits.Seal(); sealErr != nil {
		return fmt.Errorf("writes that were not Synced may be lost: %w", errors.Join(err, sealErr))
	}
	return fmt.Errorf("all writes are safe in the log, but flushing them failed: %w", err)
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
