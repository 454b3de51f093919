package version

import (
	"iter"
	"sort"

	"github.com/tamisdb/tamis/entry"
)

// A Run is tables that do not overlap, in key order: one table of level 0, or a
// whole deeper level. Each method takes a time logarithmic in their number, beside what it yields.
type Run struct {
	Level int
	root  *node
}

// Len returns the number of tables.
func (r Run) Len() int { return r.root.totals.Tables }

// Totals returns the sums over all tables, which must not be changed.
func (r Run) Totals() *Totals { return &r.root.totals }

// Find returns the table whose bounds hold key, or nil.
func (r Run) Find(key []byte) *Table {
	n := r.root
	for {
		fence, exact := n.fences.Search(key)
		if fence%2 == 0 && !exact {
			return nil
		}
		if n.isLeaf() {
			return n.tables[fence/2]
		}
		n = n.children[fence/2]
	}
}

// At returns the table at a position.
func (r Run) At(position int) *Table {
	n := r.root
	for !n.isLeaf() {
		i := n.childAt(position)
		position -= n.before[i].Tables
		n = n.children[i]
	}
	return n.tables[position]
}

// FirstFrom returns the position of the first table with a key at or after key, or Len.
func (r Run) FirstFrom(key []byte) (position int) {
	n := r.root
	for {
		fence, _ := n.fences.Search(key)
		i := fence / 2
		position += n.before[i].Tables
		if n.isLeaf() || i == n.items() {
			return position
		}
		n = n.children[i]
	}
}

// countBefore returns the number of tables with a key before key or, with orAt, at it.
func (r Run) countBefore(key []byte, orAt bool) (count int) {
	n := r.root
	for {
		fence, exact := n.fences.Search(key)
		if exact && orAt {
			fence++
		}
		items := (fence + 1) / 2
		if n.isLeaf() || items == 0 {
			return count + items
		}
		count += n.before[items-1].Tables
		n = n.children[items-1]
	}
}

// Overlap returns the positions from and up to which tables overlap a span.
func (r Run) Overlap(span Span) (from, to int) {
	return r.FirstFrom(span.Smallest), r.countBefore(span.Largest, true)
}

// Within is Overlap for a range.
func (r Run) Within(bounds entry.Range) (from, to int) {
	from = r.FirstFrom(bounds.Start)
	if len(bounds.End) == 0 {
		return from, r.Len()
	}
	return from, max(from, r.countBefore(bounds.End, false))
}

// Tables yields the tables from one position up to another.
func (r Run) Tables(from, to int) iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for position := from; position < to; position++ {
			if !yield(r.At(position)) {
				return
			}
		}
	}
}

// Where yields the tables whose totals are wanted. Wanted must hold for a sum if it holds for a part.
func (r Run) Where(wanted func(*Totals) bool) iter.Seq[*Table] {
	return func(yield func(*Table) bool) { r.root.each(wanted, yield) }
}

// Holds reports whether the run has the table, or a copy of it.
func (r Run) Holds(t *Table) bool {
	found := r.Find(t.Smallest)
	return found != nil && found.ID == t.ID
}

// Size sums up the tables from one position up to another.
func (r Run) Size(from, to int) Size { return r.sizeBefore(to).minus(r.sizeBefore(from)) }

func (r Run) sizeBefore(position int) (size Size) {
	n := r.root
	for !n.isLeaf() {
		i := n.childAt(position)
		position -= n.before[i].Tables
		size = size.Plus(n.before[i])
		n = n.children[i]
	}
	return size.Plus(n.before[position])
}

func bytesOf(s *Size) int64      { return s.Bytes }
func valueBytesOf(s *Size) int64 { return s.ValueBytes }

// atOffset lays the tables end to end, each as long as it measures. It returns the one at an offset, and the offset in it.
func (r Run) atOffset(offset int64, measure func(*Size) int64) (*Table, int64) {
	n := r.root
	for {
		i := sort.Search(n.items()-1, func(i int) bool { return measure(&n.before[i+1]) > offset })
		offset -= measure(&n.before[i])
		if n.isLeaf() {
			return n.tables[i], offset
		}
		n = n.children[i]
	}
}

// without returns the run less some of its tables, which are in key order.
func (r Run) without(tables []*Table) Run {
	for len(tables) > 0 {
		from, count := r.FirstFrom(tables[0].Smallest), 1
		for count < len(tables) && r.At(from+count).ID == tables[count].ID {
			count++
		}
		r.root = r.root.spliced(from, from+count, nil)
		tables = tables[count:]
	}
	return r
}

// with returns the run and some tables, which are in key order and overlap none of its own.
func (r Run) with(tables []*Table) Run {
	for len(tables) > 0 {
		at, count := r.FirstFrom(tables[0].Smallest), 1
		for count < len(tables) && r.FirstFrom(tables[count].Smallest) == at {
			count++
		}
		r.root = r.root.spliced(at, at, tables[:count])
		tables = tables[count:]
	}
	return r
}
