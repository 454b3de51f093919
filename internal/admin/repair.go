package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/compress"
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
	Blobs    int        `json:"blob_files"` // read
}

type repair struct {
	RepairReport
	ctx      context.Context
	dir      storedir.Dir
	manifest *manifest.Manifest // empty if it is lost
	doubtful []entry.Range

	tables  []manifest.Table // one with no Blocks has unknown bounds
	strays  map[uint64]bool  // the tables that the manifest does not know
	deletes tombstone.Set
	streams []entry.Stream
}

// Repair makes a new store in newDir of all that is intact in dir, which it
// never changes. Damage is no error, but a failed read and a later format are.
func Repair(ctx context.Context, dir storedir.Dir, newDir string) (*RepairReport, error) {
	if err := checkApart(dir.Path, newDir); err != nil {
		return nil, err
	}
	if err := dir.RefusePeer(); err != nil {
		return nil, err
	}
	source, err := dir.Hold()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	r := &repair{
		RepairReport: RepairReport{Damage: Damage{}}, ctx: ctx, dir: source.Dir,
		manifest: new(manifest.Manifest), strays: map[uint64]bool{},
	}
	if err := r.survey(); err != nil {
		return nil, err
	}
	if err := create(ctx, r.config(dir.FS, newDir), &r.dir, r.rewrite); err != nil {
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

// config returns the old store's options, as far as they are known, for a new store in dir.
func (r *repair) config(files vfs.FS, dir string) *engine.Config {
	c := &engine.Config{Dir: filepath.Clean(dir), FS: files, Keys: r.dir.Keys}
	if r.manifest.Options != nil {
		c.Options = r.manifest.Options.Clamped()
		return c
	}
	guess := manifest.Options{MemtableBytes: 64 << 20, Codec: compress.Snappy, BitsPerKey: 10, TunedFilters: true, LargeValueBytes: engine.DefaultLargeValueBytes}
	for i := range r.tables {
		guess.PrefixLen = max(guess.PrefixLen, r.tables[i].Filter.PrefixLen)
	}
	c.Options = guess.Clamped()
	return c
}

func (r *repair) rewrite(t *target) (*manifest.Manifest, error) {
	for _, tables := range disjoint(r.tables) {
		s := &salvage{repair: r, queue: tables}
		defer s.closeFile()
		r.streams = append(r.streams, s)
	}
	in := &rescue{Stream: newest(r.streams, entry.Range{}, r.deletes, time.Now().UnixNano()), repair: r, files: newBlobFiles(r.dir, r.manifest)}
	defer in.files.close()
	m, err := t.fillLastLevel(r.ctx, in)
	r.Blobs = len(in.files.readers)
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
