package rigs

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
)

// The other rigs' logs are short and often synced, so few of their records go through a mapping.
func TestCrashesAmongMappedWrites(t *testing.T) {
	t.Parallel()
	type image struct {
		disk *faultfs.Disk
		kept int // keys that it must have
	}
	var mu sync.Mutex
	var images []image
	var written, synced, stores int
	disk, rng := faultfs.NewDisk(), newRand(1, 0)
	db := open(t, storeDir, tamis.Options{MemtableBytes: 64 << 10, FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if changesDisk(op.Kind) && rng.IntN(depth(40, 10, 1)) == 0 {
			images = append(images, image{disk.Kill(), written}, image{disk.PowerCutKeeping(rng, rng.Float64()), synced})
		}
		if !op.Mapped {
			return nil
		}
		stores++
		if rng.IntN(100) == 0 {
			return errInjected // it lands in part, and a write has to mend that
		}
		return nil
	})})
	for n := range 1000 {
		durability := tamis.Written
		if n%170 == 169 {
			durability = tamis.Synced
		}
		require.NoError(t, db.Put(numberedKey(n), numberedValue(n), durability))
		mu.Lock()
		written = n + 1
		if durability == tamis.Synced {
			synced = written
		}
		mu.Unlock()
	}
	require.NoError(t, db.Close())
	require.Greater(t, stores, 1000)
	for _, crashed := range images {
		recovered := open(t, storeDir, tamis.Options{FS: crashed.disk})
		keys := countKeys(t, recovered)
		require.GreaterOrEqual(t, keys, crashed.kept)
		requireNumbered(t, recovered, keys)
		require.NoError(t, recovered.Close())
	}
	totals.crashes.Add(int64(len(images)))
}
