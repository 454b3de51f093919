package engine

import (
	"io"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/version"
)

// Files is the store's tables at one moment. None is deleted before Close, or the store's.
type Files struct {
	// Manifest names the tables, and no log.
	Manifest *manifest.Manifest

	engine *Engine
	pin    pin
	byID   map[uint64]*version.Table
}

// Files returns the present tables. They lack the writes that are not flushed yet.
func (e *Engine) Files() (*Files, error) {
	f := &Files{engine: e, byID: map[uint64]*version.Table{}}
	e.pin(&f.pin, filesPin)
	if err := e.readable(nil); err != nil {
		f.Close()
		return nil, err
	}
	f.Manifest = e.catalog.Manifest(f.pin.view.State)
	for _, run := range f.pin.view.runs {
		for t := range run.Tables(0, run.Len()) {
			f.byID[t.ID] = t
		}
	}
	return f, nil
}

// Table returns the path and the bytes of one of the Manifest's tables.
func (f *Files) Table(id uint64) (path string, file io.ReaderAt) {
	return f.byID[id].File.Name(), f.byID[id].File
}

// Link gives one of the Manifest's tables a second name.
func (f *Files) Link(id uint64, path string) error {
	return f.engine.Dir.FS.Link(f.byID[id].File.Name(), path)
}

// Close must be called once.
func (f *Files) Close() { f.engine.unpin(&f.pin) }

// EstimateBytes returns about how much of the tables holds keys in r.
func (e *Engine) EstimateBytes(r entry.Range) (int64, error) {
	state := e.catalog.Hold()
	defer state.Release()
	if err := e.readable(nil); err != nil || keys.Empty(r) {
		return 0, err
	}
	return state.BytesIn(r)
}
