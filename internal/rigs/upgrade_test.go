package rigs

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const releasedStores = "../release/testdata/v1"

// An upgrade is the first life of a store of format 1 under this release: Open,
// some synced writes with a compaction among them, and Close.
type upgrade struct {
	t        *testing.T
	rng      *rand.Rand
	opts     tamis.Options
	released *faultfs.Disk
	calls    []func(*tamis.DB) error // each may be repeated
	states   []contents              // states[n] is what the store holds after n calls

	begun, acknowledged atomic.Int64 // counts of calls
}

// An upgradeCrash is a disk that must hold one of the states from least to most.
type upgradeCrash struct {
	disk        *faultfs.Disk
	least, most int64
	when        string
}

func upgradeRound(t *testing.T, seed uint64) {
	for i, kind := range []string{"closed", "live"} {
		u := newUpgrade(t, kind, newRand(seed, uint64(i)))
		changes := u.crashBeforeEachChange()
		for n := range changes {
			u.failChange(n)
		}
	}
}

func newUpgrade(t *testing.T, kind string, rng *rand.Rand) *upgrade {
	u := &upgrade{t: t, rng: rng, opts: randomOptions(rng), released: loadStore(t, filepath.Join(releasedStores, kind))}
	u.opts.MustExist = true
	// Small memtables make many tables, and the work grows by the square of their number.
	u.opts.MemtableBytes = depth(32<<10, 32<<10, pick[int64](rng, u.opts.MemtableBytes, 16<<10, 32<<10))
	require.True(t, isFormat1(t, u.released))

	// Package release holds what is read here to the writes that made the store.
	db := u.openReadOnly(u.released, kind)
	old, err := scan(db, "", directions[0])
	require.NoError(t, err)
	require.NoError(t, db.Close())
	require.Greater(t, len(old), 2900)
	u.states = []contents{old}

	oldKeys := slices.Sorted(maps.Keys(old))
	u.addWrites(oldKeys)
	u.addCall(func(db *tamis.DB) error { return db.Compact(t.Context(), tamis.Range{}) }, func(contents) {})
	u.addWrites(oldKeys)
	return u
}

// loadStore returns a disk with a synced copy of dir.
func loadStore(t *testing.T, dir string) *faultfs.Disk {
	disk := faultfs.NewDisk()
	_, err := dirAt(disk, storeDir).Make()
	require.NoError(t, err)
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		testkit.WriteFile(t, disk, filepath.Join(storeDir, file.Name()), testkit.ReadFile(t, vfs.OS(), filepath.Join(dir, file.Name())))
	}
	require.NoError(t, disk.SyncDir(storeDir))
	return disk
}

func isFormat1(t *testing.T, disk vfs.FS) bool {
	m, err := dirAt(disk, storeDir).ReadManifest()
	require.NoError(t, err)
	return m.Format1
}

func (u *upgrade) addCall(call func(*tamis.DB) error, effect func(contents)) {
	next := maps.Clone(u.states[len(u.states)-1])
	effect(next)
	u.calls, u.states = append(u.calls, call), append(u.states, next)
}

// addWrites adds a put, a delete and a range delete among the old keys.
func (u *upgrade) addWrites(oldKeys []string) {
	put := pick(u.rng, oldKeys...) + pick(u.rng, "", "/new")
	value := testkit.Noise(u.rng, pick(u.rng, 10, 2000))
	u.addCall(func(db *tamis.DB) error { return db.Put([]byte(put), value) }, func(c contents) { c[put] = item{value: string(value)} })

	deleted := pick(u.rng, oldKeys...)
	u.addCall(func(db *tamis.DB) error { return db.Delete([]byte(deleted)) }, func(c contents) { delete(c, deleted) })

	first := u.rng.IntN(len(oldKeys) - 20)
	span := tamis.Range{Start: []byte(oldKeys[first]), End: []byte(oldKeys[first+20])}
	u.addCall(func(db *tamis.DB) error { return db.DeleteRange(span) }, func(c contents) {
		maps.DeleteFunc(c, func(key string, _ item) bool { return oldKeys[first] <= key && key < oldKeys[first+20] })
	})
}

// live passes Open and each call to try, and returns the error of Close.
func (u *upgrade) live(files vfs.FS, try func(call func() error)) error {
	u.begun.Store(0)
	u.acknowledged.Store(0)
	opts := u.opts
	opts.FS = files
	var db *tamis.DB
	try(func() (err error) {
		db, err = tamis.Open(storeDir, keyed(opts))
		return err
	})
	defer db.Close() // if the test fails
	for _, call := range u.calls {
		u.begun.Add(1)
		try(func() error { return call(db) })
		u.acknowledged.Add(1)
	}
	return db.Close()
}

