package tamis

import (
	"time"

	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/version"
)

// Stats is plain data about a store. Counters start at Open. In JSON, durations
// are nanoseconds. Later releases may add fields, here and in the types that it holds.
type Stats struct {
	Gets        uint64 `json:"gets"`         // point lookups
	BlockReads  uint64 `json:"block_reads"`  // data blocks and large values that they fetched from files
	CacheHits   uint64 `json:"cache_hits"`   // and that they found in the cache
	PrefixSkips uint64 `json:"prefix_skips"` // tables that prefix filters spared scans

	DiskBytes int64        `json:"disk_bytes"` // tables, blob files, logs without their reserve, and Readers.ObsoleteBytes
	Filter    FilterStats  `json:"filter"`     // over all levels
	Levels    []LevelStats `json:"levels"`     // all of them, from level 0, empty ones too
	// RangeDeletes is the pieces of range deletes that are still to be applied to some data.
	RangeDeletes int `json:"range_deletes"`
	// PendingCompactionBytes is by how much the levels are over their sizes.
	PendingCompactionBytes int64 `json:"pending_compaction_bytes"`

	Writes  WriteStats  `json:"writes"`
	Stalls  StallStats  `json:"stalls"`
	Memory  MemoryStats `json:"memory"`
	Readers ReaderStats `json:"readers"`

	// LastError is the last error in background work, even if that has since succeeded.
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
	// WritesRefused says that I/O has failed, and that writes fail until the store has resumed or made room.
	WritesRefused bool `json:"writes_refused"`
	// DamagedTables names the tables and blob files that compaction has found damaged, and works around.
	DamagedTables []string `json:"damaged_tables,omitempty"`

	Blobs BlobStats `json:"blobs"`
	// HistoryBytes is the flushed logs that Options.KeepChangesBytes keeps. It is a part of DiskBytes.
	HistoryBytes int64 `json:"history_bytes"`

	Encryption EncryptionStats `json:"encryption"`
}

// EncryptionStats tells how far a store is under the first key of its Keyring. Without one, it is zero.
type EncryptionStats struct {
	// Encrypted says that the store opens only with a key.
	Encrypted bool `json:"encrypted"`
	// These count the manifest, tables, blob files and logs. Compact brings all but kept history under the first key.
	PlainBytes  int64 `json:"plain_bytes"`
	OldKeyBytes int64 `json:"old_key_bytes"`
}

// BlobStats describes the blob files, which hold the large values.
type BlobStats struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// DeadBytes estimates how much of them is values that were overwritten, deleted or have expired.
	DeadBytes int64 `json:"dead_bytes"`
	// WrittenBytes is what flushes and compactions wrote to them. It is a part of their WorkStats.
	WrittenBytes int64 `json:"written_bytes"`
}

// LevelStats describes one level.
type LevelStats struct {
	Tables int         `json:"tables"`
	Keys   uint64      `json:"keys"` // tombstones included; a key counts once in each table that has it
	Bytes  int64       `json:"bytes"`
	Filter FilterStats `json:"filter"`
}

// FilterStats describes some tables' filters, and what point lookups got from them.
type FilterStats struct {
	Checks         uint64 `json:"checks"`
	Skips          uint64 `json:"skips"`           // checks that said no: each is a read saved
	FalsePositives uint64 `json:"false_positives"` // checks that said maybe in vain: each is a read wasted

	Bytes      int64   `json:"bytes"`
	BitsPerKey float64 `json:"bits_per_key"` // a prefix counts as a key
	FillRatio  float64 `json:"fill_ratio"`   // the share of bits that are set
	// The share of false positives among the checks for keys that a table lacks.
	ExpectedRate float64       `json:"expected_rate"`
	MeasuredRate float64       `json:"measured_rate"`
	BuildTime    time.Duration `json:"build_time_ns"`
}

// WriteStats counts what was written.
type WriteStats struct {
	UserBytes int64  `json:"user_bytes"` // keys and values
	LogBytes  int64  `json:"log_bytes"`
	LogSyncs  uint64 `json:"log_syncs"`

	Flushes     WorkStats `json:"flushes"`
	Compactions WorkStats `json:"compactions"`
	// Amplification is the bytes written to logs, tables, blob files and the manifest for each of UserBytes.
	Amplification float64 `json:"amplification"`
	ManifestBytes int64   `json:"manifest_bytes"`
}

// WorkStats sums up flushes or compactions.
type WorkStats struct {
	Count uint64        `json:"count"`
	Bytes int64         `json:"bytes"` // of the tables and blob files written
	Time  time.Duration `json:"time_ns"`
}

// StallStats tells how often, how long and why writers were held back. A
// slowdown is a short pause; a stop lasts until there is room.
type StallStats struct {
	MemtableSlowdowns Stall `json:"memtable_slowdowns"` // the flush lagged
	MemtableStops     Stall `json:"memtable_stops"`
	Level0Slowdowns   Stall `json:"level0_slowdowns"` // compaction lagged, in any level
	Level0Stops       Stall `json:"level0_stops"`
	// Reservations is the waits, each of one write or one run, for keys that a contended Update had reserved.
	Reservations Stall `json:"reservations"`
}

