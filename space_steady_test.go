package tamis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

const steadyValueBytes = 400

// A steadyLoad makes the nth write to a store. From n = keys on, the store holds about that many keys.
type steadyLoad func(db *tamis.DB, n, keys int) error

func putSteadily(db *tamis.DB, key []byte, n int, opts ...tamis.WriteOption) error {
	return db.Put(key, noise(n, steadyValueBytes), opts...)
}

// overwriting puts each key once, and then those that pick gives.
func overwriting(key func(int) []byte, pick func(n, keys int) int) steadyLoad {
	return func(db *tamis.DB, n, keys int) error {
		if n < keys {
			return putSteadily(db, key(n), n)
		}
		return putSteadily(db, key(pick(n, keys)), n)
	}
}

// replacing deletes the oldest key for each new one.
func replacing(key func(int) []byte) steadyLoad {
	return func(db *tamis.DB, n, keys int) error {
		if n >= keys {
			if err := db.Delete(key(n - keys)); err != nil {
				return err
			}
		}
		return putSteadily(db, key(n), n)
	}
}

// dropping fills that many queues in turn, and drops the oldest 20 keys of one by a range delete.
func dropping(queues int) steadyLoad {
	const dropped = 20
	return func(db *tamis.DB, n, keys int) error {
		queue, position := n%queues, n/queues
		key := func(position int) []byte { return fmt.Appendf(nil, "%03d/%08d", queue, position) }
		oldest := position - keys/queues
		if oldest > 0 && (oldest+queue)%dropped == 0 {
			if err := db.DeleteRange(tamis.Range{Start: key(0), End: key(oldest)}); err != nil {
				return err
			}
		}
		return putSteadily(db, key(position), n)
	}
}

// expiring gives each key the time that all take to write, at that interval.
func expiring(key func(int) []byte, interval time.Duration) steadyLoad {
	return func(db *tamis.DB, n, keys int) error {
		return putSteadily(db, key(n), n, tamis.TTL(time.Duration(keys)*interval))
	}
}

func steadyLoads(interval time.Duration) map[string]steadyLoad {
	anyKey := func(n, keys int) int { return testkit.Rand(n).IntN(keys) }
	loads := map[string]steadyLoad{
		"random overwrites":     overwriting(scatteredKey, anyKey),
		"overwrites in order":   overwriting(orderedKey, func(n, keys int) int { return n % keys }),
		"scattered hot tenth":   overwriting(scatteredKey, func(n, keys int) int { return anyKey(n, keys/10) }),
		"adjacent hot tenth":    overwriting(orderedKey, func(n, keys int) int { return anyKey(n, keys/10) }),
		"scattered deletes":     replacing(scatteredKey),
		"deletes in order":      replacing(orderedKey),
		"drops from one queue":  dropping(1),
		"drops from ten queues": dropping(10),
	}
	if interval > 0 { // or the live data would depend on how fast the store is
		loads["scattered expiry"] = expiring(scatteredKey, interval)
		loads["expiry in order"] = expiring(orderedKey, interval)
	}
	return loads
}

func TestTablesStayNearTheLiveDataUnderSteadyLoad(t *testing.T) {
	t.Parallel()
	const memtableBytes, rounds = 64 << 10, 4
	for _, size := range []struct {
		memtables int
		interval  time.Duration // with 0, the writer is far faster than the disk
	}{{10, 0}, {10, 2 * time.Millisecond}, {24, 0}} {
		for name, load := range steadyLoads(size.interval) {
			runSomeOnFakeClock(t, fmt.Sprintf("%d memtables/every %v/%s", size.memtables, size.interval, name), func(t *testing.T) {
				disk := newMeter(slowByteTime)
				opts := tamis.Options{FS: disk, MemtableBytes: memtableBytes, Durability: tamis.Buffered}
				db := openStore(t, opts)
				keys, start := size.memtables*memtableBytes/steadyValueBytes, time.Now()
				for n := range rounds * keys {
					if n == 2*keys { // the load is steady by now
						disk.reset()
					}
					must(t, load(db, n, keys))
					if n%16 == 0 {
						time.Sleep(time.Until(start.Add(time.Duration(n) * size.interval)))
					}
				}
				seen := disk.read()
				live := float64(freshBytes(t, db, opts))
				peak := float64(seen.peakTables) / live
				t.Logf("peak %.2f, amplification %.1f", peak, db.Stats().Writes.Amplification)
				require.LessOrEqual(t, peak, 1.7)

				time.Sleep(10 * time.Second)
				require.LessOrEqual(t, float64(disk.read().tables), 1.3*live, "once the load has ended")
			})
		}
	}
}
