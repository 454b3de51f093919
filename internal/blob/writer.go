package blob

import (
	"io"
	"slices"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/compress"
)

const writeBytes = 256 << 10

// A Packer makes records. It is not safe for concurrent use.
type Packer struct {
	Codec compress.Codec
	zstd  *compress.Encoder // made at first use
}

func (p *Packer) append(dst, value []byte) []byte {
	start, used := len(dst), p.Codec
	dst = append(dst, make([]byte, recordHeaderBytes)...)
	payload := len(dst)
	dst = p.appendPacked(dst, value)
	if used == compress.None || !compress.Pays(len(value), len(dst)-payload) {
		dst, used = append(dst[:payload], value...), compress.None
	}
	record := Record(dst[start:])
	le.PutUint32(record[4:], uint32(len(record.payload())))
	le.PutUint32(record[8:], uint32(len(value)))
	record[12] = byte(used)
	le.PutUint32(record, record.rightSum())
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
	id     uint64
	packer *Packer
	out    []byte // what dst has not got yet
	size   int64
	err    error
}

// NewWriter starts the file with that number. The caller syncs and closes dst after Flush,
// and adds nothing once the Size is above MaxOffset.
func NewWriter(dst io.Writer, id uint64, packer *Packer) *Writer {
	return &Writer{dst: dst, id: id, packer: packer, out: envelope.Seal(nil, nil), size: HeaderBytes}
}

// Add appends a value, which is not empty.
func (w *Writer) Add(value []byte) Ref {
	start := len(w.out)
	w.out = w.packer.append(w.out, value)
	return w.added(w.out[start:])
}

// AddRecord appends a record from a Cursor, as it is.
func (w *Writer) AddRecord(record Record) Ref {
	w.out = append(w.out, record...)
	return w.added(record)
}

func (w *Writer) added(record Record) Ref {
	ref, _ := record.ref(w.id, w.size)
	w.size = ref.end()
	if len(w.out) >= writeBytes {
		w.Flush()
	}
	return ref
}

// Flush hands all records so far to dst.
func (w *Writer) Flush() {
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
