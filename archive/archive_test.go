package archive_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/archiver"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func TestEveryPointRestoresExactly(t *testing.T) {
	for name, readOnly := range map[string]bool{"the writer saves": false, "another process saves": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 16 << 10, LargeValueBytes: 300, KeepChangesBytes: muchHistory}
				db, to, rng := open(t, opts), newMemory(), testkit.Rand(1)
				reader := open(t, tamis.Options{FS: opts.FS, ReadOnly: true})
				var points []archive.Point
				var states []contents
				for round := range testkit.Scaled(40) {
					var b tamis.Batch
					for i := range rng.IntN(200) {
						switch k, n := rng.IntN(600), rng.IntN(20); {
						case n == 0:
							b.DeleteRange(tamis.Range{Start: key(k), End: key(k + rng.IntN(30))})
						case n < 4:
							b.Delete(key(k))
						case n < 6:
							b.Put(key(k), nil, tamis.TTL(time.Hour))
						default:
							b.Put(key(k), noise(round<<10+i, rng.IntN(400)))
						}
					}
					require.NoError(t, db.Apply(&b, tamis.Written))
					if round%7 == 6 {
						require.NoError(t, db.Close())
						db = open(t, opts)
					}
					source := db
					if readOnly {
						source = reader
					}
					points, states = append(points, save(t, source, to)), append(states, contentsOf(t, db))
					time.Sleep(time.Duration(round%2) * time.Second) // and else the clock stands still
				}
				require.Equal(t, points, pointsOf(t, to))
				var total int64
				var bases int
				for i, p := range points {
					require.True(t, i == 0 || p.Time.After(points[i-1].Time))
					requireRestores(t, to, p.Time, states[i])
					if i > 0 {
						requireRestores(t, to, p.Time.Add(-1), states[i-1])
					}
					total += p.Bytes
					if p.Full {
						bases++
					}
				}
				require.Equal(t, to.bytes(), total)
				require.InDelta(t, 1+len(points)/15, bases, 1)
				require.NoError(t, requireRestores(t, to, latest, states[len(states)-1]).Check(t.Context()))
				_, err := restore(t, to, points[0].Time.Add(-1))
				require.ErrorIs(t, err, fs.ErrNotExist)
			})
		})
	}
}

func TestAPointCostsWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, to := open(t, tamis.Options{KeepChangesBytes: muchHistory}), newMemory()
		put(t, db, 0, 10_000, 0, 1000)
		base := save(t, db, to)
		require.True(t, base.Full)
		require.Len(t, to.names(), 3)
		put(t, db, 5000, 10, 1, 1000)
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		point := save(t, db, to)
		require.False(t, point.Full)
		require.InDelta(t, 10*1010, point.Bytes, 200)
		require.Less(t, save(t, db, to).Bytes, int64(200))
		requireRestores(t, to, latest, contentsOf(t, db))
	})
}

func TestWithoutHistoryAPointIsABaseOnlyAfterAFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, to := open(t, tamis.Options{}), newMemory()
		for i, flush := range []bool{true, false, true, false} {
			put(t, db, i, 2, i, 10)
			if flush {
				require.NoError(t, db.Flush())
			}
			require.Equal(t, flush, save(t, db, to).Full)
			requireRestores(t, to, latest, contentsOf(t, db))
		}
	})
}

func TestARestoreDoesNotGrowWithTheArchivesAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, to := open(t, tamis.Options{KeepChangesBytes: muchHistory}), newMemory()
		for i := range 300 {
			put(t, db, i%10, 1, i, 10)
			save(t, db, to)
			if i%37 == 0 {
				from := to.clone()
				requireRestores(t, from, latest, contentsOf(t, db))
				require.LessOrEqual(t, from.gets, 65)
			}
		}
	})
}

