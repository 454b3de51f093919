package commit

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
)

func deleteRange(start, end string, d Durability) *Write {
	return &Write{Op: batch.Op{Kind: batch.DeleteRange, Key: []byte(start), Value: []byte(end)}, Durability: d}
}

func TestWritersKeepTheirOrderBehindAnyHoldUp(t *testing.T) {
	const layerBytes = 1 << 20
	for name, tc := range map[string]struct {
		event   string
		holdsUp *Write
	}{
		"room":        {"room", put("first", layerBytes, Buffered)},
		"a rotation":  {"rotate", put("first", layerBytes, Buffered)},
		"a pause":     {"pause", put("first", layerBytes/100, Buffered)},
		"the backlog": {"write 1", put("first", layerBytes/10, Buffered)},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			h := newHost(layerBytes)
			h.mustPause = true
			p := startPipeline(t, h)
			require.NoError(t, p.Commit(put("early", 0, Buffered)))
			release := h.hold(tc.event)
			for len(spawnCommit(p, tc.holdsUp)) > 0 { // until one is stuck
			}

			var order, want []int
			for i := range 20 {
				w := put("key", i%2*layerBytes/4, Buffered)
				w.Validate = func(tombstone.Set) error {
					order = append(order, i)
					return nil
				}
				spawnCommit(p, w)
				want = append(want, i)
			}
			require.Empty(t, order)
			require.Positive(t, p.Totals().ActiveBytes, "this does not wait")
			release()
			require.Equal(t, want, order)
		})
	}
}

func TestALongWriteIsAddedWithoutTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(roomyLayer)
		p := startPipeline(t, h)
		var b batch.Batch
		for range longWriteBytes / opMemoryBytes { // too little for the log to set off its timer
			require.NoError(t, b.Add(&put("key", 0, Buffered).Op))
		}
		require.NoError(t, b.Add(&deleteRange("x", "y", Buffered).Op))
		release := h.hold("deletes") // the last step of adding it
		long := spawnCommit(p, &Write{Batch: &b, Durability: Buffered})
		require.True(t, p.mu.TryLock())
		p.mu.Unlock()
		known := p.Gaps()
		p.AddGap(keys.Only([]byte("key")), 0, 0, nil)
		require.Same(t, known, p.Gaps(), "it was added beside a write")
		short := spawnCommit(p, put("key", 0, Buffered))
		require.Empty(t, short)
		release()
		require.NoError(t, <-long)
		require.NoError(t, <-short)
		require.EqualValues(t, b.Len()+1, p.Visible())
	})
}

func TestRotationsTakeTheirPlaceInLineAndRunsLeaveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(roomyLayer)
		p := startPipeline(t, h)
		releaseRoom := h.hold("room")
		spawnCommit(p, put("a", 0, Buffered))
		var rotatedAt uint64
		rotated := spawn(func() (err error) {
			rotatedAt, err = p.Rotate()
			return err
		})
		ctx, cancel := context.WithCancel(t.Context())
		run := put("b", 0, Buffered)
		run.Run = &Run{Ctx: ctx}
		cancelled := spawnCommit(p, run)
		last := spawnCommit(p, put("c", 0, Buffered))
		cancel()
		require.ErrorIs(t, <-cancelled, context.Canceled)
		require.NoError(t, p.Sync(), "it waits in no line")

		releaseRoom()
		require.NoError(t, <-rotated)
		require.NoError(t, <-last)
		require.Equal(t, [2]uint64{1, 2}, [2]uint64{rotatedAt, p.Visible()})
	})
}

func TestEachWriteIsChargedOnceBeforeItIsAdded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const layerBytes = 1 << 20
		h := newHost(layerBytes)
		p := startPipeline(t, h)
		for i := range 1000 {
			require.NoError(t, p.Commit(put(fmt.Sprint(i), 100, Buffered)))
		}
		var told int64
		for _, charge := range h.charges {
			require.GreaterOrEqual(t, charge[1], int64(layerBytes/chargeSteps))
			told += charge[1]
			require.Equal(t, told, charge[0])
		}
		require.InDelta(t, p.Totals().ActiveBytes, told, layerBytes/chargeSteps)

		h.charges, h.mustPause = nil, true
		huge := put("huge", 3*layerBytes, Buffered)
		release := h.hold("pause")
		result := spawnCommit(p, huge)
		require.Zero(t, p.Totals().ActiveBytes, "it pauses after the rotation, and before it is added")
		release()
		require.NoError(t, <-result)
		require.NoError(t, p.Commit(put("small", 0, Buffered)))
		require.Equal(t, [][2]int64{{0, 0}, {huge.size(), huge.size()}, {0, 0}}, h.charges)
	})
}

func TestBufferedWritersWaitForTheDiskOnlyWhenFarAhead(t *testing.T) {
	for valueBytes, wantAhead := range map[int]uint64{maxBufferBytes: 2, 2 * maxBufferBytes: 1} {
		synctest.Test(t, func(t *testing.T) {
			h := newHost(roomyLayer)
			p := startPipeline(t, h)
			release := h.hold("write 1")
			spawnCommit(p, put("key", valueBytes, Buffered))
			require.Equal(t, 1, h.count("write 1"), "a full buffer does not wait for the clock")

			for range 10 {
				spawnCommit(p, put("key", valueBytes, Buffered))
			}
			require.Equal(t, 1+wantAhead, p.Visible())
			require.InEpsilon(t, int(1+wantAhead)*valueBytes, p.Totals().ActiveLogBytes, 0.01)

			release()
			require.Greater(t, p.Totals().LogBytes, int64(11*valueBytes))
		})
	}
}

