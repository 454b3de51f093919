package cache_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/testkit"
)

const blockBytes = 4000

// sizes has blocks that share slabs, and smaller and larger ones.
var sizes = []int{blockBytes, 4096, 3000, blockBytes, 100, 9000}

// owner keeps even blocks in slots, and odd ones in a Sparse.
type owner struct {
	slots  []cache.Slot
	sparse cache.Sparse
}

func newOwner(blocks int) *owner { return &owner{slots: make([]cache.Slot, blocks)} }

func (o *owner) pin(n int) *cache.Frame {
	if n%2 == 0 {
		return o.slots[n].Pin()
	}
	return o.sparse.Pin(n)
}

func (o *owner) place(n int) cache.Place {
	if n%2 == 0 {
		return cache.Place{Slot: &o.slots[n]}
	}
	return cache.Place{Sparse: &o.sparse, Number: n}
}

// load returns block n pinned, as a reader would get it. All its bytes are n.
func load(c *cache.Cache, o *owner, n, size int, use cache.Use) *cache.Frame {
	f := o.pin(n)
	if f != nil {
		return f
	}
	f = c.Alloc(size, use, uint64(n))
	if f != nil {
		copy(f.Data, bytes.Repeat([]byte{byte(n)}, size))
		c.Publish(f, o.place(n))
	}
	return f
}

func touch(c *cache.Cache, o *owner, n int, use cache.Use) {
	if f := load(c, o, n, blockBytes, use); f != nil {
		f.Unpin()
	}
}

func cached(o *owner) (numbers []int) {
	for n := range o.slots {
		if f := o.pin(n); f != nil {
			numbers = append(numbers, n)
			f.Unpin()
		}
	}
	return numbers
}

// churn does random things to a cache while it holds a few frames, and checks
// that those keep their bytes. It calls after at each step.
func churn(t *testing.T, r *rand.Rand, c *cache.Cache, o *owner, steps int, after func() bool) {
	var pinned [6]struct {
		*cache.Frame
		n int
	}
	for range steps {
		n, held := r.IntN(len(o.slots)), &pinned[r.IntN(len(pinned))]
		if held.Frame != nil {
			if size := sizes[held.n%len(sizes)]; len(held.Data) != size || bytes.Count(held.Data, []byte{byte(held.n)}) != size {
				t.Errorf("a pinned frame does not hold block %d", held.n)
				return
			}
			held.Unpin()
		}
		held.Frame, held.n = load(c, o, n, sizes[n%len(sizes)], cache.Use(r.IntN(3))), n
		if r.IntN(100) == 0 {
			c.Drop(o.slots[n:])
		}
		if r.IntN(200) == 0 {
			c.DropSparse(&o.sparse)
		}
		if !after() {
			return
		}
	}
}

func TestStaysWithinItsLimit(t *testing.T) {
	for seed, most := range []int64{0, 5000, 50_000, 700_000} {
		r, limit, claim := testkit.Rand(seed), most, int64(0)
		c, o := cache.New(limit, most/2), newOwner(256)
		churn(t, r, c, o, 4000, func() bool {
			switch r.IntN(200) {
			case 0:
				limit = most/2 + r.Int64N(most/2+1)
				c.SetLimit(limit)
			case 1:
				c.Release(claim)
				claim = r.Int64N(most/2 + 1)
				require.True(t, c.Claim(claim))
				require.False(t, c.Claim(most/2-claim+1))
			}
			blocks, claimed := c.Usage()
			var reachable int64
			if r.IntN(50) == 0 {
				for _, n := range cached(o) {
					reachable += int64(sizes[n%len(sizes)])
				}
			}
			return assert.Equal(t, claim, claimed) && assert.LessOrEqual(t, blocks+claimed, limit) && assert.LessOrEqual(t, reachable, blocks)
		})
		c.SetLimit(0)
		blocks, _ := c.Usage()
		require.Zero(t, blocks)
		require.Empty(t, cached(o))
	}
}

func TestNeverReusesAPinnedFrame(t *testing.T) {
	const limit = 120_000
	c, o := cache.New(limit, 0), newOwner(48)
	var group sync.WaitGroup
	for seed := range 4 {
		group.Go(func() {
			r := testkit.Rand(seed)
			churn(t, r, c, o, 10_000, func() bool {
				if r.IntN(300) == 0 {
					c.SetLimit(limit - r.Int64N(limit/2))
				}
				blocks, _ := c.Usage()
				return assert.True(t, blocks <= limit, "over the limit")
			})
		})
	}
	group.Wait()
}

