package commit

import "github.com/tamisdb/tamis/internal/tombstone"

// Pending is the writes that had a number at some moment, and were not visible yet. The zero value is none.
type Pending struct {
	log *logWriter
	seq uint64 // of the last
}

// WithPending runs fn while no write is numbered. Unless all are visible, it gets the last one's number, and
// the active layer's range deletes. Otherwise it gets 0. Nothing that is read of them may get out before Await.
func (p *Pipeline) WithPending(fn func(seq uint64, deletes tombstone.Set)) Pending {
	p.mu.Lock()
	defer p.mu.Unlock()
	var pending Pending
	if p.refusal == nil && p.active.Seq > p.Visible() {
		pending = Pending{p.log, p.active.Seq}
	}
	fn(pending.seq, p.active.Deletes)
	return pending
}

// Await returns once the writes are visible, or with the error for which they never will be.
func (w Pending) Await() error {
	if w.log == nil {
		return nil
	}
	return w.log.awaitVisible(w.seq)
}

// failure is for a write that rests on w, and goes to log. In the same log, it cannot succeed without them.
func (w Pending) failure(log *logWriter) error {
	if w.log == log {
		return nil
	}
	return w.Await() // its log has stopped, so this does not wait
}
