package rigs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const mib = 1 << 20

// A heapMeter finds the peak of the live heap, beyond what was live when it was made.
type heapMeter struct{ base int64 }

func newHeapMeter() heapMeter { return heapMeter{liveHeap()} }

func liveHeap() int64 {
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// peakDuring collects garbage every 20 ms while work runs, and once after it.
func (m heapMeter) peakDuring(work func()) (peak int64) {
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for running := true; running; {
			select {
			case <-done:
				running = false
			case <-time.After(20 * time.Millisecond):
			}
			// A collection counts as live all that is allocated while it runs, so a new peak must show twice.
			if live := liveHeap() - m.base; live > peak {
				peak = max(peak, min(live, liveHeap()-m.base))
			}
		}
	})
	defer sampler.Wait()
	defer close(done)
	work()
	return // the sampler sets peak
}

// peakResident describes the most memory that the process has had in RAM.
func peakResident() string {
	status, _ := os.ReadFile("/proc/self/status") // only Linux has it
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return "unknown"
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return fmt.Sprintf("%d MiB", kib>>10)
}

// A record has a key of 16 bytes in random order, and a value of 100 that compresses well.
type record struct {
	key   [16]byte
	value [100]byte
}

func (r *record) set(i int) {
	binary.BigEndian.PutUint64(r.key[8:], uint64(i))
	binary.BigEndian.PutUint64(r.key[:], xxhash.Sum64(r.key[8:]))
	copy(r.value[:], r.key[:])
}

func putRecords(db *tamis.DB, from, to int) error {
	var r record
	for i := from; i < to; i++ {
		r.set(i)
		if err := db.Put(r.key[:], r.value[:], tamis.Buffered); err != nil {
			return err
		}
	}
	return nil
}

// getRecords looks up every stride-th of the first n records.
func getRecords(db *tamis.DB, n, stride int) (err error) {
	var r record
	var value []byte
	for i := 0; i < n; i += stride {
		r.set(i)
		if value, err = db.AppendValue(value[:0], r.key[:]); err != nil || !bytes.Equal(value, r.value[:]) {
			return errors.Join(fmt.Errorf("record %d is wrong", i), err)
		}
	}
	return nil
}

func skipUnderRace(t *testing.T) {
	if testkit.Race {
		t.Skip("too slow under -race to outgrow a budget")
	}
}

func TestMemory(t *testing.T) {
	skipUnderRace(t)
	budgets, sizes := []int64{16, 64, 256}, []int{2_000_000, 20_000_000}
	if memoryKeys > 0 {
		sizes = []int{memoryKeys}
	} else if !soaking() {
		budgets, sizes = budgets[:1], []int{300_000}
	}
	for _, keys := range sizes {
		for _, budget := range budgets {
			t.Run(fmt.Sprintf("%dMiB-%dkeys", budget, keys), func(t *testing.T) {
				inOwnProcess(t, func() { measureMemory(t, budget*mib, keys) })
			})
		}
	}
}

func measureMemory(t *testing.T, budget int64, keys int) {
	dir, meter := t.TempDir(), newHeapMeter()
	db, err := tamis.Open(dir, keyed(tamis.Options{MemoryBytes: budget}))
	require.NoError(t, err)
	defer db.Close()
	stride, report := max(keys/1_000_000, 1), ""
	phase := func(name string, work func()) {
		share := float64(meter.peakDuring(work)) / float64(budget)
		assert.LessOrEqual(t, share, 1.25, "the live heap over MemoryBytes while %s", name)
		report += fmt.Sprintf(" %s %.2f,", name, share)
	}
	phase("writing", func() { require.NoError(t, putRecords(db, 0, keys*3/4)) })
	phase("writing and reading", func() {
		written := make(chan error, 1)
		go func() { written <- putRecords(db, keys*3/4, keys) }()
		require.NoError(t, getRecords(db, keys*3/4, 2*stride))
		require.GreaterOrEqual(t, countKeys(t, db), keys*3/4)
		require.NoError(t, <-written)
	})
	phase("reading", func() {
		require.NoError(t, getRecords(db, keys, stride))
		require.Equal(t, keys, countKeys(t, db))
	})
	phase("compacting", func() { require.NoError(t, db.Compact(t.Context(), tamis.Range{})) })
	phase("reading again", func() { require.NoError(t, getRecords(db, keys, 2*stride)) })
	tables := countTables(db)
	require.NoError(t, db.Close())
	t.Logf("peak live heap over MemoryBytes:%s peak resident %s", report, peakResident())

	var times []time.Duration
	for range 5 {
		files, start := faultfs.Count(vfs.OS(), ".sst"), time.Now()
		db := open(t, dir, tamis.Options{MemoryBytes: budget, FS: files})
		times = append(times, time.Since(start))
		require.Zero(t, files.Calls(faultfs.Open), "Open read tables")
		require.NoError(t, db.Close())
	}
	slices.Sort(times)
	t.Logf("Open after Close, with %d tables: median %v of %d", tables, times[len(times)/2].Round(10*time.Microsecond), len(times))
}

