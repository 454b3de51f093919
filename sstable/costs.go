package sstable

import (
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// costs shares out the bytes of a stored data block among its entries. Each has
// those that it was encoded to, and an equal part of what precedes the first.
type costs struct {
	block       *block.Block
	storedBytes int
	compressed  bool
	walker      block.Walker
	lead        float64 // what the block's bytes before its first entry were encoded to
	overhead    float64 // for each entry
}

// costsOf takes a block that was stored in that many bytes, and its Snappy payload, if it has one.
func costsOf(b *block.Block, storedBytes int, packed []byte) costs {
	c := costs{block: b, storedBytes: storedBytes, compressed: packed != nil, walker: block.Walk(packed)}
	c.lead = c.encodedBefore(0)
	c.overhead = (storedHeaderBytes + c.lead) / float64(b.Len())
	return c
}

// before returns what the entries before i take. No call may have a lower i than the one before.
func (c *costs) before(i int) int64 {
	if i == c.block.Len() {
		return int64(c.storedBytes)
	}
	return int64(c.encodedBefore(i) - c.lead + c.overhead*float64(i))
}

func (c *costs) encodedBefore(i int) float64 {
	if c.compressed {
		return c.walker.PackedBytes(c.block.Start(i))
	}
	return float64(c.block.Start(i))
}
