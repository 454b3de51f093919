package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

const (
	// The keys of a store that one job can merge, and of one that takes several.
	oneJobKeys   = 10e6
	manyJobsKeys = 200e6
)

var errDisk = errors.New("the disk has failed")

// untidyStore has each key in the last level, and a round of overwrites in level 5. It is not started yet.
func untidyStore(t *testing.T, on machine, keys uint64) *store {
	s := newStore(t, on, keys)
	edit := catalog.Edit{Edit: version.Edit{Flushed: 2 * keys}}
	for level, p := range map[int]piece{6: {0, keys, 0, keys}, 5: {0, keys, keys, 2 * keys}} {
		for _, pieces := range s.model.cut([]piece{p}, build.Limit{Bytes: 64 * mib, Entries: gib}, nil) {
			edit.Added[level] = append(edit.Added[level], s.model.create(pieces, 10, nil))
		}
	}
	require.NoError(t, s.catalog.Install(&edit))
	s.seq = edit.Flushed
	return s
}

// A gate holds up each step until it is let through.
type gate struct {
	passes chan struct{}
	mu     sync.Mutex
	held   []*pick.Plan // one for each step
}

func (s *store) holdSteps() *gate {
	g := &gate{passes: make(chan struct{})}
	s.model.beforeMerge = func(ctx context.Context, plan *pick.Plan, _ *Step) error {
		g.mu.Lock()
		g.held = append(g.held, plan)
		g.mu.Unlock()
		defer func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			i := slices.Index(g.held, plan)
			g.held = slices.Delete(g.held, i, i+1)
		}()
		select {
		case <-g.passes:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return g
}

// waiting returns the plan of each step that is held, once nothing else can go on.
func (g *gate) waiting() []*pick.Plan {
	time.Sleep(time.Minute)
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.held)
}

func (g *gate) let(steps int) {
	for range steps {
		g.passes <- struct{}{}
		g.waiting()
	}
}

func (g *gate) open() { close(g.passes) }

func (s *store) failureTimes() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.failures)
}

func TestLargeJobIsSplitAmongTheWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		on := twoCores
		on.workers = 4
		s := untidyStore(t, on, oneJobKeys)
		g, before := s.holdSteps(), s.catalog.Current().Totals.Bytes
		s.Start()
		steps := g.waiting()
		require.Len(t, steps, 3, "one core is left to the store's users")
		require.Len(t, slices.Compact(steps), 1, "they are of one job")
		s.SetLoad(Load{Quiet: true})
		require.Len(t, g.waiting(), 4)

		g.let(5)
		require.Less(t, s.catalog.Current().Totals.Bytes, before, "space comes back before the job ends")
		s.check()
		g.open()
		s.settle()
		require.Len(t, s.catalog.Current().Runs, 1)
		require.EqualValues(t, 1, s.Stats().Compactions.Count)
	})
}

// storeWithWideTable has one small table in the last level, and ten times as much over it.
func storeWithWideTable(t *testing.T) *store {
	const keys = oneJobKeys
	s := newStore(t, twoCores, keys)
	edit := catalog.Edit{Edit: version.Edit{Flushed: keys}}
	for level, p := range map[int]piece{6: {0, keys, 0, keys / 10}, 5: {0, keys, keys / 10, keys}} {
		for _, pieces := range s.model.cut([]piece{p}, build.Limit{Bytes: 128 * mib, Entries: gib}, nil) {
			edit.Added[level] = append(edit.Added[level], s.model.create(pieces, 10, nil))
		}
	}
	require.Len(t, edit.Added[6], 1)
	require.NoError(t, s.catalog.Install(&edit))
	s.SetLoad(Load{Quiet: true})
	return s
}

func TestWorkersShareTheKeysOfAWideTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storeWithWideTable(t)
		g, before := s.holdSteps(), s.catalog.Current().Version
		s.Start()
		require.Len(t, g.waiting(), 2)
		g.let(3)
		require.Equal(t, before.Totals.Tables, s.catalog.Current().Totals.Tables, "its steps land together")
		g.open()
		s.settle()
		require.Len(t, s.catalog.Current().Runs, 1)
		require.Less(t, s.model.peaks.stepBytes, before.Totals.Bytes/4)
	})
}