// A long scan beside a writer keeps up to two memtables alive after their flush.
// Here two iterators keep one each, which does not depend on timing.
func TestMemoryUnderOpenIterators(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		const budget, step = 16 * mib, 1000
		meter, keys := newHeapMeter(), 0
		db := open(t, t.TempDir(), tamis.Options{MemoryBytes: budget})
		write := func(n int) {
			require.NoError(t, putRecords(db, keys, keys+n))
			keys += n
		}
		write(200_000)
		for range 2 {
			require.NoError(t, db.Flush())
			for db.Stats().Memory.MemtableBytes < budget/4*9/10 {
				write(step)
			}
			it := db.Iter(tamis.Range{})
			defer it.Close()
			require.True(t, it.First())
		}
		require.NoError(t, db.Flush())
		require.Greater(t, db.Stats().Readers.MemtableBytes, int64(budget/3))
		share := float64(meter.peakDuring(func() {
			write(50_000)
			require.NoError(t, getRecords(db, keys, 5))
		})) / budget
		t.Logf("peak live heap over MemoryBytes: %.2f", share)
		require.LessOrEqual(t, share, 1.25)
	})
}

func TestMemoryOfManyIterators(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		const keys, iterators = 200_000, 5000
		dir := t.TempDir()
		db := open(t, dir, tamis.Options{})
		require.NoError(t, putRecords(db, 0, keys))
		require.NoError(t, db.Close())
		var uncached int64 = 12 << 10
		if allEncrypted {
			uncached += 4 << 10
		}
		for _, tc := range []struct{ budget, most int64 }{{256 * mib, 2 << 10}, {mib, uncached}} {
			meter := newHeapMeter()
			db := open(t, dir, tamis.Options{MemoryBytes: tc.budget})
			var r record
			var held []*tamis.Iterator
			for i := range iterators {
				r.set(i)
				held = append(held, db.Iter(tamis.Range{}))
				require.True(t, held[i].Seek(r.key[:]))
			}
			inBudget := db.Stats().Memory
			each := (liveHeap() - meter.base - inBudget.CacheBytes - inBudget.FilterAndIndexBytes) / iterators
			t.Logf("with a budget of %d MiB, an iterator takes %d bytes beside it", tc.budget/mib, each)
			require.LessOrEqual(t, each, tc.most)
			for _, it := range held {
				require.NoError(t, it.Close())
			}
			require.NoError(t, db.Close())
		}
	})
}

func TestMemoryOfAReaderBesideALargerWriter(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		const flushed, logged = 200_000, 100_000
		writerDir, dir := t.TempDir(), t.TempDir()
		writer := open(t, writerDir, tamis.Options{})
		require.NoError(t, putRecords(writer, 0, flushed))
		require.NoError(t, writer.Flush())
		require.NoError(t, putRecords(writer, flushed, flushed+logged))
		require.NoError(t, writer.Sync())
		// The reader gets a copy, since an open writer's upkeep would show in this process's heap.
		require.NoError(t, os.CopyFS(dir, os.DirFS(writerDir)))
		require.NoError(t, writer.Close())
		for _, budget := range []int64{4 * mib, 32 * mib} {
			runtime.GC() // a pool is emptied by two collections
			meter := newHeapMeter()
			reader := open(t, dir, tamis.Options{ReadOnly: true, MemoryBytes: budget})
			peak := meter.peakDuring(func() { require.NoError(t, getRecords(reader, flushed+logged, 3)) })
			memtables := reader.Stats().Memory.MemtableBytes
			t.Logf("live heap %d MiB, with a budget of %d and memtables of %d", peak/mib, budget/mib, memtables/mib)
			require.Greater(t, memtables, int64(16*mib), "the reader holds the log")
			require.LessOrEqual(t, peak, max(budget*5/4, memtables+budget/4), "the cache gives way to the writer's log")
			require.NoError(t, reader.Close())
		}
	})
}

// fewerIfEncrypted is for a number of tables, since each one's cipher doubles its cost.
func fewerIfEncrypted(n int) int {
	if allEncrypted {
		return n / 2
	}
	return n
}

// Tiny tables stand for a store of hundreds of times the budget.
func TestMemoryWithManyTables(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		const budget = 4 * mib
		keys := fewerIfEncrypted(150_000)
		dir, meter := t.TempDir(), newHeapMeter()
		db := open(t, dir, tamis.Options{MemoryBytes: budget})
		require.NoError(t, putRecords(db, 0, keys))
		require.NoError(t, db.Close())
		db = open(t, dir, tamis.Options{MemoryBytes: budget, MemtableBytes: 3 << 10, Compression: tamis.NoCompression})
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		require.Greater(t, countTables(db), fewerIfEncrypted(1000))
		share := float64(meter.peakDuring(func() { require.NoError(t, getRecords(db, keys, 3)) })) / budget
		t.Logf("peak live heap over MemoryBytes, with %d tables: %.2f", countTables(db), share)
		require.LessOrEqual(t, share, 1.25)
	})
}

