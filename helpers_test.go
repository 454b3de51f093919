package tamis_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const (
	storeDir    = "store"
	tableSuffix = ".sst"
	blobSuffix  = ".blob"
	logSuffix   = ".log"
	editsSuffix = ".edits"
)

// runOnFakeClock runs a subtest in which time passes only while all goroutines wait.
func runOnFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// runSomeOnFakeClock is for the cases of a large table. With -short, and under the race detector, it runs about one in five.
func runSomeOnFakeClock(t *testing.T, name string, test func(*testing.T)) {
	const oneIn = 5
	if testkit.Scaled(oneIn) == oneIn || xxhash.Sum64String(name)%oneIn == 0 {
		runOnFakeClock(t, name, test)
	}
}

// openStore opens storeDir until the test ends, in a new memory unless opts has a file system.
func openStore(t testing.TB, opts tamis.Options) *tamis.DB {
	t.Helper()
	if opts.FS == nil {
		opts.FS = vfs.NewMem()
	}
	return openStoreAt(t, storeDir, opts)
}

func openStoreAt(t testing.TB, dir string, opts tamis.Options) *tamis.DB {
	t.Helper()
	db, err := tamis.Open(dir, &opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func reopenStore(t testing.TB, db *tamis.DB, opts tamis.Options) *tamis.DB {
	t.Helper()
	require.NoError(t, db.Close())
	return openStore(t, opts)
}

// inEachPlace runs check on what write leaves in the memtable, in a table,
// in the last level, and after reopening.
func inEachPlace(t *testing.T, write, check func(*tamis.DB)) {
	opts := tamis.Options{FS: vfs.NewMem()}
	db := openStore(t, opts)
	write(db)
	check(db)
	require.NoError(t, db.Flush())
	check(db)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	check(db)
	check(reopenStore(t, db, opts))
}

// countedTables returns a file system in memory that counts the calls on tables.
func countedTables() *faultfs.Counter { return faultfs.Count(vfs.NewMem(), tableSuffix) }

func readsDuring(fs *faultfs.Counter, work func()) int {
	before := fs.Calls(faultfs.Read)
	work()
	return int(fs.Calls(faultfs.Read) - before)
}

func orderedKey(n int) []byte { return fmt.Appendf(nil, "%08d", n) }

func scatteredKey(n int) []byte { return fmt.Appendf(nil, "%016x", uint64(n)*0x9e3779b97f4a7c15) }

func keysFromTo(from, to int) tamis.Range {
	return tamis.Range{Start: orderedKey(from), End: orderedKey(to)}
}

// noise returns bytes that do not compress, and that follow from n.
func noise(n, size int) []byte {
	value, source := make([]byte, 0, size+8), rand.NewPCG(uint64(n), 1)
	for len(value) < size {
		value = binary.LittleEndian.AppendUint64(value, source.Uint64())
	}
	return value[:size]
}

// must is require.NoError for hot loops.
func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		require.NoError(t, err)
	}
}

// putNumbered puts key(i) with noise(i, valueBytes) for each i below n.
func putNumbered(t testing.TB, db *tamis.DB, n int, key func(int) []byte, valueBytes int) {
	t.Helper()
	for i := range n {
		must(t, db.Put(key(i), noise(i, valueBytes), tamis.Buffered))
	}
}

// requireNumbered reads back what putNumbered wrote.
func requireNumbered(t testing.TB, r tamis.Reader, n int, key func(int) []byte, valueBytes int) {
	t.Helper()
	for i := range n {
		value, err := r.Get(key(i))
		if err != nil || !bytes.Equal(value, noise(i, valueBytes)) {
			t.Fatalf("key %q gave %.20q and error %v", key(i), value, err)
		}
	}
}

// requireNoneOf looks up key(i) for each i below n.
func requireNoneOf(t testing.TB, r tamis.Reader, n int, key func(int) []byte) {
	t.Helper()
	for i := range n {
		has, err := r.Has(key(i))
		if has || err != nil {
			t.Fatalf("key %q gave %v and error %v", key(i), has, err)
		}
	}
}

// putPairs takes "key=value", or a key alone for the empty value.
func putPairs(t testing.TB, db *tamis.DB, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		require.NoError(t, db.Put([]byte(key), []byte(value)))
	}
}

// pairsOf returns entries in the form that putPairs takes.
func pairsOf(entries iter.Seq2[[]byte, []byte]) (pairs []string) {
	for key, value := range entries {
		pairs = append(pairs, strings.TrimSuffix(string(key)+"="+string(value), "="))
	}
	return pairs
}

func pairsIn(t testing.TB, r tamis.Reader, keys tamis.Range) []string {
	t.Helper()
	it := r.Iter(keys)
	pairs := pairsOf(it.All())
	require.NoError(t, it.Close())
	return pairs
}

func requirePairs(t testing.TB, r tamis.Reader, want ...string) {
	t.Helper()
	require.Equal(t, want, pairsIn(t, r, tamis.Range{}))
}

func countIn(t testing.TB, r tamis.Reader, keys tamis.Range) (count int) {
	it := r.Iter(keys)
	for it.Next() {
		count++
	}
	must(t, it.Close())
	return count
}

func between(start, end string) tamis.Range {
	return tamis.Range{Start: []byte(start), End: []byte(end)}
}

// bytesOnDisk sums up the files in storeDir whose names end in suffix.
func bytesOnDisk(t testing.TB, fs vfs.FS, suffix string) (total int64) {
	names, err := fs.List(storeDir)
	require.NoError(t, err)
	for _, name := range names {
		info, err := fs.Stat(filepath.Join(storeDir, name))
		if err == nil && strings.HasSuffix(name, suffix) {
			total += info.Size()
		}
	}
	return total
}

// dataOnDisk sums up the tables and blob files in storeDir.
func dataOnDisk(t testing.TB, fs vfs.FS) int64 {
	return bytesOnDisk(t, fs, tableSuffix) + bytesOnDisk(t, fs, blobSuffix)
}

// runsOf returns how many tables a lookup may have to ask.
func runsOf(stats tamis.Stats) int {
	runs := stats.Levels[0].Tables
	for _, level := range stats.Levels[1:] {
		runs += min(level.Tables, 1)
	}
	return runs
}

func errorOf[T any](_ T, err error) error { return err }

// unless returns err, or nil if that is the expected one.
func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// inParallel runs n workers to their ends, and requires that none failed.
func inParallel(t testing.TB, n int, work func(worker int) error) {
	t.Helper()
	failures := make([]error, n)
	var workers sync.WaitGroup
	for worker := range n {
		workers.Go(func() { failures[worker] = work(worker) })
	}
	workers.Wait()
	require.NoError(t, errors.Join(failures...))
}

// yielding returns a file system in memory that lets other goroutines run in each call, as a real one does.
func yielding() vfs.FS {
	return faultfs.Wrap(vfs.NewMem(), func(faultfs.Op) error {
		runtime.Gosched()
		return nil
	})
}
