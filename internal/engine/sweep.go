package engine

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// garbage is the files that wait to be deleted. It is under Engine.mu.
type garbage struct {
	obsolete []obsoleteFile
	// doubtful files are named by a manifest whose writing failed, and which
	// may be on disk all the same. The next manifest makes them obsolete.
	doubtful []obsoleteFile
}

type obsoleteFile struct {
	path  string
	table *table // nil for a log, or a file that was never opened
	died  uint64 // the number of the first version without the table; 0 if none had it
}

func (e *Engine) discard(ed *edit, versionNumber uint64) {
	e.obsolete, e.doubtful = append(e.obsolete, e.doubtful...), nil
	for _, t := range ed.removed {
		if !slices.Contains(ed.added, t) {
			e.obsolete = append(e.obsolete, obsoleteFile{t.file.Name(), t, versionNumber})
		}
	}
	if ed.flushed != nil {
		e.obsolete = append(e.obsolete, obsoleteFile{path: e.logPath(ed.flushed.logID)})
	}
	select {
	case e.sweepDue <- struct{}{}:
	default:
	}
}

func (e *Engine) doubt(ed *edit) {
	for _, t := range ed.added {
		if !slices.Contains(ed.removed, t) {
			e.doubtful = append(e.doubtful, obsoleteFile{path: t.file.Name(), table: t})
		}
	}
	if ed.activate != nil {
		e.doubtful = append(e.doubtful, obsoleteFile{path: e.logPath(ed.activate.logID)})
	}
}

// obsoleteBytes is the size of the tables that wait to be deleted.
func (g *garbage) obsoleteBytes() (total int64) {
	for _, f := range g.obsolete {
		if f.table != nil {
			total += f.table.Bytes
		}
	}
	return total
}

// sweepLeftovers deletes the tables and logs that a crash left behind.
func (e *Engine) sweepLeftovers(names []string) error {
	v, live := e.view.Load(), map[uint64]bool{}
	for t := range v.tables() {
		live[t.ID] = true
	}
	for _, l := range v.layers {
		live[l.logID] = true
	}
	for _, name := range names {
		if id := storedir.FileNumber(name); id != 0 && !live[id] {
			e.obsolete = append(e.obsolete, obsoleteFile{path: e.path(name)})
		}
	}
	if slices.Contains(names, storedir.StatsName) {
		e.removeReport()
	}
	if !slices.Contains(names, storedir.ReadersName) {
		if err := e.dir.WriteFile(storedir.ReadersName, nil, false); err != nil {
			return err
		}
	}
	// The last writer may have died before its manifest was durable. No deletion,
	// and no new table or log, may outlast that in a power cut.
	if err := e.Config.FS.SyncDir(e.Config.Dir); err != nil {
		return err
	}
	e.sweep()
	return nil
}

// sweep deletes the obsolete files that no reader needs. What it cannot delete stays for the next round.
func (e *Engine) sweep() {
	e.sweepMu.Lock()
	defer e.sweepMu.Unlock()
	if e.swept {
		return
	}
	e.mu.Lock()
	pinned := e.pins.versions()
	unused := slices.DeleteFunc(slices.Clone(e.obsolete), func(f obsoleteFile) bool { return f.neededBy(pinned) })
	e.mu.Unlock()
	if len(unused) == 0 {
		return
	}
	for _, f := range unused {
		if f.table != nil {
			f.table.file.Retire()
			f.table.reader.Release()
		}
	}
	gone, err := e.remove(unused)
	e.update(func() {
		e.obsolete = slices.DeleteFunc(e.obsolete, func(f obsoleteFile) bool { return gone[f.path] })
		e.noteError("delete an obsolete file", err)
	})
}

func (f obsoleteFile) neededBy(versions []uint64) bool {
	return f.table != nil && slices.ContainsFunc(versions, func(n uint64) bool { return f.table.born <= n && n < f.died })
}

// remove deletes nothing while a read-only open holds the store's files.
func (e *Engine) remove(files []obsoleteFile) (gone map[string]bool, err error) {
	lock, err := e.Config.FS.Lock(e.path(storedir.ReadersName), vfs.Exclusive)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Whoever opens from now on reads a manifest that names none of the files.
	err = lock.Close()
	gone = map[string]bool{}
	for _, f := range files {
		if removeErr := e.Config.FS.Remove(f.path); removeErr == nil || errors.Is(removeErr, fs.ErrNotExist) {
			gone[f.path] = true
		} else {
			err = removeErr
		}
	}
	return gone, err
}
