package engine

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// rereads is how often a read-only open starts over before it believes in
// damage: a live writer changes the directory under it.
const rereads = 3

// contents is what Open finds in the directory.
type contents struct {
	manifest *manifest.Manifest
	names    []string
	layers   []layer // one for each live log, newest first
}

// recover builds the store's parts and its first view. It changes no file.
func (e *Engine) recover() (*contents, error) {
	found, err := e.readStore()
	for range rereads {
		mayHaveMoved := errors.Is(err, errs.ErrCorrupt) || errors.Is(err, fs.ErrNotExist)
		if e.Config.ReadOnly && mayHaveMoved {
			found, err = e.readStore()
		}
	}
	if err != nil {
		return nil, err
	}
	seq := found.manifest.Seq
	if len(found.layers) > 0 {
		seq = found.layers[0].Seq
	}
	e.catalog = catalog.New(e.catalogConfig(), found.manifest, found.names)
	e.jobs = jobs.New(e.jobsConfig())
	e.Commits = commit.New(host{e}, e.Config.MemtableBytes, e.Config.LargeValueBytes, seq, errs.ErrReadOnly)
	for _, l := range found.layers {
		e.jobs.Frozen(l.Size())
	}
	e.view.Store(newView(e.catalog.Current(), found.layers, seq))
	e.rebalance()
	return found, nil
}

func (e *Engine) readStore() (*contents, error) {
	m, names, err := e.Dir.Read()
	if err != nil {
		return nil, err
	}
	if err := e.Dir.RequireFiles(m, names); err != nil {
		return nil, err
	}
	found, seq := &contents{manifest: m, names: names}, m.Seq
	err = e.Dir.FollowLogs(m, names, func(log storedir.Log) error {
		l := layer{Layer: commit.NewLayer(seq), logID: log.ID, after: seq, frozen: true}
		err := log.Replay(e.life, l.Replay)
		l.replayedBytes = log.Offset()
		seq, found.layers = l.Seq, slices.Insert(found.layers, 0, l)
		return err
	})
	return found, err
}

func (e *Engine) catalogConfig() catalog.Config {
	config := catalog.Config{
		Dir: e.Dir, Files: e.files, Cache: e.cache, AskFilters: e.Config.BitsPerKey > 0,
		MinEditsBytes: min(e.Config.MemtableBytes/4, 64<<10),
		Publish:       e.publish, OldestTransaction: e.pins.oldestTransaction, Failed: e.fail,
		DeleteFailed: func(err error) { e.noteError("delete an obsolete file", err) },
	}
	if !e.Config.ReadOnly {
		config.Options = e.Config.Recorded()
	}
	return config
}

func (e *Engine) jobsConfig() jobs.Config {
	options := e.Config.BuildOptions(e.Dir, e.catalog.NewID, 0)
	return jobs.Config{
		Catalog: e.catalog, Ledger: e.ledger, Policy: e.Config.Policy(), Ribbon: e.Config.RibbonFilters, Workers: e.Config.workers(),
		Writer: &jobs.Tables{Catalog: e.catalog, Policy: e.Config.Policy(), Build: options}, Values: options.Values,
		Horizon: e.pins.horizon, Failed: func(err error) { e.noteError("compact", err) },
	}
}

// tidyDirectory makes the directory this writer's, and has what a crash left behind deleted.
func (e *Engine) tidyDirectory(found *contents) error {
	e.Dir.SignLock()
	if slices.Contains(found.names, storedir.StatsName) {
		e.removeReport()
	}
	if !slices.Contains(found.names, storedir.ReadersName) {
		if err := e.Dir.WriteFile(storedir.ReadersName, nil, false); err != nil {
			return err
		}
	}
	var liveLogs []uint64
	for _, l := range found.layers {
		liveLogs = append(liveLogs, l.logID)
	}
	return e.catalog.DiscardLeftovers(found.names, liveLogs, found.manifest.NextID)
}
