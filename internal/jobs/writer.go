package jobs

import (
	"bytes"
	"context"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/merge"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// shadowSamples gives a share to within about 3 points.
const shadowSamples = 256

// Output is the files that a flush or a step has written.
type Output struct {
	Tables []*version.Table
	Blobs  []*version.Blob
	// Unread is why values that were to move have stayed, by their blob file.
	Unread map[uint64]error
}

func (o *Output) blobBytes() (total int64) {
	for _, b := range o.Blobs {
		total += b.Bytes
	}
	return total
}

func (o *Output) bytes() int64 { return version.SizeOf(o.Tables).Bytes + o.blobBytes() }

// A Writer does the reading and writing of jobs. Its files are synced, and not yet in
// the catalog. After an error it leaves none. A simulation puts its own in the place of Tables.
type Writer interface {
	// Flush writes what the horizon needs of a memtable, as at most one table.
	Flush(plan *pick.Plan, m *Memtable, v *version.Version, h *version.Horizon) (Output, error)
	// Merge writes what the horizon needs of a step's inputs, under v's range deletes.
	Merge(ctx context.Context, plan *pick.Plan, step *Step, v *version.Version, h *version.Horizon) (Output, error)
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
	Policy  pick.Policy
	// Build lacks all that follows from a plan.
	Build build.Options
}

func (w *Tables) options(plan *pick.Plan, v *version.Version) build.Options {
	options := w.Build
	options.Table.BitsPerKey, options.Ribbon, options.Zstd = plan.BitsPerKey, plan.Ribbon, plan.Zstd
	options.Values.FileBytes = func(int64) int64 { return w.Policy.BlobBytesIn(v.Blobs.Bytes) }
	return options
}

// Flush implements Writer.
func (w *Tables) Flush(plan *pick.Plan, m *Memtable, v *version.Version, h *version.Horizon) (Output, error) {
	deletes := tombstone.Stack{}.Over(m.Deletes, v.Deletes)
	in := survivors(m.Entries, h, m.Seq, deletes, plan.Span.Range(), plan.Bottom)
	files, err := build.Write(context.Background(), in, w.options(plan, v)) // nothing cancels it, since Close needs it too
	if err != nil {
		return Output{}, err
	}
	return w.open(files, h, m.Seq, -1), nil
}

// Merge implements Writer.
func (w *Tables) Merge(ctx context.Context, plan *pick.Plan, step *Step, v *version.Version, h *version.Horizon) (Output, error) {
	unread := map[uint64]error{}
	options := w.options(plan, v)
	options.Limit = func(int64) build.Limit { return step.Limit }
	options.Cuts = plan.Cuts
	options.Values.Moves = sourcesOf(plan, v)
	options.Values.Unread = func(file uint64, err error) { unread[file] = err }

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
	files, err := build.Write(ctx, in, options)
	if err == nil {
		output := w.open(files, h, v.Flushed, plan.Target)
		output.Unread = unread
		return output, nil
	}
	for _, c := range runCursors {
		if c.Err() != nil {
			return Output{}, &ReadError{c.Failed(), c.Err()}
		}
	}
	return Output{}, err
}

// sourcesOf returns the files that a plan moves values out of. One that a step
// needs stays until the step lands, since its inputs refer to it.
func sourcesOf(plan *pick.Plan, v *version.Version) map[uint64]build.Source {
	sources := map[uint64]build.Source{}
	for id := range plan.Moves {
		if b, found := v.Blobs.Find(id); found {
			sources[id] = build.Source{Reader: b.Reader, Codec: b.Codec}
		}
	}
	return sources
}

// open readies new files for a version, in which the levels under that one lie beneath them.
func (w *Tables) open(files build.Files, h *version.Horizon, flushed uint64, level int) (output Output) {
	state := w.Catalog.Hold()
	defer state.Release()
	for _, meta := range files.Blobs {
		output.Blobs = append(output.Blobs, w.Catalog.OpenBlob(meta))
	}
	for _, meta := range files.Tables {
		// What a range delete covers has survived only if an earlier snapshot sees it.
		meta.AppliedSeq = min(flushed, h.FirstToSee(meta.MinSeq))
		t := w.Catalog.OpenTable(meta)
		var own version.Cursor
		own.Reset(version.RunOf(t), 0, 1, false)
		shadow := version.Shadow{Bounds: t.Bounds(), Keys: []entry.Cursor{&own}}
		t.ShadowedBytes = shadow.HiddenBytes(state.Beneath(level), shadowSamples)
		t.Values.ShadowedBytes = shadow.HiddenValueBytes(state.Beneath(level), shadowSamples)
		own.Close()
		output.Tables = append(output.Tables, t)
	}
	return output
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
