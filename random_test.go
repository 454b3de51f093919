package tamis_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random tests")
	seedCount = flag.Uint64("seeds", 0, "how many seeds each random test runs; 0 is a quick few")
	stepCount = flag.Int("steps", 1500, "the operations for each seed of TestRandomOperations")
)

// TestRandomOperations holds the store to a plain sorted map. For a soak:
//
//	go test -run TestRandomOperations -timeout 0 . -seed 1000 -seeds 10000
//
// A seed fixes the operations, but not when background work runs between them.
func TestRandomOperations(t *testing.T) {
	seeds := *seedCount
	if seeds == 0 {
		seeds = uint64(testkit.Scaled(32))
	}
	for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { runSeed(t, seed) })
		})
	}
}

// trial is one seed's store, with the model of it and of all that is open on it.
type trial struct {
	*generator
	t       *testing.T
	fs      vfs.FS
	dir     string
	db      *tamis.DB
	data    sortedMap
	readers []*modelledReader
	cursors []*modelledIterator
	history []string

	queueHead, queueTail int
	copies               int
}

// modelledReader is a snapshot, a transaction or another open store.
type modelledReader struct {
	tamis.Reader
	name  string
	data  sortedMap
	since int64 // when it judges expiry; 0 for at each read
	close func() error
	tx    *txModel
}

type modelledIterator struct {
	*tamis.Iterator
	cursorModel
	name     string
	bounds   span
	owner    *modelledReader
	keysOnly bool
}

func (r *modelledReader) now() int64 {
	if r.since != 0 {
		return r.since
	}
	return time.Now().UnixNano()
}

func runSeed(t *testing.T, seed uint64) {
	r := &trial{generator: newGenerator(seed), t: t, dir: "store"}
	r.fs = oneOf[vfs.FS](r.Rand, vfs.NewMem(), faultfs.NewDisk(), newColdDisk(vfs.NewMem()))
	defer func() {
		if t.Failed() {
			t.Logf("repeat with -seed %d -seeds 1 -steps %d; the last operations were:", seed, *stepCount)
			for _, line := range r.history[max(0, len(r.history)-30):] {
				t.Log(line)
			}
		}
	}()
	r.db = r.open(r.dir, false)
	defer r.closeAll()

	if r.keys == largeStoreKeys {
		r.grow()
	}
	var deck []func()
	for _, op := range []struct {
		weight int
		run    func()
	}{
		{200, r.writeOne}, {40, r.writeBatch}, {15, r.putIfAbsent}, {10, r.useQueue}, {5, r.update},
		{15, r.add}, {25, r.useBucket}, {4, r.page}, {3, r.drainQueueInTx},
		{80, r.get}, {15, r.getMany}, {10, r.explain}, {20, r.openIterator}, {60, r.moveIterator}, {4, r.scan},
		{6, r.openSnapshot}, {12, r.begin}, {25, r.writeInTx}, {12, r.commit}, {6, r.closeReader}, {1, r.openReadOnly},
		{6, r.sleep}, {6, synctest.Wait}, {2, r.flush}, {1, r.compact}, {1, r.waitIdle}, {1, r.reopen},
		{1, func() { oneOf(r.Rand, r.check, r.checkpoint, r.backUpAndRestore, r.load)() }},
	} {
		// Each seed leaves some operations out, and has more of others.
		deck = append(deck, slices.Repeat([]func(){op.run}, op.weight*oneOf(r.Rand, 0, 1, 1, 1, 1, 3))...)
	}
	for range *stepCount {
		oneOf(r.Rand, deck...)()
	}
	for _, reader := range append(r.readers, r.store()) {
		r.compareAll(reader)
	}
	r.reopen()
	r.check()
	stats := r.db.Stats().Readers
	require.Zero(t, stats.Snapshots+stats.Iterators)
}

func (r *trial) note(format string, args ...any) {
	r.history = append(r.history, fmt.Sprintf(format, args...))
}

func (r *trial) ok(err error) {
	if err != nil {
		r.t.Helper()
		require.NoError(r.t, err)
	}
}

func (r *trial) open(dir string, readOnly bool) *tamis.DB {
	opts := r.options()
	r.note("Open %s, read-only %v, %+v", dir, readOnly, opts)
	opts.FS, opts.ReadOnly = r.fs, readOnly
	db, err := tamis.Open(dir, &opts)
	r.ok(err)
	return db
}

func (r *trial) closeAll() {
	for _, c := range r.cursors {
		_ = c.Close() // each move has checked Err
	}
	err := r.db.Close()
	for _, reader := range r.readers {
		err = errors.Join(err, reader.close())
	}
	r.cursors, r.readers = nil, nil
	r.ok(err)
	require.Empty(r.t, r.db.Stats().LastError)
}

// reopen closes the store or, where the file system can, cuts its power.
func (r *trial) reopen() {
	if disk, ok := r.fs.(*faultfs.Disk); ok && r.percent(50) {
		r.note("Sync and cut the power")
		r.ok(r.db.Sync())
		r.fs = disk.PowerCutKeeping(nil, float64(r.IntN(2)))
	}
	r.closeAll()
	r.db = r.open(r.dir, false)
	r.compareAll(r.store())
}
