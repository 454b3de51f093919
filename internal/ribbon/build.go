package ribbon

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tamisdb/tamis/internal/lines"
)

// passes is how often Build goes over the hashes. Each sorts a share of them by page, in memory of its own.
const passes = 4

// BuildBytes is the memory that Build takes for each hash.
const BuildBytes = wordBytes / passes

// Build fills filter, which is whole lines of zeros, so that it holds all the hashes. They may
// repeat. It reports false if some page has too many for its size, and leaves zeros then.
func Build(filter []byte, hashes [][]uint64) bool {
	lineCount := uint64(len(filter) / lines.Bytes)
	counts := make([]int, (len(filter)+PageBytes-1)/PageBytes)
	for _, chunk := range hashes {
		for _, hash := range chunk {
			counts[PageOf(hash, lineCount)]++
		}
	}
	var s solver
	var sorted []uint64
	pagesPerPass := (len(counts) + passes - 1) / passes
	for first := 0; first < len(counts); first += pagesPerPass {
		ownCounts := counts[first:min(first+pagesPerPass, len(counts))]
		sorted = sortByPage(sorted, hashes, lineCount, first, ownCounts)
		rest := sorted
		for i, count := range ownCounts {
			page := filter[(first+i)*PageBytes:]
			if !s.solve(page[:min(len(page), PageBytes)], rest[:count]) {
				clear(filter)
				return false
			}
			rest = rest[count:]
		}
	}
	return true
}

// sortByPage returns the hashes of some pages from the first on, which have those counts. It reuses room.
func sortByPage(room []uint64, hashes [][]uint64, lineCount uint64, first int, counts []int) []uint64 {
	// The other pages' hashes all go to one last place, since a branch around them could not be predicted.
	next := make([]int, len(counts)+1)
	for i, count := range counts {
		next[i+1] = next[i] + count
	}
	total := next[len(counts)]
	sorted := slices.Grow(room[:0], total+1)[:total+1]
	for _, chunk := range hashes {
		for _, hash := range chunk {
			page := min(uint(PageOf(hash, lineCount)-first), uint(len(counts)))
			at := min(next[page], total)
			sorted[at], next[page] = hash, at+1
		}
	}
	return sorted[:total]
}

// A solver holds a page's equations so that each starts at a slot of its own.
type solver struct {
	rows         []uint64 // 0: none starts there
	fingerprints []uint32
}

// solve fills a page with the fewest groups that it finds a solution for.
func (s *solver) solve(page []byte, hashes []uint64) bool {
	words := len(page)/wordBytes - 1
	fewest := int(math.Ceil((float64(len(hashes))*slotsPerKey + spareSlots) / groupSlots))
	for groups := fewest; groups <= words; groups++ {
		shape := newShape(groups, words)
		if s.eliminate(shape, hashes) {
			s.substitute(shape, page)
			return true
		}
	}
	return false
}

// eliminate is Gauss's elimination, one equation at a time. It reports false at a contradiction.
func (s *solver) eliminate(shape Shape, hashes []uint64) bool {
	rows := slices.Grow(s.rows[:0], shape.slots())[:shape.slots()]
	fingerprints := slices.Grow(s.fingerprints[:0], len(rows))[:len(rows)]
	s.rows, s.fingerprints = rows, fingerprints
	clear(rows)
	clear(fingerprints)
	for _, hash := range hashes {
		e := shape.equation(hash)
		for rows[e.start] != 0 {
			e.row ^= rows[e.start]
			e.fingerprint ^= fingerprints[e.start]
			if e.row == 0 {
				break
			}
			skip := bits.TrailingZeros64(e.row)
			e.row >>= skip
			e.start += skip
		}
		switch {
		case e.row != 0:
			rows[e.start], fingerprints[e.start] = e.row, e.fingerprint
		case e.fingerprint != 0:
			return false
		}
	}
	return true
}

// substitute works out the slots from the last to the first, and writes them to the page.
func (s *solver) substitute(shape Shape, page []byte) {
	le.PutUint64(page, uint64(shape.groups))
	var room [maxColumns]uint64 // each column's bits, from the last slot that was worked out on
	for group := int(shape.groups) - 1; group >= 0; group-- {
		offset, count := shape.group(group)
		columns := room[:count]
		for slot := (group+1)*groupSlots - 1; slot >= group*groupSlots; slot-- {
			row, fingerprint := s.rows[slot], uint64(s.fingerprints[slot])
			for c, later := range columns {
				later <<= 1
				columns[c] = later | (uint64(bits.OnesCount64(later&row))^fingerprint)&1
				fingerprint >>= 1
			}
		}
		for c, column := range columns {
			le.PutUint64(page[offset+c*wordBytes:], column)
		}
	}
}
