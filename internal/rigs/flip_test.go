package rigs

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
)

// A specimen is a store to be damaged.
type specimen struct {
	disk          *faultfs.Disk
	want          contents
	memtableBytes int64
	// Damage to the last record of an unsealed log looks like a torn write, and
	// gives withoutLast. lastWrite is where that record lies.
	lastWrite   faultfs.Op
	withoutLast contents
}

// makeSpecimens returns a store with tables in several levels, range deletes and
// two logs: as a kill leaves it, and as a Close does that cannot flush.
func makeSpecimens(t *testing.T, rng *rand.Rand) (crashed, sealed specimen) {
	disk, release := faultfs.NewDisk(), make(chan struct{})
	var holdFlushes atomic.Bool
	var lastWrite atomic.Pointer[faultfs.Op]
	opts := randomOptions(rng)
	opts.MemtableBytes, opts.MemoryBytes, opts.LargeValueBytes = 32<<10, 1<<20, 90
	opts.FS = faultfs.Wrap(disk, func(op faultfs.Op) error {
		if op.Kind == faultfs.Create && strings.HasSuffix(op.Name, ".sst") && holdFlushes.Load() {
			<-release
			return errInjected
		}
		if op.Kind == faultfs.Write && strings.HasSuffix(op.Name, ".log") {
			lastWrite.CompareAndSwap(nil, &op)
		}
		return nil
	})
	db := open(t, storeDir, opts)
	var want contents
	commit := func(ops ...op) {
		s := step{kind: batchStep, ops: ops, durability: tamis.Synced}
		require.NoError(t, s.run(db, 0, nil))
		want = s.applyTo(want)
	}
	write := func(commits int) {
		for range commits {
			commit(newScript(shallow, rng.Uint64(), rng.IntN(lanes), "").ops(3)...)
		}
	}
	write(100)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	time.Sleep(11 * time.Second) // for the statistics file
	for range 2 {
		write(8)
		require.NoError(t, db.Flush())
	}
	holdFlushes.Store(true)
	commit(op{key: keyNames[0][laneKeys], put: &item{value: strings.Repeat("packed", packedBytes/6)}})
	for len(storeFiles(t, disk, ".log")) < 2 {
		write(1)
	}
	write(4)
	synctest.Wait() // until obsolete tables are deleted, since damage to those goes unnoticed
	crashed.withoutLast = want
	lastWrite.Store(nil)
	commit(op{key: keyNames[0][0], put: &item{value: "the last write"}})
	crashed.disk, crashed.want, crashed.lastWrite = disk.Kill(), want, *lastWrite.Load()

	close(release)
	require.ErrorIs(t, db.Close(), errInjected)
	crashed.memtableBytes = opts.MemtableBytes
	removeUnlandedFiles(t, crashed.disk)
	return crashed, specimen{disk: disk, want: want, memtableBytes: opts.MemtableBytes}
}

// removeUnlandedFiles removes what a held compaction has written so far. Nothing reads it, or sees damage to it.
func removeUnlandedFiles(t *testing.T, disk *faultfs.Disk) {
	dir := dirAt(disk, storeDir)
	m, names, err := dir.Read()
	require.NoError(t, err)
	for _, name := range names {
		if isData(name) && !slices.Contains(storedir.DataFiles(m), name) {
			require.NoError(t, disk.Remove(dir.Join(name)))
		}
	}
}

// bitFlipRound flips a bit in each byte of each file. The quick share takes
// a sample that is densest at the ends, where the small parts of a file are.
func bitFlipRound(t *testing.T, seed uint64) {
	rng := newRand(seed, 0)
	crashed, sealed := makeSpecimens(t, rng)
	flipped, refused := map[string]int{}, map[string]int{} // by kind of file
	for _, s := range []specimen{crashed, sealed} {
		for _, path := range storeFiles(t, s.disk, "") {
			if s.withoutLast == nil && !strings.HasSuffix(path, ".log") {
				continue // the same as in the other specimen
			}
			data := testkit.ReadFile(t, s.disk, path)
			used := len(bytes.TrimRight(data, "\x00"))
			for at := range data {
				stride := depth(300, 150, 1)
				if at < 50 || at > used-400 {
					stride = depth(16, 8, 1)
				}
				if at > used+8 {
					stride = 500 // a log's reserve
				}
				if rng.IntN(stride) == 0 {
					kind := strings.TrimLeft(filepath.Base(path), "0123456789")
					flipped[kind]++
					if opened := s.flip(t, path, data, at, rng); !opened {
						refused[kind]++
					}
				}
			}
		}
	}
	require.Subset(t, slices.Collect(maps.Keys(flipped)), []string{".sst", ".blob", ".log", ".edits", "MANIFEST", "STATS"})
	// All edits are vouched for, so only the record that does that, and the reserve, may be damaged unnoticed.
	require.Greater(t, refused[".edits"], flipped[".edits"]/2)
}

