package tamis_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// allowanceBytes is what a store may take beyond 1.3 times its live data, for its log.
const allowanceBytes = 64 << 10

// beat writes twice a second for a while, on both sides of the store's other keys.
func beat(t *testing.T, db *tamis.DB, d time.Duration) {
	const interval = 500 * time.Millisecond
	for n := range int(d / interval) {
		must(t, db.Put([]byte{"!~"[n%2]}, orderedKey(n)))
		time.Sleep(interval)
	}
}

func requireLittleDead(t *testing.T, db *tamis.DB, opts tamis.Options) {
	t.Helper()
	used, live := db.Stats().DiskBytes, freshBytes(t, db, opts)
	require.LessOrEqual(t, used, live*13/10+allowanceBytes)
}

func TestSpaceComesBackUnderAHeartbeat(t *testing.T) {
	t.Parallel()
	for _, c := range spaceCases() {
		for _, memtableBytes := range []int64{0, 128 << 10} {
			runSomeOnFakeClock(t, fmt.Sprintf("%s/memtable of %d", c.name, memtableBytes), func(t *testing.T) {
				opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: memtableBytes, Durability: tamis.Buffered}
				db := openStore(t, opts)
				c.write(t, db)
				if c.expires() {
					beat(t, db, spaceTTL)
				}
				beat(t, db, 15*time.Second)
				requireLittleDead(t, db, opts)
			})
		}
	}
}

func TestSpaceComesBackFromTheLog(t *testing.T) {
	t.Parallel()
	const writes, valueBytes = 5000, 1000
	for name, write := range map[string]func(db *tamis.DB, n int) error{
		"overwrites": func(db *tamis.DB, n int) error { return db.Put(orderedKey(n%100), noise(n, valueBytes)) },
		"expiry": func(db *tamis.DB, n int) error {
			return db.Put(orderedKey(n), noise(n, valueBytes), tamis.TTL(5*time.Second))
		},
		"deletes": func(db *tamis.DB, n int) error {
			if n%2 == 1 {
				return db.Delete(orderedKey(n - 1))
			}
			return db.Put(orderedKey(n), noise(n, valueBytes))
		},
		"range deletes": func(db *tamis.DB, n int) error {
			if n%100 == 99 {
				return db.DeleteRange(keysFromTo(0, n))
			}
			return db.Put(orderedKey(n), noise(n, valueBytes))
		},
	} {
		for way, wait := range map[string]func(*testing.T, *tamis.DB, time.Duration){
			"idle":      func(_ *testing.T, _ *tamis.DB, d time.Duration) { time.Sleep(d) },
			"heartbeat": beat,
		} {
			for _, beside := range []int{0, 2000} {
				runSomeOnFakeClock(t, fmt.Sprintf("%s/%s/beside %d keys", name, way, beside), func(t *testing.T) {
					opts := tamis.Options{FS: vfs.NewMem(), Durability: tamis.Buffered}
					db := openStore(t, opts)
					putNumbered(t, db, beside, scatteredKey, valueBytes)
					require.NoError(t, db.Flush())
					for n := range writes {
						must(t, write(db, n))
					}
					wait(t, db, 15*time.Second)
					requireLittleDead(t, db, opts)
				})
			}
		}
	}
}

const (
	trickleKeys     = 20_000
	trickleInterval = 2 * time.Second
)

// trickles each make the nth write to a store of trickleKeys ordered keys, and touch no key twice.
func trickles(valueBytes int) map[string]func(db *tamis.DB, n int) error {
	at := func(n int) int { return n * 7919 % trickleKeys }
	return map[string]func(*tamis.DB, int) error{
		"deletes":       func(db *tamis.DB, n int) error { return db.Delete(orderedKey(at(n))) },
		"range deletes": func(db *tamis.DB, n int) error { return db.DeleteRange(keysFromTo(at(n), at(n)+1)) },
		"overwrites":    func(db *tamis.DB, n int) error { return db.Put(orderedKey(at(n)), noise(-n, valueBytes)) },
		"expiry": func(db *tamis.DB, n int) error {
			return db.Put(orderedKey(at(n)), noise(-n, valueBytes), tamis.TTL(time.Second))
		},
		"deletes of nothing": func(db *tamis.DB, n int) error { return db.Delete(append(orderedKey(at(n)), '+')) },
		"deletes in transactions": func(db *tamis.DB, n int) error {
			tx := db.Begin()
			defer tx.Rollback()
			if err := tx.Delete(orderedKey(at(n))); err != nil {
				return err
			}
			return tx.Commit()
		},
	}
}

func TestTricklePaysForNoRewrite(t *testing.T) {
	t.Parallel()
	const valueBytes = 100
	for name, write := range trickles(valueBytes) {
		for _, memtableBytes := range []int64{0, 128 << 10} {
			runSomeOnFakeClock(t, fmt.Sprintf("%s/memtable of %d", name, memtableBytes), func(t *testing.T) {
				disk := newMeter(0)
				opts := tamis.Options{FS: disk, MemtableBytes: memtableBytes}
				db := openStore(t, opts)
				putNumbered(t, db, trickleKeys, orderedKey, valueBytes)
				require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
				disk.reset()
				storeBytes := disk.read().tables
				writes := testkit.Scaled(int(time.Hour / 2 / trickleInterval))
				for n := range writes {
					must(t, write(db, n))
					time.Sleep(trickleInterval)
				}
				seen := disk.read()
				// That is 30 bytes for each that has changed.
				require.Less(t, seen.tablesWritten+seen.manifestWritten, storeBytes*int64(writes)/(trickleKeys/30))
				requireLittleDead(t, db, opts)
			})
		}
	}
}

