package commit

import (
	"context"
	"time"
)

// A Turn keeps all other writers out, so that a transaction which keeps losing
// can win. It ends by itself after a while: its holder may be slow, or may be
// waiting for a write of its own.
type Turn struct{ timer *time.Timer }

// TakeTurn waits in line with the writers, for a turn of at most that length.
// When it returns, all earlier writes are visible. Call EndTurn afterwards.
//
// While writes are refused the turn is over at once, and the holder's commit says why.
func (p *Pipeline) TakeTurn(ctx context.Context, length time.Duration) (*Turn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.writers.enterDroppingLock(&p.mu, ctx.Done()) {
		return nil, ctx.Err()
	}
	log, seq := p.log, p.active.Seq
	p.withoutLock(func() { _ = log.awaitVisible(seq) }) // a failed log is a refusal
	return p.startTurn(length), nil
}

// EndTurn ends a turn, unless it has ended.
func (p *Pipeline) EndTurn(turn *Turn) { p.lockAndEndTurn(turn) }

// startTurn leaves the caller's place at the front of the writers to a new turn.
func (s *sequencer) startTurn(length time.Duration) *Turn {
	turn := new(Turn)
	if s.refusal != nil {
		s.writers.leave()
		return turn
	}
	turn.timer = time.AfterFunc(length, func() { s.lockAndEndTurn(turn) })
	s.turn = turn
	return turn
}

// takeOverFrom ends a turn, and leaves its place at the front of the writers to
// the caller. It reports false if the turn is nil or has ended.
func (s *sequencer) takeOverFrom(turn *Turn) bool {
	if turn == nil || turn != s.turn {
		return false
	}
	turn.timer.Stop()
	s.turn = nil
	s.writers.endHoldUp()
	return true
}

func (s *sequencer) endTurn(turn *Turn) {
	if s.takeOverFrom(turn) {
		s.writers.leave()
	}
}

func (s *sequencer) lockAndEndTurn(turn *Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endTurn(turn)
}
