package tamis_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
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

const muchHistory = 1 << 30

func positionOf(db *tamis.DB) tamis.Position {
	s := db.Snapshot()
	defer s.Close()
	return s.Position()
}

func describeOp(op tamis.Op) string {
	switch op.Kind {
	case tamis.OpDelete:
		return "-" + string(op.Key)
	case tamis.OpDeleteRange:
		return fmt.Sprintf("-[%s,%s)", op.Range.Start, op.Range.End)
	}
	return fmt.Sprintf("%s=%.8s", op.Key, op.Value)
}

// changesBetween returns the operations from one position up to another.
func changesBetween(ctx context.Context, db *tamis.DB, r tamis.Range, from, to tamis.Position) (ops []string, err error) {
	for change, err := range db.Changes(ctx, r, from) {
		if err != nil {
			return ops, err
		}
		for op := range change.Batch.All() {
			ops = append(ops, describeOp(op))
		}
		if change.Position == to {
			break
		}
	}
	return ops, nil
}

func requireChanges(t *testing.T, db *tamis.DB, from tamis.Position, want ...string) {
	t.Helper()
	ops, err := changesBetween(t.Context(), db, tamis.Range{}, from, positionOf(db))
	require.NoError(t, err)
	require.Equal(t, want, ops)
}

func requireTooOld(t *testing.T, db *tamis.DB, from tamis.Position) {
	t.Helper()
	ops, err := changesBetween(t.Context(), db, tamis.Range{}, from, tamis.Position{})
	require.ErrorIs(t, err, tamis.ErrTooOld)
	require.Empty(t, ops)
}

// A listener follows a store in the background.
type listener struct {
	mu       sync.Mutex
	ops      []string
	position tamis.Position
	err      error
}

// listen lasts until the test's context ends. Each, unless nil, runs after each change.
func listen(t *testing.T, db *tamis.DB, r tamis.Range, from tamis.Position, each func()) *listener {
	l := &listener{position: from}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for change, err := range db.Changes(t.Context(), r, from) {
			l.mu.Lock()
			l.err = err
			if err == nil {
				l.position = change.Position
				for op := range change.Batch.All() {
					l.ops = append(l.ops, describeOp(op))
				}
			}
			l.mu.Unlock()
			if each != nil {
				each()
			}
		}
	})
	synctest.Wait()
	return l
}

// after returns what it has heard, once that much time has passed.
func (l *listener) after(d time.Duration) (ops []string, position tamis.Position, err error) {
	time.Sleep(d)
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ops, l.position, l.err
}

func TestChangesAreCutToTheRange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openStore(t, tamis.Options{})
		putPairs(t, db, "a=1", "c=2", "e=3")
		var b tamis.Batch
		b.Delete([]byte("b"))
		b.Delete([]byte("d"))
		b.DeleteRange(between("a", "c"))
		b.DeleteRange(between("x", "z"))
		b.DeleteRange(tamis.Range{})
		require.NoError(t, db.Apply(&b))
		require.NoError(t, errorOf(db.Add([]byte("b+"), 0x3132333435363738)))
		ops, err := changesBetween(t.Context(), db, between("b", "d"), tamis.Position{}, positionOf(db))
		require.NoError(t, err)
		require.Equal(t, []string{"c=2", "-b", "-[b,c)", "-[b,d)", "b+=12345678"}, ops)

		_, err = changesBetween(t.Context(), db, tamis.Range{End: make([]byte, 1<<17)}, tamis.Position{}, positionOf(db))
		require.ErrorIs(t, err, tamis.ErrTooLarge)
	})
}

func TestChangesHaveAbsoluteExpiries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, want := openStore(t, tamis.Options{}), time.Now().Add(time.Hour)
		require.NoError(t, db.Put([]byte("k"), nil, tamis.TTL(time.Hour)))
		time.Sleep(time.Minute)
		for change, err := range db.Changes(t.Context(), tamis.Range{}, tamis.Position{}) {
			require.NoError(t, err)
			require.Equal(t, 1, change.Batch.Len())
			for op := range change.Batch.All() {
				require.True(t, want.Equal(op.Expiry))
				require.Zero(t, op.TTL)
			}
			break
		}
	})
}

