package version

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/ribbon"
	"github.com/tamisdb/tamis/sstable"
)

// Table is a table of a version. It does not change once a version holds it:
// a new estimate of its dead bytes makes a copy, with the same ID.
type Table struct {
	Reader     *sstable.Reader
	AsksFilter bool
	manifest.Table
	File *filepool.File

	ValueBytes   int64   // of its Values
	BitsPerKey   float64 // of its filter
	ExpectedRate float64 // of its filter's false positives
	Dead         Dead
	// Born is the number of the first version that holds it.
	Born uint64
	// Vintage is how many calls of Compact had begun when its writing did.
	Vintage uint64
}

// NewTable describes a table that has no Reader yet.
func NewTable(meta manifest.Table) *Table {
	t := &Table{Table: meta, ValueBytes: meta.Values.Bytes()}
	if f := meta.Filter; f.Usable() {
		t.BitsPerKey = float64(8*f.Bytes()) / float64(max(f.Keys, 1))
		t.ExpectedRate = expectedRate(f)
	}
	return t
}

func expectedRate(f sstable.FilterInfo) float64 {
	if f.IsRibbon() {
		return ribbon.ExpectedRate(f.Lines, f.Keys)
	}
	return lines.Shape{Count: f.Lines, Probes: f.Probes}.ExpectedRate(f.Keys)
}

// Span returns the table's smallest and largest key.
func (t *Table) Span() Span { return Span{t.Smallest, t.Largest} }

// Size returns what the table adds to a Size.
func (t *Table) Size() Size {
	return Size{
		Tables: 1, Bytes: t.Bytes, Keys: t.Keys, DeadBytes: t.Dead.Bytes + t.ShadowedBytes,
		ValueBytes: t.ValueBytes, DeadValueBytes: t.Dead.ValueBytes + t.Values.ShadowedBytes,
	}
}

// Span is the keys from Smallest to Largest, both included.
type Span struct{ Smallest, Largest []byte }

// SpanOf returns the least span that holds the tables, of which there is at least one.
func SpanOf(tables []*Table) Span {
	span := tables[0].Span()
	for _, t := range tables[1:] {
		span = span.Join(t.Span())
	}
	return span
}

// Overlaps reports whether the spans have a key in common.
func (s Span) Overlaps(other Span) bool {
	return bytes.Compare(s.Smallest, other.Largest) <= 0 && bytes.Compare(other.Smallest, s.Largest) <= 0
}

// Join returns the least span that holds both.
func (s Span) Join(other Span) Span {
	if bytes.Compare(other.Smallest, s.Smallest) < 0 {
		s.Smallest = other.Smallest
	}
	if bytes.Compare(other.Largest, s.Largest) > 0 {
		s.Largest = other.Largest
	}
	return s
}

// Clone returns the span in memory of its own.
func (s Span) Clone() Span { return Span{bytes.Clone(s.Smallest), bytes.Clone(s.Largest)} }

// Range returns the same keys as a range.
func (s Span) Range() entry.Range { return entry.Range{Start: s.Smallest, End: keys.After(s.Largest)} }

// Inside reports whether r holds all of the span.
func (s Span) Inside(r entry.Range) bool { return r.Contains(s.Smallest) && r.EndsAfter(s.Largest) }
