// Package build writes a stream of entries into synced table files.
package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

const (
	// checkEntries is how many entries pass between looks at the context.
	checkEntries = 256
	// writebackBytes is how much may gather before the disk is set to work on it.
	writebackBytes = 2 << 20
	// keyMemoryBytes is what a key costs in memory until its table is finished.
	keyMemoryBytes = 16
)

// Options says where and how to write tables.
type Options struct {
	FS    vfs.FS
	Dir   string
	NewID func() uint64
	Table sstable.WriterOptions
	// TableBytes is the size at which a new table starts, at the next key. 0 makes one table.
	TableBytes int64
	// Progress, if not nil, is set to the number of entries in the table so far.
	Progress *atomic.Int64
}

// Tables writes all of in, and syncs each file but not the directory. After an
// error it removes what it wrote, as far as it can.
func Tables(ctx context.Context, in entry.Stream, o Options) ([]manifest.Table, error) {
	var outputs []manifest.Table
	var err error
	for e := in.Next(); e != nil && err == nil; {
		outputs = append(outputs, manifest.Table{ID: o.NewID()})
		e, err = o.writeTable(ctx, e, in, &outputs[len(outputs)-1])
	}
	if err == nil {
		err = in.Err()
	}
	if err != nil {
		o.Discard(outputs)
		return nil, err
	}
	return outputs, nil
}

// Discard removes tables that no manifest has named. One that stays is swept up when the store is next opened.
func (o Options) Discard(outputs []manifest.Table) {
	for _, out := range outputs {
		_ = o.FS.Remove(o.path(out.ID))
	}
}

func (o Options) path(id uint64) string {
	return filepath.Join(o.Dir, storedir.FileName(id, storedir.TableSuffix))
}

// writeTable starts with e, and returns the first entry that it left.
func (o Options) writeTable(ctx context.Context, e *entry.Entry, in entry.Stream, out *manifest.Table) (*entry.Entry, error) {
	file, err := o.FS.Create(o.path(out.ID))
	if err != nil {
		return nil, fmt.Errorf("create table: %w", err)
	}
	w := sstable.NewWriter(&Appender{File: file}, o.Table)
	if e, err = o.fill(ctx, w, e, in); err == nil {
		out.Info, err = w.Finish()
		out.Identity = w.Identity()
	}
	if err == nil {
		out.Bytes, err = w.Size(), file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("write table %s: %w", o.path(out.ID), err)
	}
	return e, nil
}

func (o Options) fill(ctx context.Context, w *sstable.Writer, e *entry.Entry, in entry.Stream) (*entry.Entry, error) {
	var finalKey []byte // once the table is full; all versions of this key still go in
	unchecked := 0
	for count := int64(1); e != nil && (finalKey == nil || bytes.Equal(e.Key, finalKey)); count, e = count+1, in.Next() {
		if err := w.Add(e); err != nil {
			return nil, err
		}
		if o.TableBytes > 0 && finalKey == nil && max(w.Size(), count*keyMemoryBytes) >= o.TableBytes {
			finalKey = append([]byte{}, e.Key...)
		}
		if unchecked += len(e.Key) + len(e.Value); count%checkEntries == 0 || unchecked > writebackBytes {
			if o.Progress != nil {
				o.Progress.Store(count)
			}
			if unchecked = 0; ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
		}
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