func TestAListenerHearsSoonAndOnlyWhatIsDurable(t *testing.T) {
	for _, durability := range []tamis.Durability{tamis.Synced, tamis.Written, tamis.Buffered} {
		for readOnly, lag := range map[bool]time.Duration{false: 2 * time.Millisecond, true: 150 * time.Millisecond} {
			runOnFakeClock(t, fmt.Sprint(durability, readOnly), func(t *testing.T) {
				disk := faultfs.NewDisk()
				opts := tamis.Options{FS: disk, Durability: durability, MemtableBytes: 1 << 10}
				if readOnly {
					opts.KeepChangesBytes = muchHistory
				}
				db := openStore(t, opts)
				followed := db
				if readOnly {
					followed = openStore(t, tamis.Options{FS: readOnlyMount(t, disk), ReadOnly: true})
				}
				var cut atomic.Pointer[faultfs.Disk]
				l := listen(t, followed, tamis.Range{}, tamis.Position{}, func() { cut.Store(disk.PowerCutKeeping(nil, 0)) })
				for i := range 30 {
					require.NoError(t, db.Put(orderedKey(i), noise(i, 100)))
					ops, position, err := l.after(lag)
					require.NoError(t, err)
					require.Len(t, ops, i+1)
					require.Equal(t, positionOf(db), position)
					requireNumbered(t, openStore(t, tamis.Options{FS: cut.Load(), ReadOnly: true}), i+1, orderedKey, 100)
				}
			})
		}
	}
}

func TestWhatFollowingCostsInSyncs(t *testing.T) {
	for name, tc := range map[string]struct {
		keep       int64
		listeners  int
		durability tamis.Durability
		most       uint64
	}{
		"nothing":                    {durability: tamis.Written},
		"history":                    {durability: tamis.Written, keep: muchHistory, most: 2},
		"listeners share":            {durability: tamis.Written, listeners: 8, most: 100},
		"synced writes need no more": {durability: tamis.Synced, listeners: 8, keep: muchHistory, most: 1000},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			fs := faultfs.Count(vfs.NewMem(), "")
			db := openStore(t, tamis.Options{FS: fs, KeepChangesBytes: tc.keep})
			for range tc.listeners {
				listen(t, db, tamis.Range{}, tamis.Position{}, nil)
			}
			for i := range 1000 {
				require.NoError(t, db.Put(orderedKey(i), nil, tc.durability))
				time.Sleep(100 * time.Microsecond)
			}
			time.Sleep(100 * time.Millisecond)
			require.LessOrEqual(t, db.Stats().Writes.LogSyncs, tc.most)
			require.GreaterOrEqual(t, db.Stats().Writes.LogSyncs, tc.most/2)

			time.Sleep(time.Minute)
			fs.Reset()
			time.Sleep(time.Hour)
			for kind := range faultfs.NumKinds {
				require.Zero(t, fs.Calls(kind), "an idle store makes a %v", kind)
			}
		})
	}
}

func TestASlowSyncedWriteIsCountedOnceWhileHistoryIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && strings.HasSuffix(op.Name, logSuffix) {
				time.Sleep(time.Second)
			}
			return nil
		})
		db := openStore(t, tamis.Options{FS: slow, KeepChangesBytes: muchHistory})
		require.NoError(t, db.Put([]byte("key"), nil))
		time.Sleep(100 * time.Millisecond)
		require.EqualValues(t, 1, db.Stats().Writes.LogSyncs)
	})
}

func TestASyncForAListenerHoldsUpNoWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		db := openStore(t, tamis.Options{Durability: tamis.Written, FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && strings.HasSuffix(op.Name, logSuffix) {
				<-release
			}
			return nil
		})})
		l := listen(t, db, tamis.Range{}, tamis.Position{}, nil)
		for i := range 100 {
			require.NoError(t, db.Put(orderedKey(i), nil))
			ops, _, _ := l.after(time.Millisecond)
			assert.Empty(t, ops)
		}
		close(release)
		ops, _, _ := l.after(2 * time.Millisecond)
		require.Len(t, ops, 100)
	})
}

func TestAQuietRangeKeepsItsPositionFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, changes := openStore(t, tamis.Options{}), new(atomic.Int64)
		l := listen(t, db, between("x", "y"), tamis.Position{}, func() { changes.Add(1) })
		for i := range 500 {
			require.NoError(t, db.Put(orderedKey(i), nil))
			time.Sleep(10 * time.Millisecond)
		}
		ops, position, err := l.after(time.Second)
		require.NoError(t, err)
		require.Empty(t, ops)
		require.Equal(t, positionOf(db), position)
		require.InDelta(t, 6, changes.Load(), 1)
	})
}

func TestAStuckListenerCostsBoundedDiskAndEndsTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const valueBytes, puts = 64 << 10, 640
		fs := vfs.NewMem()
		db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 1 << 20})
		release := make(chan struct{})
		stuck := listen(t, db, tamis.Range{}, tamis.Position{}, func() { <-release })
		keepingUp := listen(t, db, tamis.Range{}, tamis.Position{}, nil)
		value := noise(0, valueBytes)
		for i := range puts {
			require.NoError(t, db.Put(orderedKey(i%4), value))
			synctest.Wait()
			require.Less(t, bytesOnDisk(t, fs, logSuffix), int64(20<<20))
		}
		close(release)
		ops, _, err := stuck.after(time.Second)
		require.ErrorIs(t, err, tamis.ErrTooOld)
		require.Less(t, len(ops), puts)
		require.Less(t, bytesOnDisk(t, fs, logSuffix), int64(2<<20))
		ops, _, err = keepingUp.after(0)
		require.NoError(t, err)
		require.Len(t, ops, puts)
	})
}

func TestASnapshotsPositionKeepsTheChangesUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 1 << 20})
		putPairs(t, db, "before=1")
		s := db.Snapshot()
		from := s.Position()
		putNumbered(t, db, 400, orderedKey, 64<<10)
		require.NoError(t, db.Flush())
		require.Greater(t, db.Stats().Readers.ObsoleteBytes, int64(25<<20))
		ops, err := changesBetween(t.Context(), db, tamis.Range{}, from, positionOf(db))
		require.NoError(t, err)
		require.Len(t, ops, 400)

		require.NoError(t, s.Close())
		time.Sleep(time.Second)
		require.Less(t, bytesOnDisk(t, fs, logSuffix), int64(1<<10))
		requireTooOld(t, db, from)
		require.Equal(t, from, s.Position())
	})
}

func TestChangesResumeAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tamis.Options{FS: vfs.NewMem(), KeepChangesBytes: muchHistory}
		db := openStore(t, opts)
		var positions []tamis.Position
		var want []string
		for i := range 8 {
			positions, want = append(positions, positionOf(db)), append(want, fmt.Sprint("k=", i))
			putPairs(t, db, want[i])
			end := positionOf(db)
			for range i % 3 {
				db = reopenStore(t, db, opts)
			}
			require.Equal(t, end, positionOf(db))
		}
		require.Zero(t, positions[0])
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		require.NoError(t, db.Check(t.Context()))
		reader := openStore(t, tamis.Options{FS: readOnlyMount(t, opts.FS), ReadOnly: true})
		for i, from := range positions {
			requireChanges(t, db, from, want[i:]...)
			requireChanges(t, reader, from, want[i:]...)
		}

		// Without history, only the end is still a place to go on from.
		end := positionOf(db)
		opts.KeepChangesBytes = 0
		db = reopenStore(t, db, opts)
		synctest.Wait()
		requireTooOld(t, db, positions[7])
		requireTooOld(t, reader, end)
		putPairs(t, db, "k=last")
		requireChanges(t, db, end, "k=last")
	})
}

