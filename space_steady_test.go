package tamis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/testkit"
)

// A steadyStore takes values of one size.
type steadyStore struct {
	*tamis.DB
	valueBytes int
	largeOneIn int // above 0, so many keys share one with a large value, which is as long as all of theirs
}

// A steadyLoad makes the nth write to a store. From n = keys on, the store holds about that many keys.
type steadyLoad func(db steadyStore, n, keys int) error

func putSteadily(db steadyStore, key []byte, n int, opts ...tamis.WriteOption) error {
	size := db.valueBytes
	if db.largeOneIn > 0 {
		size /= 2
		if bloom.Hash(key)%uint64(db.largeOneIn) == 0 {
			size *= db.largeOneIn
		}
	}
	return db.Put(key, noise(n, size), opts...)
}

// overwriting puts each key once, and then those that pick gives.
func overwriting(key func(int) []byte, pick func(n, keys int) int) steadyLoad {
	return func(db steadyStore, n, keys int) error {
		if n < keys {
			return putSteadily(db, key(n), n)
		}
		return putSteadily(db, key(pick(n, keys)), n)
	}
}

// replacing deletes the oldest key for each new one.
func replacing(key func(int) []byte) steadyLoad {
	return func(db steadyStore, n, keys int) error {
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
	return func(db steadyStore, n, keys int) error {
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
	return func(db steadyStore, n, keys int) error {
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

func TestFilesStayNearTheLiveDataUnderSteadyLoad(t *testing.T) {
	t.Parallel()
	const rounds = 4
	for _, size := range []struct {
		memtables                                              int
		interval                                               time.Duration // with 0, the writer is far faster than the disk
		memtableBytes, valueBytes, largeValueBytes, largeOneIn int
	}{
		{10, 0, 64 << 10, 400, 0, 0}, {10, 2 * time.Millisecond, 64 << 10, 400, 0, 0}, {24, 0, 64 << 10, 400, 0, 0},
		// In blob files: by default, and with tables that are a tenth of the store, or half of it.
		{10, 0, 256 << 10, 4 << 10, 0, 0}, {20, 8 * time.Millisecond, 256 << 10, 4 << 10, 0, 0},
		{12, 0, 64 << 10, 400, 100, 0}, {16, 0, 64 << 10, 400, 1000, 5},
	} {
		for name, load := range steadyLoads(size.interval) {
			runSomeOnFakeClock(t, fmt.Sprintf("%v/%s", size, name), func(t *testing.T) {
				disk := newMeter(slowByteTime)
				opts := tamis.Options{FS: disk, MemtableBytes: int64(size.memtableBytes), LargeValueBytes: size.largeValueBytes, Durability: tamis.Buffered}
				db := openStore(t, opts)
				keys, start := size.memtables*size.memtableBytes/size.valueBytes, time.Now()
				for n := range rounds * keys {
					if n == 2*keys { // the load is steady by now
						disk.reset()
					}
					must(t, load(steadyStore{db, size.valueBytes, size.largeOneIn}, n, keys))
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