// crashNow returns the disk as the death of the process would leave it, and as a power cut would.
func (u *upgrade) crashNow(disk *faultfs.Disk, rng *rand.Rand, when string) []upgradeCrash {
	least := u.acknowledged.Load()
	killedDisk, cutDisk := disk.Kill(), disk.PowerCut(rng)
	most := u.begun.Load()
	return []upgradeCrash{{killedDisk, least, most, "killed " + when}, {cutDisk, least, most, "power cut " + when}}
}

// crashBeforeEachChange returns how many changes to the disk there were.
func (u *upgrade) crashBeforeEachChange() (changes int64) {
	disk := u.released.Kill()
	var crashes []upgradeCrash
	var on atomic.Bool
	on.Store(true)
	files := watched(disk, &on, func(op faultfs.Op) {
		changes++
		crashes = append(crashes, u.crashNow(disk, u.rng, fmt.Sprintf("before change %d, %v of %s", changes, op.Kind, op.Name))...)
	})
	require.NoError(u.t, u.live(files, func(call func() error) { require.NoError(u.t, call()) }))
	crashes = append(crashes, u.crashNow(disk, u.rng, "after Close")...)

	inFormat1 := 0
	for _, c := range crashes {
		if isFormat1(u.t, c.disk) {
			inFormat1++
			require.Zero(u.t, c.most, "%s: a write was admitted under the old manifest", c.when)
		}
		u.verify(c)
	}
	require.Positive(u.t, inFormat1)
	return changes
}

// failChange fails the change to the disk that comes after n others. The call that meets the failure is repeated.
func (u *upgrade) failChange(n int64) {
	disk, when := u.released.Kill(), fmt.Sprint("after the failure of change ", n+1)
	var changes atomic.Int64
	files := faultfs.Wrap(disk, func(op faultfs.Op) error {
		if changesDisk(op.Kind) && changes.Add(1) == n+1 {
			totals.faults.Add(1)
			return errInjected
		}
		return nil
	})
	var crashes []upgradeCrash
	closeErr := u.live(files, func(call func() error) {
		if err := call(); err != nil {
			require.ErrorIs(u.t, err, errInjected, when)
			crashes = append(crashes, u.crashNow(disk, u.rng, when)...)
			time.Sleep(resumeTime)
			require.NoError(u.t, call(), when)
		}
	})
	if closeErr != nil {
		require.ErrorIs(u.t, closeErr, errInjected, when)
	}
	crashes = append(crashes, upgradeCrash{disk.PowerCut(u.rng), u.acknowledged.Load(), u.begun.Load(), "power cut at the end, " + when})
	for _, c := range crashes {
		u.verify(c)
	}
}

// verify opens a crashed store for writing, and then reads what a second power cut leaves of it.
func (u *upgrade) verify(c upgradeCrash) {
	opts := u.opts
	opts.FS = c.disk
	db, err := tamis.Open(storeDir, keyed(opts))
	require.NoError(u.t, err, c.when)
	defer db.Close() // if the test fails
	cutAgain := c.disk.PowerCut(u.rng)
	found, err := scan(db, "", directions[0])
	require.NoError(u.t, err, c.when)
	allowed := u.states[c.least : c.most+1]
	if !slices.ContainsFunc(allowed, func(want contents) bool { return maps.Equal(want, found) }) {
		require.FailNow(u.t, "the store is wrong", "%s:%s", c.when, difference(allowed[0], found))
	}
	require.NoError(u.t, db.Close(), c.when)

	require.False(u.t, isFormat1(u.t, cutAgain), c.when)
	reader := u.openReadOnly(cutAgain, c.when)
	defer reader.Close()
	require.NoError(u.t, verifyScan(reader, "", directions[1], found), c.when)
	require.NoError(u.t, reader.Check(u.t.Context()), c.when)
	totals.crashes.Add(1)
}

func (u *upgrade) openReadOnly(disk *faultfs.Disk, when string) *tamis.DB {
	db, err := tamis.Open(storeDir, keyed(tamis.Options{FS: faultfs.Wrap(disk, forbidChanges), MemoryBytes: 1 << 20, ReadOnly: true}))
	require.NoError(u.t, err, when)
	return db
}

func TestReadingFormat1ChangesNoFile(t *testing.T) {
	for _, kind := range []string{"closed", "live"} {
		disk := loadStore(t, filepath.Join(releasedStores, kind))
		before := allBytes(t, disk)
		db := open(t, storeDir, tamis.Options{FS: disk, ReadOnly: true})
		require.Greater(t, countKeys(t, db), 2900)
		require.NoError(t, db.Check(t.Context()))
		require.NoError(t, db.Checkpoint("checkpoint"))
		require.NoError(t, db.Close())
		require.Equal(t, before, allBytes(t, disk))
	}
}