func (s specimen) flip(t *testing.T, path string, data []byte, at int, rng *rand.Rand) (opened bool) {
	disk, bit := s.disk.Kill(), rng.IntN(8)
	data[at] ^= 1 << bit
	testkit.WriteFile(t, disk, path, data)
	data[at] ^= 1 << bit
	totals.flips.Add(1)
	when := fmt.Sprintf("with bit %d of byte %d flipped in %s, of %d bytes", bit, at, path, len(data))

	want := s.want
	if w := s.lastWrite; path == w.Name && w.Offset <= int64(at) && int64(at) < w.Offset+int64(w.Length) {
		want = s.withoutLast
	}
	if rng.IntN(3) == 0 {
		requireRepair(t, disk.Kill(), path, want, when)
	}
	// With the least memory, filters and indexes are read page by page.
	memory := pick[int64](rng, 64<<10, 1<<20)
	var changes atomic.Int64
	db, err := tamis.Open(storeDir, &tamis.Options{
		MemoryBytes: memory, MemtableBytes: s.memtableBytes, ReadOnly: rng.IntN(2) == 0,
		Filter: tamis.FilterOptions{PrefixLen: 2}, Keyring: nextKeyring(allEncrypted),
		FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
			if changesDisk(op.Kind) && op.Kind != faultfs.Lock {
				changes.Add(1)
			}
			return nil
		}),
	})
	if err != nil {
		requireDamage(t, err, path, when)
		require.Zero(t, changes.Load(), "Open changed a store that it refused, %s", when)
		return false
	}
	defer db.Close()
	require.NotEqual(t, "MANIFEST", filepath.Base(path), "the store opened %s", when)

	rightOrDamage := func(err error) {
		if err != nil {
			require.True(t, isData(path), "%v, %s", err, when)
			requireDamage(t, err, path, when)
		}
	}
	readAll := func() {
		for _, way := range directions {
			rightOrDamage(verifyScan(db, "", way, want))
		}
		for lane := range keyNames {
			inLane := maps.Clone(want)
			maps.DeleteFunc(inLane, func(key string, _ item) bool { return !strings.HasPrefix(key, lanePrefix(lane)) })
			rightOrDamage(verifyScan(db, lanePrefix(lane), pick(rng, directions...), inLane))
			for _, key := range keysToGet(lane, inLane) {
				rightOrDamage(verifyKey(db, key, want))
			}
		}
	}
	readAll()
	err = db.Check(t.Context())
	if _, gone := disk.Stat(path); err != nil || gone == nil && changes.Load() == 0 && isData(path) {
		requireDamage(t, err, path, "Check "+when)
	}
	if changes.Load() > 0 { // a compaction must not pass the damage on under a new checksum
		rightOrDamage(db.Compact(t.Context(), tamis.Range{}))
		readAll()
	}
	return true
}

// requireRepair requires that a repair owns up to each key that it gets wrong.
func requireRepair(t *testing.T, disk *faultfs.Disk, path string, want contents, when string) {
	report, err := admin.Repair(t.Context(), dirAt(faultfs.Wrap(disk, forbidChanges), storeDir), repairedDir)
	require.NoError(t, err, "Repair %s", when)
	if strings.HasSuffix(path, ".sst") || path == manifestPath { // a blob file may be damaged in a dead value, which no repair reads
		require.Contains(t, strings.Join(report.Damage, "\n"), path+" at offset ", "Repair %s", when)
	}
	db, err := tamis.Open(repairedDir, keyed(tamis.Options{FS: disk, ReadOnly: true, MemoryBytes: mib}))
	require.NoError(t, err, "after Repair %s", when)
	defer db.Close()
	require.NoError(t, db.Check(t.Context()), "after Repair %s", when)
	found, err := scan(db, "", directions[0])
	require.NoError(t, err, "after Repair %s", when)
	require.NotEmpty(t, found, "after Repair %s", when)

	doubted := func(key string, _ item) bool {
		return slices.ContainsFunc(report.Doubtful, func(r admin.KeyRange) bool {
			return entry.Range{Start: r.Start, End: r.End}.Contains([]byte(key))
		})
	}
	want = maps.Clone(want)
	maps.DeleteFunc(want, doubted)
	maps.DeleteFunc(found, doubted)
	require.Empty(t, difference(want, found), "Repair doubts only %q, %s", report.Doubtful, when)
}