// Stall sums up the times that writers were held back for one cause.
type Stall struct {
	Count uint64        `json:"count"`
	Time  time.Duration `json:"time_ns"`
}

// MemoryStats tells how Options.MemoryBytes is used.
type MemoryStats struct {
	MemtableBytes       int64 `json:"memtable_bytes"`
	FilterAndIndexBytes int64 `json:"filter_and_index_bytes"` // those held whole
	CacheBytes          int64 `json:"cache_bytes"`            // blocks, and pages of the other filters and indexes
}

// ReaderStats tells what open readers pin.
type ReaderStats struct {
	Snapshots int           `json:"snapshots"` // transactions included
	Iterators int           `json:"iterators"`
	Oldest    time.Duration `json:"oldest_ns"` // how long the oldest of either has been open
	// MemtableBytes is memtables that are flushed, and that only iterators still use.
	MemtableBytes int64 `json:"memtable_bytes"`
	// ObsoleteBytes is replaced tables, blob files and logs that iterators, listeners or read-only opens still hold.
	ObsoleteBytes int64 `json:"obsolete_bytes"`
}

// Stats returns the store's figures. It reads no file, and works after Close too.
func (db *DB) Stats() Stats {
	raw := db.engine.Stats()
	return statsOf(&raw)
}

func statsOf(raw *engine.Stats) Stats {
	s := Stats{
		Gets: raw.Gets, BlockReads: raw.BlockReads, CacheHits: raw.CacheHits, PrefixSkips: raw.PrefixSkips,
		DiskBytes: raw.LiveLogBytes + raw.HistoryBytes + raw.ObsoleteBytes + raw.Blobs.Bytes, HistoryBytes: raw.HistoryBytes,
		RangeDeletes: raw.RangeDeletes, PendingCompactionBytes: raw.PendingBytes,
		Writes: writeStatsOf(raw), Encryption: EncryptionStats(raw.Encryption),
		Stalls: StallStats{
			Stall(raw.MemtableSlowdowns), Stall(raw.MemtableStops), Stall(raw.CompactionSlowdowns), Stall(raw.CompactionStops),
			Stall(raw.ReservationWaits),
		},
		Memory:        MemoryStats{raw.MemtableBytes, raw.ResidentBytes, raw.CacheBytes},
		Readers:       ReaderStats{raw.Snapshots, raw.Iterators, raw.OldestReader, raw.PinnedMemtableBytes, raw.ObsoleteBytes},
		LastErrorTime: raw.LastErrorTime, WritesRefused: raw.Blocked, DamagedTables: raw.Damaged,
		Blobs: BlobStats{len(raw.Blobs.All), raw.Blobs.Bytes, raw.Blobs.DeadBytes + raw.HiddenValueBytes, raw.BlobBytes},
	}
	if raw.LastError != nil {
		s.LastError = raw.LastError.Error()
	}
	var all filterSums
	for number := range raw.Levels {
		var size version.Size
		for _, run := range raw.Levels[number].Runs {
			size = size.Plus(run.Size)
		}
		var own filterSums
		own.add(&raw.Levels[number])
		all.add(&raw.Levels[number])
		s.Levels = append(s.Levels, LevelStats{size.Tables, size.Keys, size.Bytes, own.stats()})
		s.DiskBytes += size.Bytes
	}
	s.Filter = all.stats()
	return s
}

func writeStatsOf(raw *engine.Stats) WriteStats {
	written := raw.LogBytes + raw.Flushes.Bytes + raw.Compactions.Bytes + raw.ManifestBytes
	return WriteStats{
		UserBytes: raw.UserBytes, LogBytes: raw.LogBytes, LogSyncs: raw.LogSyncs, ManifestBytes: raw.ManifestBytes,
		Flushes: WorkStats(raw.Flushes), Compactions: WorkStats(raw.Compactions),
		Amplification: ratio(float64(written), float64(raw.UserBytes)),
	}
}

type filterSums struct {
	version.Filters
	skips, falsePositives, truePositives uint64
	// An absent key is checked once in each run, so each run weighs the same.
	runs, rates float64
}

func (f *filterSums) add(level *engine.LevelStats) {
	f.skips += level.Skips
	f.falsePositives += level.FalsePositives
	f.truePositives += level.TruePositives
	for _, run := range level.Runs {
		f.Add(&run.Filters)
		f.runs += ratio(run.Filters.Weight, float64(run.Keys))
		f.rates += ratio(run.Filters.WeightedRate, float64(run.Keys))
	}
}

func (f *filterSums) stats() FilterStats {
	bits := 8 * float64(f.Bytes)
	return FilterStats{
		Checks: f.skips + f.falsePositives + f.truePositives, Skips: f.skips, FalsePositives: f.falsePositives,
		Bytes: f.Bytes, BitsPerKey: ratio(bits, float64(f.Keys)), FillRatio: ratio(float64(f.SetBits), bits),
		ExpectedRate: ratio(f.rates, f.runs),
		MeasuredRate: ratio(float64(f.falsePositives), float64(f.falsePositives+f.skips)),
		BuildTime:    f.BuildTime,
	}
}

// ratio is 0 for an empty whole, since JSON has no NaN.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