func TestStepsThatNeverLandLeaveNoFile(t *testing.T) {
	for name, end := range map[string]func(*store){
		"the store closes": func(s *store) {
			s.Cancel()
			s.Wait()
		},
		"the disk fails": func(s *store) {
			s.Suspend(errDisk)
			synctest.Wait()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := storeWithWideTable(t)
			g := s.holdSteps()
			s.Start()
			g.let(3)
			require.Greater(t, s.model.diskBytes, s.catalog.Current().Totals.Bytes)
			end(s)
			s.catalog.Sweep()
			s.check()
			require.Equal(t, s.catalog.Current().Totals.Bytes, s.model.diskBytes, name)
		})
	}
}

func TestJobsRunSideBySideOnSeparateRanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, manyJobsKeys)
		stuck, release := make(chan *pick.Plan, 1), make(chan struct{})
		s.model.beforeMerge = func(_ context.Context, plan *pick.Plan, _ *Step) error {
			select {
			case stuck <- plan:
				<-release
			default:
			}
			return nil
		}
		s.SetLoad(Load{Quiet: true})
		s.Start()
		time.Sleep(time.Hour)
		assert.GreaterOrEqual(t, s.Stats().Compactions.Count, uint64(2), "other jobs have ended beside the one that is stuck")
		s.check()
		close(release)
		s.settle()
		require.Len(t, s.catalog.Current().Runs, 1)
	})
}

func TestStepsWaitForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		on := twoCores
		on.workers, on.memoryBytes = 32, 256*mib
		s := untidyStore(t, on, manyJobsKeys)
		g := s.holdSteps()
		s.Start()
		require.Less(t, len(g.waiting()), 8)
		g.open()
		s.settle()
	})
}

func TestWhoGetsTheNextWorker(t *testing.T) {
	for what, tc := range map[string]struct {
		tops        []int // of the jobs, oldest first
		want, above int
	}{
		"the oldest":          {[]int{5, 2, 3}, 5, 1},
		"level 1 before that": {[]int{5, 1, 2}, 1, 1},
		"level 0 before all":  {[]int{1, 5, 0}, 0, 0},
	} {
		var s Scheduler
		for _, top := range tc.tops {
			s.jobs = append(s.jobs, &job{Plan: &pick.Plan{Claim: pick.Claim{Top: top}}, ctx: t.Context()})
		}
		next, above := s.nextInLine()
		assert.Equal(t, []int{tc.want, tc.above}, []int{next.Top, above}, what)
	}
}

func TestCancelledJobKeepsWhatHasLanded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, oneJobKeys)
		g, before := s.holdSteps(), s.catalog.Current().Totals.Bytes
		s.Start()
		g.let(3)
		idle := make(chan error)
		go func() { idle <- s.WaitIdle(t.Context()) }()
		synctest.Wait()
		s.Cancel()
		s.Wait()
		require.ErrorIs(t, <-idle, errs.ErrClosed)
		require.Empty(t, s.failureTimes(), "a cancelled job has not failed")
		s.check()
		require.Less(t, s.catalog.Current().Totals.Bytes, before)
		require.Equal(t, s.catalog.Current().Totals.Bytes, s.model.diskBytes, "it leaves no file behind")
	})
}

func TestCancelledCompactFreesItsRange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, oneJobKeys)
		g := s.holdSteps()
		s.Start()
		g.open()
		s.settle()

		g.passes = make(chan struct{})
		ctx, cancel := context.WithCancel(t.Context())
		compacted := make(chan error)
		go func() { compacted <- s.Compact(ctx, entry.Range{}) }()
		require.NotEmpty(t, g.waiting())
		cancel()
		require.ErrorIs(t, <-compacted, context.Canceled)
		require.Empty(t, g.waiting())
		g.open()
		require.NoError(t, s.Compact(t.Context(), entry.Range{}))
		s.check()
	})
}

func TestSuspendStartsNoStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, oneJobKeys)
		g := s.holdSteps()
		s.Start()
		require.Len(t, g.waiting(), 1)
		s.Suspend(errDisk)
		g.let(1)
		require.Empty(t, g.waiting())
		require.ErrorIs(t, s.WaitIdle(t.Context()), errDisk)
		require.ErrorIs(t, s.AwaitRoom(t.Context(), true), errDisk)
		s.Suspend(nil)
		g.open()
		s.settle()
	})
}

func TestFailedJobsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, oneJobKeys)
		mended := time.Now().Add(time.Hour)
		s.model.beforeMerge = func(context.Context, *pick.Plan, *Step) error {
			if time.Now().Before(mended) {
				return errDisk
			}
			return nil
		}
		s.Start()
		time.Sleep(50 * time.Minute)
		failures, want := s.failureTimes(), minRetryTime
		require.Greater(t, len(failures), 20)
		for i := range failures[1:] {
			require.Equal(t, want, failures[i+1].Sub(failures[i]))
			want = min(2*want, maxRetryTime)
		}

		start := time.Now()
		require.ErrorIs(t, s.WaitIdle(t.Context()), errDisk)
		require.LessOrEqual(t, time.Since(start), hurriedRetryTime)
		time.Sleep(time.Until(mended) + maxRetryTime + time.Minute)
		require.Positive(t, s.Stats().Compactions.Count, "it goes on unasked")
		s.settle()
	})
}