func TestAFailureReachesAllWhoWaitAndStartMakesANewBeginning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(roomyLayer)
		p := startPipeline(t, h)
		require.NoError(t, p.Commit(put("kept", 0, Written)))
		release := h.hold("sync 1")
		results := []<-chan error{spawnCommit(p, deleteRange("", "", Synced)), spawn(p.Sync)}
		for range 5 { // some wait to be shown, one for the backlog, and the rest in line
			results = append(results, spawnCommit(p, put("lost", maxBufferBytes, Buffered)))
		}
		h.fail("sync 1")
		release()
		for _, result := range results {
			require.ErrorIs(t, <-result, errDisk)
		}
		require.ErrorIs(t, p.Commit(&Write{Batch: new(batch.Batch)}), errDisk)

		last, ok := p.Stop()
		require.True(t, ok)
		require.EqualValues(t, 1, last.Seq)
		require.Zero(t, last.Deletes)
		_, ok = p.Stop()
		require.False(t, ok)
		p.CloseLog(1)
		before := p.Totals().LogBytes

		p.Start(NewLayer(1), h.newLog(t))
		require.Equal(t, before, p.Totals().LogBytes)
		require.NoError(t, p.Commit(put("new", 0, Synced)))
		require.EqualValues(t, 2, p.Visible())
	})
}

func TestALogThatCannotBeFollowedCanStillBeSealed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(roomyLayer)
		p := startPipeline(t, h)
		require.NoError(t, p.Commit(put("key", 0, Buffered)))
		h.fail("rotate")
		_, err := p.Rotate()
		require.ErrorIs(t, err, errDisk)
		require.ErrorIs(t, p.Commit(put("key", 0, Buffered)), errDisk)
		p.Stop()
		require.NoError(t, p.Seal())
		require.Equal(t, 1, h.count("failed"))
		require.Equal(t, 2, h.count("sync 1"), "the writes, and the record that vouches for them")
	})
}

func TestStopWaitsForARotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(1 << 10)
		p := startPipeline(t, h)
		require.NoError(t, p.Commit(put("key", 1<<10, Buffered)))
		release := h.hold("rotate")
		rotating := spawnCommit(p, put("key", 0, Buffered))
		p.Refuse(errs.ErrClosed)
		var last Layer
		stopped := spawn(func() error {
			last, _ = p.Stop()
			return nil
		})
		require.Empty(t, stopped)
		release()
		require.ErrorIs(t, <-rotating, errs.ErrClosed)
		<-stopped
		require.Zero(t, last.Size(), "the host has the full layer already")
	})
}

func TestActiveHoldsWhatIsVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(roomyLayer)
		p := startPipeline(t, h)
		require.NoError(t, p.Commit(put("key", 3, Buffered)))
		release := h.hold("sync 1")
		spawnCommit(p, deleteRange("", "", Synced))
		active, ok := p.Active()
		require.True(t, ok)
		require.EqualValues(t, 1, active.Seq)
		require.Zero(t, active.Deletes)
		value, _, _ := active.Table.Get([]byte("key"), bloom.Hash([]byte("key")), active.Seq)
		require.Len(t, value, 3)

		release()
		active, _ = p.Active()
		require.EqualValues(t, 2, active.Deletes.At([]byte("key")).Seq)
		p.Refuse(errs.ErrClosed)
		p.Stop()
		_, ok = p.Active()
		require.False(t, ok)
		require.EqualValues(t, int64(never), p.Totals().DeadFrom)
	})
}

func TestTotalsSayFromWhenSomethingIsDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPipeline(t, newHost(roomyLayer))
		for i, step := range []struct {
			write *Write // nil for a rotation
			want  int64
		}{
			{put("key", 0, Buffered), never},
			{deleteRange("b", "a", Buffered), never},
			{&Write{Expiry: 70}, 70},
			{&Write{Expiry: 90}, 70},
			{&Write{Op: batch.Op{Kind: batch.Delete}}, 0},
			{nil, never},
			{&Write{Expiry: -5}, time.Now().UnixNano() + 5},
			{deleteRange("a", "b", Buffered), 0},
		} {
			if step.write == nil {
				_, err := p.Rotate()
				require.NoError(t, err)
			} else {
				require.NoError(t, p.Commit(step.write))
			}
			require.Equal(t, step.want, p.Totals().DeadFrom, "step %d", i)
		}
	})
}

func TestOnlyTheFirstWriteAfterAWatchIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(roomyLayer)
		p := startPipeline(t, h)
		for watches := range 3 {
			require.NoError(t, p.Commit(put("key", 0, Buffered)))
			require.NoError(t, p.Commit(put("key", 0, Buffered)))
			p.WatchForWrite()
			require.Equal(t, watches, h.count("written"))
		}
	})
}

func TestALargeBatchIsCopiedOnceForTheLog(t *testing.T) {
	var b batch.Batch
	for range 256 {
		require.NoError(t, b.Add(&batch.Op{Value: make([]byte, 64<<10)}))
	}
	for _, expiry := range []batch.Expiry{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			h := newHost(roomyLayer)
			p := startPipeline(t, h)
			defer h.hold("write 1")() // or the file's memory would count
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			require.NoError(t, p.Commit(&Write{Batch: &b, Expiry: expiry, Durability: Buffered}))
			runtime.ReadMemStats(&after)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(7*b.Size()/2), "one copy is the memtable's, and the race detector adds one")
		})
	}
}
