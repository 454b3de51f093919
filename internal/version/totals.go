package version

import (
	"time"

	"github.com/tamisdb/tamis/internal/seal"
)

// Size sums up some tables for planning.
type Size struct {
	Tables int
	Bytes  int64
	Keys   uint64
	// DeadBytes is what merging the tables into the last level would free, in them and beneath them.
	DeadBytes int64
	// ValueBytes is what they refer to in blob files, and DeadValueBytes is DeadBytes for such values.
	ValueBytes, DeadValueBytes int64
}

// SizeOf sums up a list of tables.
func SizeOf(tables []*Table) (size Size) {
	for _, t := range tables {
		size = size.Plus(t.Size())
	}
	return size
}

// Plus returns the sum.
func (s Size) Plus(other Size) Size {
	return Size{
		s.Tables + other.Tables, s.Bytes + other.Bytes, s.Keys + other.Keys, s.DeadBytes + other.DeadBytes,
		s.ValueBytes + other.ValueBytes, s.DeadValueBytes + other.DeadValueBytes,
	}
}

func (s Size) minus(other Size) Size {
	return Size{
		s.Tables - other.Tables, s.Bytes - other.Bytes, s.Keys - other.Keys, s.DeadBytes - other.DeadBytes,
		s.ValueBytes - other.ValueBytes, s.DeadValueBytes - other.DeadValueBytes,
	}
}

// Totals is all that is asked of many tables at once. Each node of a run keeps
// its own, so that no question has to visit the tables.
type Totals struct {
	Size
	Filters Filters
	// MemoryBytes estimates what the tables take outside the cache.
	MemoryBytes int64
	// ReferringBytes is the size of the tables that refer to blob files.
	ReferringBytes int64
	MaxSeq         uint64
	// ManyVersions says that some key has several entries in one table.
	ManyVersions bool
	// NextExpiry and Held are the earliest and the union of those in Dead.
	NextExpiry int64
	Held       bool
}

// Filters sums up the filters of some tables.
type Filters struct {
	Bytes         int64
	Keys, SetBits uint64 // a prefix counts as a key
	BuildTime     time.Duration
	// These weigh each table by its keys: its filter's bits a key, its rate of false positives, and 1.
	WeightedBits, WeightedRate, Weight float64
}

func (t *Table) totals() Totals {
	totals := Totals{
		Size: t.Size(), MaxSeq: t.MaxSeq, ManyVersions: t.Entries != t.Keys,
		NextExpiry: t.Dead.NextExpiry, Held: t.Dead.basis.holders > 0 || t.Dead.valuesHeld,
		// Its structures, its bounds in four places, and its list of filter and index pages.
		MemoryBytes: 1536 + keyMemory(t.Key) + 4*int64(len(t.Smallest)+len(t.Largest)) + t.Bytes/4096,
	}
	if t.ValueBytes > 0 {
		totals.ReferringBytes = t.Bytes
		totals.MemoryBytes += 16 * int64(len(t.Values.Uses))
		for _, s := range t.Values.Samples {
			totals.MemoryBytes += 64 + int64(len(s.Key))
		}
	}
	weight := float64(t.Keys)
	if f := t.Filter; f.Usable() {
		totals.Filters = Filters{
			Bytes: f.Bytes(), Keys: f.Keys, SetBits: f.SetBits, BuildTime: f.BuildTime,
			WeightedRate: weight * t.ExpectedRate, Weight: weight,
		}
	}
	totals.Filters.WeightedBits = weight * t.BitsPerKey
	return totals
}

func (t *Totals) add(other *Totals) {
	t.Size = t.Plus(other.Size)
	t.Filters.Add(&other.Filters)
	t.MemoryBytes += other.MemoryBytes
	t.ReferringBytes += other.ReferringBytes
	t.MaxSeq = max(t.MaxSeq, other.MaxSeq)
	t.ManyVersions = t.ManyVersions || other.ManyVersions
	t.Held = t.Held || other.Held
	t.NextExpiry = earlier(t.NextExpiry, other.NextExpiry)
}

// Add adds other's sums to f's.
func (f *Filters) Add(other *Filters) {
	f.Bytes += other.Bytes
	f.Keys += other.Keys
	f.SetBits += other.SetBits
	f.BuildTime += other.BuildTime
	f.WeightedBits += other.WeightedBits
	f.WeightedRate += other.WeightedRate
	f.Weight += other.Weight
}

// keyMemory is about what a sealed file's cipher takes.
func keyMemory(key seal.Wrapped) int64 {
	if key == "" {
		return 0
	}
	return 1280
}