func TestHistoryStaysNearItsLimit(t *testing.T) {
	for name, pause := range map[string]time.Duration{"steady load": 0, "a trickle": 3 * time.Second} {
		runOnFakeClock(t, name, func(t *testing.T) {
			const keep, memtableBytes, valueBytes = 256 << 10, 32 << 10, 1000
			fs := vfs.NewMem()
			db := openStore(t, tamis.Options{FS: fs, MemtableBytes: memtableBytes, KeepChangesBytes: keep, Durability: tamis.Buffered})
			var positions []tamis.Position
			for i := range 1000 {
				positions = append(positions, positionOf(db))
				require.NoError(t, db.Put(orderedKey(i%10), noise(i, valueBytes)))
				time.Sleep(pause)
			}
			require.NoError(t, db.Flush())
			stats := db.Stats()
			require.GreaterOrEqual(t, stats.HistoryBytes, int64(keep*3/4))
			require.LessOrEqual(t, stats.HistoryBytes, int64(keep+memtableBytes))
			require.LessOrEqual(t, bytesOnDisk(t, fs, logSuffix), 2*stats.HistoryBytes+8<<10)
			ops, err := changesBetween(t.Context(), db, tamis.Range{}, positions[1000-180], positionOf(db))
			require.NoError(t, err)
			require.Len(t, ops, 180)
			requireTooOld(t, db, positions[1000-300])
		})
	}
}

func TestAPositionOfAnotherHistoryIsTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := faultfs.NewDisk()
		opts := tamis.Options{FS: disk, KeepChangesBytes: muchHistory}
		db := openStore(t, opts)
		putPairs(t, db, "safe=1")
		safe := positionOf(db)
		require.NoError(t, db.Put([]byte("lost"), nil, tamis.Buffered))
		lost := positionOf(db)

		opts.FS = disk.PowerCutKeeping(nil, 0)
		recovered := openStore(t, opts)
		requireTooOld(t, recovered, lost)
		putPairs(t, recovered, "a=1", "b=2") // these get the lost write's number
		requireTooOld(t, recovered, lost)
		requireChanges(t, recovered, safe, "a=1", "b=2")

		other := openStore(t, tamis.Options{})
		putPairs(t, other, "x=1", "y=2")
		requireTooOld(t, other, safe)

		require.NoError(t, recovered.Checkpoint("copy"))
		require.NoError(t, tamis.Load(t.Context(), "loaded", &opts, func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
			return put([]byte("k"), nil)
		}))
		for _, dir := range []string{"copy", "loaded"} {
			begun := positionOf(openStoreAt(t, dir, tamis.Options{FS: opts.FS, ReadOnly: true}))
			db := openStoreAt(t, dir, opts)
			requireTooOld(t, db, tamis.Position{})
			requireTooOld(t, db, positionOf(recovered))
			putPairs(t, db, "new=1")
			requireChanges(t, db, begun, "new=1")
		}
	})
}

func TestChangesGoOnPastAFailedWrite(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		for _, kind := range []faultfs.Kind{faultfs.Write, faultfs.Sync} {
			runOnFakeClock(t, fmt.Sprint(kind, readOnly), func(t *testing.T) {
				var failing atomic.Bool
				disk := faultfs.NewDisk()
				db := openStore(t, tamis.Options{KeepChangesBytes: muchHistory, FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
					if op.Kind == kind && strings.HasSuffix(op.Name, logSuffix) && failing.Swap(false) {
						return testkit.ErrInjected
					}
					return nil
				})})
				followed := db
				if readOnly {
					followed = openStore(t, tamis.Options{FS: disk, ReadOnly: true})
				}
				l := listen(t, followed, tamis.Range{}, tamis.Position{}, nil)
				putPairs(t, db, "a=1")
				failing.Store(true)
				require.ErrorIs(t, db.Put([]byte("failed"), nil), testkit.ErrInjected)
				time.Sleep(time.Second)
				putPairs(t, db, "b=2")
				ops, _, err := l.after(time.Second)
				require.NoError(t, err)
				require.Equal(t, []string{"a=1", "b=2"}, ops)
				require.NoError(t, db.Check(t.Context()))

				if kind == faultfs.Write { // a Buffered write that misses its log is saved by the flush, but is a gap
					failing.Store(true)
					require.NoError(t, db.Put([]byte("c"), nil, tamis.Buffered))
					ops, _, err = l.after(time.Second)
					require.ErrorIs(t, err, tamis.ErrTooOld)
					require.Len(t, ops, 2)
					require.NoError(t, db.Check(t.Context()))
				}
			})
		}
	}
}

