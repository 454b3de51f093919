package commit

import (
	"sync"
	"sync/atomic"
	"time"
)

// A logWriter takes writes to the disk, and then shows them. It has no goroutine:
// whoever needs the log to move on leads a round for all, or waits for the round
// under way to end.
//
// It serves from one Start to the next. After an error it fails for good, so a
// failed sync is never tried again, and no waiter mistakes a later write with the
// same number for its own.
type logWriter struct {
	host   Host
	failed func(error) // called without the lock, before the round ends

	mu          sync.Mutex
	roundEnded  sync.Cond // or an aside
	bufferTaken sync.Cond // or the log has failed
	err         error
	buffer      logBuffer
	files       logFiles
	round       round
	visibility  visibility
	syncs       syncGroup
	aside       aside
	written     uint64 // the last write that the operating system has
	synced      uint64 // the last write that survives a power cut
	counts      logCounts
}

type logCounts struct {
	bytes int64
	syncs uint64
}

// newLogWriter returns a writer with no file, at the number that visible holds.
func newLogWriter(host Host, failed func(error), visible *atomic.Uint64, bufferBytes int) *logWriter {
	l := &logWriter{host: host, failed: failed, visibility: visibility{host: host, published: visible}}
	l.roundEnded.L, l.bufferTaken.L = &l.mu, &l.mu
	l.buffer = logBuffer{fullBytes: bufferBytes, timer: time.AfterFunc(time.Hour, l.onTimer)}
	l.buffer.timer.Stop()
	l.aside.timer = time.AfterFunc(time.Hour, l.onAsideTimer)
	l.aside.timer.Stop()
	l.visibility.startLayer(visible.Load())
	return l
}

// successor returns a writer to log for the writes after seq. It goes on with l's counts.
func (l *logWriter) successor(log *Log, seq uint64) *logWriter {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := newLogWriter(l.host, l.failed, l.visibility.published, l.buffer.fullBytes)
	next.files.current, next.counts = log, l.counts
	next.written, next.synced = seq, seq
	next.aside.vouches, next.aside.vouched = l.aside.vouches, seq
	next.visibility.startLayer(seq)
	l.aside.wakeListeners()
	return next
}

// append buffers the next write, and returns how many bytes are buffered now. Unless
// the write is Buffered, only its own awaitVisible is sure to take it to the disk.
func (l *logWriter) append(write *addition, firstSeq uint64, end position) (backlogBytes int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return 0, l.err
	}
	l.buffer.add(write, firstSeq)
	switch write.Durability {
	case Synced:
		l.syncs.wanted = end.seq
		l.syncs.waiters.Add(1)
	case Buffered:
		l.buffer.setTimer()
	}
	l.visibility.add(end, write.Durability)
	l.aside.noteWrite(write.Durability)
	return len(l.buffer.record), nil
}

// awaitVisible returns once the writes up to seq are shown.
func (l *logWriter) awaitVisible(seq uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.awaitDroppingLock(func() bool { return l.visibility.shown.seq >= seq })
}

// request asks that all writes so far become that durable. It returns the last one's number, for awaitDurable.
func (l *logWriter) request(d Durability) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	seq := l.visibility.added.seq
	if d == Synced {
		l.syncs.wanted = seq
	}
	return seq
}

// awaitDurable follows request.
func (l *logWriter) awaitDurable(seq uint64, d Durability) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch d {
	case Synced:
		return l.awaitDroppingLock(func() bool { return l.synced >= seq })
	case Written:
		return l.awaitDroppingLock(func() bool { return l.written >= seq })
	}
	return nil
}

// tooFarBehind reports whether a write of that size must wait behind such a backlog. It needs no lock.
func (l *logWriter) tooFarBehind(backlogBytes int, size int64) bool {
	full := l.buffer.fullBytes
	return backlogBytes >= full && int64(backlogBytes)+size > int64(backlogBuffers*full)
}

// awaitRoom returns once the buffer can take a write of that size, or the log has failed.
// It leads no round, for which all writers would wait: a full buffer is about to get
// a leader, either its timer or a writer that waits for it.
func (l *logWriter) awaitRoom(size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && l.tooFarBehind(len(l.buffer.record), size) {
		l.bufferTaken.Wait()
	}
}

// drain returns once the log has nothing left to do. Nothing may be appended meanwhile.
func (l *logWriter) drain() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.drainDroppingLock()
}

func (l *logWriter) drainDroppingLock() error {
	idle := func() bool { return !l.round.running && len(l.buffer.record) == 0 && l.syncs.wanted <= l.synced }
	_ = l.awaitDroppingLock(idle) // a failed log may be idle too
	return l.err
}

// stop drains the log. Nothing may be appended any more.
func (l *logWriter) stop() {
	_ = l.drain() // the layer holds what the log could not take
	l.buffer.timer.Stop()
	l.aside.timer.Stop()
}

// awaitDroppingLock moves the log on until done, or until it has failed.
func (l *logWriter) awaitDroppingLock(done func() bool) error {
	for !done() {
		switch {
		case l.err != nil:
			return l.err
		case l.round.running:
			l.awaitRoundDroppingLock()
		default:
			l.leadDroppingLock()
		}
	}
	return nil
}

func (l *logWriter) onTimer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.round.running {
		l.roundEnded.Wait()
	}
	l.buffer.timerState = timerOff
	if len(l.buffer.record) > 0 && l.err == nil {
		l.leadDroppingLock()
	}
}

func (l *logWriter) shown() position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.visibility.shown
}
