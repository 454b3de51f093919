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
	scale       float64 // from the walker's bytes to those stored
	lead        float64 // what the block's bytes before its first entry were encoded to
	overhead    float64 // for each entry
}

// costsOf takes a parsed block, its content, and the payload that it was stored as. Zstd does
// not tell what each part of a block takes, so there the shares are those that Snappy would give.
func costsOf(b *block.Block, content []byte, stored payload) costs {
	c := costs{block: b, storedBytes: storedHeaderBytes + len(stored.bytes), compressed: stored.codec != rawCodec}
	if c.compressed {
		walked := stored.bytes
		if stored.codec != snappyCodec {
			walked = new(block.Encoder).Append(nil, content)
		}
		c.walker, c.scale = block.Walk(walked), float64(len(stored.bytes))/float64(len(walked))
	}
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
		return c.scale * c.walker.PackedBytes(c.block.Start(i))
	}
	return float64(c.block.Start(i))
}
