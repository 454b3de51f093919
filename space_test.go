package tamis_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// A spaceCase fills a store, and then makes some of its keys dead.
type spaceCase struct {
	name       string
	valueBytes func(i int) int
	dies       func(i int) bool
	kill       func(db *tamis.DB, i int) error // nil: it is put with a TTL
}

const (
	spaceKeys = 8000
	spaceTTL  = time.Minute
)

func spaceCases() []spaceCase {
	even := func(int) int { return 200 }
	isLarge := func(i int) bool { return i%100 == 7 }
	skewed := func(i int) int {
		if isLarge(i) {
			return 20_000
		}
		return 20
	}
	tenths := func(n int) func(int) bool { return func(i int) bool { return i%10 < n } }
	remove := func(db *tamis.DB, i int) error { return db.Delete(orderedKey(i)) }
	removeRange := func(db *tamis.DB, i int) error { return db.DeleteRange(keysFromTo(i, i+1)) }
	return []spaceCase{
		{"delete three in ten", even, tenths(3), remove},
		{"delete nine in ten", even, tenths(9), remove},
		{"delete all", even, tenths(10), remove},
		{"delete the few large values", skewed, isLarge, remove},
		{"delete the large values among many small ones", skewed, func(i int) bool { return isLarge(i) || i%2 == 0 }, remove},
		{"overwrite the few large values", skewed, isLarge, func(db *tamis.DB, i int) error { return db.Put(orderedKey(i), nil) }},
		{"overwrite half", even, tenths(5), func(db *tamis.DB, i int) error { return db.Put(orderedKey(i), noise(-i, 200)) }},
		{"one range delete", even, func(i int) bool { return i == 100 }, func(db *tamis.DB, i int) error {
			return db.DeleteRange(keysFromTo(i, spaceKeys-500))
		}},
		{"range deletes of four keys", even, tenths(1), func(db *tamis.DB, i int) error { return db.DeleteRange(keysFromTo(i, i+4)) }},
		{"range deletes of the few large values", skewed, isLarge, removeRange},
		{"three in ten expire", even, tenths(3), nil},
		{"all expire", even, tenths(10), nil},
		{"the few large values expire", skewed, isLarge, nil},
		{"small values expire over large ones", skewed, isLarge, func(db *tamis.DB, i int) error {
			return db.Put(orderedKey(i), nil, tamis.TTL(spaceTTL))
		}},
	}
}

func (c spaceCase) expires() bool { return strings.Contains(c.name, "expire") }

func (c spaceCase) write(t *testing.T, db *tamis.DB) {
	scatter := func(i int) int { return i * 2903 % spaceKeys }
	for n := range spaceKeys {
		i, opts := scatter(n), []tamis.WriteOption(nil)
		if c.kill == nil && c.dies(i) {
			opts = append(opts, tamis.TTL(spaceTTL))
		}
		must(t, db.Put(orderedKey(i), noise(i, c.valueBytes(i)), opts...))
	}
	require.NoError(t, db.WaitIdle(t.Context()))
	for n := range spaceKeys {
		i := scatter(n)
		if c.kill != nil && c.dies(i) {
			must(t, c.kill(db, i))
		}
	}
}

// freshBytes returns what a new store of db's live data takes.
func freshBytes(t *testing.T, db *tamis.DB, opts tamis.Options) int64 {
	opts.FS = vfs.NewMem()
	fresh, it := openStore(t, opts), db.Iter(tamis.Range{})
	for key, value := range it.All() {
		must(t, fresh.Put(key, value))
	}
	require.NoError(t, it.Close())
	require.NoError(t, fresh.Close())
	return dataOnDisk(t, opts.FS)
}

