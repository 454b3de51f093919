package engine

import (
	"slices"

	"github.com/tamisdb/tamis/internal/storedir"
)

// An open file takes writes and syncs after it has been deleted or replaced. So the store has
// to look for itself whether its files are still there.

// checkDirectory looks for the manifest, and for the files that are being appended to.
func (e *Engine) checkDirectory() error {
	for {
		names := e.vitalNames()
		err := e.Dir.Require(names...)
		if err == nil || slices.Equal(names, e.vitalNames()) { // or else the store itself may have deleted one
			return err
		}
	}
}

func (e *Engine) vitalNames() []string {
	names := []string{storedir.ManifestName}
	if id := e.view.Load().activeLogID(); id != 0 {
		names = append(names, storedir.FileName(id, storedir.LogSuffix))
	}
	if id := e.catalog.EditsID(); id != 0 {
		names = append(names, storedir.FileName(id, storedir.EditsSuffix))
	}
	return names
}

// findLostData looks for all tables and blob files. The other files can be made again from memory.
func (e *Engine) findLostData() error {
	state := e.catalog.Hold()
	defer state.Release()
	return e.Dir.RequireDataFiles(state.Manifest())
}

// findLostFile looks for all that the next Open will need.
func (e *Engine) findLostFile() error {
	if err := e.findLostData(); err != nil {
		return err
	}
	names := e.vitalNames()
	for _, l := range e.view.Load().layers {
		names = append(names, storedir.FileName(l.logID, storedir.LogSuffix))
	}
	return e.Dir.Require(names...)
}
