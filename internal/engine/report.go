package engine

import "github.com/tamisdb/tamis/internal/storedir"

// noteUse has a report written in a while, unless one is pending. So an idle store writes none.
func (e *Engine) noteUse() {
	if !e.reportPending.Load() {
		e.askForReport()
	}
}

func (e *Engine) askForReport() {
	if !e.reportPending.Swap(true) {
		e.upkeep.used.Ring()
	}
}

// writeReport leaves the counters for other processes. The store does not depend on it.
func (e *Engine) writeReport() {
	if e.Config.Report == nil {
		return
	}
	report, err := e.Config.Report(e.Stats())
	if err == nil {
		err = e.Dir.WriteReport(report)
	}
	if err != nil {
		e.Config.Logger.Warn("tamis: write the statistics file", "error", err)
	}
}

func (e *Engine) removeReport() {
	for _, name := range []string{storedir.StatsName, storedir.StatsTemporaryName} {
		_ = e.Dir.FS.Remove(e.Dir.Join(name)) // mostly there is none
	}
}
