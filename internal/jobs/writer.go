package jobs

import (
	"bytes"
	"context"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/merge"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// shadowSamples gives a share to within about 3 points.
const shadowSamples = 256

// A Writer does the reading and writing of jobs. Its tables are synced, and not yet in
// the catalog. After an error it leaves none. A simulation puts its own in the place of Tables.
type Writer interface {
	// Flush writes what the horizon needs of a memtable, as at most one table.
	Flush(plan *pick.Plan, m *Memtable, v *version.Version, h *version.Horizon) ([]*version.Table, error)
	// Merge writes what the horizon needs of a step's inputs, under v's range deletes.
	Merge(ctx context.Context, plan *pick.Plan, step *Step, v *version.Version, h *version.Horizon) ([]*version.Table, error)
	// Landmarks returns ascending keys that cut a table into about that many equal parts, or none if it cannot.
	Landmarks(t *version.Table, parts int) [][]byte
}

// A ReadError is a job's failure to read one table.
type ReadError struct {
	Table *version.Table
	Err   error
}

func (e *ReadError) Error() string { return e.Err.Error() }
func (e *ReadError) Unwrap() error { return e.Err }

// Tables is the Writer of real files.
type Tables struct {
	Catalog *catalog.Catalog
	// Build lacks the sizes and the filters' bits.
	Build build.Options
}

// Flush implements Writer.
func (w *Tables) Flush(plan *pick.Plan, m *Memtable, v *version.Version, h *version.Horizon) ([]*version.Table, error) {
	options := w.Build
	options.Table.BitsPerKey, options.Ribbon = plan.BitsPerKey, plan.Ribbon
	deletes := tombstone.Stack{}.Over(m.Deletes, v.Deletes)
	in := survivors(m.Entries, h, m.Seq, deletes, plan.Span.Range(), plan.Bottom)
	outputs, err := build.Tables(context.Background(), in, options) // nothing cancels it, since Close needs it too
	if err != nil {
		return nil, err
	}
	return w.open(outputs, h, m.Seq, -1), nil
}

// Merge implements Writer.
func (w *Tables) Merge(ctx context.Context, plan *pick.Plan, step *Step, v *version.Version, h *version.Horizon) ([]*version.Table, error) {
	options := w.Build
	options.Table.BitsPerKey, options.Ribbon = plan.BitsPerKey, plan.Ribbon
	options.Limit = func(int64) build.Limit { return step.Limit }
	options.Cuts = plan.Cuts

	var cursors []entry.Cursor
	var runCursors []*version.Cursor
	for _, run := range version.New(&version.Edit{Added: plan.Inputs}).Runs {
		from, to := run.Within(step.Range)
		if from < to {
			c := new(version.Cursor)
			c.Reset(run, from, to, false)
			cursors, runCursors = append(cursors, c), append(runCursors, c)
		}
	}
	merged := merge.NewStream(cursors, step.Range)
	defer merged.Close()
	bounds := keys.Intersect(step.Range, plan.Span.Range())
	in := survivors(merged, h, v.Flushed, tombstone.Stack{}.Over(v.Deletes), bounds, plan.Bottom)
	outputs, err := build.Tables(ctx, in, options)
	if err == nil {
		return w.open(outputs, h, v.Flushed, plan.Target), nil
	}
	for _, c := range runCursors {
		if c.Err() != nil {
			return nil, &ReadError{c.Failed(), c.Err()}
		}
	}
	return nil, err
}

// open readies new tables for a version, in which the levels under that one lie beneath them.
func (w *Tables) open(outputs []manifest.Table, h *version.Horizon, flushed uint64, level int) (tables []*version.Table) {
	state := w.Catalog.Hold()
	defer state.Release()
	for _, meta := range outputs {
		// What a range delete covers has survived only if an earlier snapshot sees it.
		meta.AppliedSeq = min(flushed, h.FirstToSee(meta.MinSeq))
		t := w.Catalog.OpenTable(meta)
		var own version.Cursor
		own.Reset(version.RunOf(t), 0, 1, false)
		shadow := version.Shadow{Bounds: t.Bounds(), Keys: []entry.Cursor{&own}}
		t.ShadowedBytes = shadow.HiddenBytes(state.Beneath(level), shadowSamples)
		own.Close()
		tables = append(tables, t)
	}
	return tables
}

// Landmarks implements Writer. It reads only the index.
func (w *Tables) Landmarks(t *version.Table, parts int) (landmarks [][]byte) {
	for part := 1; part < parts; part++ {
		block, err := t.Reader.KeysAt(t.DataBytes * int64(part) / int64(parts))
		if err != nil {
			return nil // the merge will meet the error too
		}
		if bytes.Compare(block.Start, t.Smallest) > 0 {
			landmarks = append(landmarks, block.Start)
		}
	}
	return landmarks
}
