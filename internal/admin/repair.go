package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/vfs"
)

// RepairReport says what Repair found.
type RepairReport struct {
	Tables int    `json:"tables"` // read
	Logs   int    `json:"logs"`   // read
	Keys   uint64 `json:"keys"`   // in the new store
	Damage Damage `json:"damage"`
	// Doubtful is where a key may be missing, have an older value, or be back after
	// its deletion. All other keys are exactly as they were. The ranges are sorted.
	Doubtful []KeyRange `json:"doubtful"`
}

type repair struct {
	RepairReport
	ctx      context.Context
	dir      storedir.Dir
	manifest *manifest.Manifest // empty if it is lost
	doubtful []entry.Range

	tables  []manifest.Table // one with no Blocks has unknown bounds
	deletes tombstone.Set
	streams []entry.Stream
}

// Repair makes a new store in newDir of all that is intact in dir, which it
// never changes. Damage is no error, but a failed read and a later format are.
func Repair(ctx context.Context, files vfs.FS, dir, newDir string) (*RepairReport, error) {
	if err := checkApart(dir, newDir); err != nil {
		return nil, err
	}
	r := &repair{RepairReport: RepairReport{Damage: Damage{}}, ctx: ctx, dir: storedir.Dir{FS: files, Path: dir}, manifest: new(manifest.Manifest)}
	config := &engine.Config{Dir: filepath.Clean(newDir), FS: files, MemtableBytes: 64 << 20, Compress: true, BitsPerKey: 10}
	err := holdFiles(r.dir, func() error {
		if err := r.survey(); err != nil {
			return err
		}
		for i := range r.tables {
			config.PrefixLen = max(config.PrefixLen, r.tables[i].Filter.PrefixLen)
		}
		return create(ctx, config, r.rewrite)
	})
	if err != nil {
		return nil, err
	}
	r.Tables, r.Doubtful = len(r.tables), union(r.doubtful)
	return &r.RepairReport, nil
}

func checkApart(dir, newDir string) error {
	outer, err := filepath.Abs(dir)
	inner, innerErr := filepath.Abs(newDir)
	if err = errors.Join(err, innerErr); err != nil {
		return err
	}
	if path, err := filepath.Rel(outer, inner); dir == "" || newDir == "" || err == nil && filepath.IsLocal(path) {
		return fmt.Errorf("%w: a repair of %q needs a new directory outside it, not %q", errs.ErrInvalid, dir, newDir)
	}
	return nil
}

// lose notes err if it is damage, which puts a range in doubt. It returns any other error.
func (r *repair) lose(keys entry.Range, err error) error {
	if !r.Damage.note(err) {
		return err
	}
	r.doubtful = append(r.doubtful, keys)
	return nil
}

// survey finds the tables, and reads the range deletes and the logs.
func (r *repair) survey() error {
	m, names, err := readDirectory(r.dir)
	if err != nil {
		// Only the manifest has the range deletes, and knows which files are obsolete or missing.
		if err := r.lose(entry.Range{}, err); err != nil {
			return err
		}
		return r.surveyNames()
	}
	r.manifest, r.tables, r.deletes = m, m.Tables(), m.Deletes

	// What follows a torn tail was never promised, and stays out unless there is damage.
	// A write that is lost from a log may have been to any key.
	lastSeq := uint64(math.MaxUint64)
	if end, err := checkLogs(r.ctx, r.dir, m, names); err == nil {
		lastSeq = end.seq
	} else if err := r.lose(entry.Range{}, err); err != nil {
		return err
	} else if err := r.addTables(names, m.NextID); err != nil { // a flush may have saved the lost writes
		return err
	}
	for _, id := range storedir.LiveLogs(m, names) {
		if err := r.replay(id, m.LogSalt(id), lastSeq); err != nil {
			return err
		}
	}
	return nil
}

// addTables takes in the tables among names, from that number on, by their own summaries.
func (r *repair) addTables(names []string, from uint64) error {
	for _, name := range names {
		id, ok := storedir.FileID(name, storedir.TableSuffix)
		if !ok || id < from {
			continue
		}
		t, err := r.dir.ReadTable(id)
		if err != nil && !errors.Is(err, errs.ErrCorrupt) { // the salvage will tell of that
			return err
		}
		r.tables = append(r.tables, t)
	}
	return nil
}

// surveyNames does without a manifest.
func (r *repair) surveyNames() error {
	names, err := r.dir.List()
	if err != nil {
		return err
	}
	if err := r.addTables(names, 0); err != nil {
		return err
	}
	logs := storedir.FileIDs(names, storedir.LogSuffix)
	if len(logs)+len(r.tables) == 0 {
		return fmt.Errorf("tamis: no tables or logs in %s: %w", r.dir.Path, fs.ErrNotExist)
	}
	for _, id := range logs {
		if err := r.replay(id, 0, math.MaxUint64); err != nil {
			return err
		}
	}
	return nil
}

func (r *repair) replay(id, salt, lastSeq uint64) error {
	l := commit.NewLayer(0)
	l.Deletes = r.deletes
	var damage Damage
	err := salvageLog(r.ctx, r.dir, storedir.FileName(id, storedir.LogSuffix), salt, &damage, func(next record) {
		if next.last <= lastSeq {
			l.Seq = next.first - 1
			l.Replay(next.bytes)
		}
	})
	if lastSeq == math.MaxUint64 { // or else it is past a torn tail
		known := r.Damage
		r.Damage = append(known, slices.DeleteFunc(damage, func(line string) bool { return slices.Contains(known, line) })...)
	}
	r.Logs++
	r.deletes, r.streams = l.Deletes, append(r.streams, l.Table.Versions(l.Seq))
	return err
}

func (r *repair) rewrite(t *target) (*manifest.Manifest, error) {
	for _, tables := range disjoint(r.tables) {
		s := &salvage{repair: r, queue: tables}
		defer s.closeFile()
		r.streams = append(r.streams, s)
	}
	deletes := tombstone.Walker{Stack: tombstone.Stack{r.deletes}}
	deletedBelow := func(key []byte) uint64 { return deletes.At(key).Seq }
	m, err := t.fillLastLevel(r.ctx, newest(r.streams, entry.Range{}, deletedBelow, time.Now().UnixNano()))
	for _, table := range m.Tables() {
		r.Keys += table.Keys
	}
	if err == nil && r.Keys == 0 && len(r.doubtful) > 0 {
		err = fmt.Errorf("%w: nothing in %s can be saved: %s", errs.ErrCorrupt, r.dir.Path, r.Damage[0])
	}
	return m, err
}

// disjoint deals the tables into few series that are in key order, so that few are open at once.
func disjoint(tables []manifest.Table) (series [][]manifest.Table) {
	slices.SortFunc(tables, func(a, b manifest.Table) int { return bytes.Compare(a.Smallest, b.Smallest) })
	for _, t := range tables {
		i := slices.IndexFunc(series, func(s []manifest.Table) bool { return !span(&s[len(s)-1]).EndsAfter(t.Smallest) })
		if i < 0 {
			i, series = len(series), append(series, nil)
		}
		series[i] = append(series[i], t)
	}
	return series
}