// The largest memtables leave the cache nothing to give up for the tables.
func TestMemoryWithManyTablesAndLargeMemtables(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		const budget = 16 * mib
		keys := fewerIfEncrypted(390_000)
		dir, tiny := t.TempDir(), keyed(tamis.Options{MemtableBytes: 3 << 10, Compression: tamis.NoCompression})
		require.NoError(t, tamis.Load(t.Context(), dir, tiny, func(put func(key, value []byte, _ ...tamis.WriteOption) error) (err error) {
			var r record
			for i := 0; i < keys && err == nil; i++ {
				r.set(i)
				err = put(r.key[:], r.value[:])
			}
			return err
		}))
		// Each flush is held, as it writes the manifest, until the writer has stopped
		// too: both memtables are then full, and no garbage counts as live.
		var written, peak atomic.Int64
		meter := newHeapMeter()
		heldFlushes := faultfs.Wrap(vfs.OS(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Write && strings.HasSuffix(op.Name, ".edits") {
				for before := int64(0); before != written.Load(); time.Sleep(100 * time.Millisecond) {
					before = written.Load()
				}
				peak.Store(max(peak.Load(), min(liveHeap(), liveHeap())-meter.base))
			}
			return nil
		})
		db := open(t, dir, tamis.Options{FS: heldFlushes, MemoryBytes: budget, MemtableBytes: budget / 2})
		require.NoError(t, getRecords(db, keys, 7))
		var r record
		for i := range 200_000 {
			r.set(i)
			copy(r.key[:], "\xff\xff\xff\xff") // past the tables, so that no compaction merges them
			require.NoError(t, db.Put(r.key[:], r.value[:], tamis.Buffered))
			written.Add(1)
		}
		share := float64(peak.Load()) / budget
		require.Greater(t, share, 0.75, "no flush was measured beside a full memtable")
		require.Greater(t, countTables(db), fewerIfEncrypted(3500))
		t.Logf("peak live heap over MemoryBytes, with %d tables: %.2f", countTables(db), share)
		require.LessOrEqual(t, share, 1.25)
	})
}

func TestMemoryWithLargeValues(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		// One copy for the log and two for a flush, beside a compaction that reads one and writes two.
		const budget, valueBytes, copies = 128 * mib, 30 * mib, 6
		values, keys := depth(2, 4, 40), depth(10_000, 100_000, 5_000_000)
		dir, value := t.TempDir(), make([]byte, valueBytes)
		fill := func(n int) {
			rng := newRand(uint64(n), 0)
			for at := 0; at < len(value); at += 8 {
				binary.LittleEndian.PutUint64(value[at:], rng.Uint64())
			}
		}
		largeKey := func(n int) []byte { // they lie among the small ones
			var r record
			r.set(keys + n)
			return r.key[:]
		}
		peak := newHeapMeter().peakDuring(func() {
			db, err := tamis.Open(dir, keyed(tamis.Options{MemoryBytes: budget}))
			require.NoError(t, err)
			for n := range values {
				fill(n)
				require.NoError(t, db.Put(largeKey(n), value, tamis.Written))
				require.NoError(t, putRecords(db, n*keys/values, (n+1)*keys/values))
			}
			require.NoError(t, db.Close())

			db = open(t, dir, tamis.Options{MemoryBytes: budget})
			require.NoError(t, getRecords(db, keys, 1))
			for n := range values {
				fill(n)
				got, err := db.Get(largeKey(n))
				require.NoError(t, err)
				require.True(t, bytes.Equal(value, got), "value %d is wrong", n)
			}
			require.Equal(t, keys+values, countKeys(t, db))
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
			require.NoError(t, db.Close())
		})
		t.Logf("peak live heap %d MiB with a budget of %d, peak resident %s", peak/mib, budget/mib, peakResident())
		require.LessOrEqual(t, peak, int64(budget+copies*valueBytes))

		files := faultfs.Count(vfs.OS(), "")
		open(t, dir, tamis.Options{MemoryBytes: budget, FS: files})
		require.Less(t, files.Bytes(faultfs.Read), int64(mib), "Open loaded values")
	})
}

func TestMemoryWithLargeValuesAndZstd(t *testing.T) {
	skipUnderRace(t)
	inOwnProcess(t, func() {
		const budget, keys = 24 * mib, 12_000
		text := testkit.Prose(testkit.Rand(1), mib)
		value := func(i int) []byte { return text[i*7919%(mib/2):][:1000+i%2*8000] }
		meter := newHeapMeter()
		db := open(t, t.TempDir(), tamis.Options{MemoryBytes: budget, Compression: tamis.Zstd, Durability: tamis.Buffered})
		peak := meter.peakDuring(func() {
			for i := range 2 * keys {
				require.NoError(t, db.Put(numberedKey(i*7%keys), value(i)))
				_, err := db.Get(numberedKey(i / 2 * 7 % keys))
				require.NoError(t, err)
			}
			require.Equal(t, keys, countKeys(t, db))
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		})
		t.Logf("the live heap over MemoryBytes: %.2f", float64(peak)/budget)
		require.LessOrEqual(t, peak, int64(budget*5/4))
	})
}
