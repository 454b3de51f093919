package engine

import (
	"iter"
	"sync"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/sstable"
)

// A view is everything that a read needs. It never changes, except that its
// active layer's memtable gains later writes.
type view struct {
	// seq was visible when the view was made. A reader uses no lower number,
	// since the view may lack older versions and older range deletes.
	seq     uint64
	layers  []layer // newest first
	deletes tombstone.Stack
	*version
}

// A layer is writes that are in a log and in memory, and not yet in tables.
type layer struct {
	commit.Layer  // its Seq counts only once it is frozen
	logID         uint64
	frozen        bool
	replayedBytes int64 // the length of its log, if Open read it from there
}

// A version is what the manifest says, ready for searching.
type version struct {
	number  uint64 // rises with each change
	flushed uint64 // the last write in it
	ranges  tombstone.Set
	levels  [manifest.NumLevels][]*table
	runs    []run // newest first
	// tableBytes is the sum of its tables' heldBytes.
	tableBytes int64
}

// A run is tables that do not overlap: one of level 0, or a whole deeper level.
type run struct {
	fences keys.Sorted // each table's smallest and largest key
	tables []*table
	level  int
	maxSeq uint64
	// oneVersion says that no key has several entries.
	oneVersion bool
}

type table struct {
	reader    *sstable.Reader
	hasFilter bool // one that is asked
	manifest.Table
	file         *filepool.File
	born         uint64 // the number of the first version that holds it
	expectedRate func() float64
	coverage     coverage // under compactMu
}

func newView(ver *version, layers []layer, seq uint64) *view {
	v := &view{seq: seq, layers: layers, version: ver}
	for i := range layers {
		v.deletes = v.deletes.Over(layers[i].Deletes)
	}
	v.deletes = v.deletes.Over(ver.ranges)
	return v
}

// current returns the view, and the last write that a reader of it sees.
func (e *Engine) current() (*view, uint64) {
	seq := e.Commits.Visible() // first, so that the view holds all up to it
	v := e.view.Load()
	return v, max(seq, v.seq)
}

// oldestFrozen returns the layer that is to be flushed next, or nil.
func (v *view) oldestFrozen() *layer {
	if n := len(v.layers); n > 0 && v.layers[n-1].frozen {
		return &v.layers[n-1]
	}
	return nil
}

func (e *Engine) versionOf(m *manifest.Manifest) *version {
	ver := &version{flushed: m.Seq, ranges: m.Deletes}
	for level, tables := range m.Levels {
		for _, t := range tables {
			ver.levels[level] = append(ver.levels[level], e.newTable(t))
		}
	}
	ver.makeRuns()
	return ver
}

func (e *Engine) newTable(meta manifest.Table) *table {
	t := &table{Table: meta, hasFilter: meta.Filter.Usable() && e.Config.BitsPerKey > 0}
	t.file = e.files.File(e.dir.TablePath(t.ID))
	t.reader = sstable.NewReader(t.file, t.Bytes, sstable.ReaderOptions{
		Name: t.file.Name(), Cache: e.cache, IgnoreFilter: !t.hasFilter, Want: &t.Info,
	})
	t.expectedRate = sync.OnceValue(func() float64 {
		return lines.Shape{Count: t.Filter.Lines, Probes: t.Filter.Probes}.ExpectedRate(t.Filter.Keys)
	})
	return t
}

func (ver *version) makeRuns() {
	for i := range ver.levels[0] {
		ver.runs = append(ver.runs, newRun(0, ver.levels[0][i:i+1]))
	}
	for level, tables := range ver.levels {
		if level > 0 && len(tables) > 0 {
			ver.runs = append(ver.runs, newRun(level, tables))
		}
	}
	for t := range ver.tables() {
		ver.tableBytes += t.heldBytes()
	}
}

func newRun(level int, tables []*table) run {
	r := run{tables: tables, level: level, oneVersion: true}
	for _, t := range tables {
		r.fences.Add(t.Smallest)
		r.fences.Add(t.Largest)
		r.maxSeq, r.oneVersion = max(r.maxSeq, t.MaxSeq), r.oneVersion && t.Entries == t.Keys
	}
	r.fences.Seal()
	return r
}

// find returns the table whose bounds hold key, or nil.
func (r *run) find(key []byte) *table {
	if fence, exact := r.fences.Search(key); fence%2 == 1 || exact {
		return r.tables[fence/2]
	}
	return nil
}

func (ver *version) tables() iter.Seq[*table] {
	return func(yield func(*table) bool) {
		for _, level := range ver.levels {
			for _, t := range level {
				if !yield(t) {
					return
				}
			}
		}
	}
}

func (ver *version) manifest() *manifest.Manifest {
	m := &manifest.Manifest{Seq: ver.flushed, Deletes: ver.ranges}
	for level, tables := range ver.levels {
		for _, t := range tables {
			m.Levels[level], m.NextID = append(m.Levels[level], t.Table), max(m.NextID, t.ID+1)
		}
	}
	return m
}
