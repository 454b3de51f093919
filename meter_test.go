package tamis_test

import (
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

// slowByteTime makes the flush of a small memtable take as long as that of a usual one.
const slowByteTime = 250 * time.Nanosecond

// A meter is a file system in memory that watches what a store writes, and how much its tables take.
// Blob files count as tables.
type meter struct {
	vfs.FS

	mu         sync.Mutex
	tableSizes map[string]int64
	reading    reading
}

// A reading is in bytes. All but the first count from the last reset.
type reading struct {
	tables, peakTables                          int64
	tablesWritten, logsWritten, manifestWritten int64
}

func (r reading) written() int64 { return r.tablesWritten + r.logsWritten + r.manifestWritten }

// newMeter returns one on which each byte of a table takes that long to write.
func newMeter(byteTime time.Duration) *meter {
	m := &meter{tableSizes: map[string]int64{}}
	m.FS = faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
		if op.Kind == faultfs.Write && (isTable(op) || isBlob(op)) {
			time.Sleep(byteTime * time.Duration(op.Length))
		}
		m.count(op)
		return nil
	})
	return m
}

func isTable(op faultfs.Op) bool { return strings.HasSuffix(op.Name, tableSuffix) }

func isBlob(op faultfs.Op) bool { return strings.HasSuffix(op.Name, blobSuffix) }

func isLog(op faultfs.Op) bool { return strings.HasSuffix(op.Name, logSuffix) }

func isManifest(op faultfs.Op) bool {
	return strings.HasSuffix(op.Name, editsSuffix) || strings.HasPrefix(filepath.Base(op.Name), "MANIFEST")
}

func (m *meter) count(op faultfs.Op) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, length := &m.reading, int64(op.Length)
	switch {
	case op.Kind == faultfs.Remove:
		r.tables -= m.tableSizes[op.Name]
		delete(m.tableSizes, op.Name)
	case op.Kind != faultfs.Write:
	case isTable(op) || isBlob(op):
		m.tableSizes[op.Name] += length // a table is written once, from start to end
		r.tablesWritten += length
		r.tables += length
		r.peakTables = max(r.peakTables, r.tables)
	case isLog(op):
		r.logsWritten += length
	case isManifest(op):
		r.manifestWritten += length
	}
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reading
}

func (m *meter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reading = reading{tables: m.reading.tables, peakTables: m.reading.tables}
}
