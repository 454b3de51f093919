package rigs

import (
	"encoding/binary"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
)

// Writers of a hot key build on each other's unsynced writes. The power is cut before each sync of
// any file, and no count that a call has given out by then may be lost, whatever the call's way out.
func TestAPowerCutTakesBackNoCountThatWasGivenOut(t *testing.T) {
	t.Parallel()
	const writers = 12
	type cut struct {
		disk     *faultfs.Disk
		givenOut int64
	}
	var (
		mu       sync.Mutex
		cuts     []cut
		givenOut int64
		reruns   atomic.Int64
	)
	disk, rng, key, giveUp := faultfs.NewDisk(), newRand(1, 0), []byte("count"), errors.New("give up")
	db := open(t, storeDir, tamis.Options{MemtableBytes: 8 << 10, FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
		if op.Kind == faultfs.Sync {
			runtime.Gosched()
			mu.Lock()
			defer mu.Unlock()
			cuts = append(cuts, cut{disk.PowerCut(rng), givenOut})
		}
		return nil
	})})
	increment := func(way int) (count int64, err error) {
		if way == 0 {
			return db.Add(key, 1)
		}
		runs := 0
		err = db.Update(t.Context(), func(tx *tamis.Tx) (err error) {
			runs++
			count, err = tx.Add(key, 1)
			if way == 1 || runs == 1 {
				return err
			}
			reruns.Add(1)
			count-- // what it has read
			return errors.Join(err, giveUp)
		})
		if errors.Is(err, giveUp) {
			return count, nil
		}
		return count, err
	}
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			for range depth(100, 200, 1000) {
				count, err := increment(writer % 3)
				assert.NoError(t, err)
				mu.Lock()
				givenOut = max(givenOut, count)
				mu.Unlock()
			}
		})
	}
	running.Wait()
	require.NoError(t, db.Close())
	require.Positive(t, reruns.Load())

	for _, c := range cuts {
		if c.givenOut == 0 {
			continue
		}
		recovered, err := tamis.Open(storeDir, keyed(tamis.Options{FS: c.disk, ReadOnly: true}))
		require.NoError(t, err)
		value, err := recovered.Get(key)
		require.NoError(t, errors.Join(err, recovered.Close()))
		require.GreaterOrEqual(t, int64(binary.BigEndian.Uint64(value)), c.givenOut)
	}
}
