package rigs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

var manifestPath = filepath.Join(storeDir, "MANIFEST")

// loggedPuts makes n synced puts. It returns the disk as it was before Close,
// and where in the log each put's record went.
func loggedPuts(t *testing.T, n int) (*faultfs.Disk, []faultfs.Op) {
	disk := faultfs.NewDisk()
	var first atomic.Pointer[faultfs.Op]
	db := open(t, storeDir, tamis.Options{FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
		if op.Kind == faultfs.Write && strings.HasSuffix(op.Name, ".log") {
			first.CompareAndSwap(nil, &op)
		}
		return nil
	})})
	var records []faultfs.Op
	for i := range n {
		first.Store(nil)
		putNumbered(t, db, i, i+1, tamis.Synced)
		records = append(records, *first.Load())
	}
	return disk.Kill(), records
}

func TestTornLogTail(t *testing.T) {
	const puts = 1000
	original, records := loggedPuts(t, puts)
	last := records[puts-1]
	log := testkit.ReadFile(t, original, last.Name)
	for kept := last.Length; kept >= 0; kept -= depth(5, 1, 1) {
		for _, zeros := range []int{0, 4 << 10} {
			disk, torn := original.Kill(), slices.Concat(log[:int(last.Offset)+kept], make([]byte, zeros))
			testkit.WriteFile(t, disk, last.Name, torn)
			whole := puts - 1
			if kept == last.Length {
				whole = puts
			}
			db := open(t, storeDir, tamis.Options{FS: disk})
			require.Equal(t, whole, countKeys(t, db), "%d bytes of the last record, and %d zeros", kept, zeros)
			putNumbered(t, db, whole, whole+100, tamis.Synced)
			again := open(t, storeDir, tamis.Options{FS: disk.PowerCutKeeping(nil, 0)})
			requireNumbered(t, again, whole+100)
			require.NoError(t, db.Close())
			require.NoError(t, again.Close())
		}
	}
}

func TestDamageInMidLog(t *testing.T) {
	original, records := loggedPuts(t, 1000)
	record := records[500]
	for at := range record.Length {
		disk := original.Kill()
		log := testkit.ReadFile(t, disk, record.Name)
		log[int(record.Offset)+at] ^= 0xff
		testkit.WriteFile(t, disk, record.Name, log)
		before := allBytes(t, disk)
		_, err := tamis.Open(storeDir, keyed(tamis.Options{FS: disk}))
		require.ErrorIs(t, err, tamis.ErrCorrupt)
		require.ErrorContains(t, err, fmt.Sprintf("%s at offset %d:", record.Name, record.Offset))
		require.Equal(t, before, allBytes(t, disk))
	}
}

// watched returns disk with a call of see before each change to it, once on is set.
func watched(disk *faultfs.Disk, on *atomic.Bool, see func(faultfs.Op)) vfs.FS {
	var mu sync.Mutex
	return faultfs.Wrap(disk, func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if on.Load() && changesDisk(op.Kind) {
			see(op)
		}
		return nil
	})
}

func TestPowerCutWhileTheManifestIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, rng := faultfs.NewDisk(), newRand(1, 0)
		var on atomic.Bool
		var cuts, kills []*faultfs.Disk
		db := open(t, storeDir, tamis.Options{MemtableBytes: 1 << 10, FS: watched(disk, &on, func(op faultfs.Op) {
			if cuts = append(cuts, disk.PowerCutKeeping(nil, 0), disk.PowerCut(rng)); op.Kind == faultfs.SyncDir {
				kills = append(kills, disk.Kill())
			}
		})})
		keys := 0
		for ; countTables(db) < 20; keys++ {
			require.Less(t, keys, 10_000, "the tables never came")
			putNumbered(t, db, keys, keys+1, tamis.Synced)
			synctest.Wait()
		}
		on.Store(true)
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		require.NoError(t, db.Close())

		// A process that dies here leaves a manifest which the next one sees, but which may yet be lost.
		require.NotEmpty(t, kills)
		for _, disk := range kills {
			require.NoError(t, open(t, storeDir, tamis.Options{FS: watched(disk, &on, func(faultfs.Op) {
				cuts = append(cuts, disk.PowerCutKeeping(rng, 0.5))
			})}).Close())
		}
		for _, cut := range cuts {
			db := open(t, storeDir, tamis.Options{FS: cut})
			requireNumbered(t, db, keys)
			require.NoError(t, db.Close())
			totals.crashes.Add(1)
		}
	})
}

func TestPowerCutAfterTheMakerOfAStoreDied(t *testing.T) {
	disk, rng := faultfs.NewDisk(), newRand(1, 0)
	var on atomic.Bool
	on.Store(true)
	var cuts, kills []*faultfs.Disk
	require.NoError(t, open(t, storeDir, tamis.Options{FS: watched(disk, &on, func(faultfs.Op) { kills = append(kills, disk.Kill()) })}).Close())
	for _, disk := range kills {
		require.NoError(t, open(t, storeDir, tamis.Options{FS: watched(disk, &on, func(faultfs.Op) {
			cuts = append(cuts, disk.PowerCutKeeping(rng, 0.5), disk.PowerCutKeeping(rng, 0.5))
		})}).Close())
	}
	require.NotEmpty(t, cuts)
	for _, cut := range cuts {
		require.NoError(t, open(t, storeDir, tamis.Options{FS: cut}).Close())
		totals.crashes.Add(1)
	}
}

