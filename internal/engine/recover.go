package engine

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/wal"
)

// rereads is how often a read-only open starts over before it believes in
// damage: a live writer changes the directory under it.
const rereads = 3

// recover builds the first view from the manifest and the logs.
func (e *Engine) recover() error {
	m, names, layers, err := e.readStore()
	for try := 0; e.Config.ReadOnly && (errors.Is(err, errs.ErrCorrupt) || errors.Is(err, fs.ErrNotExist)) && try < rereads; try++ {
		m, names, layers, err = e.readStore()
	}
	if err != nil {
		return err
	}
	e.storeID, e.recorded, e.unknown = m.StoreID, m.Options, m.Unknown
	if !e.Config.ReadOnly {
		e.recorded = e.Config.Recorded()
	}
	e.lastID.Store(max(m.NextID, 1) - 1)
	for _, name := range names {
		e.lastID.Store(max(e.lastID.Load(), storedir.FileNumber(name)))
	}
	seq := m.Seq
	if len(layers) > 0 {
		seq = layers[0].Seq
	}
	e.Commits = commit.New(host{e}, e.Config.MemtableBytes, seq, errs.ErrReadOnly)
	e.view.Store(newView(e.versionOf(m), layers, seq))
	e.rebalance()
	if e.Config.ReadOnly {
		return nil
	}
	e.dir.SignLock()
	return e.sweepLeftovers(names)
}

// readStore changes no file. It returns a layer for each log, newest first.
func (e *Engine) readStore() (m *manifest.Manifest, names []string, layers []layer, err error) {
	if m, names, err = e.dir.Read(); err != nil {
		return nil, nil, nil, err
	}
	if err := e.dir.RequireFiles(m, names); err != nil {
		return nil, nil, nil, err
	}
	seq := m.Seq
	err = e.dir.FollowLogs(m, names, func(log storedir.Log) error {
		l := layer{Layer: commit.NewLayer(seq), logID: log.ID, frozen: true}
		err := log.Replay(e.life, l.Replay)
		l.replayedBytes = log.Offset()
		seq, layers = l.Seq, slices.Insert(layers, 0, l)
		return err
	})
	return m, names, layers, err
}

// resume takes the store from stopped to writable, after Open and after a
// failure alike: flush, new log, new manifest.
func (e *Engine) resume() error {
	if err := e.flushAll(); err != nil {
		return err
	}
	log, err := e.createLog(nil)
	if err != nil {
		return err
	}
	active := layer{Layer: commit.NewLayer(e.Commits.Visible()), logID: log.ID}
	if err := e.install(&edit{activate: &active}); err != nil {
		_ = log.Close() // it is empty
		return err
	}
	// First, so that a failure of the very next write is not wiped out.
	e.update(func() { e.failure = nil })
	e.Commits.Start(active.Layer, log)
	return nil
}

func (e *Engine) createLog(previous *commit.Log) (*commit.Log, error) {
	id := e.newID()
	header := wal.Header{Salt: (&manifest.Manifest{StoreID: e.storeID}).LogSalt(id)}
	if previous != nil {
		header.Previous, header.PreviousBytes = previous.ID, previous.Size()
	}
	w, err := wal.Create(e.Config.FS, e.logPath(id), header, wal.Options{Compress: e.Config.Compress})
	if err != nil {
		e.update(func() { e.obsolete = append(e.obsolete, obsoleteFile{path: e.logPath(id)}) })
		return nil, err
	}
	return &commit.Log{Writer: w, ID: id}, nil
}