func TestSpaceComesBackUnasked(t *testing.T) {
	t.Parallel()
	for n, c := range spaceCases() {
		for m, way := range []struct {
			name            string
			memtableBytes   int64
			largeValueBytes int
		}{
			{"WaitIdle", 128 << 10, -1}, {"time alone", 128 << 10, 0}, {"reopened", 512 << 10, 0}, {"one memtable", 0, -1},
			{"WaitIdle", 128 << 10, 100}, {"time alone", 0, 100},
		} {
			if testkit.Scaled(6) < 6 && m != n%6 {
				continue
			}
			runOnFakeClock(t, fmt.Sprintf("%s/%s/apart from %d", c.name, way.name, way.largeValueBytes), func(t *testing.T) {
				opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: way.memtableBytes, LargeValueBytes: way.largeValueBytes, Durability: tamis.Buffered}
				db := openStore(t, opts)
				c.write(t, db)
				if way.name == "reopened" {
					db = reopenStore(t, db, opts)
				}
				if way.name != "WaitIdle" {
					time.Sleep(spaceTTL + 10*time.Second)
					synctest.Wait()
				} else {
					if c.expires() {
						time.Sleep(spaceTTL)
					}
					require.NoError(t, db.WaitIdle(t.Context()))
				}
				settled, tables := db.Stats(), dataOnDisk(t, opts.FS)
				const emptyLog = 100
				limit := freshBytes(t, db, opts)*13/10 + emptyLog
				require.LessOrEqual(t, tables, limit)
				require.LessOrEqual(t, settled.DiskBytes, limit)

				time.Sleep(time.Minute)
				work := db.Stats().Writes.Compactions.Count
				time.Sleep(time.Minute)
				require.Equal(t, work, db.Stats().Writes.Compactions.Count, "a settled store does no work")
			})
		}
	}
}

func TestReadersHoldSpaceOnlyWhileOpen(t *testing.T) {
	for name, hold := range map[string]func(*testing.T, *tamis.DB, vfs.FS) (count func() int, release func() error){
		"snapshot": func(t *testing.T, db *tamis.DB, _ vfs.FS) (func() int, func() error) {
			s := db.Snapshot()
			return func() int { return countIn(t, s, tamis.Range{}) }, s.Close
		},
		"iterator": func(_ *testing.T, db *tamis.DB, _ vfs.FS) (func() int, func() error) {
			it := db.Iter(tamis.Range{})
			return func() int { return len(pairsOf(it.All())) }, it.Close
		},
		"read-only open": func(t *testing.T, _ *tamis.DB, fs vfs.FS) (func() int, func() error) {
			reader := openStore(t, tamis.Options{FS: fs, ReadOnly: true, MaxOpenFiles: 1})
			return func() int { return countIn(t, reader, tamis.Range{}) }, reader.Close
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			fs := vfs.NewMem()
			db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 64 << 10, MaxOpenFiles: 1, LargeValueBytes: 100})
			putNumbered(t, db, 4000, orderedKey, 100)
			putNumbered(t, db, 1000, orderedKey, 99) // these stay in the tables
			require.NoError(t, db.Flush())
			count, release := hold(t, db, fs)
			for i := range 2000 {
				must(t, db.Delete(orderedKey(i)))
			}
			require.NoError(t, db.DeleteRange(keysFromTo(2000, 4000)))
			time.Sleep(time.Minute)
			require.Equal(t, 4000, count())
			require.Greater(t, db.Stats().DiskBytes, int64(400_000))

			require.NoError(t, release())
			time.Sleep(10 * time.Second)
			require.Zero(t, dataOnDisk(t, fs))
			require.Zero(t, db.Stats().RangeDeletes)
		})
	}
}

