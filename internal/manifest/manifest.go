// Package manifest owns the bytes that say what a store consists of: a snapshot,
// and the edits that follow it. docs/formats.md gives the layout.
//
// It touches no file. Package storedir reads and writes them.
package manifest

import (
	"bytes"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/sstable"
)

// NumLevels is the number of levels, level 0 included.
const NumLevels = 7

// Manifest is a whole description of a store.
type Manifest struct {
	StoreID uint64 // random; it salts the logs and the edits files
	NextID  uint64 // above the number of every file named here; it rises with each edit, and so is the version's number
	Log     uint64 // the first log that holds writes after Seq; 0 if there is none
	Seq     uint64 // all writes up to this one are in the tables and Deletes
	Edits   uint64 // the file of the edits that follow the snapshot; 0 if there is none
	// Options is nil if the store has recorded none, as in format 1.
	Options *Options
	// Level 0 is newest first. The others are in key order, and do not overlap.
	Levels  [NumLevels][]Table
	Blobs   []Blob // by number; some table refers to each
	Deletes tombstone.Set
	History History
	// HeirOf is the store whose archive this one was restored from, or 0.
	HeirOf uint64
	// SealedFrom is 0 unless the store is encrypted. Then all files from that number on are sealed, and the manifest is too.
	SealedFrom uint64
	// Unknown is the fields of a later release that this one may skip, as they were
	// stored. Whoever writes the store's next manifest passes them on.
	Unknown []byte
	// Format1 says that the manifest was read in format 1. Encode always writes format 2.
	Format1 bool
	// Source is zero unless the manifest was read from a sealed snapshot. It is not encoded.
	Source Source
}

// A Source is the key and the size of a sealed snapshot.
type Source struct {
	Key   seal.KeyID
	Bytes int64
}

// Options is those of a store's options that shape its files.
type Options struct {
	MemtableBytes int64
	Codec         compress.Codec
	BitsPerKey    float64 // 0: no filters
	TunedFilters  bool
	RibbonFilters bool // in the last level; they are tuned too
	PrefixLen     int
	// LargeValueBytes is the length from which a value goes to a blob file; 0: none does.
	LargeValueBytes int
	// KeepChangesBytes is how much of the flushed logs is kept.
	KeepChangesBytes int64
}

// Clamped returns the nearest options that this release can write with. A later
// one may allow, and record, a wider range.
func (o Options) Clamped() Options {
	const minMemtableBytes, maxMemtableBytes, maxBitsPerKey = 1 << 10, 1 << 30, 64
	o.MemtableBytes = min(max(o.MemtableBytes, minMemtableBytes), maxMemtableBytes)
	o.BitsPerKey = min(o.BitsPerKey, maxBitsPerKey)
	o.PrefixLen = min(o.PrefixLen, batch.MaxKeyBytes)
	return o
}

// Table is what the store knows of a table without opening it.
type Table struct {
	ID    uint64
	Bytes int64
	// AppliedSeq says that no range delete up to this number covers any entry of the table.
	AppliedSeq uint64
	// ShadowedBytes estimates the older data in other tables that this one hides.
	ShadowedBytes int64
	// Identity is zero for a table of format 1.
	Identity hidden.Identity
	sstable.Info
	Values Values
	Zstd   bool // it was written with that codec
	Key    seal.Wrapped
	// Unknown is like the manifest's, and stays with the table for as long as it lives.
	Unknown []byte
}

// Bounds returns the least range that holds the table's keys.
func (t *Table) Bounds() entry.Range {
	return entry.Range{Start: t.Smallest, End: keys.After(t.Largest)}
}

// Overlaps reports whether the two tables' bounds have a key in common.
func (t *Table) Overlaps(other *Table) bool {
	return bytes.Compare(t.Smallest, other.Largest) <= 0 && bytes.Compare(other.Smallest, t.Largest) <= 0
}

// Tables returns a copy of all levels' tables.
func (m *Manifest) Tables() []Table { return slices.Concat(m.Levels[:]...) }

// LogSalt returns the salt of the log or edits file with that number.
func (m *Manifest) LogSalt(id uint64) uint64 { return (m.StoreID+id)<<1 | 1 }

// MustBeSealed reports whether a plain file cannot have that number.
func (m *Manifest) MustBeSealed(id uint64) bool { return m.SealedFrom != 0 && id >= m.SealedFrom }

// A LogMark is how a log or an edits file is known to be the store's own. The zero value accepts any.
type LogMark struct {
	Salt   uint64
	Sealed bool
}

// MarkOf returns that of the log or edits file with that number.
func (m *Manifest) MarkOf(id uint64) LogMark { return LogMark{m.LogSalt(id), m.MustBeSealed(id)} }
