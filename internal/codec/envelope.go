package codec

import (
	"encoding/binary"
	"fmt"

	"github.com/tamisdb/tamis/internal/errs"
)

// EnvelopeBytes is what an envelope adds to its body.
const EnvelopeBytes = magicBytes + 4 + 4

const magicBytes = 8

// An Envelope marks the start or end of a file: magic number, version, body and
// a checksum of all three. That layout holds for every version, so a newer
// file can be told from a damaged one.
type Envelope struct {
	Magic   string // eight bytes
	Version uint32
	What    string // the kind of file, for messages
}

// Seal appends a body, which may come in pieces, in its envelope.
func (e Envelope) Seal(dst []byte, body ...[]byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(append(dst, e.Magic...), e.Version)
	for _, piece := range body {
		dst = append(dst, piece...)
	}
	return binary.LittleEndian.AppendUint32(dst, Checksum(0, dst[start:]))
}

// Open returns the body of data, which lies at offset in the named file.
func (e Envelope) Open(data []byte, name string, offset int64) ([]byte, error) {
	body, _, err := e.OpenSince(e.Version, data, name, offset)
	return body, err
}

// OpenSince is Open for any version from oldest to the envelope's own.
func (e Envelope) OpenSince(oldest uint32, data []byte, name string, offset int64) (body []byte, version uint32, err error) {
	hasMagic := len(data) >= magicBytes && string(data[:magicBytes]) == e.Magic
	end := len(data) - 4
	// Summed with the right magic number, so that damage to it is seen as damage.
	sums := len(data) >= EnvelopeBytes &&
		Checksum(Checksum(0, []byte(e.Magic)), data[magicBytes:end]) == binary.LittleEndian.Uint32(data[end:])
	switch {
	case !hasMagic && !sums:
		return nil, 0, &ForeignError{name, e.What}
	case !hasMagic || !sums:
		return nil, 0, errs.Corrupt(name, offset, e.What+" fails its checksum")
	}
	version = binary.LittleEndian.Uint32(data[magicBytes:])
	if version < oldest || version > e.Version {
		return nil, 0, errs.Version(name, version, e.Version)
	}
	return data[magicBytes+4 : end], version, nil
}

// ForeignError says that a file has neither the magic number nor the checksum
// of an envelope. It matches ErrFormat. A caller that knows the file to be the
// store's own reports damage instead.
type ForeignError struct{ name, what string }

func (e *ForeignError) Error() string {
	return fmt.Sprintf("%v: %s has no Tamis %s", errs.ErrFormat, e.name, e.what)
}

func (e *ForeignError) Unwrap() error { return errs.ErrFormat }
