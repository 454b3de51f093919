package wal

import (
	"bytes"
	"errors"
	"io"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/seal"
)

// Reads grow from the least to the most, so that a look at the end of a log is short.
const minWindowBytes, maxWindowBytes = 4 << 10, 256 << 10

// Reader reads the records of a log in order. It is not safe for concurrent use.
type Reader struct {
	file   io.ReaderAt
	name   string
	size   int64
	header Header
	key    *seal.Key

	offset int64 // where the next record should start
	synced int64 // the highest claim of any record seen

	window      []byte
	windowStart int64
	windowBytes int64 // of the next read
	opened      []byte
	context     sealContext
	unpacked    []byte
	following   bool
}

// NewReader reads the first size bytes of a log, which the caller closes. The
// name is for error messages. The salt is the one that the log must have, or 0
// to accept any. A log whose header never reached the disk has a zero Header,
// and no records before Skip.
func NewReader(file io.ReaderAt, name string, size int64, salt uint64) (*Reader, error) {
	r := &Reader{name: name, size: size, windowBytes: minWindowBytes}
	r.file, r.key = seal.KeyOf(file)
	r.header.Salt = salt
	start := r.key.Wrapped().EnvelopeBytes()
	if size < start+headerBytes {
		return r, nil
	}
	data, err := r.bytesAt(start, headerBytes)
	if err != nil {
		return nil, err
	}
	if bytes.Equal(data, zeros[:headerBytes]) {
		return r, nil
	}
	body, err := envelope.Open(data, name, start)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign && (salt != 0 || r.key != nil) {
		err = errs.Corrupt(name, start, "the log's header is unreadable")
	}
	if err != nil {
		return nil, err
	}
	r.header, r.offset = Header{le.Uint64(body), le.Uint64(body[8:]), int64(le.Uint64(body[16:]))}, start+headerBytes
	if salt != 0 && salt != r.header.Salt {
		return nil, errs.Corrupt(name, 0, "the log belongs to another store, or had another name")
	}
	return r, nil
}

// follow goes on in a log that is being written, and now has that size. The offset is one that Offset has
// returned. From then on Next takes zeros for the end, and does not search the rest of the file for a sign of damage.
func (r *Reader) follow(offset, size int64) {
	r.offset, r.size, r.following = max(offset, r.offset), size, true
	r.window, r.windowBytes = r.window[:0], minWindowBytes
}

// Header returns the log's header.
func (r *Reader) Header() Header { return r.header }

// Offset returns where the last record read ends.
func (r *Reader) Offset() int64 { return r.offset }

// Synced returns how far the records seen so far say that the log was synced.
func (r *Reader) Synced() int64 { return r.synced }

// Next returns the next payload, valid until the next call. At the log's end,
// or at a torn tail, it returns io.EOF. If a later record shows that the
// unreadable bytes had been synced, it returns an error that matches ErrCorrupt.
func (r *Reader) Next() ([]byte, error) {
	for {
		record, err := r.recordAt(r.offset)
		if record == nil && err == nil {
			record, err = r.judgeEnd()
		}
		if err != nil {
			return nil, err
		}
		payload, err := r.unpack(record)
		r.offset += int64(len(record))
		if len(payload) > 0 || err != nil {
			return payload, err
		}
	}
}

func (r *Reader) unpack(record []byte) ([]byte, error) {
	payload := record[FrameBytes:]
	if r.key != nil {
		var err error
		r.opened, err = r.key.Open(r.opened[:0], payload, r.offset, r.context.of(r.header.Salt, record))
		if err != nil {
			return nil, err
		}
		payload = r.opened
	}
	if le.Uint32(record[4:])&packedBit == 0 {
		return payload, nil
	}
	if _, ok := codec.SnappyLen(payload, maxPackedBytes); ok {
		var err error
		if r.unpacked, err = snappy.Decode(r.unpacked[:cap(r.unpacked)], payload); err == nil {
			return r.unpacked, nil
		}
	}
	return nil, errs.Corrupt(r.name, r.offset, "a compressed record is malformed")
}

// judgeEnd decides why there is no record at the offset.
func (r *Reader) judgeEnd() ([]byte, error) {
	if r.following && r.offset+FrameBytes <= r.size {
		frame, err := r.bytesAt(r.offset, FrameBytes)
		if err != nil {
			return nil, err
		}
		if bytes.Equal(frame, zeros[:FrameBytes]) {
			return nil, io.EOF
		}
	}
	for at := r.offset; r.synced <= r.offset; {
		start, length, err := r.findRecord(at)
		if err != nil {
			if r.synced > r.offset && errors.Is(err, io.EOF) {
				break
			}
			return nil, err
		}
		at = start + length
	}
	r.window = r.window[:0] // a live writer may have got there since it was read
	if record, err := r.recordAt(r.offset); record != nil || err != nil {
		return record, err
	}
	return nil, errs.Corrupt(r.name, r.offset, "a record that was synced is unreadable")
}

// Skip goes on to the first intact record past the place where Next stopped.
// It returns io.EOF if there is none.
func (r *Reader) Skip() error {
	start, _, err := r.findRecord(r.offset)
	if err == nil {
		r.offset = start
	}
	return err
}

// findRecord tries each offset in turn. The frame's own checksum makes that cheap.
func (r *Reader) findRecord(from int64) (start, length int64, err error) {
	for start = from; start+FrameBytes <= r.size; start++ {
		if record, err := r.recordAt(start); err != nil || record != nil {
			return start, int64(len(record)), err
		}
		start += r.framelessAfter(start)
	}
	return 0, 0, io.EOF
}

// framelessAfter returns at how many of the offsets after this one the window has only zeros for a frame.
func (r *Reader) framelessAfter(offset int64) int64 {
	if offset < r.windowStart || offset >= r.windowStart+int64(len(r.window)) {
		return 0
	}
	rest := r.window[offset-r.windowStart:]
	return int64(max(len(rest)-len(bytes.TrimLeft(rest, "\x00"))-FrameBytes, 0))
}

// recordAt returns the intact record at offset, or nil.
func (r *Reader) recordAt(offset int64) ([]byte, error) {
	if offset+FrameBytes > r.size {
		return nil, nil
	}
	frame, err := r.bytesAt(offset, FrameBytes)
	if err != nil {
		return nil, err
	}
	length, synced := int64(le.Uint32(frame[4:])&^packedBit), le.Uint64(frame[8:])
	if length < FrameBytes || synced > uint64(offset) || le.Uint32(frame) != frameSum(r.header.Salt, offset, frame) {
		return nil, nil
	}
	// An intact frame is a witness, even if its payload is not.
	r.synced = max(r.synced, int64(synced))
	if offset+length > r.size {
		return nil, nil
	}
	record, err := r.bytesAt(offset, int(length))
	if err != nil || le.Uint32(record[16:]) != codec.Checksum(0, record[FrameBytes:]) {
		return nil, err
	}
	return record, nil
}

// bytesAt needs the bytes to lie inside the file.
func (r *Reader) bytesAt(offset int64, n int) ([]byte, error) {
	if offset < r.windowStart || offset+int64(n) > r.windowStart+int64(len(r.window)) {
		length := max(n, int(min(r.windowBytes, r.size-offset)))
		r.windowBytes = min(4*r.windowBytes, maxWindowBytes)
		if cap(r.window) < length {
			r.window = make([]byte, length)
		}
		r.window, r.windowStart = r.window[:length], offset
		if err := codec.ReadAt(r.file, r.name, r.window, offset); err != nil {
			r.window = r.window[:0]
			return nil, err
		}
	}
	return r.window[offset-r.windowStart:][:n], nil
}
