package commit

import (
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/wal"
)

var hiddenLog = hidden.Log[*wal.Writer, *wal.Reader]()

// Log is an open log file.
type Log struct {
	*wal.Writer
	ID uint64
	// Compress is as in wal.Options, but leaves out records that are mostly large values.
	// Those are compressed once, for their blob file.
	Compress bool

	// recoverable says that its header, its directory entry and the log before it are
	// synced. That waits for the first sync, which most unsynced logs never get.
	recoverable atomic.Bool
	// writtenBytes is its Size after the last round, under the log writer's lock.
	writtenBytes int64
}

func (l *Log) appendSmall(record []byte) error { return hiddenLog.AppendSmall(l.Writer, record) }

func (l *Log) setCompress(compress bool) { hiddenLog.SetCompress(l.Writer, compress) }

func (l *Log) syncTo(size int64) error { return hiddenLog.SyncTo(l.Writer, size) }

func (l *Log) is(id uint64) bool { return l != nil && l.ID == id }

func (l *Log) isRecoverable() bool { return l != nil && l.recoverable.Load() }

func (l *Log) length() int64 {
	if l == nil {
		return 0
	}
	return l.writtenBytes
}

func (l *Log) close() {
	if l != nil {
		_ = l.Close() // nothing that is unsynced in it is needed any more
	}
}

// logFiles is the logs whose writes are not in tables yet. Either may be nil.
type logFiles struct{ current, previous *Log }

// remove takes out the log with that number, and returns it or nil.
func (f *logFiles) remove(id uint64) (removed *Log) {
	switch {
	case f.current.is(id):
		removed, f.current = f.current, nil
	case f.previous.is(id):
		removed, f.previous = f.previous, nil
	}
	return removed
}

// neededFor returns those of the files that write will use.
func (f logFiles) neededFor(sync bool) logFiles {
	if !sync || f.current.isRecoverable() {
		f.previous = nil
	}
	return f
}

// write appends a record, unless it is empty. With sync, all records so far then survive a power cut.
func (f logFiles) write(record []byte, sync bool, host Host) error {
	// This comes before the record, so that the record vouches for the previous log too.
	if sync && !f.current.isRecoverable() {
		if err := f.syncTo(f.current.Size(), host); err != nil {
			return err
		}
	}
	if len(record) > 0 {
		if err := f.current.Append(record); err != nil {
			return err
		}
	}
	if sync {
		return f.current.Sync()
	}
	return nil
}

// syncTo makes that much of the current log survive a power cut, and so all of the previous one. It may run beside write.
func (f logFiles) syncTo(currentBytes int64, host Host) error {
	if f.current.isRecoverable() {
		return f.current.syncTo(currentBytes)
	}
	if f.previous != nil {
		if err := f.previous.syncTo(f.previous.Size()); err != nil {
			return err
		}
	}
	if err := host.SyncDir(); err != nil {
		return err
	}
	if err := f.current.syncTo(max(currentBytes, 1)); err != nil { // with no record, there is still the header
		return err
	}
	f.current.recoverable.Store(true)
	return nil
}

func (f logFiles) has(id uint64) bool { return f.current.is(id) || f.previous.is(id) }

// rotate goes on in the log that create makes from the current one. Nothing may be appended meanwhile.
func (l *logWriter) rotate(create func(old *Log) (*Log, error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if previous := l.files.previous; previous != nil { // its layer is flushed, or the host would have had no room
		l.closeLogDroppingLock(previous.ID)
	}
	if err := l.drainDroppingLock(); err != nil {
		return err
	}
	l.startRound()
	defer l.endRound()
	files := l.files
	var next *Log
	err := l.useFilesDroppingLock(files, func() (err error) {
		next, err = create(files.current)
		return err
	})
	if err != nil {
		return err // the current log is sound, and can still be sealed
	}
	l.files = logFiles{current: next, previous: files.current}
	l.visibility.startLayer(l.visibility.added.seq)
	return nil
}

// seal follows stop. It syncs the logs, and then a record that vouches for all before it.
func (l *logWriter) seal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.drainDroppingLock(); err != nil || l.files.current == nil {
		return err
	}
	l.roundDroppingLock(func(files logFiles) error {
		if err := files.write(nil, true, l.host); err != nil {
			return err
		}
		return files.write(make([]byte, wal.FrameBytes), true, l.host)
	})
	return l.err
}

// closeLog closes the log with that number, if it is open, once nothing uses it.
func (l *logWriter) closeLog(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeLogDroppingLock(id)
}

func (l *logWriter) closeLogDroppingLock(id uint64) {
	for l.round.files.has(id) || l.aside.files.has(id) {
		l.roundEnded.Wait()
	}
	log := l.files.remove(id)
	l.mu.Unlock()
	log.close()
	l.mu.Lock()
}

func (l *logWriter) logBytes(id uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	files := l.files
	return files.remove(id).length()
}