func TestASavedPointSurvivesAPowerCutInTheStore(t *testing.T) {
	for name, readOnly := range map[string]bool{"the writer saves": false, "another process saves": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk, to := faultfs.NewDisk(), newMemory()
				db := open(t, tamis.Options{FS: disk})
				source := db
				if readOnly {
					source = open(t, tamis.Options{FS: disk, ReadOnly: true})
				}
				var cut atomic.Pointer[faultfs.Disk]
				to.setHook(func(_ context.Context, call, _ string) error {
					if call == "put" {
						cut.Store(disk.PowerCutKeeping(nil, 0))
					}
					return nil
				})
				for i := range 2 {
					put(t, db, i, 1, 0, 10)
					require.Equal(t, i == 0, save(t, source, to).Full)
					require.Equal(t, contentsOf(t, db), contentsOf(t, open(t, tamis.Options{FS: cut.Load()})))
				}
			})
		})
	}
}

func TestFailedUploadsLeaveEarlierPointsWhole(t *testing.T) {
	for _, call := range []string{"put", "after put", "get", "list"} {
		for _, hangs := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				db, to := open(t, tamis.Options{KeepChangesBytes: muchHistory}), newMemory()
				var failures atomic.Int64
				to.setHook(func(ctx context.Context, c, _ string) error {
					switch {
					case c != call || failures.Add(-1) < 0:
						return nil
					case hangs:
						<-ctx.Done()
					}
					return testkit.ErrInjected
				})
				put(t, db, 0, 10, 0, 10)
				first, before := save(t, db, to), contentsOf(t, db)
				put(t, db, 5, 5, 1, 1<<20)
				failures.Store(1000)
				_, err := archive.Save(t.Context(), db, to)
				require.ErrorIs(t, err, testkit.ErrInjected)
				failures.Store(3)
				requireRestores(t, to, first.Time, before)
				failures.Store(3)
				require.False(t, save(t, db, to).Full)
				failures.Store(0)
				requireRestores(t, to, latest, contentsOf(t, db))
				_, err = archiver.Check(t.Context(), to, nil)
				require.NoError(t, err)
			})
		}
	}
}

func TestAMissingOrDamagedObjectIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, whole := open(t, tamis.Options{KeepChangesBytes: muchHistory}), newMemory()
		put(t, db, 0, 5, 0, 1<<20)
		points := []archive.Point{save(t, db, whole)}
		for i := range 3 {
			time.Sleep(time.Second)
			put(t, db, 10, 1, i, 10)
			points = append(points, save(t, db, whole))
		}
		names := whole.names()
		require.Len(t, names, 5)
		for i, name := range names {
			data := whole.objects[name]
			flipped := bytes.Clone(data)
			flipped[len(data)/2] ^= 1
			for how, spoiled := range map[string][]byte{
				"missing": nil, "empty": {}, "cut": data[:len(data)-1], "flipped": flipped, "another's": whole.objects[names[(i+1)%len(names)]],
			} {
				from := whole.clone()
				from.objects[name] = spoiled
				says := name
				if spoiled == nil {
					delete(from.objects, name)
					says, _, _ = strings.Cut(name, "_")
				}
				if spoiled == nil && i == len(names)-1 { // the loss of the newest cannot be detected
					continue
				}
				_, restoreErr := restore(t, from, latest)
				_, checkErr := archiver.Check(t.Context(), from, nil)
				for _, err := range []error{restoreErr, checkErr} {
					require.ErrorIs(t, err, tamis.ErrCorrupt, "%s is %s", name, how)
					require.ErrorContains(t, err, says, how)
				}
			}
		}

		// The point before a lost one is not passed off for it, and a new base gets past the loss.
		delete(whole.objects, names[3])
		_, err := restore(t, whole, points[2].Time)
		require.ErrorIs(t, err, tamis.ErrCorrupt)
		_, err = restore(t, whole, points[1].Time)
		require.NoError(t, err)
		require.True(t, save(t, db, whole).Full)
		requireRestores(t, whole, latest, contentsOf(t, db))
	})
}

func TestAnArchiveBelongsToOneStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		original, to := open(t, tamis.Options{FS: fs, KeepChangesBytes: muchHistory}), newMemory()
		requireRefused := func(db *tamis.DB) {
			t.Helper()
			before := to.names()
			_, err := archive.Save(t.Context(), db, to)
			require.ErrorIs(t, err, tamis.ErrInvalid)
			require.ErrorIs(t, archive.Follow(t.Context(), db, to, nil), tamis.ErrInvalid)
			require.Equal(t, before, to.names())
		}
		put(t, original, 0, 3, 0, 10)
		first, firstState := save(t, original, to), contentsOf(t, original)
		put(t, original, 0, 3, 1, 10)
		second, secondState := save(t, original, to), contentsOf(t, original)
		requireRefused(open(t, tamis.Options{}))
		require.NoError(t, original.Checkpoint("copy"))
		checkpoint, err := tamis.Open("copy", &tamis.Options{FS: fs})
		require.NoError(t, err)
		requireRefused(checkpoint)
		require.NoError(t, checkpoint.Close())

		heir, rival := requireRestores(t, to, first.Time, firstState), requireRestores(t, to, latest, secondState)
		following := follow(t, original, to, nil)
		put(t, heir, 7, 1, 2, 10)
		require.True(t, save(t, heir, to).Full)
		put(t, heir, 8, 1, 2, 10)
		require.False(t, save(t, heir, to).Full)
		put(t, original, 9, 1, 3, 10)
		require.ErrorIs(t, <-following.result, tamis.ErrInvalid)
		requireRefused(original)
		requireRefused(rival)
		requireRestores(t, to, latest, contentsOf(t, heir))

		// A second thought: back to the first store's time.
		secondHeir := requireRestores(t, to, second.Time, secondState)
		require.True(t, save(t, secondHeir, to).Full)
		requireRefused(heir)
	})
}

func TestTwoStoresThatRaceForAnEmptyArchiveDoNotBothWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, quick, to := open(t, tamis.Options{}), open(t, tamis.Options{}), newMemory()
		put(t, quick, 0, 1, 0, 10)
		to.setHook(func(_ context.Context, call, _ string) error {
			if call == "put" {
				to.setHook(nil)
				save(t, quick, to)
			}
			return nil
		})
		_, err := archive.Save(t.Context(), slow, to)
		require.ErrorIs(t, err, tamis.ErrInvalid)
		require.Len(t, to.names(), 1)
		requireRestores(t, to, latest, contentsOf(t, quick))
	})
}

func TestPruneKeepsWhatLaterTimesNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, whole := open(t, tamis.Options{}), newMemory()
		whole.objects["notes.txt"] = nil
		var states []contents
		for i := range 9 {
			put(t, db, i, 2, i, 10)
			if i%3 == 0 {
				require.NoError(t, db.Flush())
			}
			require.Equal(t, i%3 == 0, save(t, db, whole).Full)
			states = append(states, contentsOf(t, db))
			time.Sleep(time.Second)
		}
		points := pointsOf(t, whole)
		stem, _, _ := strings.Cut(whole.names()[0], "_")
		whole.objects[stem+"_changes_7"] = nil // of a failed upload
		for i, p := range points {
			s, before := whole.clone(), p.Time.Add(time.Millisecond)
			s.setHook(func(_ context.Context, call, _ string) error { // wherever it is cut, what is listed restores
				if call == "delete" {
					for _, left := range pointsOf(t, s.clone()) {
						_, err := restore(t, s.clone(), left.Time)
						require.NoError(t, err)
					}
				}
				return nil
			})
			require.NoError(t, archive.Prune(t.Context(), s, before))
			require.Equal(t, points[i/3*3:], pointsOf(t, s))
			require.Len(t, s.names(), 1+len(points)-i/3*3)
			requireRestores(t, s, before, states[i])
			requireRestores(t, s, latest, states[8])
			_, err := archiver.Check(t.Context(), s, nil)
			require.NoError(t, err)
		}

		s := whole.clone()
		require.NoError(t, archive.Prune(t.Context(), s, time.Time{}))
		require.True(t, maps.EqualFunc(whole.objects, s.objects, bytes.Equal))
		for _, name := range s.names() { // if the last base is lost, the one before it is all that is left
			if strings.HasPrefix(name, points[6].Time.Format("20060102T150405")) {
				delete(s.objects, name)
			}
		}
		require.NoError(t, archive.Prune(t.Context(), s, time.Now()))
		requireRestores(t, s, points[5].Time, states[5])
	})
}

