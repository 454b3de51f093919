package commit

import (
	"encoding/binary"
	"time"

	"github.com/tamisdb/tamis/wal"
)

const (
	// Buffered writes go to the operating system once the buffer is full, or after this time.
	bufferTime     = 5 * time.Millisecond
	minBufferBytes = 32 << 10
	maxBufferBytes = 128 << 10
	// Writers wait for a log that would be more buffers behind. It still compresses records this long.
	backlogBuffers = 3
	// The memory of a record of more buffers is not used again.
	spareBuffers = 8
)

// bufferBytesFor gives a small store a small buffer.
func bufferBytesFor(layerBytes int64) int {
	return int(min(max(layerBytes/256, minBufferBytes), maxBufferBytes))
}

// A logBuffer collects writes into the log's next record. Its timer sees to it
// that they get written when no writer waits for that.
type logBuffer struct {
	fullBytes int // fixed

	record     []byte
	largeBytes int    // of the large values in it
	spare      []byte // the memory of the last record
	timer      *time.Timer
	timerState timerState
}

type timerState uint8

const (
	timerOff   timerState = iota
	timerArmed            // to fire after bufferTime
	timerDue              // to fire at once
)

// add appends a write whose first operation has that number.
func (b *logBuffer) add(write *addition, firstSeq uint64) {
	if len(b.record) == 0 {
		b.record = append(b.record, make([]byte, wal.FrameBytes)...)
		b.record = binary.LittleEndian.AppendUint64(b.record, firstSeq)
	}
	b.record = write.encode(b.record)
	b.largeBytes += write.largeBytes
}

// setTimer makes the timer fire within bufferTime, or at once if the buffer is full.
func (b *logBuffer) setTimer() {
	if b.timerState == timerOff {
		b.timerState = timerArmed
		b.timer.Reset(bufferTime)
	}
	if b.timerState == timerArmed && len(b.record) >= b.fullBytes {
		b.timerState = timerDue
		if b.timer.Stop() { // or it has fired already
			b.timer.Reset(0)
		}
	}
}

// take returns the record, and starts the next.
func (b *logBuffer) take() (record []byte, mostlyLarge bool) {
	record, mostlyLarge = b.record, b.largeBytes > len(b.record)/2
	b.record, b.spare, b.largeBytes = b.spare[:0], nil, 0
	return record, mostlyLarge
}

// recycle takes back the memory of a record that has been written.
func (b *logBuffer) recycle(record []byte) {
	if cap(record) <= spareBuffers*b.fullBytes {
		b.spare = record
	}
}
