package commit

import (
	"runtime"
	"sync/atomic"
)

const (
	// Writing up to shortRecordBytes takes a few microseconds, and roundSpins about ten.
	shortRecordBytes = 4 << 10
	roundSpins       = 1 << 14
	// A leader gives up on more writers after this many tries in vain. In each it yields,
	// and spins for about as long as another processor takes to bring a write.
	gatherTries = 3
	gatherSpins = 1 << 12
)

// A round is one use of the log's files, by a goroutine that is called its leader.
// One runs at a time. Most write the buffer as one record, and perhaps sync it.
type round struct {
	running     bool
	files       logFiles // those that the leader is using
	recordBytes int      // what it is writing
	maySpin     bool     // it will end soon, and nobody spins for that yet
	ended       atomic.Uint32
}

// A syncGroup is the writers that will share the next sync.
type syncGroup struct {
	wanted  uint64        // the last write that has to be synced
	waiters atomic.Uint32 // the Synced writes in the buffer
	// lastSyncWaiters is how many waited in or behind the last sync. That many are likely to come again.
	lastSyncWaiters uint32
}

// leadDroppingLock runs a round that writes the buffer, syncs it if anyone has asked, and shows its writes.
func (l *logWriter) leadDroppingLock() {
	l.startRound()
	defer l.endRound()
	sync := l.syncs.wanted > l.synced
	var waiters uint32
	if sync {
		l.gatherWritersDroppingLock()
		waiters = l.syncs.waiters.Swap(0)
	}
	record, mostlyLarge := l.buffer.take()
	end := l.visibility.added
	l.bufferTaken.Broadcast()
	l.round.recordBytes = len(record)
	l.round.maySpin = !sync && len(record) <= shortRecordBytes
	files := l.files.neededFor(sync)
	files.current.setCompress(files.current.Compress && !mostlyLarge)
	sizeBefore := files.current.Size()
	if len(record) > 0 && files.current.isRecoverable() {
		l.aside.vouched = l.synced
	}
	// A round of only Buffered writes is rare and long, and gains nothing from a mapping.
	awaited := l.visibility.lastWaiting > l.visibility.shown.seq

	l.err = l.useFilesDroppingLock(files, func() error {
		if awaited && !sync && len(record) > 0 {
			return files.current.appendSmall(record)
		}
		return files.write(record, sync, l.host)
	})
	if l.err != nil {
		l.bufferTaken.Broadcast()
		return
	}

	l.buffer.recycle(record)
	files.current.writtenBytes = files.current.Size()
	l.counts.bytes += files.current.Size() - sizeBefore
	l.written = end.seq
	if sync {
		l.synced = end.seq
		l.syncs.lastSyncWaiters = waiters + l.syncs.waiters.Load()
		l.counts.syncs++
		l.aside.wakeListeners()
	}
	l.visibility.logged(end)
}

// roundDroppingLock runs a round that adds no write, unless the log has failed. Its error fails the log.
func (l *logWriter) roundDroppingLock(use func(logFiles) error) {
	for l.round.running {
		l.roundEnded.Wait()
	}
	if l.err != nil {
		return
	}
	l.startRound()
	defer l.endRound()
	files := l.files
	l.err = l.useFilesDroppingLock(files, func() error { return use(files) })
	l.bufferTaken.Broadcast()
	if files.current != nil {
		files.current.writtenBytes = files.current.Size()
	}
}

func (l *logWriter) startRound() { l.round.running = true }

func (l *logWriter) endRound() {
	l.round.running, l.round.files, l.round.recordBytes, l.round.maySpin = false, logFiles{}, 0, false
	l.round.ended.Add(1)
	l.roundEnded.Broadcast()
}

// useFilesDroppingLock runs a round's I/O. It reports a failure before the round
// ends, so that writes are refused before any waiter learns of it.
func (l *logWriter) useFilesDroppingLock(files logFiles, use func() error) error {
	l.round.files = files
	l.mu.Unlock()
	err := use()
	if err != nil {
		l.failed(err)
	}
	l.mu.Lock()
	return err
}

// gatherWritersDroppingLock lets the writers that the last sync woke come back and
// share this one. It stops as soon as nobody arrives, and a lone writer never waits.
func (l *logWriter) gatherWritersDroppingLock() {
	tries := 0
	for tries < gatherTries && l.syncs.waiters.Load() < l.syncs.lastSyncWaiters {
		before := l.syncs.waiters.Load()
		l.mu.Unlock()
		runtime.Gosched()
		spinWhile(&l.syncs.waiters, before, gatherSpins)
		l.mu.Lock()
		if l.syncs.waiters.Load() == before {
			tries++
		} else {
			tries = 0
		}
	}
}

// awaitRoundDroppingLock returns once the running round has ended. It spins
// through a short one, since going to sleep would cost many times more.
func (l *logWriter) awaitRoundDroppingLock() {
	ended := l.round.ended.Load()
	if l.round.maySpin {
		l.round.maySpin = false // more spinners could keep the leader from its processor
		l.mu.Unlock()
		spinWhile(&l.round.ended, ended, roundSpins)
		l.mu.Lock()
	}
	if l.round.ended.Load() == ended {
		l.roundEnded.Wait()
	}
}

// spinWhile returns once the counter has left that value, or after so many looks.
func spinWhile(counter *atomic.Uint32, value uint32, spins int) {
	for range spins {
		if counter.Load() != value {
			return
		}
	}
}
