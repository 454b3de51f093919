// Package build writes a stream of entries into synced tables, and its large values into blob files.
package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

var hiddenTable = hidden.Table[*sstable.Writer, *sstable.Reader, sstable.Lookup]()

const (
	// checkEntries is how many entries pass between looks at the context.
	checkEntries = 256
	// writebackBytes is how much may gather before the disk is set to work on it.
	writebackBytes = 2 << 20
)

// Options says where and how to write tables.
type Options struct {
	FS    vfs.FS
	Dir   string
	Keys  *seal.Ring // or nil
	NewID func() uint64
	Table sstable.WriterOptions
	// These ask for Ribbon filters, and for Zstd in the tables.
	Ribbon, Zstd bool
	Values       ValueOptions
	// Limit is asked before each table, with the bytes of those before it. Nil makes one table.
	Limit func(writtenBytes int64) Limit
	// Cuts ascends. No table has keys both before a cut, and at or after it.
	Cuts [][]byte
}

// A Limit is where a table ends: at the next key once it has Bytes, or Entries, each of
// which takes memory until then.
type Limit struct{ Bytes, Entries int64 }

// Files is what was written. Some of the tables refers to each blob file.
type Files struct {
	Tables []manifest.Table
	Blobs  []manifest.Blob
}

// Write writes all of in, and syncs each file but not the directory. After an
// error it removes what it wrote, as far as it can.
func Write(ctx context.Context, in entry.Stream, o Options) (Files, error) {
	var files Files
	values := newPlacer(&o)
	var writtenBytes int64
	var err error
	for e := in.Next(); e != nil && err == nil; {
		limit := Limit{math.MaxInt64, math.MaxInt64}
		if o.Limit != nil {
			limit = o.Limit(writtenBytes)
		}
		out := manifest.Table{ID: o.NewID(), Zstd: o.Zstd}
		e, err = o.writeTable(ctx, e, in, values, limit, &out)
		files.Tables = append(files.Tables, out)
		writtenBytes += out.Bytes
	}
	if err == nil {
		err = in.Err()
	}
	err = values.finish(err)
	files.Blobs = values.blobs
	if err != nil {
		o.discard(files)
		return Files{}, err
	}
	return files, nil
}

// discard removes files that no manifest has named. One that stays is swept up when the store is next opened.
func (o *Options) discard(files Files) {
	for _, t := range files.Tables {
		_ = o.FS.Remove(o.path(t.ID, storedir.TableSuffix))
	}
	for _, b := range files.Blobs {
		_ = o.FS.Remove(o.path(b.ID, storedir.BlobSuffix))
	}
}

func (o *Options) path(id uint64, suffix string) string {
	return filepath.Join(o.Dir, storedir.FileName(id, suffix))
}

// writeTable starts with e, and returns the first entry that it left.
func (o *Options) writeTable(ctx context.Context, e *entry.Entry, in entry.Stream, values *placer, limit Limit, out *manifest.Table) (*entry.Entry, error) {
	path := o.path(out.ID, storedir.TableSuffix)
	file, err := o.FS.Create(path)
	if err != nil {
		return nil, fmt.Errorf("create table: %w", err)
	}
	sealer := o.Keys.NewSealer()
	out.Key = sealer.Wrapped()
	w := sstable.NewWriter(sealer.With(&Appender{File: file}), o.Table)
	if o.Ribbon {
		w.PreferRibbon()
	}
	if o.Zstd {
		w.UseZstd()
	}
	e, err = o.fill(ctx, w, e, in, values, limit)
	if err == nil {
		out.Info, err = w.Finish()
		out.Identity, out.Values = hiddenTable.Written(w), values.endTable()
	}
	if err == nil {
		out.Bytes, err = w.Size(), file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("write table %s: %w", path, err)
	}
	return e, nil
}

func (o *Options) fill(ctx context.Context, w *sstable.Writer, e *entry.Entry, in entry.Stream, values *placer, limit Limit) (*entry.Entry, error) {
	var end []byte // the first key that the table does not take, once that is known
	if i := sort.Search(len(o.Cuts), func(i int) bool { return bytes.Compare(o.Cuts[i], e.Key) > 0 }); i < len(o.Cuts) {
		end = o.Cuts[i]
	}
	var entries int64
	uncheckedBytes := 0
	for e != nil && (end == nil || bytes.Compare(e.Key, end) < 0) {
		uncheckedBytes += len(e.Key) + len(e.Value)
		if len(e.Value) >= values.largeBytes || e.Kind == entry.Reference {
			placed, movedBytes, err := values.place(e)
			if err != nil {
				return nil, err
			}
			e = placed
			uncheckedBytes += movedBytes
		}
		if err := w.Add(e); err != nil {
			return nil, err
		}
		entries++
		if w.Size() >= limit.Bytes || entries >= limit.Entries {
			end = keys.After(e.Key) // all versions of this key still go in
		}
		if entries%checkEntries == 0 || uncheckedBytes > writebackBytes {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			uncheckedBytes = 0
		}
		e = in.Next()
	}
	return e, nil
}

// Appender writes a file from its start, and keeps the disk busy meanwhile so
// that the closing Sync is short.
type Appender struct {
	File            vfs.File
	offset, started int64
}

// Write implements io.Writer.
func (a *Appender) Write(p []byte) (int, error) {
	n, err := a.File.WriteAt(p, a.offset)
	a.offset += int64(n)
	if file, ok := a.File.(vfs.Writeback); ok && a.offset-a.started >= writebackBytes {
		end := a.offset &^ (writebackBytes/2 - 1) // a page under writeback may block its next writer
		file.StartWriteback(a.started, end-a.started)
		a.started = end
	}
	return n, err
}
