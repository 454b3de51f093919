package commit

import (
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
	// writers is the line of writes and turns.
	writers line
	// layer is the line for changing the active layer. The first of the writers is in
	// it, and so are Rotate and Stop, which thus need not wait for a turn to end.
	layer line
	turn  *Turn // if not nil, it is at the front of writers
}

// admitDroppingLock returns once the caller, who may hold a turn, is the only one
// that may write. Unless it fails, call release afterwards.
func (s *sequencer) admitDroppingLock(turn *Turn) error {
	if !s.takeOverFrom(turn) {
		if s.refusal != nil {
			return s.refusal
		}
		s.writers.enterDroppingLock(&s.mu, nil)
	}
	s.layer.enterDroppingLock(&s.mu, nil)
	if s.refusal != nil {
		s.release()
	}
	return s.refusal
}

// release lets the next writer in.
func (s *sequencer) release() {
	s.layer.leave()
	s.writers.leave()
}

// withoutLock runs something slow, for a caller at the front of a line.
func (s *sequencer) withoutLock(slow func()) {
	s.mu.Unlock()
	slow()
	s.mu.Lock()
	s.writers.endHoldUp()
	s.layer.endHoldUp()
}

// refuse turns away with err all writers that are not admitted yet, and ends the
// turn that they may be waiting for. It never takes ErrClosed back.
func (s *sequencer) refuse(err error) {
	if !errors.Is(s.refusal, errs.ErrClosed) {
		s.refusal = err
	}
	s.endTurn(s.turn)
}

// accept ends a refusal, unless that is ErrClosed.
func (s *sequencer) accept() {
	if !errors.Is(s.refusal, errs.ErrClosed) {
		s.refusal = nil
	}
}
