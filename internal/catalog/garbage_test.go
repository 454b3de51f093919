package catalog_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/version"
)

func failing(kind faultfs.Kind) func(faultfs.Op) error {
	return func(op faultfs.Op) error {
		if op.Kind == kind {
			return testkit.ErrInjected
		}
		return nil
	}
}

func TestAHoldKeepsItsOwnTablesOnly(t *testing.T) {
	s := start(t)
	earlier, own := s.put(1), s.put(1)
	first := s.Hold()
	s.put(2)
	second := s.Hold()
	later := s.put(1)
	s.put(1)
	require.False(t, first.TryHold())

	require.True(t, s.Sweep())
	require.False(t, s.exists(earlier))
	require.False(t, s.exists(later))
	require.True(t, s.exists(own))
	require.EqualValues(t, tableBytes, s.ObsoleteBytes())

	first.Release()
	s.Sweep()
	require.True(t, s.exists(own), "the second holds it too")
	second.Release()
	s.Sweep()
	s.requireTidy()
	_, err := own.File.ReadAt(make([]byte, 1), 0)
	require.ErrorIs(t, err, filepool.ErrRetired)
}

func TestAHoldOutlastsMovesAndRevisions(t *testing.T) {
	s := start(t)
	table := s.put(1)
	held := s.Hold()
	revised := *table
	revised.Dead.Bytes = 5
	manifestBytes := s.ManifestBytes()
	s.Revise(&version.Levels{last: {&revised}})
	require.EqualValues(t, 5, s.Current().Totals.DeadBytes)
	require.Same(t, s.Current(), s.published[len(s.published)-1])
	require.Equal(t, manifestBytes, s.ManifestBytes())

	move := replacing(tables{&revised})
	move.Added[3] = tables{&revised}
	s.install(move)
	require.Zero(t, s.ObsoleteBytes())
	drop := replacing(nil)
	drop.Removed[3] = tables{&revised}
	s.install(drop)
	s.Sweep()
	require.True(t, s.exists(table))
	held.Release()
	s.Sweep()
	s.requireTidy()
}

func TestSweepUntilWakesWhenAFileCanGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go s.SweepUntil(ctx)
		s.put(1)
		old := s.put(1)
		synctest.Wait()
		s.requireTidy()

		held := s.Hold()
		s.put(1)
		synctest.Wait()
		require.True(t, s.exists(old))
		held.Release()
		synctest.Wait()
		s.requireTidy()

		old = s.Current().Level(last).At(0)
		otherProcess, err := s.dir.HoldFiles()
		require.NoError(t, err)
		s.put(1)
		time.Sleep(time.Minute)
		require.True(t, s.exists(old))
		require.NoError(t, otherProcess.Close())
		time.Sleep(time.Second)
		s.requireTidy()
	})
}

func TestAFailedDeletionIsReportedAndTriedAgain(t *testing.T) {
	for _, kind := range []faultfs.Kind{faultfs.Remove, faultfs.Lock} {
		s := start(t)
		old := s.put(1)
		s.put(1)
		s.hook = failing(kind)
		require.False(t, s.Sweep())
		require.True(t, s.exists(old))
		require.EqualValues(t, tableBytes, s.ObsoleteBytes())
		require.Equal(t, 1, s.deleteFailures)
		require.Zero(t, s.failures, "writes can go on")
		s.hook = working
		require.True(t, s.Sweep())
		s.requireTidy()
	}
}

func TestFilesThatCannotBeDeletedAreNotAllTriedAtEachSweep(t *testing.T) {
	const files = 50
	s := start(t)
	s.put(1)
	s.hook = failing(faultfs.Remove)
	for range files {
		s.put(1)
		require.False(t, s.Sweep())
	}
	require.Less(t, s.deleteFailures, 3*files)
	s.hook = working
	require.True(t, s.Sweep())
	s.requireTidy()
}

func TestAFailedVouchHoldsOffDeletionsUntilANewManifest(t *testing.T) {
	s := start(t)
	old := s.put(1)
	s.put(1)
	s.hook = failing(faultfs.Sync)
	require.False(t, s.Sweep())
	require.Equal(t, 1, s.failures)
	s.hook = working
	require.False(t, s.Sweep())
	require.True(t, s.exists(old))
	require.NoError(t, s.Settle())
	s.requireTidy()
}

func TestLeftoversGoAndTheirNumbersAreNotUsedAgain(t *testing.T) {
	crashed := start(t)
	crashed.put(1)
	crashed.install(crashed.newLog())
	live := crashed.put(1)
	liveLog := crashed.newFile(storedir.LogSuffix)
	crashed.newFile(storedir.EditsSuffix)
	orphan := crashed.newTable(5, 5)
	require.NoError(t, crashed.dir.WriteFile("notes.txt", nil, true))

	s := open(t, crashed.disk.Kill())
	require.Greater(t, s.NewID(), orphan.ID)
	require.NoError(t, s.Settle())
	s.requireTidy()
	require.True(t, s.exists(live))
	names, err := s.dir.List()
	require.NoError(t, err)
	require.Subset(t, names, []string{"notes.txt", storedir.FileName(liveLog, storedir.LogSuffix)})
}

func TestCloseDeletesWhatIsHeldAndThenTouchesNothing(t *testing.T) {
	s := start(t)
	s.put(1)
	held := s.Hold()
	s.put(1)
	s.Close()
	s.requireTidy()

	late := s.newTable(2, 2)
	s.hook = func(op faultfs.Op) error {
		t.Errorf("%v of %s after Close", op.Kind, op.Name)
		return nil
	}
	held.Release()
	require.ErrorIs(t, s.Install(replacing(nil, late)), errs.ErrClosed)
	s.Discard(s.dir.TablePath(late.ID))
	s.Sweep()
	s.Close()
}

// Flush and Compact rely on this to have deleted what they replaced when they return.
func TestWhoeverSeesAStateCanSweepWhatItGaveUp(t *testing.T) {
	s := start(t)
	old := s.put(1)
	left := make(chan bool, 1)
	s.onPublish = func() {
		go func() {
			s.Sweep()
			left <- s.exists(old)
		}()
		time.Sleep(20 * time.Millisecond) // for that sweep to get as far as it can
	}
	s.put(1)
	require.False(t, <-left)
}