func TestStoreThatCannotBeReadIsLeftAlone(t *testing.T) {
	original := faultfs.NewDisk()
	db := open(t, storeDir, tamis.Options{FS: original})
	putNumbered(t, db, 0, 10_000, tamis.Buffered)
	require.NoError(t, db.Flush())
	putNumbered(t, db, 0, 10, tamis.Synced)
	original = original.Kill()
	table, log := storeFiles(t, original, ".sst")[0], storeFiles(t, original, ".log")[0]
	remove := func(path string) func(*faultfs.Disk) {
		return func(disk *faultfs.Disk) { require.NoError(t, disk.Remove(path)) }
	}

	for _, tc := range []struct {
		name   string
		change func(*faultfs.Disk)
		want   error
		says   string
	}{
		{"newer format", func(disk *faultfs.Disk) {
			old := testkit.ReadFile(t, disk, manifestPath)
			newer := codec.Envelope{Magic: string(old[:8]), Version: binary.LittleEndian.Uint32(old[8:]) + 1}
			testkit.WriteFile(t, disk, manifestPath, newer.Seal(nil, old[12:len(old)-4]))
		}, tamis.ErrFormat, "format version"},
		{"no manifest", remove(manifestPath), tamis.ErrFormat, "no MANIFEST"},
		{"empty manifest", func(disk *faultfs.Disk) { testkit.WriteFile(t, disk, manifestPath, nil) }, tamis.ErrFormat, manifestPath},
		{"no table", remove(table), tamis.ErrCorrupt, table},
		{"no log", remove(log), tamis.ErrCorrupt, log},
	} {
		disk := original.Kill()
		tc.change(disk)
		before := allBytes(t, disk)
		for _, readOnly := range []bool{false, true} {
			_, err := tamis.Open(storeDir, keyed(tamis.Options{FS: disk, ReadOnly: readOnly}))
			require.ErrorIs(t, err, tc.want, tc.name)
			require.ErrorContains(t, err, tc.says, tc.name)
			require.Equal(t, before, allBytes(t, disk), tc.name)
		}
	}
}

func TestFailedSync(t *testing.T) {
	put := func(db *tamis.DB) error { return db.Put([]byte("doubtful"), nil) }
	flushAndPut := func(db *tamis.DB) error { return errors.Join(db.Flush(), put(db)) }
	flushTwice := func(db *tamis.DB) error { return errors.Join(flushAndPut(db), db.Flush()) }
	for _, tc := range []struct {
		name, suffix string
		kind         faultfs.Kind
		skip         int64
		call         func(*tamis.DB) error
	}{
		{"log", ".log", faultfs.Sync, 0, put},
		{"log by Sync", ".log", faultfs.Sync, 0, (*tamis.DB).Sync},
		{"table", ".sst", faultfs.Sync, 0, (*tamis.DB).Flush},
		{"first edit", ".edits", faultfs.Sync, 0, (*tamis.DB).Flush},
		{"record that vouches for it", ".edits", faultfs.Sync, 1, flushAndPut},
		{"later edit", ".edits", faultfs.Sync, 2, flushTwice},
		{"directory", "", faultfs.SyncDir, 0, (*tamis.DB).Flush},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := faultfs.NewDisk()
				var countdown atomic.Int64
				db := open(t, storeDir, tamis.Options{FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
					if op.Kind == tc.kind && strings.HasSuffix(op.Name, tc.suffix) && countdown.Add(-1) == 0 {
						return errInjected
					}
					return nil
				})})
				survives := func(n int) {
					for seed := range uint64(10) {
						requireNumbered(t, open(t, storeDir, tamis.Options{FS: disk.PowerCut(newRand(seed, 0))}), n)
					}
				}
				putNumbered(t, db, 0, 100, tamis.Synced)
				putNumbered(t, db, 100, 200, tamis.Written)
				countdown.Store(tc.skip + 1)
				require.ErrorIs(t, tc.call(db), errInjected)
				require.ErrorIs(t, db.Sync(), errInjected, "a second sync proves nothing")
				require.True(t, db.Stats().WritesRefused)
				requireNumbered(t, db, 200)
				survives(100)

				time.Sleep(resumeTime)
				require.NoError(t, db.Sync())
				survives(200)
				require.Contains(t, db.Stats().LastError, errInjected.Error())
			})
		})
	}
}

func TestWriteIsInvisibleUntilItIsDurable(t *testing.T) {
	for durability, kind := range map[tamis.Durability]faultfs.Kind{tamis.Synced: faultfs.Sync, tamis.Written: faultfs.Write} {
		synctest.Test(t, func(t *testing.T) {
			var hold atomic.Bool
			release := make(chan struct{})
			db := open(t, storeDir, tamis.Options{FS: faultfs.Wrap(faultfs.NewDisk(), func(op faultfs.Op) error {
				if op.Kind == kind && hold.Load() {
					<-release
				}
				return nil
			})})
			putNumbered(t, db, 0, 1, tamis.Synced)
			hold.Store(true)
			var b tamis.Batch
			b.DeleteRange(tamis.Range{})
			b.Put([]byte("new"), nil)
			var writers sync.WaitGroup
			writers.Go(func() { assert.NoError(t, db.Apply(&b, durability)) })
			synctest.Wait()
			writers.Go(func() { assert.NoError(t, db.Put([]byte("later"), nil, tamis.Buffered)) })
			synctest.Wait()
			assert.NoError(t, verifyScan(db, "", directions[0], contents{string(numberedKey(0)): {value: string(numberedValue(0))}}))
			assert.NoError(t, verifyKey(db, "new", nil))
			close(release)
			writers.Wait()
			require.NoError(t, verifyScan(db, "", directions[0], contents{"new": {}, "later": {}}))
		})
	}
}