func TestBadArguments(t *testing.T) {
	db, to, ctx := open(t, tamis.Options{}), newMemory(), t.Context()
	_, saveErr := archive.Save(ctx, nil, to)
	_, pointsErr := archive.Points(ctx, nil)
	for _, err := range []error{
		saveErr, pointsErr, archive.Follow(ctx, db, nil, nil), archive.Follow(ctx, db, to, &archive.FollowOptions{Keep: -1}),
		archive.Restore(ctx, nil, latest, "x", nil), archive.Restore(ctx, to, latest, "", nil), archive.Prune(ctx, nil, latest),
	} {
		require.ErrorIs(t, err, tamis.ErrInvalid)
	}
	_, err := restore(t, to, latest)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, db.Close())
	_, err = archive.Save(ctx, db, to)
	require.ErrorIs(t, err, tamis.ErrClosed)
	require.Empty(t, to.names())
}

func TestAStoreOnAFileSystemThatCannotSyncIsSaved(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, tamis.Options{FS: disk})
	put(t, db, 0, 10, 0, 10)
	for cause, saves := range map[error]bool{syscall.EINVAL: true, errors.ErrUnsupported: true, syscall.EIO: false} {
		reader := open(t, tamis.Options{ReadOnly: true, FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync {
				return cause
			}
			return nil
		})})
		to := newMemory()
		_, err := archive.Save(t.Context(), reader, to)
		if !saves {
			require.ErrorIs(t, err, cause)
			continue
		}
		require.NoError(t, err)
		requireRestores(t, to, latest, contentsOf(t, db))
	}
}

func TestAnArchiveOfALaterFormatIsRefusedUntouched(t *testing.T) {
	db, to, ctx := open(t, tamis.Options{}), newMemory(), t.Context()
	for round := range 2 {
		put(t, db, 0, 10, round, 10)
		require.NoError(t, db.Flush())
		save(t, db, to)
	}
	require.NoError(t, to.Put(ctx, "tamis_format_3", strings.NewReader("")))
	before := to.names()
	_, saveErr := archive.Save(ctx, db, to)
	_, pointsErr := archive.Points(ctx, to)
	_, restoreErr := restore(t, to, latest)
	for _, err := range []error{saveErr, pointsErr, restoreErr, archive.Prune(ctx, to, time.Now())} {
		require.ErrorIs(t, err, tamis.ErrFormat)
	}
	require.ErrorIs(t, archive.Follow(ctx, db, to, nil), tamis.ErrFormat)
	require.Equal(t, before, to.names())
}

func TestAnObjectOfALaterVersionIsNoDamageAtAnySize(t *testing.T) {
	db, to := open(t, tamis.Options{}), newMemory()
	save(t, db, to)
	later := codec.Envelope{Magic: "TamisArc", Version: 9}
	for _, size := range []int{100, 5 << 20} {
		to.objects[to.names()[0]] = later.Seal(nil, make([]byte, size-codec.EnvelopeBytes))
		_, err := restore(t, to, latest)
		require.ErrorIs(t, err, tamis.ErrFormat, size)
	}
}

func TestACancelledSaveLeavesNoParts(t *testing.T) {
	db, to := open(t, tamis.Options{}), newMemory()
	put(t, db, 0, 30, 0, 1<<20)
	ctx, cancel := context.WithCancel(t.Context())
	to.setHook(func(ctx context.Context, call, _ string) error {
		if call == "after put" {
			cancel()
		}
		return ctx.Err()
	})
	_, err := archive.Save(ctx, db, to)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, to.names())
}

func TestChangesThatDwarfTheStoreBecomeABase(t *testing.T) {
	db, to := open(t, tamis.Options{MemtableBytes: 256 << 10, KeepChangesBytes: muchHistory}), newMemory()
	save(t, db, to)
	for i := range 50 {
		put(t, db, 0, 100, i, 1000)
	}
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	require.True(t, save(t, db, to).Full)
}
