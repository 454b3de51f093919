package blob

import (
	"io"
	"slices"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/seal"
)

const writeBytes = 256 << 10

// A Packer makes records. It is not safe for concurrent use.
type Packer struct {
	Codec compress.Codec
	zstd  *compress.Encoder // made at first use
}

// append leaves the payload's length and the checksum to the Writer.
func (p *Packer) append(dst, value []byte) []byte {
	start, used := len(dst), p.Codec
	dst = append(dst, make([]byte, recordHeaderBytes)...)
	payload := len(dst)
	dst = p.appendPacked(dst, value)
	if used == compress.None || !compress.Pays(len(value), len(dst)-payload) {
		dst, used = append(dst[:payload], value...), compress.None
	}
	record := Record(dst[start:])
	le.PutUint32(record[8:], uint32(len(value)))
	record[12] = byte(used)
	return dst
}

func (p *Packer) appendPacked(dst, value []byte) []byte {
	switch p.Codec {
	case compress.Snappy:
		dst = slices.Grow(dst, snappy.MaxEncodedLen(len(value)))
		return dst[:len(dst)+len(snappy.Encode(dst[len(dst):cap(dst)], value))]
	case compress.Zstd:
		if p.zstd == nil {
			p.zstd = compress.NewThoroughEncoder()
		}
		return p.zstd.Append(dst, value)
	}
	return dst
}

// Writer builds one blob file. After an error it writes no more, and Err says why.
// It is not safe for concurrent use.
type Writer struct {
	dst    io.Writer
	sealer *seal.Sealer // or nil
	id     uint64
	packer *Packer
	out    []byte // what dst has not got yet
	size   int64
	err    error
}

// NewWriter starts the file with that number. The caller syncs and closes dst after Finish,
// and adds nothing once the Size is above MaxOffset.
func NewWriter(dst io.Writer, id uint64, packer *Packer) *Writer {
	w := &Writer{id: id, packer: packer}
	w.dst, w.sealer = seal.SealerOf(dst)
	w.out = envelope.Seal(w.sealer.Wrapped().AppendEnvelope(nil))
	w.size = int64(len(w.out))
	return w
}

// Add appends a value, which is not empty.
func (w *Writer) Add(value []byte) Ref {
	start := len(w.out)
	w.out = w.packer.append(w.out, value)
	w.finishRecord(start)
	return w.added(start)
}

// AddRecord appends a record from a Cursor, without compressing it again.
func (w *Writer) AddRecord(record Record) Ref {
	start := len(w.out)
	w.out = append(w.out, record...)
	if w.sealer != nil {
		w.finishRecord(start)
	}
	return w.added(start)
}

func (w *Writer) finishRecord(start int) {
	payload := start + recordHeaderBytes
	if w.sealer == nil {
		le.PutUint32(w.out[start+4:], uint32(len(w.out)-payload))
	} else {
		le.PutUint32(w.out[start+4:], uint32(len(w.out)-payload+seal.TagBytes))
		w.out = w.sealer.SealTail(w.out, payload, w.size, w.out[start+4:payload])
	}
	record := Record(w.out[start:])
	le.PutUint32(record, record.rightSum())
}

func (w *Writer) added(start int) Ref {
	ref, _ := Record(w.out[start:]).ref(w.id, w.size)
	w.size = ref.end()
	if len(w.out) >= writeBytes {
		w.flush()
	}
	return ref
}

// Finish hands the rest of the file to dst.
func (w *Writer) Finish() {
	key := w.sealer.Wrapped()
	w.out = key.AppendEnvelope(w.out)
	w.size += key.EnvelopeBytes()
	w.flush()
}

func (w *Writer) flush() {
	if w.err == nil && len(w.out) > 0 {
		_, w.err = w.dst.Write(w.out)
	}
	w.out = w.out[:0]
	if cap(w.out) > keptBytes {
		w.out = nil
	}
}

// Size returns the bytes of the file so far.
func (w *Writer) Size() int64 { return w.size }

// Err returns the first error of a write.
func (w *Writer) Err() error { return w.err }
