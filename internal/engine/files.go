package engine

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// Files is the store's tables and blob files at one moment. None is deleted before Close, or the store's.
type Files struct {
	// Manifest names them, and no log.
	Manifest *manifest.Manifest
	All      []DataFile

	engine *Engine
	pin    pin
}

// A DataFile is a table or a blob file.
type DataFile struct {
	*filepool.File
	Bytes int64
}

// Files returns the present ones. They lack the writes that are not flushed yet.
func (e *Engine) Files() (*Files, error) {
	f := &Files{engine: e}
	e.pin(&f.pin, filesPin, nil)
	if err := e.readable(nil); err != nil {
		f.Close()
		return nil, err
	}
	v := f.pin.view
	f.Manifest = v.CopyManifest()
	for t := range v.Tables() {
		f.All = append(f.All, DataFile{t.File, t.Bytes})
	}
	for _, b := range v.Blobs.All {
		f.All = append(f.All, DataFile{b.File, b.Bytes})
	}
	return f, nil
}

// Unflushed returns what they lack: the memtables' entries, all range deletes, and the number of the last write.
func (f *Files) Unflushed() (cursors []entry.Cursor, deletes tombstone.Stack, seq uint64) {
	for _, l := range f.pin.view.layers {
		cursors = append(cursors, l.Table.Cursors(f.pin.Seq)...)
	}
	return cursors, f.pin.Deletes, f.pin.Seq
}

// Close must be called once.
func (f *Files) Close() { f.engine.unpin(&f.pin) }

// DataBytes returns the size of the tables and blob files.
func (e *Engine) DataBytes() int64 {
	v := e.view.Load()
	return v.Totals.Bytes + v.Blobs.Bytes
}

// EstimateBytes returns about how much of the tables and blob files holds keys in r.
func (e *Engine) EstimateBytes(r entry.Range) (int64, error) {
	state := e.catalog.Hold()
	defer state.Release()
	if err := e.readable(nil); err != nil || keys.Empty(r) {
		return 0, err
	}
	return state.BytesIn(r)
}