func TestDamagedHistoryIsNamed(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, fs vfs.FS, path string){
		"deleted": func(t *testing.T, fs vfs.FS, path string) { require.NoError(t, fs.Remove(path)) },
		"cut": func(t *testing.T, fs vfs.FS, path string) {
			testkit.WriteFile(t, fs, path, testkit.ReadFile(t, fs, path)[:50])
		},
		"flipped": func(t *testing.T, fs vfs.FS, path string) {
			data := testkit.ReadFile(t, fs, path)
			data[65] ^= 1
			testkit.WriteFile(t, fs, path, data)
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			opts := tamis.Options{FS: vfs.NewMem(), KeepChangesBytes: muchHistory}
			db := openStore(t, opts)
			putPairs(t, db, "a=1", "b=2")
			db = reopenStore(t, db, opts)
			path := testkit.Files(t, opts.FS, storeDir, logSuffix)[0]
			spoil(t, opts.FS, path)
			db = reopenStore(t, db, opts)
			requirePairs(t, db, "a=1", "b=2")
			_, err := changesBetween(t.Context(), db, tamis.Range{}, tamis.Position{}, positionOf(db))
			require.ErrorIs(t, err, tamis.ErrTooOld)
			require.ErrorContains(t, err, path)
			err = db.Check(t.Context())
			require.ErrorIs(t, err, tamis.ErrCorrupt)
			require.ErrorContains(t, err, path)
		})
	}
}

func TestChangesEndWithTheContextOrTheStore(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		runOnFakeClock(t, fmt.Sprint(readOnly), func(t *testing.T) {
			fs := faultfs.Count(vfs.NewMem(), "")
			db := openStore(t, tamis.Options{FS: fs})
			db = reopenStore(t, db, tamis.Options{FS: fs, ReadOnly: readOnly})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := changesBetween(ctx, db, tamis.Range{}, tamis.Position{}, tamis.Position{})
			require.ErrorIs(t, err, context.DeadlineExceeded)

			l := listen(t, db, tamis.Range{}, tamis.Position{}, nil)
			require.NoError(t, db.Close())
			_, _, err = l.after(0)
			require.ErrorIs(t, err, tamis.ErrClosed)
			_, err = changesBetween(t.Context(), db, tamis.Range{}, positionOf(db), tamis.Position{})
			require.ErrorIs(t, err, tamis.ErrClosed)
			require.ErrorIs(t, db.Refresh(), tamis.ErrClosed)
			open, _ := fs.OpenFiles()
			require.Zero(t, open)
		})
	}
}

func TestPositionsAsText(t *testing.T) {
	db := openStore(t, tamis.Options{})
	putPairs(t, db, "a=1")
	for _, want := range []tamis.Position{{}, positionOf(db)} {
		text, err := json.Marshal(want)
		require.NoError(t, err)
		got := positionOf(db)
		require.NoError(t, json.Unmarshal(text, &got))
		require.Equal(t, want, got)
	}
	good := positionOf(db).String()
	for _, bad := range []string{"", "1", "2" + good[1:], good[:len(good)-1], good + "\n", " " + good, "0-0-0000"} {
		require.ErrorIs(t, new(tamis.Position).UnmarshalText([]byte(bad)), tamis.ErrInvalid, bad)
	}
}

// Programs store this text for good.
func TestTheTextOfAPositionStays(t *testing.T) {
	for _, text := range []string{"0", "11421-8ba4af565f642afe-2541"} {
		var p tamis.Position
		require.NoError(t, p.UnmarshalText([]byte(text)))
		require.Equal(t, text, p.String())
	}
}

