package cache

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/cpu"
)

func TestMostMissesOfALargeCacheTakeNoSharedLock(t *testing.T) {
	const frames, misses = 8192, 1000
	c := New(frames*slabFrameBytes, 0)
	slots := make([]Slot, frames+misses)
	locked := 0
	for i := range slots {
		hand := c.hand
		f := c.Alloc(frameBytes, Sought, uint64(i))
		c.mu.Lock() // Publish would never return if it needed this
		c.Publish(f, Place{Slot: &slots[i]})
		c.mu.Unlock()
		f.Unpin()
		if c.hand != hand { // only a holder of the lock moves it
			locked++
		}
	}
	require.InDelta(t, misses/(1+c.stashFrames()), locked, cpu.Stripes, "each stash may be left part full")
	require.Less(t, locked, misses/4)

	require.Nil(t, c.Alloc(frameBytes, Passed, 0))
	c.mu.Lock()
	defer c.mu.Unlock()
	require.Nil(t, c.Alloc(frameBytes, Passed, 0), "nor does a scan past a full cache")
}

func TestDropMeetsAFrameThatWasEvictedWhileItWasFilled(t *testing.T) {
	for _, size := range []int{100, frameBytes} {
		c := New(1<<20, 0)
		slots := make([]Slot, 1)
		f := c.Alloc(size, Sought, 0)
		c.SetLimit(0)
		slots[0].frame.Store(f) // as far as Publish has come
		f.Unpin()
		c.Drop(slots)
		blocks, _ := c.Usage()
		require.Zero(t, blocks)
	}
}
