// Package wal owns the bytes of one write-ahead log file. It sees only bytes:
// what a record means, and which logs are live, is the caller's business.
//
// Each record says how far the log had been synced when it was written. That
// tells a torn tail, which nobody was promised, from damage to what was
// acknowledged. docs/formats.md gives the layout.
package wal

import (
	"encoding/binary"

	"github.com/tamisdb/tamis/internal/codec"
)

// FrameBytes is the room that a record needs before its payload.
const FrameBytes = 20

const (
	headerBodyBytes = 24
	headerBytes     = codec.EnvelopeBytes + headerBodyBytes

	// packedBit in a frame's length says that the payload is in Snappy's block format.
	packedBit = 1 << 31
	// Only payloads between these sizes are packed: a smaller one saves no page,
	// and a larger one would need a large buffer.
	minPackedBytes = 16 << 10
	maxPackedBytes = 512 << 10
)

var (
	le       = binary.LittleEndian
	envelope = codec.Envelope{Magic: "TamisLog", Version: 1, What: "log header"}
)

// Header is what a log says of itself.
type Header struct {
	// Salt goes into every checksum, so that bytes of another log never pass
	// for a record. It must not be 0.
	Salt uint64
	// Previous and PreviousBytes are the number and final length of the log
	// that this one continues, or 0.
	Previous      uint64
	PreviousBytes int64
}

// frameSum covers a frame's other fields. It depends on the offset, so that
// a log stored as a value never passes for a record either.
func frameSum(salt uint64, offset int64, frame []byte) uint32 {
	const mix = 0x9e3779b97f4a7c15
	return codec.Checksum(uint32((salt*mix+uint64(offset))*mix>>32), frame[4:FrameBytes])
}

// A sealContext is what a sealed record is bound to, beside its offset: its log, and its frame's length and claim.
type sealContext [8 + 12]byte

func (c *sealContext) of(salt uint64, frame []byte) []byte {
	le.PutUint64(c[:], salt)
	copy(c[8:], frame[4:16])
	return c[:]
}
