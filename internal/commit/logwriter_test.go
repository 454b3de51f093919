package commit

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A logRig is a log writer with no sequencer: the test is its only writer.
type logRig struct {
	*logWriter
	*fakeHost
	visible atomic.Uint64
	lastSeq uint64
}

func newLogRig(t *testing.T) *logRig {
	r := &logRig{fakeHost: newHost(roomyLayer)}
	r.logWriter = newLogWriter(r.fakeHost, r.Failed, &r.visible, minBufferBytes).successor(r.newLog(t), 0)
	return r
}

// write appends a put, and returns the result of waiting for it.
func (r *logRig) write(t *testing.T, d Durability) <-chan error {
	r.lastSeq++
	seq := r.lastSeq
	_, err := r.append(&addition{Write: put("key", 10, d)}, seq, position{seq: seq})
	require.NoError(t, err)
	return spawn(func() error { return r.awaitVisible(seq) })
}

func (r *logRig) catchUp(d Durability) error { return r.awaitDurable(r.request(d), d) }

func (r *logRig) nextLog(*Log) (*Log, error) { return r.createLog() }

func TestWritesAreShownInOrderOnceDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLogRig(t)
		require.NoError(t, <-r.write(t, Buffered))
		require.Empty(t, r.takeEvents())

		releaseWrite, releaseSync := r.hold("write 1"), r.hold("sync 1")
		r.write(t, Written)
		r.write(t, Synced)
		last := r.write(t, Buffered)
		require.EqualValues(t, 1, r.visible.Load())
		releaseWrite()
		require.EqualValues(t, 2, r.visible.Load())
		require.Empty(t, last)
		releaseSync()
		require.EqualValues(t, 4, r.visible.Load())
		require.NoError(t, <-last)
	})
}

func TestThoseBehindASyncShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLogRig(t)
		release := r.hold("sync 1")
		for range 20 {
			r.write(t, Synced)
		}
		release()
		require.EqualValues(t, 20, r.visible.Load())
		require.EqualValues(t, 2, r.totals().LogSyncs)
	})
}

func TestTheTimerWritesWhatNobodyWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLogRig(t)
		for range 2 {
			r.write(t, Buffered)
			r.write(t, Buffered)
			time.Sleep(bufferTime)
			synctest.Wait()
			require.Equal(t, []string{"write 1"}, r.takeEvents())
		}
	})
}

func TestCatchingUpDoesOnlyWhatIsMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLogRig(t)
		r.write(t, Buffered)
		for _, step := range []struct {
			durability Durability
			want       []string
		}{
			{Buffered, nil},
			{Written, []string{"write 1"}},
			{Written, nil},
			{Synced, []string{"sync directory", "sync 1"}},
			{Synced, nil},
		} {
			require.NoError(t, r.catchUp(step.durability))
			require.Equal(t, step.want, r.takeEvents())
		}
	})
}

func TestALogsFirstSyncCoversTheOneBeforeAndTheDirectory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLogRig(t)
		r.write(t, Buffered)
		require.NoError(t, r.rotate(r.nextLog))
		require.Equal(t, []string{"write 1", "write 2"}, r.takeEvents(), "the buffer, and then a header")

		release := r.hold("sync 1")
		synced := r.write(t, Synced)
		closed := spawn(func() error {
			r.closeLog(1)
			return nil
		})
		require.Empty(t, closed, "the log is in use")
		release()
		require.NoError(t, <-synced)
		require.Len(t, closed, 1)
		require.Equal(t, []string{"sync 1", "sync directory", "sync 2", "write 2"}, r.takeEvents()[:4])

		require.NoError(t, <-r.write(t, Synced))
		require.Equal(t, []string{"write 2", "sync 2"}, r.takeEvents())
	})
}

func TestClosingAFlushedLogDoesNotWaitForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newLogRig(t)
		r.write(t, Written)
		require.NoError(t, r.rotate(r.nextLog))
		defer r.hold("write 2")()
		r.write(t, Written)
		require.Positive(t, r.totals().LiveLogBytes)
		r.closeLog(1)
		require.Zero(t, r.totals().LiveLogBytes)
	})
}

func TestAFailedLogFailsAllAndIsNotTriedAgain(t *testing.T) {
	for _, event := range []string{"sync directory", "sync 1", "write 1"} {
		onFakeClock(t, event, func(t *testing.T) {
			r := newLogRig(t)
			release := r.hold(event)
			results := []<-chan error{r.write(t, Synced), r.write(t, Written), r.write(t, Buffered)}
			r.fail(event)
			release()
			for _, result := range results {
				require.ErrorIs(t, <-result, errDisk)
			}
			require.Equal(t, 1, r.count("failed"))
			r.takeEvents()

			_, err := r.append(&addition{Write: put("key", 0, Buffered)}, 4, position{seq: 4})
			require.ErrorIs(t, err, errDisk)
			require.ErrorIs(t, r.catchUp(Synced), errDisk)
			require.ErrorIs(t, r.rotate(r.nextLog), errDisk)
			require.ErrorIs(t, r.seal(), errDisk)
			time.Sleep(time.Second)
			require.Empty(t, r.takeEvents())
			require.Zero(t, r.visible.Load())
		})
	}
}