// Here the trickle is the work of time alone.
func TestKeysThatExpireOneByOnePayForFewRewrites(t *testing.T) {
	t.Parallel()
	const keys, valueBytes = 2000, 800
	for _, memtableBytes := range []int64{0, 128 << 10} {
		runOnFakeClock(t, fmt.Sprint("memtable of ", memtableBytes), func(t *testing.T) {
			disk := newMeter(0)
			opts := tamis.Options{FS: disk, MemtableBytes: memtableBytes, Durability: tamis.Buffered}
			db := openStore(t, opts)
			for n := range keys {
				must(t, db.Put(scatteredKey(n), noise(n, valueBytes), tamis.TTL(time.Duration(n+1)*trickleInterval)))
			}
			for range 10 {
				time.Sleep(keys / 10 * trickleInterval)
				requireLittleDead(t, db, opts)
			}
			require.Less(t, disk.read().tablesWritten, int64(10*keys*valueBytes))
		})
	}
}

func TestSpaceKeepsUpWithALongTrickle(t *testing.T) {
	t.Parallel()
	const valueBytes, interval = 100, 25 * time.Millisecond
	for name, write := range trickles(valueBytes) {
		runSomeOnFakeClock(t, name, func(t *testing.T) {
			disk := newMeter(0)
			opts := tamis.Options{FS: disk, Durability: tamis.Buffered}
			db := openStore(t, opts)
			putNumbered(t, db, trickleKeys, orderedKey, valueBytes)
			require.NoError(t, db.Flush())
			disk.reset()
			storeBytes := disk.read().tables
			for n := range trickleKeys / 2 {
				must(t, write(db, n))
				if n%10 == 0 {
					time.Sleep(10 * interval)
				}
				if n%2000 == 1999 {
					requireLittleDead(t, db, opts)
				}
			}
			require.Less(t, disk.read().tablesWritten, 8*storeBytes)
		})
	}
}

// To know what the memtable hides, the store samples the tables.
func TestTrickleReadsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const valueBytes, seconds, readsPerSecond = 100, 60, 40
		fs := countedTables()
		db := openStore(t, tamis.Options{FS: fs, Durability: tamis.Buffered})
		putNumbered(t, db, trickleKeys, orderedKey, valueBytes)
		require.NoError(t, db.Flush())
		write := trickles(valueBytes)["deletes"]
		for n := range 1000 { // so that it reaches into every block
			must(t, write(db, n))
		}
		reads := readsDuring(fs, func() { beat(t, db, seconds*time.Second) })
		require.Less(t, reads, seconds*readsPerSecond)

		time.Sleep(10 * time.Second)
		require.Zero(t, readsDuring(fs, func() { time.Sleep(time.Hour) }), "an idle store reads nothing")
	})
}

// Readers come and go, and each sees some of what has died since.
func TestTricklePaysForNoRewriteBesideSnapshots(t *testing.T) {
	t.Parallel()
	const valueBytes, writes, kept = 100, 200, 10
	for name, write := range trickles(valueBytes) {
		runSomeOnFakeClock(t, name, func(t *testing.T) {
			disk := newMeter(0)
			db := openStore(t, tamis.Options{FS: disk, Durability: tamis.Buffered})
			putNumbered(t, db, trickleKeys, orderedKey, valueBytes)
			require.NoError(t, db.Flush())
			first := db.Snapshot()
			require.NoError(t, db.DeleteRange(keysFromTo(0, trickleKeys/2)))
			time.Sleep(time.Minute)
			disk.reset()
			storeBytes := disk.read().tables
			var snapshots []*tamis.Snapshot
			for n := range writes {
				snapshots = append(snapshots, db.Snapshot())
				if n >= kept {
					require.NoError(t, snapshots[n-kept].Close())
				}
				must(t, write(db, n))
				time.Sleep(trickleInterval)
			}
			require.Less(t, disk.read().tablesWritten, storeBytes/10)

			require.NoError(t, first.Close())
			time.Sleep(10 * time.Second)
			require.Less(t, disk.read().tables, storeBytes*6/10, "the others do not see the dropped half")
		})
	}
}

func TestABurstIsTidiedUpOnce(t *testing.T) {
	for name, settle := range map[string]func(*tamis.DB) error{
		"WaitIdle": func(db *tamis.DB) error { return db.WaitIdle(context.Background()) },
		"unasked": func(*tamis.DB) error {
			time.Sleep(time.Minute)
			return nil
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			const keys, valueBytes = 7000, 100
			opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 256 << 10}
			db := openStore(t, opts)
			putNumbered(t, db, keys, scatteredKey, valueBytes)
			require.NoError(t, settle(db))

			db = reopenStore(t, db, opts)
			require.NoError(t, settle(db))
			require.Zero(t, db.Stats().Writes.Compactions.Bytes, "the end of the burst was merged with the rest")
			require.Equal(t, 1, runsOf(db.Stats()))
			requireNumbered(t, db, keys, scatteredKey, valueBytes)
		})
	}
}
