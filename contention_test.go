package tamis_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

var hot = []byte("hot")

// beforeLogSync returns a file system that calls hook before each sync of a log.
func beforeLogSync(hook func() error) vfs.FS {
	return faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
		if op.Kind == faultfs.Sync && isLog(op) {
			return hook()
		}
		return nil
	})
}

func TestAHotKeySharesSyncs(t *testing.T) {
	const workers, each = 32, 50
	for name, increment := range map[string]func(context.Context, *tamis.DB) error{
		"Add": func(_ context.Context, db *tamis.DB) error { return errorOf(db.Add(hot, 1)) },
		"Update": func(ctx context.Context, db *tamis.DB) error {
			return db.Update(ctx, func(tx *tamis.Tx) error { return errorOf(tx.Add(hot, 1)) })
		},
		"an Update that takes a while": func(ctx context.Context, db *tamis.DB) error {
			return db.Update(ctx, func(tx *tamis.Tx) error {
				defer time.Sleep(time.Microsecond)
				return errorOf(tx.Add(hot, 1))
			})
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			db := openStore(t, tamis.Options{FS: beforeLogSync(func() error { time.Sleep(time.Millisecond); return nil })})
			inParallel(t, workers, func(int) (err error) {
				for i := 0; i < each && err == nil; i++ {
					err = increment(t.Context(), db)
				}
				return err
			})
			requirePairs(t, db, "hot="+string(countValue(workers*each)))
			require.LessOrEqual(t, db.Stats().Writes.LogSyncs, uint64(workers*each/8))
		})
	}
}

// Each call reads a write whose sync hangs, and then fails.
func TestNothingGetsOutThatRestsOnAFailedWrite(t *testing.T) {
	giveUp := errors.New("give up")
	onSecondRun := func(end func(*tamis.Tx) error) func(*tamis.DB) error {
		return func(db *tamis.DB) error {
			return db.Update(context.Background(), func(tx *tamis.Tx) error {
				if has, err := tx.Has(hot); !has {
					return errors.Join(err, tx.Put([]byte("result"), nil))
				}
				return end(tx)
			}, tamis.Buffered)
		}
	}
	for name, call := range map[string]func(*tamis.DB) error{
		"Add":                   func(db *tamis.DB) error { return errorOf(db.Add(hot, 1, tamis.Buffered)) },
		"Add that overflows":    func(db *tamis.DB) error { return errorOf(db.Add(hot, 1<<63-1, tamis.Buffered)) },
		"PutIfAbsent":           func(db *tamis.DB) error { return errorOf(db.PutIfAbsent(hot, nil, tamis.Buffered)) },
		"a run that writes":     onSecondRun(func(tx *tamis.Tx) error { return tx.Put([]byte("result"), nil) }),
		"a run that only reads": onSecondRun(func(*tamis.Tx) error { return nil }),
		"a run that fails":      onSecondRun(func(*tamis.Tx) error { return giveUp }),
		"a run that outlasts the failure": onSecondRun(func(tx *tamis.Tx) error {
			time.Sleep(time.Hour)
			return tx.Put([]byte("result"), nil)
		}),
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var armed atomic.Bool
			db := openStore(t, tamis.Options{FS: beforeLogSync(func() error {
				if !armed.Swap(false) {
					return nil
				}
				time.Sleep(time.Minute)
				return syscall.EIO
			})})
			armed.Store(true)
			var writer sync.WaitGroup
			writer.Go(func() { assert.ErrorIs(t, db.Put(hot, countValue(1)), syscall.EIO) })
			synctest.Wait()
			tx := db.Begin()
			requirePairs(t, tx)
			tx.Rollback()

			require.ErrorIs(t, call(db), syscall.EIO)
			writer.Wait()
			time.Sleep(time.Minute)
			putPairs(t, db, "resumed")
			requirePairs(t, db, "resumed")
		})
	}
}

// whileReserved makes an Update lose twice, and calls during in the run that has reserved the key "hot" and the keys from "m" to "n".
func whileReserved(t *testing.T, db *tamis.DB, during func(*tamis.Tx)) {
	runs := 0
	require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
		runs++
		countIn(t, tx, between("m", "n"))
		if runs <= 2 {
			time.Sleep(time.Second)
			putPairs(t, db, "hot=1")
		} else {
			during(tx)
		}
		return addTo(tx, hot, 1)
	}))
	require.Equal(t, 3, runs)
}

