package commit

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/vfs"
	"github.com/tamisdb/tamis/wal"
)

const roomyLayer = 1 << 30

// roomyHost never asks for a pause or a rotation.
type roomyHost struct{ Host }

func (roomyHost) AwaitRoom() error                  { return nil }
func (roomyHost) Charge(int64, int64) (bool, int64) { return false, roomyLayer }

// slowDisk holds each write after a log's header until open is closed.
type slowDisk struct {
	vfs.FS
	vfs.File
	open   chan struct{}
	writes atomic.Int32
}

func (d *slowDisk) Create(name string) (_ vfs.File, err error) {
	d.File, err = d.FS.Create(name)
	return d, err
}

func (d *slowDisk) WriteAt(p []byte, offset int64) (int, error) {
	if offset > 0 {
		d.writes.Add(1)
		<-d.open
	}
	return d.File.WriteAt(p, offset)
}

func start(t *testing.T, fs vfs.FS) *Pipeline {
	w, err := wal.Create(fs, "log", wal.Header{Salt: 1}, wal.Options{})
	require.NoError(t, err)
	p := New(roomyHost{}, roomyLayer, 0, errs.ErrReadOnly)
	p.Start(NewLayer(0), &Log{Writer: w})
	return p
}

func TestALargeBatchIsCopiedOnceForTheLog(t *testing.T) {
	p := start(t, vfs.NewMem())
	var b batch.Batch
	for range 256 {
		require.NoError(t, b.Add(&batch.Op{Value: make([]byte, 64<<10)}))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p.addBatch(&b, batch.Expiry(1))
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(7*b.Size()/2), "one copy is the memtable's, and the race detector adds one")
}

func TestBufferedWritersWaitForTheDiskOnlyWhenFarAhead(t *testing.T) {
	for valueBytes, wantAhead := range map[int]uint64{maxBufferBytes: 2, 2 * maxBufferBytes: 1} {
		synctest.Test(t, func(t *testing.T) {
			disk := &slowDisk{FS: vfs.NewMem(), open: make(chan struct{})}
			p := start(t, disk)
			put := func(count int) {
				for range count {
					assert.NoError(t, p.Commit(&Write{Op: batch.Op{Value: make([]byte, valueBytes)}, Durability: Buffered}))
				}
			}

			put(1)
			synctest.Wait()
			require.EqualValues(t, 1, disk.writes.Load(), "a full buffer does not wait for the clock")

			go put(10)
			synctest.Wait()
			assert.Equal(t, 1+wantAhead, p.Visible())

			close(disk.open)
			time.Sleep(bufferTime) // of the bubble's clock
			synctest.Wait()
			require.Greater(t, p.Totals().LogBytes, int64(11*valueBytes))
		})
	}
}
