package engine

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/storedir"
)

// An open file takes writes and syncs after it has been deleted. So the store has to look
// for itself whether its files are still there.

// checkDirectory looks for the manifest and the active log, which any clean-up of the directory would take.
func (e *Engine) checkDirectory() error {
	for {
		logID := e.view.Load().activeLogID()
		if logID == 0 {
			return nil // writes are refused already
		}
		err := e.Dir.Require(storedir.ManifestName, storedir.FileName(logID, storedir.LogSuffix))
		if err == nil || logID == e.view.Load().activeLogID() { // or else a flush may have deleted that log
			return err
		}
	}
}

// findLostTable looks for all tables. The other files can be made again from memory.
func (e *Engine) findLostTable() error {
	state := e.catalog.Hold()
	defer state.Release()
	names, err := e.Dir.List()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return e.Dir.Lost("")
	case errors.Is(err, storedir.ErrLost):
		return err
	case err != nil:
		return nil //nolint:nilerr // nothing is known to be lost
	}
	for _, run := range state.Runs {
		for t := range run.Tables(0, run.Len()) {
			name := storedir.FileName(t.ID, storedir.TableSuffix)
			if _, found := slices.BinarySearch(names, name); !found {
				return e.Dir.Lost(name)
			}
		}
	}
	return nil
}

// findLostFile looks for all that the next Open will need.
func (e *Engine) findLostFile() error {
	if err := e.findLostTable(); err != nil {
		return err
	}
	names := []string{storedir.ManifestName}
	for _, l := range e.view.Load().layers {
		names = append(names, storedir.FileName(l.logID, storedir.LogSuffix))
	}
	return e.Dir.Require(names...)
}
