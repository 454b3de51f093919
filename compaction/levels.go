// Package compaction decides what to merge, how many filter bits the result
// gets, and which entries survive. It has no I/O, locks, goroutines or clock:
// the caller describes the store, and carries the plan out.
package compaction

import (
	"slices"

	"github.com/tamisdb/tamis/internal/version"
)

const numLevels = version.NumLevels

// Table is what planning needs to know of a table.
type Table struct {
	ID                uint64  // unique in the store
	Smallest, Largest []byte  // keys that it holds
	Bytes             int64   // of its file
	Keys              uint64  // distinct ones
	BitsPerKey        float64 // of its filter
	// DeadBytes is the space, here and beneath, that compacting the table would free now.
	DeadBytes int64
	// Requested marks the table for PickRequested.
	Requested bool
}

// Levels is a store's tables, in seven levels. Level 0 is newest first, and its
// tables may overlap. Each other level is in key order, and older than those above it.
type Levels [numLevels][]Table

// Span returns the smallest and the largest key of all the tables.
func (l *Levels) Span() (smallest, largest []byte) {
	tables := slices.Concat(l[:]...)
	if len(tables) == 0 {
		return nil, nil
	}
	all := tables[0].span()
	for i := range tables {
		all = all.Join(tables[i].span())
	}
	return all.Smallest, all.Largest
}

func (t *Table) span() version.Span { return version.Span{Smallest: t.Smallest, Largest: t.Largest} }

// described is a caller's levels in the form that the store plans on.
type described struct {
	*version.Version
	originals map[*version.Table]Table
}

func describe(l *Levels) described {
	var edit version.Edit
	originals := map[*version.Table]Table{}
	for level, tables := range l {
		for _, original := range tables {
			t := &version.Table{BitsPerKey: original.BitsPerKey, Dead: version.Dead{Bytes: original.DeadBytes}}
			t.ID, t.Smallest, t.Largest = original.ID, original.Smallest, original.Largest
			t.Bytes, t.Keys = original.Bytes, original.Keys
			edit.Added[level] = append(edit.Added[level], t)
			originals[t] = original
		}
	}
	return described{version.New(&edit), originals}
}
