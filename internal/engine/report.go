package engine

import "github.com/tamisdb/tamis/internal/storedir"

// writeReport leaves the counters for other processes. The store does not depend on it.
func (e *Engine) writeReport() {
	if e.Config.Report == nil {
		return
	}
	report, err := e.Config.Report(e.Stats())
	if err == nil {
		err = e.dir.WriteFile(storedir.StatsTemporaryName, report, false)
	}
	if err == nil {
		err = e.Config.FS.Rename(e.dir.Join(storedir.StatsTemporaryName), e.dir.Join(storedir.StatsName))
	}
	if err != nil {
		e.Config.Logger.Warn("tamis: write the statistics file", "error", err)
	}
}

func (e *Engine) removeReport() {
	for _, name := range []string{storedir.StatsName, storedir.StatsTemporaryName} {
		_ = e.Config.FS.Remove(e.dir.Join(name)) // mostly there is none
	}
}
