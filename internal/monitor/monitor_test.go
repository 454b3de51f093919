package monitor_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/testkit"
)

func TestEachWaiterReturnsWhenItsConditionHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m monitor.Monitor
		count, results := 0, make(chan error, 4)
		for want := range cap(results) {
			go func() { results <- m.Await(t.Context(), func() (bool, error) { return count >= want, nil }) }()
		}
		for range cap(results) {
			synctest.Wait()
			require.Len(t, results, 1)
			require.NoError(t, <-results)
			m.Update(func() { count++ })
		}
	})
}

func TestAwaitEndsWithAnErrorOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m monitor.Monitor
		var failure error
		failed := func() (bool, error) { return false, failure }
		ctx, cancel := context.WithCancelCause(t.Context())
		cancelled, patient := make(chan error, 1), make(chan error, 1)
		go func() { cancelled <- m.Await(ctx, failed) }()
		go func() { patient <- m.Await(t.Context(), failed) }()
		synctest.Wait()

		cancel(context.DeadlineExceeded)
		require.ErrorIs(t, <-cancelled, context.DeadlineExceeded)
		synctest.Wait()
		require.Empty(t, patient)
		m.Update(func() { failure = testkit.ErrInjected })
		require.ErrorIs(t, <-patient, testkit.ErrInjected)

		require.NoError(t, m.Await(ctx, func() (bool, error) { return true, nil }), "what is done needs no wait")
		require.True(t, m.TryLock())
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestChangedTellsOfTheNextBroadcastOnly(t *testing.T) {
	var m monitor.Monitor
	m.Lock()
	defer m.Unlock()
	m.Broadcast()
	first, second := m.Changed(), m.Changed()
	require.False(t, isClosed(first))
	m.Broadcast()
	require.True(t, isClosed(first) && isClosed(second))
	require.False(t, isClosed(m.Changed()))
}

func TestATurnstileAdmitsOneAtATimeInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turnstile, admitted := monitor.NewTurnstile(), make(chan int, 5)
		turnstile.Lock()
		for n := range cap(admitted) {
			go func() {
				turnstile.Lock()
				admitted <- n
			}()
			synctest.Wait()
		}
		for n := range cap(admitted) {
			require.Empty(t, admitted)
			turnstile.Unlock()
			require.Equal(t, n, <-admitted)
			synctest.Wait()
		}
	})
}

func TestRingsThatNobodyHasHeardAreOne(t *testing.T) {
	bell := monitor.NewBell()
	require.Empty(t, bell)
	bell.Ring()
	bell.Ring()
	<-bell
	require.Empty(t, bell)
	bell.Ring()
	require.Len(t, bell, 1)
}

func TestWithEitherEndsWithEachCause(t *testing.T) {
	for ended, name := range []string{"the first", "the second"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				parents := [2]context.Context{t.Context(), t.Context()}
				var end context.CancelCauseFunc
				parents[ended], end = context.WithCancelCause(t.Context())
				either, cancel := monitor.WithEither(parents[0], parents[1])
				defer cancel()
				synctest.Wait()
				require.NoError(t, either.Err())
				end(testkit.ErrInjected)
				<-either.Done()
				require.ErrorIs(t, context.Cause(either), testkit.ErrInjected)

				late, cancel := monitor.WithEither(parents[0], parents[1])
				defer cancel()
				require.ErrorIs(t, context.Cause(late), testkit.ErrInjected, "what has ended already counts at once")
			})
		})
	}
}

func TestWithEitherCanBeCancelled(t *testing.T) {
	either, cancel := monitor.WithEither(t.Context(), t.Context())
	cancel()
	require.ErrorIs(t, context.Cause(either), context.Canceled)
}
