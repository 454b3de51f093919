package commit

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
)

// A sequencerRig notes who is admitted.
type sequencerRig struct {
	sequencer
	admitted []string
}

// write stays admitted for that long.
func (s *sequencerRig) write(name string, turn *Turn, length time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admitDroppingLock(turn); err != nil {
		return err
	}
	defer s.release()
	s.admitted = append(s.admitted, name)
	if length > 0 {
		s.withoutLock(func() { time.Sleep(length) })
	}
	return nil
}

func (s *sequencerRig) spawnWrite(name string, length time.Duration) <-chan error {
	return spawn(func() error { return s.write(name, nil, length) })
}

func (s *sequencerRig) takeTurn(length time.Duration) *Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers.enterDroppingLock(&s.mu, nil)
	return s.startTurn(length)
}

func TestAWriterThatComesStraightBackGoesLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sequencerRig
		slow := spawn(func() error {
			_ = s.write("slow", nil, time.Second)
			return s.write("slow again", nil, time.Second)
		})
		s.spawnWrite("a", 0)
		s.spawnWrite("b", time.Second)
		s.spawnWrite("c", 0)
		require.NoError(t, <-slow)
		require.Equal(t, []string{"slow", "a", "b", "c", "slow again"}, s.admitted)
	})
}

func TestATurnKeepsWritersOutUntilItEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(*sequencerRig, *Turn)
		want []string
	}{
		"by its write": {func(s *sequencerRig, turn *Turn) { _ = s.write("holder", turn, 0) }, []string{"holder", "a", "b"}},
		"by a call":    {(*sequencerRig).lockAndEndTurn, []string{"a", "b"}},
		"by itself": {func(s *sequencerRig, turn *Turn) {
			time.Sleep(2 * time.Second)
			_ = s.write("holder", turn, 0)
		}, []string{"a", "b", "holder"}},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			var s sequencerRig
			turn := s.takeTurn(time.Second)
			s.spawnWrite("a", 0)
			last := s.spawnWrite("b", 0)
			require.Empty(t, last)
			tc.end(&s, turn)
			require.NoError(t, <-last)
			require.Equal(t, tc.want, s.admitted)

			s.takeTurn(time.Second)
			s.lockAndEndTurn(turn)
			late := s.spawnWrite("c", 0)
			require.Empty(t, late, "ending the old turn again ended the new one")
			require.NoError(t, <-late)
		})
	}
}

func TestARefusalFreesThoseBehindATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sequencerRig
		turn := s.takeTurn(time.Hour)
		waiting := s.spawnWrite("a", 0)
		s.mu.Lock()
		s.refuse(errs.ErrClosed)
		s.refuse(errDisk)
		s.accept()
		s.mu.Unlock()
		synctest.Wait()
		require.Len(t, waiting, 1)
		require.ErrorIs(t, <-waiting, errs.ErrClosed)
		require.ErrorIs(t, s.write("holder", turn, 0), errs.ErrClosed)
		s.takeTurn(time.Hour)
		require.False(t, s.writers.taken, "a turn that starts now is over at once")
	})
}

// A lineRig is a line whose front is taken.
type lineRig struct {
	mu sync.Mutex
	line
}

// join returns a channel that is told whether the front was reached.
func (l *lineRig) join(cancel <-chan struct{}) <-chan bool {
	reached := make(chan bool, 1)
	go func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		reached <- l.enterDroppingLock(&l.mu, cancel)
	}()
	synctest.Wait()
	return reached
}

func TestALineThatIsNotHeldUpIsFreeForAnyone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lineRig{line: line{taken: true}}
		reached := l.join(nil)
		l.mu.Lock()
		l.leave()
		require.False(t, l.taken)
		l.mu.Unlock()
		require.True(t, <-reached)
	})
}

func TestWhoGivesUpPassesItsPlaceOn(t *testing.T) {
	for name, calledFirst := range map[string]bool{"in the line": false, "at the front": true} {
		onFakeClock(t, name, func(t *testing.T) {
			quitter := make(chan bool, 1)
			l := lineRig{line: line{taken: true, waiting: []chan<- bool{quitter}}}
			next := l.join(nil)
			l.mu.Lock()
			l.endHoldUp()
			if calledFirst {
				l.leave()
				l.withdraw(quitter)
			} else {
				l.withdraw(quitter)
				l.leave()
			}
			require.True(t, l.taken, "it is kept for the next")
			l.mu.Unlock()
			require.True(t, <-next)
			require.Zero(t, l.heldUp)
		})
	}
}
