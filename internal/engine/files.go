package engine

import (
	"io"

	"github.com/tamisdb/tamis/internal/manifest"
)

// Files is the store's tables at one moment. None is deleted before Close, or the store's.
type Files struct {
	// Manifest names the tables, and no log.
	Manifest *manifest.Manifest

	engine *Engine
	pin    pin
	byID   map[uint64]*table
}

// Files returns the present tables. They lack the writes that are not flushed yet.
func (e *Engine) Files() (*Files, error) {
	f := &Files{engine: e, byID: map[uint64]*table{}}
	e.pin(&f.pin, true)
	if err := e.readable(nil); err != nil {
		f.Close()
		return nil, err
	}
	f.Manifest = f.pin.view.manifest()
	f.Manifest.Options, f.Manifest.Unknown = e.recorded, e.unknown
	for t := range f.pin.view.tables() {
		f.byID[t.ID] = t
	}
	return f, nil
}

// Table returns the path and the bytes of one of the Manifest's tables.
func (f *Files) Table(id uint64) (path string, file io.ReaderAt) {
	return f.byID[id].file.Name(), f.byID[id].file
}

// Close must be called once.
func (f *Files) Close() { f.engine.unpin(&f.pin) }
