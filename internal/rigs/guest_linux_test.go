package rigs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func metric(name string) metrics.Value {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value
}

func heapAndStacks() uint64 {
	runtime.GC()
	return metric("/gc/heap/live:bytes").Uint64() + metric("/memory/classes/heap/stacks:bytes").Uint64()
}

func TestSmallStoresTakeLittleMemory(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector makes everything larger")
	}
	t.Parallel()
	inOwnProcess(t, func() {
		stores, top := depth(50, 200, 1000), t.TempDir()
		first := open(t, filepath.Join(top, "first"), tamis.Options{})
		putNumbered(t, first, 0, 1000, tamis.Buffered) // so that blocks have their usual size
		for i := range stores {
			require.NoError(t, first.Checkpoint(filepath.Join(top, fmt.Sprint(i))))
		}
		before := heapAndStacks()
		for i := range stores {
			requireNumbered(t, open(t, filepath.Join(top, fmt.Sprint(i)), tamis.Options{}), 1)
		}
		each := (heapAndStacks() - before) / uint64(stores)
		t.Logf("%d stores, each read once, take %d KiB each", stores, each>>10)
		require.Less(t, each, uint64(200<<10))
	})
}

// The runtime times one in eight of the goroutines that it starts or wakes.
func sampledWakeUps() (total uint64) {
	for _, count := range metric("/sched/latencies:seconds").Float64Histogram().Counts {
		total += count
	}
	return total
}

func TestAnIdleStoreDoesNotWake(t *testing.T) {
	t.Parallel()
	inOwnProcess(t, func() {
		synctest.Test(t, func(t *testing.T) {
			db := open(t, storeDir, tamis.Options{FS: vfs.NewMem(), MemtableBytes: 16 << 10})
			putNumbered(t, db, 0, 5000, tamis.Buffered)
			require.NoError(t, db.Delete(numberedKey(5000)))
			requireNumbered(t, db, 5000)
			time.Sleep(time.Minute)

			before := sampledWakeUps()
			time.Sleep(365 * 24 * time.Hour) // even an hourly timer would leave a thousand samples
			require.Less(t, sampledWakeUps()-before, uint64(100))
		})
	})
}

func TestNoMemoryStaysMarkedForHugePages(t *testing.T) {
	t.Parallel()
	inOwnProcess(t, func() {
		marked := func() int {
			maps, err := os.ReadFile("/proc/self/smaps")
			require.NoError(t, err)
			return len(regexp.MustCompile(`VmFlags:.* hg\b`).FindAll(maps, -1))
		}
		before := marked()
		db := open(t, storeDir, tamis.Options{FS: vfs.NewMem()})
		putNumbered(t, db, 0, 300_000, tamis.Buffered)
		require.NoError(t, db.Flush())
		requireNumbered(t, db, 300_000)
		require.NoError(t, db.Close())
		_, err := bloom.New(10_000_000, 0.01)
		require.NoError(t, err)
		require.Equal(t, before, marked())
	})
}