// Real goroutines and real time, with writers of each durability, and a snapshot that is taken among them.
func TestAReplicaIsExactUnderLoad(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		opts     tamis.Options
		readOnly bool
	}{
		"default options": {},
		"small memtables": {opts: tamis.Options{MemtableBytes: 64 << 10}},
		"another process": {opts: tamis.Options{MemtableBytes: 64 << 10, KeepChangesBytes: muchHistory}, readOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			const writers = 3
			dir, replicaDir, last := t.TempDir(), t.TempDir(), []byte("last")
			db, started := openStoreAt(t, dir, tc.opts), make(chan struct{})
			var writing sync.WaitGroup
			defer writing.Wait()
			writing.Go(func() {
				inParallel(t, writers, func(worker int) error {
					rng, n := testkit.Rand(worker), testkit.Scaled(100+2000*worker)
					for i := range n {
						if worker == 0 && i == n/4 {
							close(started)
						}
						var b tamis.Batch
						k := rng.IntN(500)
						b.DeleteRange(keysFromTo(k, k+rng.IntN(3)))
						b.Put(orderedKey(rng.IntN(500)), noise(i, rng.IntN(200)))
						b.Delete(orderedKey(rng.IntN(500)))
						if err := db.Apply(&b, tamis.Durability(worker)); err != nil {
							return err
						}
					}
					return nil
				})
				assert.NoError(t, db.Put(last, nil, tamis.Buffered))
			})
			<-started
			source := db
			if tc.readOnly {
				source = openStoreAt(t, dir, tamis.Options{ReadOnly: true})
			}
			s := source.Snapshot()
			defer s.Close()
			from := s.Position()
			var backup strings.Builder
			require.NoError(t, s.Backup(t.Context(), &backup))
			require.NoError(t, tamis.Restore(t.Context(), strings.NewReader(backup.String()), replicaDir, nil))
			replica := openStoreAt(t, replicaDir, tamis.Options{Durability: tamis.Buffered})
			done := func() bool { return errorOf(replica.Get(last)) == nil }
			if !done() {
				for change, err := range source.Changes(t.Context(), tamis.Range{}, from) {
					require.NoError(t, err)
					require.NoError(t, s.Close())
					require.NoError(t, replica.Apply(change.Batch))
					if done() {
						break
					}
				}
			}
			require.Equal(t, pairsIn(t, db, tamis.Range{}), pairsIn(t, replica, tamis.Range{}))
		})
	}
}

// Under a trickle each log ends in a record that vouches for its last sync, and that must itself be synced before the next log is.
func TestAPowerCutDuringAFlushUnderATrickle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, release := faultfs.NewDisk(), make(chan struct{})
		defer close(release)
		slowFlushes := faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && strings.HasSuffix(op.Name, tableSuffix) {
				<-release
			}
			return nil
		})
		db := openStore(t, tamis.Options{FS: slowFlushes, KeepChangesBytes: muchHistory, MemtableBytes: 8 << 10, Durability: tamis.Written})
		puts := 0
		for ; len(testkit.Files(t, disk, storeDir, logSuffix)) < 2; puts++ {
			require.NoError(t, db.Put(orderedKey(puts), noise(puts, 500)))
			time.Sleep(100 * time.Millisecond)
		}
		require.NoError(t, db.Sync())
		requireNumbered(t, openStore(t, tamis.Options{FS: disk.PowerCutKeeping(nil, 0)}), puts, orderedKey, 500)
	})
}

// A failed sync leaves bytes that can be read, but that no later sync writes.
func TestHistoryThatAFailedSyncHasLostIsNoDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := faultfs.NewDisk()
		var failing atomic.Bool
		db := openStore(t, tamis.Options{KeepChangesBytes: muchHistory, FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync && failing.Load() {
				return errors.New("the disk fails")
			}
			return nil
		})})
		putPairs(t, db, "a=1")
		require.NoError(t, db.Put([]byte("b"), []byte("2"), tamis.Written))
		failing.Store(true)
		require.Error(t, db.Sync())
		killed := disk.Kill()
		require.Error(t, db.Close())
		require.NoError(t, openStore(t, tamis.Options{FS: killed, KeepChangesBytes: muchHistory}).Close())

		db = openStore(t, tamis.Options{FS: killed.PowerCutKeeping(nil, 0), KeepChangesBytes: muchHistory})
		require.Equal(t, 2, countIn(t, db, tamis.Range{}))
		require.NoError(t, db.Check(t.Context()))
		_, err := changesBetween(t.Context(), db, tamis.Range{}, tamis.Position{}, positionOf(db))
		require.ErrorIs(t, err, tamis.ErrTooOld)
	})
}
