package commit

import (
	"context"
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
func (s *sequencerRig) write(name string, length time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admitDroppingLock(context.Background()); err != nil {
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
	return spawn(func() error { return s.write(name, length) })
}

func TestAWriterThatComesStraightBackGoesLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sequencerRig
		slow := spawn(func() error {
			_ = s.write("slow", time.Second)
			return s.write("slow again", time.Second)
		})
		s.spawnWrite("a", 0)
		s.spawnWrite("b", time.Second)
		s.spawnWrite("c", 0)
		require.NoError(t, <-slow)
		require.Equal(t, []string{"slow", "a", "b", "c", "slow again"}, s.admitted)
	})
}

func TestARefusalIsNotTakenBackOnceClosed(t *testing.T) {
	var s sequencerRig
	s.refuse(errs.ErrClosed)
	s.refuse(errDisk)
	s.accept()
	require.ErrorIs(t, s.write("a", 0), errs.ErrClosed)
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
