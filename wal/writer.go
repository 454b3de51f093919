package wal

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/vfs"
)

// A sync is fastest when the file's length and extents stay as they are. So a
// log that is synced in small steps keeps zeros written ahead of its end.
const (
	smallSyncBytes  = 32 << 10
	minReserveBytes = 4 << 10
	maxReserveBytes = 1 << 20
	// A sync writes out whole pieces of the size that the zeros were written in.
	syncedZerosBytes = 16 << 10
	maxZerosBytes    = 256 << 10
)

var zeros [maxZerosBytes]byte

// Options says how a log is written. A reader needs none of it.
type Options struct {
	// Compress stores large records in Snappy, where that saves an eighth.
	Compress bool
}

// Writer appends to a log. It is not safe for concurrent use. After an error
// it returns that error for good: a failed sync cannot be retried, since the
// system may have dropped the bytes that it covered.
type Writer struct {
	options  Options
	packed   []byte
	sealer   *seal.Sealer
	sealed   []byte
	context  sealContext
	file     vfs.File
	name     string
	salt     uint64
	size     int64
	reserved int64
	mapped   mapped
	err      error

	synced atomic.Int64
	// syncing lets one sync run at a time. Of two, the system would tell only one of a failure.
	syncing monitor.Turnstile
	syncErr error
}

// Create starts a log. Neither its header nor its directory entry is synced yet.
func Create(fs vfs.FS, name string, h Header, options Options) (*Writer, error) {
	if h.Salt == 0 {
		return nil, fmt.Errorf("%w: a log's salt must not be 0", errs.ErrInvalid)
	}
	file, err := fs.Create(name)
	if err != nil {
		return nil, fmt.Errorf("create log: %w", err)
	}
	w := &Writer{options: options, file: file, name: name, salt: h.Salt, sealer: seal.RingOf(fs).NewSealer(), syncing: monitor.NewTurnstile()}
	w.mapped.mapper, _ = file.(hidden.Mapper)
	body := le.AppendUint64(le.AppendUint64(le.AppendUint64(nil, h.Salt), h.Previous), uint64(h.PreviousBytes))
	header := envelope.Seal(w.sealer.Wrapped().AppendEnvelope(nil), body)
	w.size = int64(len(header))
	w.write(header, 0)
	if w.err != nil {
		_ = file.Close() // the write's error says more
		return nil, w.err
	}
	return w, nil
}

// setCompress changes Options.Compress for the records that follow.
func (w *Writer) setCompress(compress bool) { w.options.Compress = compress }

// Append hands one record to the operating system, in one call. The payload is
// record[FrameBytes:], and Append overwrites what lies before it. A record with
// an empty payload only vouches for what was synced before it, and readers skip it.
func (w *Writer) Append(record []byte) error {
	if len(record) < FrameBytes || len(record) > math.MaxInt32-1-int(w.tagBytes()) {
		return fmt.Errorf("%w: a log record of %d bytes", errs.ErrInvalid, len(record))
	}
	var flags uint32
	if packed := w.pack(record[FrameBytes:]); packed != nil {
		record, flags = packed, packedBit
	}
	record = w.frame(record, flags)
	w.write(record, w.size)
	w.size += int64(len(record))
	w.mapped.streakBytes = 0
	return w.err
}

func (w *Writer) tagBytes() uint32 {
	if w.sealer == nil {
		return 0
	}
	return seal.TagBytes
}

// frame returns the next record as it is to be stored.
func (w *Writer) frame(record []byte, flags uint32) []byte {
	le.PutUint32(record[4:], (uint32(len(record))+w.tagBytes())|flags)
	le.PutUint64(record[8:], uint64(w.synced.Load()))
	if w.sealer != nil {
		record = w.sealer.Seal(append(w.sealed[:0], record[:FrameBytes]...), record[FrameBytes:], w.size, w.context.of(w.salt, record))
		if cap(record) <= 2*maxPackedBytes {
			w.sealed = record
		}
	}
	le.PutUint32(record[16:], codec.Checksum(0, record[FrameBytes:]))
	le.PutUint32(record, frameSum(w.salt, w.size, record))
	return record
}

// pack returns a record of the compressed payload, or nil.
func (w *Writer) pack(payload []byte) []byte {
	if !w.options.Compress || len(payload) < minPackedBytes || len(payload) > maxPackedBytes {
		return nil
	}
	w.packed = slices.Grow(w.packed[:0], FrameBytes+snappy.MaxEncodedLen(len(payload)))
	size := len(snappy.Encode(w.packed[FrameBytes:cap(w.packed)], payload))
	if size > len(payload)-len(payload)/8 {
		return nil
	}
	return w.packed[:FrameBytes+size]
}

// Sync makes all records so far survive a power cut.
func (w *Writer) Sync() error {
	synced := w.synced.Load()
	if w.err != nil || synced == w.size {
		return w.err
	}
	if step := w.size - synced; synced > 0 && step < smallSyncBytes && w.size+step > w.reserved {
		w.reserve()
	}
	if w.err == nil {
		w.err = w.syncTo(w.size)
	}
	w.mapped.streakBytes = 0
	return w.err
}

// syncTo is Sync for the records that there were when Size returned size. It may run beside any other call but Close.
func (w *Writer) syncTo(size int64) error {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if w.syncErr != nil || w.synced.Load() >= size {
		return w.syncErr
	}
	if err := w.file.Sync(); err != nil {
		w.syncErr = fmt.Errorf("sync %s: %w", w.name, err)
		return w.syncErr
	}
	w.synced.Store(size)
	return nil
}

func (w *Writer) reserve() {
	end := (w.size + min(max(w.size, 2*minReserveBytes), maxReserveBytes)) &^ (minReserveBytes - 1)
	w.writeZeros(end, syncedZerosBytes)
}

// writeZeros makes the file reach end, in aligned pieces of that size.
func (w *Writer) writeZeros(end, pieceBytes int64) {
	w.reserved = max(w.reserved, w.size)
	for w.reserved < end {
		n := min(end-w.reserved, pieceBytes-w.reserved%pieceBytes)
		w.write(zeros[:n], w.reserved)
		w.reserved += n
	}
}

func (w *Writer) write(p []byte, offset int64) {
	if w.err != nil {
		return
	}
	if _, err := w.file.WriteAt(p, offset); err != nil {
		w.err = fmt.Errorf("write %s: %w", w.name, err)
	}
}

// Size returns the offset at which the last record ends.
func (w *Writer) Size() int64 { return w.size }

// Close closes the file without syncing it.
func (w *Writer) Close() error {
	w.unmap()
	return w.file.Close()
}
