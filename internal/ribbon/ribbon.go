// Package ribbon is the layout of a Ribbon filter (Dillinger and Walzer, "Ribbon filter:
// practically smaller than Bloom and Xor", 2021). It takes about a third less memory
// than a Bloom filter of the same rate, and is built once, from all of its keys.
//
// A key stands for an equation: the XOR of some of 64 neighbouring slots is the key's
// fingerprint. The filter is a solution to all of them, so another key passes only by
// chance: one in two for each bit of a slot.
//
// A filter is cut into pages that stand alone, so that a lookup needs one of them.
// docs/formats.md gives their bytes, which never change.
package ribbon

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/lines"
)

// PageBytes is the size of each page but the last, which may have fewer lines.
const PageBytes = 4096

const (
	pageLines = PageBytes / lines.Bytes
	wordBytes = 8
	// A group is this many slots, stored as one word for each bit of a slot: a column.
	groupSlots = 64
	maxColumns = 32
	// edgeStarts more equations start at a page's first and last slot, which fewer would reach.
	edgeStarts = 16

	// The slots that a page gets at first, for each key and beside them. Fewer would seldom have a solution.
	slotsPerKey = 1.035
	spareSlots  = 4
	// usualSlotsPerKey allows for the pages that need another try.
	usualSlotsPerKey = 1.045
)

// BitGain is by how much one more bit a key lowers the logarithm of the rate.
const BitGain = math.Ln2 / usualSlotsPerKey

var le = binary.LittleEndian

// PageOf returns the number of the page that answers for a hash, in a filter of that many lines.
func PageOf(hash, lineCount uint64) int {
	return int(lines.Shape{Count: lineCount}.Line(hash) / pageLines)
}

// A Shape is how a page's words are shared among its groups. The page has as many
// groups as its keys need, and so a crowded one has fewer columns.
type Shape struct {
	groups  uint16
	columns uint16 // of a narrow group
	narrow  uint16 // how many groups are narrow. Those after them have one more column
}

// ShapeOf reads a page's first word, and reports whether that fits the page.
func ShapeOf(page []byte) (Shape, bool) {
	if len(page) < wordBytes || len(page) > PageBytes {
		return Shape{}, false
	}
	groups, words := le.Uint64(page), len(page)/wordBytes-1
	if groups == 0 || groups > uint64(words) {
		return Shape{}, false
	}
	return newShape(int(groups), words), true
}

func newShape(groups, words int) Shape {
	words = min(words, groups*maxColumns)
	return Shape{uint16(groups), uint16(words / groups), uint16(groups - words%groups)}
}

func (s Shape) slots() int { return int(s.groups) * groupSlots }

// group returns where a group's words start in the page, and their number.
func (s Shape) group(n int) (offset, columns int) {
	columns = int(s.columns)
	offset = (1 + n*columns + max(n-int(s.narrow), 0)) * wordBytes
	if n >= int(s.narrow) {
		columns++
	}
	return offset, columns
}

// An equation says that the XOR of the slots that row has a bit for, from start on, is the fingerprint.
type equation struct {
	row         uint64 // odd
	start       int
	fingerprint uint32
}

// equation depends on the number of groups, so that another try at a page has other equations.
func (s Shape) equation(hash uint64) equation {
	high, low := bits.Mul64(hash^uint64(s.groups)*0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	mixed := high ^ low
	lastStart := s.slots() - groupSlots
	start, _ := bits.Mul64(mixed, uint64(lastStart+1+2*edgeStarts))
	high, low = bits.Mul64(mixed, 0x8ebc6af09c88c6e3)
	return equation{
		row:         (high ^ low) | 1,
		start:       min(max(int(start)-edgeStarts, 0), lastStart),
		fingerprint: uint32(mixed * 0x589965cc75374cc3 >> 32),
	}
}

// Prefetch starts to load what MayContain will read first.
func (s Shape) Prefetch(page []byte, hash uint64) {
	offset, _ := s.group(s.equation(hash).start / groupSlots)
	cpu.Prefetch(&page[offset], 3)
}

// MayContain reports whether the page solves the equation of a hash.
func (s Shape) MayContain(page []byte, hash uint64) bool {
	e := s.equation(hash)
	offset, columns := s.group(e.start / groupSlots)
	shift := uint(e.start) % groupSlots
	first, second := page[offset:], page[offset:]
	if shift > 0 {
		second = first[columns*wordBytes:]
	}
	inFirst, inSecond := e.row<<shift, e.row>>(groupSlots-shift)
	var wrong uint32
	for c := range columns {
		slots := le.Uint64(first[c*wordBytes:])&inFirst ^ le.Uint64(second[c*wordBytes:])&inSecond
		wrong |= uint32(bits.OnesCount64(slots)) ^ e.fingerprint>>c
		// Four columns turn away 15 keys in 16, which a processor can predict. One would turn away half.
		if c%4 == 3 && wrong&1 != 0 {
			return false
		}
	}
	return wrong&1 == 0
}

// ExpectedRate returns the false-positive rate of a filter of that many lines and keys.
func ExpectedRate(lineCount, keys uint64) float64 {
	keysPerLine := float64(keys) / float64(lineCount)
	pageRate := func(ownLines float64) float64 {
		const rounding = groupSlots / 2
		groups := max((ownLines*keysPerLine*usualSlotsPerKey+spareSlots+rounding)/groupSlots, 1)
		columns := min((ownLines*lines.Bytes/wordBytes-1)/groups, maxColumns)
		narrow, wideShare := math.Modf(columns)
		return math.Exp2(-narrow) * (1 - wideShare/2)
	}
	lastLines := float64(lineCount % pageLines)
	lastShare := lastLines / float64(lineCount)
	return (1-lastShare)*pageRate(pageLines) + lastShare*pageRate(max(lastLines, 1))
}
