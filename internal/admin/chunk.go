package admin

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
)

const (
	// sortBytes is what sorting takes for each entry: two items.
	sortBytes = 32
	// insertionItems is how many items are not worth a radix pass.
	insertionItems = 24
	// maxRounds is how many stretches of eight key bytes the radix sort looks at.
	maxRounds = 4
	// prefetchItems is how far a sorted walk looks ahead, since it jumps about in memory.
	prefetchItems = 12
)

// A chunk is the puts that are sorted together in memory.
type chunk struct {
	data  []byte // encoded, in the order of arrival
	count int
	// A put's number is this, plus its offset in data.
	firstSeq uint64

	maxData, maxCount int
	items, scratch    []item
}

// An item stands for a put while it is sorted.
type item struct {
	abbr       uint64
	start, end uint32 // in data
}

// newChunk returns a chunk that takes at most that much memory, unless one entry needs more.
func newChunk(memory int64) *chunk {
	return &chunk{firstSeq: 1, maxData: int(memory - memory/4), maxCount: int(memory / 4 / sortBytes)}
}

// sibling returns an empty chunk like c, which will probably be filled too.
func (c *chunk) sibling() *chunk {
	return &chunk{data: cpu.Alloc[byte](c.maxData)[:0], maxData: c.maxData, maxCount: c.maxCount}
}

// endSeq returns the number of the next put.
func (c *chunk) endSeq() uint64 { return c.firstSeq + uint64(len(c.data)) }

func (c *chunk) reset() {
	c.data, c.count = c.data[:0], 0
	if cap(c.data) > c.maxData {
		c.data = nil
	}
}

func (c *chunk) hasRoom(op *batch.Op) bool {
	return c.count == 0 || c.count < c.maxCount && len(c.data)+op.Size() <= c.maxData
}

func (c *chunk) add(op *batch.Op) {
	if need := len(c.data) + op.Size(); need > cap(c.data) {
		size := c.maxData
		for size/16 >= need { // in few steps, of which the last is by far the largest
			size /= 16
		}
		c.data = append(cpu.Alloc[byte](max(size, need))[:0], c.data...)
	}
	c.data = op.Append(c.data)
	c.count++
}

func (c *chunk) key(it item) []byte {
	op, _, _ := batch.Next(c.data[it.start:it.end])
	return op.Key
}

// sort orders the items by key, and equal keys newest first.
func (c *chunk) sort() {
	if cap(c.items) < c.count {
		c.items, c.scratch = cpu.Alloc[item](c.count), cpu.Alloc[item](c.count)
	}
	c.items = c.items[:c.count]
	rest := c.data
	for i := range c.items {
		var op batch.Op
		start := len(c.data) - len(rest)
		op, rest, _ = batch.Next(rest)
		c.items[i] = item{keys.Abbreviate(op.Key), uint32(start), uint32(len(c.data) - len(rest))}
	}
	c.radixSort(c.items, 1)
}

// radixSort deals the items out by the first eight bits in which their abbreviations differ.
func (c *chunk) radixSort(items []item, round int) {
	if len(items) <= insertionItems {
		c.insertionSort(items)
		return
	}
	var differing uint64
	for i := range items {
		differing |= items[i].abbr ^ items[0].abbr
	}
	if differing == 0 {
		c.sortTies(items, round)
		return
	}
	shift := max(bits.Len64(differing)-8, 0)
	var ends [256]uint32
	for i := range items {
		ends[byte(items[i].abbr>>shift)]++
	}
	var sum uint32
	for digit, count := range ends {
		ends[digit], sum = sum, sum+count
	}
	for _, it := range items {
		end := &ends[byte(it.abbr>>shift)]
		c.scratch[*end] = it
		*end++
	}
	copy(items, c.scratch)
	var start uint32
	for _, end := range ends {
		if end-start > 1 {
			c.radixSort(items[start:end], round)
		}
		start = end
	}
}

// sortTies abbreviates anew, past all that the keys share.
func (c *chunk) sortTies(items []item, round int) {
	if round == maxRounds {
		slices.SortFunc(items, c.compare)
		return
	}
	prefix := c.key(items[0])
	for _, it := range items {
		prefix = prefix[:keys.Shared(prefix, c.key(it))]
	}
	for i, it := range items {
		items[i].abbr = keys.Abbreviate(c.key(it)[len(prefix):])
	}
	c.radixSort(items, round+1)
}

func (c *chunk) insertionSort(items []item) {
	for i := 1; i < len(items); i++ {
		it, j := items[i], i
		for ; j > 0 && (it.abbr < items[j-1].abbr || it.abbr == items[j-1].abbr && c.compare(it, items[j-1]) < 0); j-- {
			items[j] = items[j-1]
		}
		items[j] = it
	}
}

func (c *chunk) compare(a, b item) int {
	return cmp.Or(bytes.Compare(c.key(a), c.key(b)), cmp.Compare(b.start, a.start))
}

// marks samples a sorted chunk.
func (c *chunk) marks() (marks []mark) {
	step := len(c.items)/maxMarks + 1
	for i := 0; i < len(c.items); i += step {
		marks = append(marks, mark{key: markKey(c.key(c.items[i])), bytes: int64(len(c.data)) * int64(step) / int64(len(c.items))})
	}
	return marks
}

// stream yields the puts of a sorted chunk from a key on, but for those that a later range delete covers. All get endSeq.
func (c *chunk) stream(from []byte, deletes tombstone.Set) entry.Stream {
	first := sort.Search(len(c.items), func(i int) bool { return bytes.Compare(c.key(c.items[i]), from) >= 0 })
	s := &chunkStream{data: c.data, items: c.items[first:], firstSeq: c.firstSeq, deletedBelow: deletedBelow(deletes)}
	s.entry.Seq = c.endSeq()
	return s
}

type chunkStream struct {
	data         []byte
	items        []item
	firstSeq     uint64
	deletedBelow func(key []byte) uint64 // or nil
	entry        entry.Entry
}

func (s *chunkStream) Next() *entry.Entry {
	for len(s.items) > 0 {
		if len(s.items) > prefetchItems {
			cpu.Prefetch(&s.data[s.items[prefetchItems].start], 3)
		}
		start := s.items[0].start
		s.items = s.items[1:]
		op, _, _ := batch.Next(s.data[start:])
		if s.deletedBelow == nil || s.firstSeq+uint64(start) >= s.deletedBelow(op.Key) {
			s.entry.Key, s.entry.Value, s.entry.Expiry = op.Key, op.Value, int64(op.Expiry)
			return &s.entry
		}
	}
	return nil
}

func (s *chunkStream) Err() error { return nil }
