package tamis_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// busyWriter puts keys until it is stopped, or has put more than any stall would let it.
type busyWriter struct {
	written atomic.Int64
	stopped atomic.Bool
	result  chan error
}

func startWriter(db *tamis.DB, ttl time.Duration) *busyWriter {
	w := &busyWriter{result: make(chan error, 1)}
	go func() {
		var err error
		for i := 0; i < 100_000 && !w.stopped.Load() && err == nil; i++ {
			err = db.Put(scatteredKey(i), noise(i, 100), tamis.Buffered, tamis.TTL(ttl))
			if err == nil {
				w.written.Add(1)
			}
		}
		w.result <- err
	}()
	return w
}

// untilBlocked returns how many keys are written by the time that the writer is stuck.
func (w *busyWriter) untilBlocked() int {
	for {
		before := w.written.Load()
		time.Sleep(time.Second)
		if w.written.Load() == before {
			return int(before)
		}
	}
}

func TestWritersWaitForLevel0Alone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var compactions gate
		db := openStore(t, tamis.Options{FS: compactions.holding(compaction), MemtableBytes: 16 << 10})
		defer compactions.open()
		compactions.closed.Store(true)
		w := startWriter(db, time.Hour)
		stops := testkit.Scaled(12)
		for range stops { // with ever more in the deeper levels
			written := w.untilBlocked()
			full := db.Stats()
			require.GreaterOrEqual(t, full.Levels[0].Tables, 30)
			requireNumbered(t, db, min(written, 500), scatteredKey, 100)
			require.Equal(t, written, countIn(t, db, tamis.Range{}))

			for db.Stats().Stalls.Level0Stops.Count == full.Stalls.Level0Stops.Count {
				require.GreaterOrEqual(t, db.Stats().Levels[0].Tables, 30, "level 0 has room, but the writer still waits")
				compactions.pass <- struct{}{}
				synctest.Wait()
			}
			require.Greater(t, w.untilBlocked(), written)
		}
		stats := db.Stats()
		require.Positive(t, stats.PendingCompactionBytes)
		require.EqualValues(t, stops, stats.Stalls.Level0Stops.Count)
		require.GreaterOrEqual(t, stats.Stalls.Level0Stops.Time, time.Duration(stops)*time.Second)
		require.Positive(t, stats.Stalls.Level0Slowdowns.Count, "writers are slowed before they are stopped")
		require.Positive(t, stats.Stalls.Level0Slowdowns.Time)

		closed := make(chan error)
		go func() { closed <- db.Close() }()
		require.ErrorIs(t, <-w.result, tamis.ErrClosed, "Close frees a stalled writer")
		compactions.open()
		require.NoError(t, <-closed)
	})
}

func TestWritersWaitForTheFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const memtableBytes = 256 << 10
		var flushes gate
		db := openStore(t, tamis.Options{FS: flushes.holding(flush), MemtableBytes: memtableBytes})
		flushes.closed.Store(true)
		w := startWriter(db, time.Hour)
		written := w.untilBlocked()
		requireNumbered(t, db, written, scatteredKey, 100)
		require.InEpsilon(t, 2*memtableBytes, db.Stats().Writes.UserBytes, 0.5)

		w.stopped.Store(true)
		flushes.open()
		require.NoError(t, <-w.result)
		stalls := db.Stats().Stalls
		require.EqualValues(t, 1, stalls.MemtableStops.Count)
		require.GreaterOrEqual(t, stalls.MemtableStops.Time, time.Second)
		require.Zero(t, stalls.Level0Stops)
	})
}

// A flush that has written every entry may still be far from done.
func TestSlowSyncOfAFlushSlowsWritersWithoutAStop(t *testing.T) {
	for _, iterators := range []int{0, 3} { // what they pin makes the memtables smaller
		synctest.Test(t, func(t *testing.T) {
			slowDisk := faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
				if op.Kind == faultfs.Sync && strings.HasSuffix(op.Name, tableSuffix) {
					time.Sleep(4 * time.Millisecond)
				}
				return nil
			})
			db := openStore(t, tamis.Options{FS: slowDisk, MemoryBytes: 16 << 20, Durability: tamis.Buffered})
			for range iterators {
				putNumbered(t, db, 3000, scatteredKey, 1000)
				it := db.Iter(tamis.Range{})
				defer it.Close()
				require.NoError(t, db.Flush())
			}
			before := db.Stats().Stalls
			putNumbered(t, db, 15_000, scatteredKey, 1000)
			after := db.Stats().Stalls
			require.Greater(t, after.MemtableSlowdowns.Count, before.MemtableSlowdowns.Count)
			require.Equal(t, before.MemtableStops, after.MemtableStops, "%d iterators", iterators)
		})
	}
}

// Each of these writes would fill a shrunken memtable by itself.
func TestMemtablesGrowBackUnderLargeWrites(t *testing.T) {
	db := openStore(t, tamis.Options{FS: vfs.NewMem(), MemoryBytes: 4 << 20, Durability: tamis.Buffered})
	flushesOfLargeWrites := func() uint64 {
		require.NoError(t, db.Flush())
		before := db.Stats().Writes.Flushes.Count
		putNumbered(t, db, 30, orderedKey, 300<<10)
		require.NoError(t, db.Flush())
		return db.Stats().Writes.Flushes.Count - before
	}
	usual := flushesOfLargeWrites()
	var iterators []*tamis.Iterator
	for range 5 {
		putNumbered(t, db, 600, scatteredKey, 1000)
		iterators = append(iterators, db.Iter(tamis.Range{}))
		require.NoError(t, db.Flush())
	}
	require.Greater(t, flushesOfLargeWrites(), 2*usual, "the iterators should shrink the memtables")
	for _, it := range iterators {
		require.NoError(t, it.Close())
	}
	require.LessOrEqual(t, flushesOfLargeWrites(), usual+1)
}

func TestContextEndsAWaitBehindAStall(t *testing.T) {
	for name, call := range map[string]func(*tamis.DB, context.Context) error{
		"Compact":  func(db *tamis.DB, ctx context.Context) error { return db.Compact(ctx, tamis.Range{}) },
		"WaitIdle": (*tamis.DB).WaitIdle,
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var compactions gate
			db := openStore(t, tamis.Options{FS: compactions.holding(compaction), MemtableBytes: 4 << 10})
			compactions.closed.Store(true)
			w := startWriter(db, time.Second) // makes dead data, which WaitIdle flushes
			w.untilBlocked()
			w.stopped.Store(true)
			time.AfterFunc(time.Minute, compactions.open)

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			err, stalls := call(db, ctx), db.Stats().Stalls
			require.NoError(t, <-w.result)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.Zero(t, stalls.Level0Stops.Count, "it returned only once the stall was over")
		})
	}
}

// Each run leaves a table, and ends before a compaction can.
func TestShortRunsDoNotPileUpTables(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tamis.Options{Durability: tamis.Buffered, FS: beforeTableSync(vfs.NewMem(), func(by tableWriter) error {
			if by == compaction {
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		})}
		const runs, keys = 50, 10
		db := openStore(t, opts)
		putNumbered(t, db, runs*keys, orderedKey, 10)
		for run := range runs {
			db = reopenStore(t, db, opts)
			require.LessOrEqual(t, db.Stats().Levels[0].Tables, 30)
			var b tamis.Batch
			for i := range 30 * keys {
				b.Put(scatteredKey(run*30*keys+i), nil)
			}
			require.NoError(t, db.Apply(&b))
		}
		require.Equal(t, 31*runs*keys, countIn(t, db, tamis.Range{}))
	})
}
