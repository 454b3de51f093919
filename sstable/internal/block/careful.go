package block

import (
	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/keys"
)

const (
	pieceBytes = 64
	mark       = "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"

	maxCarefulBytes = 64 << 10 // as far as a copy reaches
)

// careful has Snappy search a text that has a mark after each piece. Every mark
// is a match, which sets Snappy's step back to one byte. The copies that it finds
// are then carried over to the text itself.
type careful struct{ marked, found []byte }

// append appends elements that decode to src.
func (c *careful) append(dst, src []byte) []byte {
	c.marked = c.marked[:0]
	for i := 0; i < len(src); i += pieceBytes {
		c.marked = append(c.marked, src[i:min(i+pieceBytes, len(src))]...)
		c.marked = append(c.marked, mark...)
	}
	c.found = snappy.Encode(c.found[:cap(c.found)], c.marked)

	done := 0 // of src
	for stream, at := elementsOf(c.found), 0; len(stream) > 0; {
		e := firstElement(stream)
		start, end := max(unmarked(at), done), min(unmarked(at+e.decoded), len(src))
		distance := unmarked(at) - unmarked(at-e.distance)
		stream, at = stream[e.packed:], at+e.decoded
		if distance == 0 || start >= end {
			continue
		}
		start, end = repeatAround(src, start, distance, done)
		if end-start >= minCopyBytes {
			dst = appendLiteral(dst, src[done:start])
			dst = appendCopy(dst, distance, end-start)
			done = end
		}
	}
	return appendLiteral(dst, src[done:])
}

// unmarked turns a position in the marked text into one in the text itself.
func unmarked(at int) int {
	const stride = pieceBytes + len(mark)
	return at/stride*pieceBytes + min(at%stride, pieceBytes)
}

// repeatAround returns the longest stretch around a position, from floor on, that
// repeats the bytes at that distance before it.
func repeatAround(src []byte, at, distance, floor int) (start, end int) {
	start = at
	for start > max(floor, distance) && src[start-1] == src[start-1-distance] {
		start--
	}
	return start, at + keys.Shared(src[at:], src[at-distance:])
}
