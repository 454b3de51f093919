package engine

import (
	"cmp"
	"io"
	"slices"

	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/feed"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
)

// contents is what Open finds in the directory.
type contents struct {
	manifest *manifest.Manifest
	names    []string
	layers   []layer // one for each live log, newest first
}

// seq returns the number of the last write.
func (c *contents) seq() uint64 {
	if len(c.layers) > 0 {
		return c.layers[0].Seq
	}
	return c.manifest.Seq
}

// recover builds a writer's parts and its first view. It changes no file.
func (e *Engine) recover() (*contents, error) {
	found, err := e.readStore(e.Dir.Tail(), nil, nil)
	if err != nil {
		return nil, err
	}
	e.makeParts(found, nil, found.seq())
	if e.Config.KeepChangesBytes > 0 {
		e.Commits.VouchForWrites()
	}
	for _, l := range slices.Backward(found.layers) {
		e.jobs.Frozen(l.Size())
		e.keeper.Begin(l.logID, l.after+1)
	}
	e.view.Store(newView(e.catalog.Current(), found.layers, found.seq()))
	e.rebalance()
	return found, nil
}

func (e *Engine) startFollower() error {
	e.follower = &follower{mu: monitor.NewTurnstile(), tail: e.Dir.Tail()}
	found, hold, err := e.readBesideWriter()
	if err != nil {
		return err
	}
	e.makeParts(found, hold, 0) // each view has its own number, which may go back if a write has failed
	e.view.Store(e.followerView(e.catalog.Current(), found))
	e.rebalance()
	return nil
}

func (e *Engine) makeParts(found *contents, hold io.Closer, visible uint64) {
	e.keeper = feed.NewKeeper(found.manifest.History.Logs, found.manifest.Seq)
	config := e.catalogConfig()
	config.Hold = hold
	e.catalog = catalog.New(config, found.manifest, found.names)
	e.jobs = jobs.New(e.jobsConfig())
	e.Commits = commit.New(host{e}, e.Config.MemtableBytes, e.Config.LargeValueBytes, visible, errs.ErrReadOnly)
}

// readStore reads the manifest and the live logs. A follower passes an earlier manifest, and the
// layers that it has. It adds to those that are still live, and so reads no record twice.
func (e *Engine) readStore(tail *storedir.Tail, earlier *manifest.Manifest, known []layer) (*contents, error) {
	m, names, err := tail.Read()
	if err == nil && earlier != nil {
		err = checkSuccessor(e.Dir, m, earlier)
	}
	if err == nil && (m != earlier || known == nil) {
		err = cmp.Or(e.Dir.RequireKeys(m), e.Dir.RequireFiles(m, names))
	}
	if err != nil {
		return nil, err
	}
	live := 1 + slices.IndexFunc(known, func(l layer) bool { return l.logID == m.Log })
	found := &contents{manifest: m, names: names, layers: slices.Clone(known[:live])}
	var from storedir.Place
	if live > 0 {
		from = storedir.Place{Log: known[0].logID, Offset: known[0].replayedBytes}
	}
	err = e.Dir.FollowLogsFrom(from, m, names, func(log storedir.Log) error {
		if log.ID != from.Log {
			seq := found.seq()
			found.layers = slices.Insert(found.layers, 0, layer{Layer: commit.NewLayer(seq), logID: log.ID, after: seq, frozen: true})
		}
		l := &found.layers[0]
		err := log.Replay(e.life, l.Replay)
		l.replayedBytes, l.replayedKey = log.Offset(), log.Key
		return err
	})
	return found, err
}

func (e *Engine) catalogConfig() catalog.Config {
	config := catalog.Config{
		Dir: e.Dir, Files: e.files, Cache: e.cache, AskFilters: e.Config.BitsPerKey > 0,
		MinEditsBytes: min(e.Config.MemtableBytes/4, 64<<10),
		Publish:       e.publish, OldestTransaction: e.pins.oldestTransaction, Failed: e.fail, ReleaseLog: e.keeper.Release,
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
	if err := e.Dir.MakeReaderLocks(found.names); err != nil {
		return err
	}
	var liveLogs []uint64
	for _, l := range found.layers {
		liveLogs = append(liveLogs, l.logID)
	}
	return e.catalog.DiscardLeftovers(found.names, liveLogs, found.manifest.NextID)
}
