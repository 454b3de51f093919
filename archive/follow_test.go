package archive_test

import (
	"context"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/archiver"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

type following struct {
	cancel context.CancelFunc
	result chan error
}

// follow returns half an interval after the start, so that the test's steps fall between the points.
func follow(t *testing.T, db *tamis.DB, to archive.Storage, opts *archive.FollowOptions) following {
	ctx, cancel := context.WithCancel(t.Context())
	f := following{cancel, make(chan error, 1)}
	go func() { f.result <- archive.Follow(ctx, db, to, opts) }()
	time.Sleep(time.Second / 2)
	return f
}

func (f following) stop() error {
	f.cancel()
	return <-f.result
}

func TestFollowLosesAtMostAnInterval(t *testing.T) {
	for name, tc := range map[string]struct {
		opts     tamis.Options
		readOnly bool
	}{
		"default options": {},
		"many flushes":    {opts: tamis.Options{MemtableBytes: 4 << 10}},
		"another process": {opts: tamis.Options{MemtableBytes: 4 << 10, KeepChangesBytes: 1 << 20}, readOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tc.opts.FS = vfs.NewMem()
				db, to := open(t, tc.opts), newMemory()
				source := db
				if tc.readOnly {
					source = open(t, tamis.Options{FS: tc.opts.FS, ReadOnly: true})
				}
				f := follow(t, source, to, nil)
				for i := range 10 {
					for k := range 20 {
						put(t, db, i+k, 1, i, 500)
					}
					time.Sleep(time.Second)
					requireRestores(t, to, latest, contentsOf(t, db))
				}
				time.Sleep(time.Hour)
				points := pointsOf(t, to)
				require.Len(t, points, 11, "an idle store adds none")
				for i, p := range points {
					require.Equal(t, i == 0, p.Full)
				}
				put(t, db, 99, 1, 0, 1)
				require.Equal(t, context.Canceled, f.stop())
				requireRestores(t, to, latest, contentsOf(t, db))

				f = follow(t, source, to, nil)
				require.Len(t, pointsOf(t, to), 12, "it resumes")
				require.NoError(t, source.Close())
				require.ErrorIs(t, <-f.result, tamis.ErrClosed)
			})
		})
	}
}

func TestPointsGoOnWhileANewBaseIsUploaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, to := open(t, tamis.Options{}), newMemory()
		f := follow(t, db, to, nil)
		to.setHook(func(_ context.Context, call, name string) error {
			if call == "put" && strings.Contains(name, "_base_") {
				time.Sleep(5 * time.Second)
			}
			return nil
		})
		for i := range 40 {
			put(t, db, 0, 50, i, 1000)
			time.Sleep(time.Second)
			from := to.clone()
			requireRestores(t, from, latest, contentsOf(t, db))
			require.LessOrEqual(t, from.gets, 13)
		}
		require.Len(t, pointsOf(t, to), 41)
		require.ErrorIs(t, f.stop(), context.Canceled)
	})
}

func TestFollowPrunes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keep = 20 * time.Second
		db, to := open(t, tamis.Options{}), newMemory()
		f := follow(t, db, to, &archive.FollowOptions{Keep: keep})
		for i := range 100 {
			put(t, db, 0, 50, i, 1000)
			time.Sleep(time.Second)
			points := pointsOf(t, to)
			require.Less(t, len(points), 32)
			require.True(t, i < 20 || time.Since(points[0].Time) >= keep)
		}
		require.ErrorIs(t, f.stop(), context.Canceled)
		_, err := archiver.Check(t.Context(), to, nil)
		require.NoError(t, err)
		requireRestores(t, to, latest, contentsOf(t, db))
	})
}

func TestFollowRidesOutAnOutageAndReportsALongOne(t *testing.T) {
	for _, call := range []string{"put", "after put"} {
		synctest.Test(t, func(t *testing.T) {
			db, to := open(t, tamis.Options{MemtableBytes: 4 << 10}), newMemory()
			var down atomic.Bool
			to.setHook(func(_ context.Context, c, _ string) error {
				if c == call && down.Load() {
					return testkit.ErrInjected
				}
				return nil
			})
			down.Store(true)
			require.ErrorIs(t, archive.Follow(t.Context(), db, to, nil), testkit.ErrInjected, "the first point")
			down.Store(false)
			f := follow(t, db, to, nil)
			for i := range 40 {
				down.Store(i > 5 && i < 35)
				put(t, db, i, 2, i, 1000)
				time.Sleep(time.Second)
			}
			requireRestores(t, to, latest, contentsOf(t, db))
			for _, p := range pointsOf(t, to)[1:] {
				require.False(t, p.Full)
			}
			down.Store(true)
			put(t, db, 0, 1, 0, 1)
			require.ErrorIs(t, <-f.result, testkit.ErrInjected)
		})
	}
}

func TestAStuckStorageCostsTheWriterBoundedDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, to := open(t, tamis.Options{MemtableBytes: 1 << 20}), newMemory()
		f := follow(t, db, to, nil)
		release := make(chan struct{})
		to.setHook(func(ctx context.Context, _, _ string) error {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		for i := range 60 {
			put(t, db, 0, 1, i, 512<<10)
			time.Sleep(100 * time.Millisecond)
			require.Less(t, db.Stats().DiskBytes, int64(24<<20))
		}
		close(release)
		time.Sleep(2 * time.Second)
		requireRestores(t, to, latest, contentsOf(t, db))

		to.setHook(func(ctx context.Context, _, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		})
		put(t, db, 0, 1, 0, 1)
		err := f.stop()
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "last point")
	})
}

func TestFollowMendsAChainThatIsTakenFromUnderIt(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(t *testing.T, db *tamis.DB, to *memory)
		wait  time.Duration
	}{
		"a later base, and a Prune": {wait: time.Second, spoil: func(t *testing.T, db *tamis.DB, to *memory) {
			to.setHook(func(_ context.Context, call, _ string) error { // the last point seems damaged to Save
				if call == "get" {
					to.setHook(nil)
					return fs.ErrNotExist
				}
				return nil
			})
			require.True(t, save(t, db, to).Full)
			require.NoError(t, archive.Prune(t.Context(), to, time.Now()))
		}},
		"the base is deleted": {wait: 11 * time.Minute, spoil: func(t *testing.T, _ *tamis.DB, to *memory) {
			require.NoError(t, to.Delete(t.Context(), to.names()[0]))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, to := open(t, tamis.Options{}), newMemory()
				f := follow(t, db, to, nil)
				put(t, db, 0, 1, 0, 10)
				time.Sleep(time.Second)
				tc.spoil(t, db, to)
				put(t, db, 1, 1, 0, 10)
				time.Sleep(tc.wait)
				requireRestores(t, to, latest, contentsOf(t, db))
				require.Equal(t, context.Canceled, f.stop())
			})
		})
	}
}

func TestFollowSavesAPointEvenIfItsContextHasEnded(t *testing.T) {
	db, to := open(t, tamis.Options{}), newMemory()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, context.Canceled, archive.Follow(ctx, db, to, nil))
	require.Len(t, pointsOf(t, to), 1)
}