func TestSizeLevelsOffUnderExpiringWrites(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]func(int) []byte{"ordered": orderedKey, "scattered": scatteredKey} {
		runOnFakeClock(t, name, func(t *testing.T) {
			const perSecond, lifetime, valueBytes = 500, 10, 200
			fs := vfs.NewMem()
			db := openStore(t, tamis.Options{FS: fs, MemtableBytes: 256 << 10, Durability: tamis.Buffered})
			start, peak := time.Now(), int64(0)
			for second := range 30 + testkit.Scaled(150) {
				for i := second * perSecond; i < (second+1)*perSecond; i++ {
					must(t, db.Put(key(i), noise(i, valueBytes), tamis.TTL(lifetime*time.Second)))
				}
				time.Sleep(time.Until(start.Add(time.Duration(second)*time.Second + 900*time.Millisecond)))
				require.Equal(t, min(second+1, lifetime)*perSecond, countIn(t, db, tamis.Range{}))
				gone := second - lifetime
				if gone >= 0 {
					requireNoneOf(t, db, perSecond/10, func(i int) []byte { return key(gone*perSecond + 10*i) })
				}
				peak = max(peak, dataOnDisk(t, fs))
				time.Sleep(100 * time.Millisecond)
			}
			require.Less(t, peak, int64(3*lifetime*perSecond*valueBytes))
		})
	}
}

func TestEstimateBytes(t *testing.T) {
	const keys, valueBytes = 20_000, 100
	fs := countedTables()
	opts := tamis.Options{FS: fs, MemtableBytes: 512 << 10}
	db := openStore(t, opts)
	estimate := func(r tamis.Range) int64 {
		size, err := db.EstimateBytes(r)
		require.NoError(t, err)
		return size
	}
	putPairs(t, db, "0=unflushed")
	require.Zero(t, estimate(tamis.Range{}))

	putNumbered(t, db, keys, func(i int) []byte { return orderedKey(i * 2903 % keys) }, valueBytes)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	db = reopenStore(t, db, opts)
	fs.Reset()
	whole := dataOnDisk(t, fs)
	require.Equal(t, whole, estimate(tamis.Range{}))
	for _, part := range [][2]int{{0, keys / 2}, {1234, 5678}, {19_000, 2 * keys}, {7000, 7001}} {
		share := float64(min(part[1], keys)-part[0]) / keys
		require.InDelta(t, share*float64(whole), estimate(keysFromTo(part[0], part[1])), 10<<10, "%v", part)
	}
	require.Zero(t, estimate(keysFromTo(9, 5)))
	require.Zero(t, estimate(tamis.Prefix([]byte("x"))))
	require.Less(t, fs.Bytes(faultfs.Read), whole/40, "indexes and filters, but no data")
}

func TestFailingManifestDoesNotFillTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, valueBytes = 1000, 100
		var failing atomic.Bool
		disk := faultfs.NewDisk()
		db := openStore(t, tamis.Options{FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
			if failing.Load() && (op.Kind == faultfs.Rename || op.Kind == faultfs.Write && strings.HasSuffix(op.Name, editsSuffix)) {
				return syscall.EIO
			}
			return nil
		})})
		putNumbered(t, db, keys, orderedKey, 0)
		require.NoError(t, db.Flush())
		putNumbered(t, db, keys, orderedKey, valueBytes)
		failing.Store(true)
		require.ErrorIs(t, db.Flush(), syscall.EIO)
		time.Sleep(30 * time.Second)
		require.Less(t, disk.Used(), int64(3*keys*valueBytes), "the log and one table")

		failing.Store(false)
		time.Sleep(5 * time.Second)
		require.NoError(t, db.WaitIdle(t.Context()))
		require.Equal(t, bytesOnDisk(t, disk, ""), disk.Used(), "a deleted file is still open")
		requireNumbered(t, db, keys, orderedKey, valueBytes)
	})
}

func TestFlushLeavesUnrelatedLargeValuesUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const values, valueBytes = 40, 64 << 10
		fs := countedTables()
		db := openStore(t, tamis.Options{FS: fs, LargeValueBytes: -1})
		putNumbered(t, db, values, func(i int) []byte { return orderedKey(2 * i) }, valueBytes)
		require.NoError(t, db.Flush())
		fs.Reset()
		require.NoError(t, db.Put(orderedKey(1), nil))
		require.NoError(t, db.Put(orderedKey(2*values-3), nil))
		require.NoError(t, db.Flush())
		require.Less(t, fs.Bytes(faultfs.Read), int64(3*valueBytes))
	})
}
