package commit

import (
	"time"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/wal"
)

// A sync starts this long after the first write that is owed one, so that later writes share it.
const (
	listenTime = time.Millisecond      // a listener waits for it
	vouchTime  = 50 * time.Millisecond // one in another process may
)

// An aside is a sync for the change feed, which gives only what is durable. Unlike a round's, it holds
// up no writer that has not asked for a sync. One runs at a time. The log writer's lock guards it.
type aside struct {
	vouches bool // fixed: each write is soon synced, and a later record says so

	timer    *time.Timer
	delay    time.Duration // that the timer is set to, or 0
	running  bool
	files    logFiles      // those that it is using
	progress chan struct{} // nil while nobody waits
	vouched  uint64        // the last write that a later record shows to be synced
}

// noteWrite sees to a sync, if anyone wants one. A Synced write brings its own.
func (a *aside) noteWrite(d Durability) {
	switch {
	case a.progress != nil && d != Synced:
		a.startWithin(listenTime)
	case a.vouches:
		a.startWithin(vouchTime)
	}
}

func (a *aside) startWithin(delay time.Duration) {
	if a.delay == 0 || delay < a.delay {
		a.delay = delay
		a.timer.Reset(delay)
	}
}

func (a *aside) wakeListeners() {
	if a.progress != nil {
		close(a.progress)
		a.progress = nil
	}
}

// VouchForWrites has each write synced soon, and a later record say so for other processes. It must come before Start.
func (p *Pipeline) VouchForWrites() { p.log.aside.vouches = true }

// Synced returns the number of the last write that the log has made durable.
func (p *Pipeline) Synced() uint64 {
	l := p.logWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.synced
}

// WantSynced has the write with that number synced soon after it comes. It returns a channel that is
// closed once Synced may have changed, or nil if that write is synced already.
func (p *Pipeline) WantSynced(seq uint64) <-chan struct{} {
	p.mu.Lock() // so that Start cannot come between
	defer p.mu.Unlock()
	l := p.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.synced >= seq {
		return nil
	}
	if l.aside.progress == nil {
		l.aside.progress = make(chan struct{})
	}
	if l.visibility.added.seq >= seq && l.syncs.wanted < seq {
		l.aside.startWithin(listenTime)
	}
	return l.aside.progress
}

// SyncLog syncs the writes up to seq in their logs, which must be open, and holds up no writer. It works after Stop too.
func (p *Pipeline) SyncLog(seq uint64) error {
	l := p.logWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.syncAsideDroppingLock(func() bool { return l.synced >= seq })
}

func (l *logWriter) onAsideTimer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.aside.delay = 0
	seq := l.visibility.added.seq
	// A record can vouch for the log before its own only once that has had a sync.
	done := func() bool { return l.synced >= seq && (!l.aside.vouches || l.files.current.isRecoverable()) }
	if l.syncAsideDroppingLock(done) == nil && l.aside.vouches {
		l.vouchDroppingLock(seq)
	}
}

// syncAsideDroppingLock syncs all writes so far, unless done says by its turn that there is no need.
func (l *logWriter) syncAsideDroppingLock(done func() bool) error {
	for l.aside.running && !done() {
		l.roundEnded.Wait()
	}
	if done() {
		return nil
	}
	l.aside.running = true
	defer l.endAside()
	seq := l.visibility.added.seq
	_ = l.awaitDroppingLock(func() bool { return l.written >= seq }) // l.err has it
	switch {
	case l.err != nil:
		return l.err
	case done(): // a round has synced them meanwhile
		return nil
	case l.files.current == nil:
		return errs.ErrClosed
	}

	files, written, writtenBytes := l.files.neededFor(true), l.written, l.files.current.length()
	l.aside.files = files
	l.mu.Unlock()
	err := files.syncTo(writtenBytes, l.host)
	l.mu.Lock()
	if err != nil {
		l.roundDroppingLock(func(logFiles) error { return err })
		return err
	}
	l.synced = max(l.synced, written)
	l.counts.syncs++
	l.aside.wakeListeners()
	return nil
}

func (l *logWriter) endAside() {
	l.aside.running, l.aside.files = false, logFiles{}
	l.roundEnded.Broadcast()
}

// vouchDroppingLock appends an empty record, unless another comes first.
func (l *logWriter) vouchDroppingLock(seq uint64) {
	for l.round.running && l.aside.vouched < seq {
		l.roundEnded.Wait()
	}
	if l.aside.vouched >= seq || l.files.current == nil {
		return
	}
	if !l.files.current.isRecoverable() { // it has just been begun
		l.aside.startWithin(listenTime)
		return
	}
	l.aside.vouched = l.synced
	l.roundDroppingLock(func(files logFiles) error { return files.current.appendSmall(make([]byte, wal.FrameBytes)) })
}
