package cpu

import "sync/atomic"

// A Counter is a sum to which many cores can add without sharing a cache line.
type Counter [Stripes]struct {
	part atomic.Int64
	_    [56]byte
}

// Part returns the one that the caller should add to.
func (c *Counter) Part() *atomic.Int64 { return &c[Stripe()].part }

// Sum reads the parts one after another.
func (c *Counter) Sum() (sum int64) {
	for i := range c {
		sum += c[i].part.Load()
	}
	return sum
}
