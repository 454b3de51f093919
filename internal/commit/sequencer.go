package commit

import (
	"context"
	"errors"
	"sync"

	"github.com/tamisdb/tamis/internal/errs"
)

// A sequencer admits one writer at a time. A writer that has nothing to wait for
// comes and goes under the lock, and so never meets another in a line. One that
// must wait lets go of the lock and stays admitted, and the rest line up behind it.
type sequencer struct {
	mu      sync.Mutex
	refusal error // why no write is admitted
	// writers is the line for changing the active layer. Rotate and Stop are in it too.
	writers      line
	reservations reservations
}

// admitDroppingLock returns once the caller is the only one that may write. Unless it fails, call release afterwards.
func (s *sequencer) admitDroppingLock(ctx context.Context) error {
	if s.refusal != nil {
		return s.refusal
	}
	if !s.writers.taken {
		s.writers.taken = true
		return nil
	}
	if !s.writers.enterDroppingLock(&s.mu, ctx.Done()) {
		return ctx.Err()
	}
	if s.refusal != nil {
		s.release()
	}
	return s.refusal
}

// release lets the next writer in.
func (s *sequencer) release() { s.writers.leave() }

// withoutLock runs something slow, for the admitted caller.
func (s *sequencer) withoutLock(slow func()) {
	s.mu.Unlock()
	slow()
	s.mu.Lock()
	s.writers.endHoldUp()
}

// refuse turns away with err all writers that are not admitted yet, and ends the
// reservations that they may be waiting for. It never takes ErrClosed back.
func (s *sequencer) refuse(err error) {
	if !errors.Is(s.refusal, errs.ErrClosed) {
		s.refusal = err
	}
	s.reservations.endAll()
}

// accept ends a refusal, unless that is ErrClosed.
func (s *sequencer) accept() {
	if !errors.Is(s.refusal, errs.ErrClosed) {
		s.refusal = nil
	}
}
