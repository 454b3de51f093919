package block

import (
	"encoding/binary"
	"slices"

	"github.com/golang/snappy"
)

const (
	// The first blocks are trials, and then one in so many. Beside a careful search, a trial is cheap.
	firstTrials     = 4
	quickInterval   = 512
	carefulInterval = 32

	// At the end of a longer literal, Snappy's step was three bytes or more.
	longLiteralBytes = 64
)

// An Encoder compresses the blocks of one table. The zero value is ready.
//
// Snappy's encoder steps one byte further for each 32 that it has passed without
// a match, and finds a repeat only if it happens to step on both ends. So after
// a hundred bytes that do not compress, it may miss every repeat in the block.
// An Encoder keeps such bytes from it, or breaks them up. What it writes is an
// ordinary Snappy block.
//
// A careful search takes several times as long as a quick one, and few kinds of
// data gain by it. So some blocks are trials of both, and decide for those after
// them. A miss is a matter of luck, so a block that comes out larger than the
// trials did is one too, unless the last such trial gained nothing.
type Encoder struct {
	blocks    int
	calmUntil int // before this block, a large one is no trial
	// What the entries of the trials took. The later ones weigh more.
	rawBytes, quickBytes, carefulBytes int

	careful careful
}

// Append appends a block from [Builder.Finish], compressed.
func (e *Encoder) Append(dst, data []byte) []byte {
	var b Block
	b.Parse(data)
	return e.appendParts(dst, data[:headerBytes+3*b.Len()], b.prefix, b.entries)
}

// appendParts appends a Snappy block that decodes to slots, prefix and entries in a row.
// The slots do not compress. Each of the others is searched from its own start.
func (e *Encoder) appendParts(dst, slots, prefix, entries []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(slots)+len(prefix)+len(entries)))
	dst = appendLiteral(dst, slots)
	dst = appendQuick(dst, prefix)
	if len(entries) > maxCarefulBytes {
		return appendQuick(dst, entries)
	}
	carefulPays := pays(e.quickBytes, e.carefulBytes)
	due := e.blocks < firstTrials || e.blocks%quickInterval == 0 || carefulPays && e.blocks%carefulInterval == 0
	e.blocks++
	if carefulPays && !due {
		return e.careful.append(dst, entries)
	}
	start := len(dst)
	dst = appendQuick(dst, entries)
	quickBytes := len(dst) - start
	if !due && !e.surprising(len(entries), quickBytes) {
		return dst
	}
	dst = e.tryCareful(dst, start, entries)
	carefulBytes := len(dst) - start
	if !due && !pays(quickBytes, carefulBytes) {
		e.calmUntil = e.blocks + quickInterval
	}
	e.rawBytes += len(entries) - e.rawBytes/4
	e.quickBytes += quickBytes - e.quickBytes/4
	e.carefulBytes += carefulBytes - e.carefulBytes/4
	return dst
}

// pays reports whether the careful search saves enough for its time.
func pays(quickBytes, carefulBytes int) bool { return carefulBytes < quickBytes-quickBytes/40 }

// surprising reports whether a block took a sixteenth more than the trials would have it.
func (e *Encoder) surprising(rawBytes, quickBytes int) bool {
	return e.blocks >= e.calmUntil && 16*int64(quickBytes)*int64(e.rawBytes) > 17*int64(e.quickBytes)*int64(rawBytes)
}

// tryCareful replaces dst[start:], the quick encoding of entries, with the careful one if that is shorter.
func (e *Encoder) tryCareful(dst []byte, start int, entries []byte) []byte {
	end := len(dst)
	if !skippedMuch(dst[start:]) {
		return dst
	}
	dst = e.careful.append(dst, entries)
	if len(dst)-end >= end-start {
		return dst[:end]
	}
	return slices.Delete(dst, start, end)
}

// skippedMuch reports whether long literals are over a quarter of a stream.
func skippedMuch(stream []byte) bool {
	long := 0
	for rest, e := stream, firstElement(stream); e.packed > 0; e = firstElement(rest) {
		if e.packed > longLiteralBytes {
			long += e.packed
		}
		rest = rest[e.packed:]
	}
	return long > len(stream)/4
}

// appendQuick appends the elements that Snappy makes of src. Snappy puts the length
// before them. To save moving them, that goes over the end of dst, which must be
// as long and is then restored.
func appendQuick(dst, src []byte) []byte {
	var covered [binary.MaxVarintLen64]byte
	lengthBytes := binary.PutUvarint(covered[:], uint64(len(src)))
	start := len(dst) - lengthBytes
	copy(covered[:], dst[start:])
	dst = slices.Grow(dst, snappy.MaxEncodedLen(len(src)))
	packed := snappy.Encode(dst[start:cap(dst)], src)
	copy(packed, covered[:lengthBytes])
	return dst[:start+len(packed)]
}
