package block

import (
	"encoding/binary"
	"math/bits"
)

// A Snappy block is its decoded length, as a varint, and then elements. The low
// two bits of an element's first byte say what it is.
const (
	literalTag   = 0 // bytes as they are
	shortCopyTag = 1 // 4 to 11 earlier bytes, from under 2 KiB back
	copyTag      = 2 // up to 64, from under 64 KiB back
	farCopyTag   = 3

	shortLiteralBytes = 60 // a longer literal has its length in further bytes
	minCopyBytes      = 4
	maxCopyBytes      = 64
)

// An element is a literal or a copy.
type element struct {
	packed   int // bytes in the stream; 0 at its end, and if it is malformed
	decoded  int
	distance int // how far back a copy reaches; 0 for a literal
}

// elementsOf returns a Snappy block without its length.
func elementsOf(packed []byte) []byte {
	_, n := binary.Uvarint(packed)
	return packed[max(n, 0):]
}

func firstElement(stream []byte) element {
	if len(stream) < 2 {
		return element{}
	}
	head := int(stream[0] >> 2)
	switch tag := stream[0] & 3; {
	case tag == literalTag:
		return firstLiteral(stream)
	case tag == shortCopyTag:
		return element{2, minCopyBytes + head&7, head>>3<<8 | int(stream[1])}
	case tag == copyTag && len(stream) >= 3:
		return element{3, 1 + head, int(binary.LittleEndian.Uint16(stream[1:]))}
	case tag == farCopyTag && len(stream) >= 5:
		return element{5, 1 + head, int(binary.LittleEndian.Uint32(stream[1:]))}
	}
	return element{}
}

func firstLiteral(stream []byte) element {
	last, headerBytes := uint64(stream[0]>>2), 1
	if last >= shortLiteralBytes {
		headerBytes = min(2+int(last)-shortLiteralBytes, len(stream))
		last = 0
		for i, b := range stream[1:headerBytes] {
			last |= uint64(b) << (8 * i)
		}
	}
	if last >= uint64(len(stream)-headerBytes) {
		return element{}
	}
	return element{packed: headerBytes + int(last) + 1, decoded: int(last) + 1}
}

func appendLiteral(dst, literal []byte) []byte {
	last := len(literal) - 1
	switch {
	case last < 0:
		return dst
	case last < shortLiteralBytes:
		dst = append(dst, byte(last)<<2|literalTag)
	default:
		lengthBytes := (bits.Len(uint(last)) + 7) / 8
		dst = append(dst, byte(shortLiteralBytes-1+lengthBytes)<<2|literalTag)
		for i := range lengthBytes {
			dst = append(dst, byte(last>>(8*i)))
		}
	}
	return append(dst, literal...)
}

// appendCopy needs a distance under 64 KiB.
func appendCopy(dst []byte, distance, length int) []byte {
	for length > 0 {
		n := min(length, maxCopyBytes)
		if minCopyBytes <= n && n < minCopyBytes+8 && distance < 2<<10 {
			dst = append(dst, byte(distance>>8)<<5|byte(n-minCopyBytes)<<2|shortCopyTag, byte(distance))
		} else {
			dst = append(dst, byte(n-1)<<2|copyTag, byte(distance), byte(distance>>8))
		}
		length -= n
	}
	return dst
}