func TestFailuresOfOneRoundDoubleTheDelayOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, manyJobsKeys)
		run := s.catalog.Current().Level(version.LastLevel)
		s.mu.Update(func() {
			for table := range run.Tables(0, 30) {
				s.noteTrouble(&ReadError{table, errDisk})
			}
			assert.Equal(t, minRetryTime, s.retryIfDue())
		})
	})
}

func TestAStoppedWriterGetsNoErrorWhoseCauseIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t, twoCores, manyJobsKeys)
		mended := time.Now().Add(time.Hour)
		s.model.beforeMerge = func(context.Context, *pick.Plan, *Step) error {
			if time.Now().Before(mended) {
				return errDisk
			}
			return nil
		}
		s.Start()
		for range 1 + Level0Stop {
			require.NoError(t, s.writeMemtable(4))
		}
		s.flushing.Wait()
		time.Sleep(time.Until(mended) - 2*hurriedRetryTime)
		require.ErrorIs(t, s.AwaitRoom(t.Context(), true), errDisk)
		time.Sleep(time.Until(mended) - time.Millisecond) // the hurried retry fails too, and the next is far off
		time.Sleep(2 * hurriedRetryTime)
		require.NoError(t, s.AwaitRoom(t.Context(), true))
	})
}

// Otherwise a job could drop or renumber what a snapshot of the older version needs, and not know of that snapshot.
func TestNoJobStartsOnAVersionThatReadersLack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := untidyStore(t, twoCores, oneJobKeys)
		shown := make(chan struct{})
		s.publish = func() { <-shown }
		go s.catalog.Revise(new(version.Levels))
		synctest.Wait()

		g, before := s.holdSteps(), s.catalog.NewID()
		s.Start()
		assert.NoError(t, s.writeMemtable(4))
		assert.Empty(t, g.waiting())
		assert.Equal(t, before+2, s.catalog.NewID(), "only the next log has got a number, and no table")
		close(shown)
		require.NotEmpty(t, g.waiting())
		g.open()
		s.flushing.Wait()
		s.settle()
	})
}

func TestDamagedTableIsTriedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		on := twoCores
		on.workers = 1
		s := untidyStore(t, on, oneJobKeys)
		damaged := s.catalog.Current().Level(version.LastLevel).At(4)
		s.model.beforeMerge = func(_ context.Context, _ *pick.Plan, step *Step) error {
			if slices.ContainsFunc(step.Replaced, func(t *version.Table) bool { return t.ID == damaged.ID }) {
				return &ReadError{damaged, fmt.Errorf("a block: %w", errs.ErrCorrupt)}
			}
			return nil
		}
		s.Start()
		time.Sleep(time.Hour)
		s.settle()
		require.Len(t, s.failureTimes(), 1)
		require.Len(t, s.Stats().Damaged, 1)
		require.Less(t, s.catalog.Current().Level(5).Totals().Bytes, damaged.Bytes, "all is merged but for what lies on it")
	})
}

func TestWritersStopOnlyAtFullLevel0(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t, twoCores, manyJobsKeys)
		g := s.holdSteps()
		s.Start()
		for range 1 + Level0Stop { // the first goes to the last level
			require.NoError(t, s.writeMemtable(chargeSteps))
		}
		s.flushing.Wait()
		require.Positive(t, s.Stats().CompactionSlowdowns.Count)
		require.Less(t, s.longestWait, 200*time.Millisecond)
		require.False(t, s.HasRoom())
		require.Len(t, s.catalog.Current().Level0, Level0Stop)

		time.AfterFunc(time.Hour, g.open)
		require.NoError(t, s.writeMemtable(chargeSteps))
		require.EqualValues(t, 1, s.Stats().CompactionStops.Count)
		s.settle()
	})
}

func TestNobodyWaitsWhileTheWorkKeepsUp(t *testing.T) {
	on := twoCores
	on.writeSpeed = on.mergeSpeed / 50
	o := simulate(t, on, oneJobKeys, 3)
	require.Zero(t, o.ended.CompactionSlowdowns.Count+o.ended.MemtableSlowdowns.Count)
}
