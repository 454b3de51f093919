// Package blob owns the bytes of a blob file: large values, each compressed once,
// that tables refer to. docs/formats.md gives the layout.
//
// It must not know which values are live.
package blob

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/seal"
)

// A file is an envelope with no body, and then records:
//
//	checksum (4)  payload length (4)  value length (4)  codec (1)  payload
//
// The checksum is of the rest. It does not depend on the place, so that a record moves as it is.
//
// A sealed file starts and ends with its key. Each payload ends in a tag, which covers the lengths and the codec too.
const (
	// HeaderBytes is what precedes the first record of a plain file.
	HeaderBytes = codec.EnvelopeBytes
	// MaxOffset is the last at which a record may start.
	MaxOffset = math.MaxInt32

	recordHeaderBytes = 13
	maxValueBytes     = 1 << 29
	// A buffer that a huge value has grown past this is let go.
	keptBytes = 2 << 20
)

var (
	le       = binary.LittleEndian
	envelope = codec.Envelope{Magic: "TamisVal", Version: 1, What: "blob file header"}
)

// A Ref says where a value lies. It is what a table holds in the value's place.
type Ref struct {
	File        uint64
	Offset      int64
	StoredBytes int // of the whole record
	ValueBytes  int
	// Sum is the record's checksum, so that an intact record of another file never passes for this one.
	Sum uint32
}

// Append appends the reference's bytes.
func (r Ref) Append(dst []byte) []byte {
	dst = codec.AppendUints(dst, r.File, uint64(r.Offset), uint64(r.StoredBytes), uint64(r.ValueBytes))
	return le.AppendUint32(dst, r.Sum)
}

// ParseRef reports false if data is not a reference.
func ParseRef(data []byte) (Ref, bool) {
	d := codec.Decoder{Rest: data}
	r := Ref{
		File: d.Uint(), Offset: int64(d.AtMost(MaxOffset)),
		StoredBytes: int(d.AtMost(recordHeaderBytes + maxValueBytes + seal.TagBytes)), ValueBytes: int(d.AtMost(maxValueBytes)),
	}
	if d.Bad || len(d.Rest) != 4 || r.StoredBytes < recordHeaderBytes {
		return Ref{}, false
	}
	r.Sum = le.Uint32(d.Rest)
	return r, true
}

func (r Ref) end() int64 { return r.Offset + int64(r.StoredBytes) }

// A Record is a value as it is stored. One that has been read from a sealed file has its plain payload, and can move only to another such file.
type Record []byte

func (r Record) payload() []byte       { return r[recordHeaderBytes:] }
func (r Record) codec() compress.Codec { return compress.Codec(r[12]) }
func (r Record) rightSum() uint32      { return codec.Checksum(0, r[4:]) }

// ref returns what the record's header says, for one at that place. It reports false for impossible lengths.
func (r Record) ref(file uint64, offset int64) (Ref, bool) {
	payloadBytes, valueBytes := le.Uint32(r[4:]), le.Uint32(r[8:])
	if valueBytes > maxValueBytes || payloadBytes > valueBytes+seal.TagBytes {
		return Ref{}, false
	}
	return Ref{file, offset, recordHeaderBytes + int(payloadBytes), int(valueBytes), le.Uint32(r)}, true
}

// isAt reports whether the record's header is the one that ref leads to.
func (r Record) isAt(ref Ref) bool {
	own, ok := r.ref(ref.File, ref.Offset)
	return ok && own == ref
}

// FindKey is seal.FindKey for a blob file. A plain one ends with a value, which may look like a key.
func FindKey(file io.ReaderAt, name string, size int64) (seal.Wrapped, error) {
	start := make([]byte, min(size, int64(len(envelope.Magic))))
	if err := codec.ReadAt(file, name, start, 0); err != nil || string(start) == envelope.Magic {
		return "", err
	}
	return seal.FindKey(file, name, size)
}
