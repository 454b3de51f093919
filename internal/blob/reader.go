package blob

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/seal"
)

// Shared is the memory of all of a store's readers.
type Shared struct {
	cache    *cache.Cache
	decoders compress.Decoders
	buffers  sync.Pool
}

// NewShared returns memory that keeps values in a cache. With a nil one, it keeps none.
func NewShared(c *cache.Cache) *Shared {
	if c == nil {
		c = cache.New(0, 0)
	}
	return &Shared{cache: c}
}

// A buffer is room for one record.
type buffer struct{ bytes []byte }

func (s *Shared) takeBuffer() *buffer {
	if b, ok := s.buffers.Get().(*buffer); ok {
		return b
	}
	return new(buffer)
}

func (s *Shared) recycle(b *buffer) {
	if cap(b.bytes) <= keptBytes {
		s.buffers.Put(b)
	}
}

// resized reuses b, unless it is too small or was grown for a huge value.
func resized(b []byte, size int) []byte {
	if cap(b) > max(keptBytes, 4*size) {
		b = nil
	}
	return slices.Grow(b[:0], size)[:size]
}

// Reader reads one blob file. It is safe for concurrent use, and verifies each record that it reads.
type Reader struct {
	file      io.ReaderAt
	fetcher   hidden.Fetcher // the file, or nil
	key       *seal.Key      // or nil
	name      string
	size      int64
	shared    *Shared
	cacheName uint64
	cached    cache.Sparse // by offset
}

// NewReader returns a reader for a file of that size. It reads nothing yet.
func NewReader(file io.ReaderAt, name string, size int64, shared *Shared) *Reader {
	file, key := seal.KeyOf(file)
	fetcher, _ := file.(hidden.Fetcher)
	return &Reader{file: file, fetcher: fetcher, key: key, name: name, size: size, shared: shared, cacheName: shared.cache.NewFile()}
}

// Release gives the file's cached values up. It does not close the file.
func (r *Reader) Release() { r.shared.cache.DropSparse(&r.cached) }

// AppendCached appends a value to dst, if it is in the cache.
func (r *Reader) AppendCached(dst []byte, ref Ref) (_ []byte, found bool) {
	frame := r.cached.Pin(int(ref.Offset))
	if frame == nil {
		return dst, false
	}
	dst = append(dst, frame.Data...)
	frame.Unpin()
	return dst, true
}

// Append appends a value from the file. With an error it returns dst at its old length.
func (r *Reader) Append(dst []byte, ref Ref) ([]byte, error) {
	b := r.shared.takeBuffer()
	defer r.shared.recycle(b)
	record, err := r.read(b, ref)
	if err != nil {
		return dst, err
	}
	return r.appendDecoded(dst, record, ref)
}

// TryAppend is Append, unless that would wait for the disk. Then it has the disk start on the value, and reports false.
func (r *Reader) TryAppend(dst []byte, ref Ref) (_ []byte, done bool, err error) {
	if r.fetcher == nil || ref.end() > r.size {
		return dst, false, nil
	}
	b := r.shared.takeBuffer()
	defer r.shared.recycle(b)
	b.bytes = resized(b.bytes, ref.StoredBytes)
	if !r.fetcher.TryReadAt(b.bytes, ref.Offset) {
		r.fetcher.Fetch(ref.Offset, int64(ref.StoredBytes))
		return dst, false, nil
	}
	record, err := r.open(b.bytes, ref)
	if err != nil {
		return dst, true, err
	}
	dst, err = r.appendDecoded(dst, record, ref)
	return dst, true, err
}

func (r *Reader) appendDecoded(dst []byte, record Record, ref Ref) ([]byte, error) {
	out := slices.Grow(dst, ref.ValueBytes)[:len(dst)+ref.ValueBytes]
	value := out[len(dst):]
	if err := r.decode(value, record, ref); err != nil {
		return dst, err
	}
	if frame := r.allocFrame(ref, cache.Large); frame != nil {
		copy(frame.Data, value)
		r.publish(frame, ref)
		frame.Unpin()
	}
	return out, nil
}

func (r *Reader) allocFrame(ref Ref, use cache.Use) *cache.Frame {
	return r.shared.cache.Alloc(ref.ValueBytes, use, r.cacheName+uint64(ref.Offset))
}

func (r *Reader) publish(frame *cache.Frame, ref Ref) {
	r.shared.cache.Publish(frame, cache.Place{Sparse: &r.cached, Number: int(ref.Offset)})
}

// read returns a verified record, in b.
func (r *Reader) read(b *buffer, ref Ref) (Record, error) {
	if ref.end() > r.size {
		return nil, errs.Corrupt(r.name, ref.Offset, "a value lies past the end of the file")
	}
	b.bytes = resized(b.bytes, ref.StoredBytes)
	if err := codec.ReadAt(r.file, r.name, b.bytes, ref.Offset); err != nil {
		return nil, err
	}
	return r.open(b.bytes, ref)
}

// open verifies a record, and unseals it where it lies.
func (r *Reader) open(record Record, ref Ref) (Record, error) {
	switch {
	case le.Uint32(record) != record.rightSum():
		return nil, errs.Corrupt(r.name, ref.Offset, "a value fails its checksum")
	case !record.isAt(ref):
		return nil, r.otherValue(ref)
	}
	if r.key != nil {
		plain, err := r.key.Open(record.payload()[:0], record.payload(), ref.Offset, record[4:recordHeaderBytes])
		if err != nil {
			return nil, err
		}
		record = record[:recordHeaderBytes+len(plain)]
	}
	return record, r.checkLength(record, ref)
}

// checkLength makes sure that the value's length is one that its payload can justify.
func (r *Reader) checkLength(record Record, ref Ref) error {
	size, ok := len(record.payload()), true
	switch record.codec() {
	case compress.None:
	case compress.Snappy:
		size, ok = codec.SnappyLen(record.payload(), maxValueBytes)
	case compress.Zstd:
		size, ok = compress.ZstdLen(record.payload(), maxValueBytes)
	default:
		return errs.Unknown(r.name, fmt.Sprintf("codec %d, at offset %d", record[12], ref.Offset))
	}
	if !ok || size != ref.ValueBytes {
		return r.malformed(ref)
	}
	return nil
}

// decode fills dst, which has the value's length, from a verified record.
func (r *Reader) decode(dst []byte, record Record, ref Ref) error {
	ok := true
	switch record.codec() {
	case compress.None:
		copy(dst, record.payload())
	case compress.Snappy:
		_, err := snappy.Decode(dst, record.payload())
		ok = err == nil
	case compress.Zstd:
		ok = r.shared.decoders.Decode(dst, record.payload(), nil)
	}
	if !ok {
		return r.malformed(ref)
	}
	return nil
}

func (r *Reader) otherValue(ref Ref) error {
	return errs.Corrupt(r.name, ref.Offset, "this is not the value that its table describes")
}

func (r *Reader) malformed(ref Ref) error {
	return errs.Corrupt(r.name, ref.Offset, "a value is malformed")
}