func TestAReservationHoldsBackOnlyTheWritersOfItsKeys(t *testing.T) {
	put := func(key string) func(*tamis.DB) error {
		return func(db *tamis.DB) error { return db.Put([]byte(key), []byte("7")) }
	}
	for name, tc := range map[string]struct {
		write func(*tamis.DB) error
		waits bool
	}{
		"the key":            {put("hot"), true},
		"in the span":        {put("mid"), true},
		"a key read since":   {put("new"), true},
		"in a span since":    {put("xy"), true},
		"a range delete":     {func(db *tamis.DB) error { return db.DeleteRange(between("a", "i")) }, true},
		"another key":        {put("hot2"), false},
		"after the span":     {put("n"), false},
		"another range":      {func(db *tamis.DB) error { return db.DeleteRange(between("a", "h")) }, false},
		"a Sync and a Flush": {func(db *tamis.DB) error { return errors.Join(db.Sync(), db.Flush()) }, false},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			db, done := openStore(t, tamis.Options{}), make(chan error, 1)
			whileReserved(t, db, func(tx *tamis.Tx) {
				require.NoError(t, errorOf(tx.Has([]byte("new"))))
				countIn(t, tx, between("x", "y"))
				go func() { done <- tc.write(db) }()
				time.Sleep(time.Second)
				require.Equal(t, tc.waits, len(done) == 0)
			})
			require.NoError(t, <-done)
			var want tamis.Stall
			if tc.waits {
				want = tamis.Stall{Count: 1, Time: time.Second}
			}
			require.Equal(t, want, db.Stats().Stalls.Reservations)
		})
	}
}

func TestContendersDelayNobodyElseAndHeedTheirDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const contenders, runTime = 8, 20 * time.Millisecond
		db := openStore(t, tamis.Options{})
		var commits atomic.Int64
		increment := func(ctx context.Context) error {
			err := db.Update(ctx, func(tx *tamis.Tx) error {
				defer time.Sleep(runTime)
				return addTo(tx, hot, 1)
			})
			if err == nil {
				commits.Add(1)
			}
			return err
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for range contenders {
			running.Go(func() {
				for ctx.Err() == nil {
					assert.NoError(t, unless(context.Canceled, increment(ctx)))
				}
			})
		}
		late := 0
		for range 20 {
			time.Sleep(33 * time.Millisecond)
			start := time.Now()
			putPairs(t, db, "other")
			require.Zero(t, time.Since(start))

			hurried, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			if err := increment(hurried); err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				late++
			}
			cancel()
			require.LessOrEqual(t, time.Since(start), 50*time.Millisecond+runTime)
		}
		stop()
		running.Wait()
		require.Positive(t, late)
		require.Greater(t, commits.Load(), int64(40))
		requirePairs(t, db, fmt.Sprint("hot=", commits.Load()), "other")
	})
}

func TestWorkersAtAQueueDelayNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, each = 8, 30
		db := openStore(t, tamis.Options{})
		putNumbered(t, db, workers*each, orderedKey, 0)
		var left atomic.Int64
		left.Store(workers * each)
		inParallel(t, workers+1, func(worker int) (err error) {
			for worker == workers && left.Load() > 0 {
				start := time.Now()
				if err := db.Put([]byte("other"), nil); err != nil || time.Since(start) > 0 {
					return errors.Join(err, errors.New("a put of another key had to wait"))
				}
				time.Sleep(time.Millisecond)
			}
			random := testkit.Rand(worker)
			for i := 0; worker < workers && i < each; i++ {
				err = errors.Join(err, db.Update(t.Context(), func(tx *tamis.Tx) error {
					time.Sleep(5*time.Millisecond + time.Duration(random.IntN(10_000_000)))
					it := tx.Keys(keysFromTo(0, workers*each))
					it.First()
					time.Sleep(time.Millisecond)
					return tx.Delete(it.Key())
				}))
				left.Add(-1)
			}
			return err
		})
		requirePairs(t, db, "other")
	})
}

func TestAnUpdateThatWaitsForRoomHeedsItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		db := openStore(t, tamis.Options{MemtableBytes: 64 << 10, FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && isTable(op) {
				<-release
			}
			return nil
		})})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var err error
		var stored int
		for ; err == nil; stored++ {
			err = db.Update(ctx, func(tx *tamis.Tx) error { return tx.Put(orderedKey(stored), noise(stored, 1000)) })
		}
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, stored-1, countIn(t, db, tamis.Range{}))
	})
}

func TestAnUpdateThatReadsAnotherKeyInEachRunGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, runs := openStore(t, tamis.Options{}), 0
		var rivals sync.WaitGroup
		defer rivals.Wait()
		require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
			runs++
			require.Less(t, runs, 10)
			key := orderedKey(runs)
			rivals.Go(func() { assert.NoError(t, db.Put(key, []byte("1"))) })
			time.Sleep(time.Second)
			return addTo(tx, key, 1)
		}))
	})
}

func TestCloseFreesThoseBehindAReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, runs := openStore(t, tamis.Options{}), 0
		require.ErrorIs(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
			runs++
			if runs <= 2 {
				putPairs(t, db, "hot=1")
				return addTo(tx, hot, 1)
			}
			start, done := time.Now(), make(chan error)
			go func() { done <- db.Put(hot, nil) }()
			synctest.Wait()
			require.NoError(t, db.Close())
			require.ErrorIs(t, <-done, tamis.ErrClosed)
			require.Zero(t, time.Since(start))
			return addTo(tx, hot, 1)
		}), tamis.ErrClosed)
	})
}
