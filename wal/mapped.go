package wal

import "github.com/tamisdb/tamis/internal/hidden"

const (
	// A system call costs about as much as this many bytes cost more in a mapping.
	maxMappedRecordBytes = 4 << 10
	// A mapping is as long as the streak before it, between these.
	minMappingBytes = 4 << 10
	maxMappingBytes = 1 << 20
)

// mapped is the state of appendSmall. A streak is small records with no sync or other
// record between them. What a mapping wastes is thus never more than its streak has written.
type mapped struct {
	mapper      hidden.Mapper // nil if the file cannot be mapped
	mapping     hidden.Mapping
	end         int64 // of the mapping
	streakBytes int64
}

// appendSmall is Append for a record that no sync will follow soon. Where the file is a
// hidden.Mapper, a series of small ones takes no system call for each. The log then has zeros after its end.
func (w *Writer) appendSmall(record []byte) error {
	m := &w.mapped
	if m.mapper == nil || len(record) < FrameBytes || len(record) > maxMappedRecordBytes || w.err != nil {
		return w.Append(record)
	}
	record = w.frame(record, 0)
	m.streakBytes += int64(len(record))
	end := w.size + int64(len(record))
	if end > m.end && m.streakBytes >= minMappingBytes {
		w.remap()
	}
	if end > m.end || !w.store(record) {
		w.write(record, w.size) // after a failed store, this names the cause
	}
	w.size = end
	return w.err
}

// store puts the frame last, so that a process that dies in between leaves no frame without its payload.
func (w *Writer) store(record []byte) bool {
	mapping := w.mapped.mapping
	if mapping.Store(record[FrameBytes:], w.size+FrameBytes) && mapping.Store(record[:FrameBytes], w.size) {
		return true
	}
	w.unmap()
	return false
}

// remap first writes zeros, so that a full disk shows as the error of a write.
func (w *Writer) remap() {
	m := &w.mapped
	length := min(m.streakBytes, maxMappingBytes)
	w.unmap()
	end := (w.size + length + minMappingBytes - 1) &^ (minMappingBytes - 1)
	w.writeZeros(end, maxZerosBytes)
	if w.err != nil {
		return
	}
	mapping, err := m.mapper.Map(w.size, int(end-w.size))
	if err != nil {
		m.mapper = nil // writes will do
		return
	}
	m.mapping, m.end = mapping, end
}

func (w *Writer) unmap() {
	if m := &w.mapped; m.mapping != nil {
		_ = m.mapping.Close() // the file has its bytes either way
		m.mapping, m.end = nil, 0
	}
}