func TestRefusesABlockWhileAllArePinned(t *testing.T) {
	c, o := cache.New(10*blockBytes, 0), newOwner(11)
	first := load(c, o, 0, blockBytes, cache.Sought)
	for n := 1; n < 10; n++ {
		load(c, o, n, blockBytes, cache.Sought)
	}
	require.Nil(t, load(c, o, 10, blockBytes, cache.Sought))
	first.Unpin()
	require.NotNil(t, load(c, o, 10, blockBytes, cache.Sought))
	require.NotContains(t, cached(o), 0)
}

func TestAScanFillsFreeRoomButEvictsNothing(t *testing.T) {
	c, o := cache.New(20*blockBytes, 0), newOwner(100)
	for n := range o.slots {
		touch(c, o, n, cache.Passed)
	}
	kept := cached(o)
	require.InDelta(t, 20, len(kept), 3)
	require.Equal(t, len(kept)-1, kept[len(kept)-1], "the first blocks stay")
}

func TestAFullCacheMakesNoMoreSlabs(t *testing.T) {
	for limit := int64(1 << 20); limit < 1<<20+20_000; limit += 100 {
		c, o := cache.New(limit, 0), newOwner(1000)
		taken := 0
		for n := 1; n < len(o.slots); n += 2 {
			if f := load(c, o, n, blockBytes, cache.Passed); f != nil {
				f.Unpin()
				taken++
			}
		}
		require.Less(t, taken, int(limit/blockBytes), "limit %d", limit)
	}
}

func TestKeepsBlocksThatAreInUse(t *testing.T) {
	const hot = 5
	c, o := cache.New(50*blockBytes, 0), newOwner(2000)
	misses := 0
	for n := hot; n < len(o.slots); n++ {
		for h := range hot {
			if f := o.pin(h); f != nil {
				f.Unpin()
				continue
			}
			misses++
			touch(c, o, h, cache.Sought)
		}
		touch(c, o, n, cache.Sought)
	}
	require.Equal(t, hot, misses)
}

func TestABlockPushesOutPagesOnlyAtItsSecondMiss(t *testing.T) {
	const pages, hot = 100, 5000
	c, o := cache.New(pages*blockBytes, 0), newOwner(hot+1)
	for n := range pages {
		touch(c, o, n, cache.Page)
	}
	for n := pages; n < 1000; n++ {
		touch(c, o, n, cache.Sought)
	}
	strays := slices.DeleteFunc(cached(o), func(n int) bool { return n < pages })
	require.Less(t, len(strays), 10, "only the filter's false positives")
	touch(c, o, hot, cache.Sought)
	require.NotContains(t, cached(o), hot)
	touch(c, o, hot, cache.Sought)
	require.Contains(t, cached(o), hot)
}

func TestTheFirstToPublishWins(t *testing.T) {
	c, o := cache.New(1<<20, 0), newOwner(2)
	for n := range 2 {
		first, second := c.Alloc(blockBytes, cache.Page, 0), c.Alloc(blockBytes, cache.Page, 0)
		c.Publish(first, o.place(n))
		c.Publish(second, o.place(n))
		require.Same(t, first, o.pin(n))
	}
	c.Drop(o.slots)
	c.DropSparse(&o.sparse)
	require.Empty(t, cached(o))
}

// A large cache serves most misses from stashes, which a smaller limit must take back.
func TestLargeCacheUnderManyMisses(t *testing.T) {
	const limit = 24 << 20
	c := cache.New(limit, 0)
	var readers sync.WaitGroup
	for seed := range 4 {
		readers.Go(func() {
			r, o := testkit.Rand(seed), newOwner(20_000)
			for step := range testkit.Scaled(40_000) {
				n := 2 * r.IntN(len(o.slots)/2)
				f := load(c, o, n, blockBytes, cache.Sought)
				if !assert.NotNil(t, f) || !assert.Equal(t, blockBytes, bytes.Count(f.Data, []byte{byte(n)})) {
					return
				}
				f.Unpin()
				if step%3000 == 0 {
					c.SetLimit(limit/2 + r.Int64N(limit/2))
				}
			}
		})
	}
	readers.Wait()
	blocks, _ := c.Usage()
	require.InDelta(t, limit*3/4, blocks, limit*0.3)
	c.SetLimit(0)
	blocks, _ = c.Usage()
	require.Zero(t, blocks)
}
