package version

import (
	"slices"
	"sort"

	"github.com/tamisdb/tamis/internal/keys"
)

// fanout bounds a node's items. Up to this many tables, a lookup is one search.
const fanout = 64

// A node is part of a B-tree of tables that never changes: a splice copies the
// paths to what it replaces, and shares the rest with the older tree.
type node struct {
	fences   keys.Sorted // each item's smallest and largest key
	tables   []*Table    // the items of a leaf
	children []*node     // the items of any other node
	before   []Size      // the sum of the items before each, and then of all
	totals   Totals
}

// noTables is the tree with nothing in it.
var noTables = newLeaf(nil)

func newLeaf(tables []*Table) *node {
	n := &node{tables: slices.Clone(tables), before: make([]Size, 1, len(tables)+1)}
	for _, t := range tables {
		totals := t.totals()
		n.addItem(t.Span(), &totals)
	}
	n.fences.Seal()
	return n
}

func newBranch(children []*node) *node {
	n := &node{children: slices.Clone(children), before: make([]Size, 1, len(children)+1)}
	for _, child := range children {
		n.addItem(child.span(), &child.totals)
	}
	n.fences.Seal()
	return n
}

func (n *node) addItem(span Span, totals *Totals) {
	n.fences.Add(span.Smallest)
	n.fences.Add(span.Largest)
	n.totals.add(totals)
	n.before = append(n.before, n.totals.Size)
}

func (n *node) isLeaf() bool { return n.children == nil }

func (n *node) items() int { return len(n.before) - 1 }

func (n *node) span() Span { return Span{n.fences.Key(0), n.fences.Key(2*n.items() - 1)} }

// childAt returns the child that holds the table at a position, or the last child.
func (n *node) childAt(position int) int {
	return sort.Search(n.items()-1, func(i int) bool { return n.before[i+1].Tables > position })
}

// spliced returns the tree with added in the place of the tables from one position up to another.
func (n *node) spliced(from, to int, added []*Table) *node {
	roots := n.splice(from, to, added)
	for len(roots) > 1 {
		roots = pack(roots, newBranch)
	}
	if len(roots) == 0 {
		return noTables
	}
	root := roots[0]
	for len(root.children) == 1 {
		root = root.children[0]
	}
	return root
}

// splice is spliced for a subtree. It returns any number of nodes, as high as n.
func (n *node) splice(from, to int, added []*Table) []*node {
	if n.isLeaf() {
		return pack(slices.Concat(n.tables[:from], added, n.tables[to:]), newLeaf)
	}
	first, last := n.childAt(from), n.childAt(max(from, to-1))
	start, end := n.before[first].Tables, n.before[first+1].Tables
	middle := n.children[first].splice(from-start, min(to, end)-start, added)
	if last > first {
		middle = append(middle, n.children[last].splice(0, to-n.before[last].Tables, nil)...)
	}
	return pack(joinSmall(slices.Concat(n.children[:first], middle, n.children[last+1:])), newBranch)
}

// pack deals items evenly into as few nodes as hold them.
func pack[Item *Table | *node](items []Item, build func([]Item) *node) []*node {
	nodes := make([]*node, (len(items)+fanout-1)/fanout)
	for i := range nodes {
		nodes[i] = build(items[i*len(items)/len(nodes) : (i+1)*len(items)/len(nodes)])
	}
	return nodes
}

// joinSmall joins neighbours that fit in one node, so that nodes stay half full on average.
func joinSmall(nodes []*node) (joined []*node) {
	for _, n := range nodes {
		last := len(joined) - 1
		switch {
		case last < 0 || joined[last].items()+n.items() > fanout:
			joined = append(joined, n)
		case n.isLeaf():
			joined[last] = newLeaf(slices.Concat(joined[last].tables, n.tables))
		default:
			joined[last] = newBranch(slices.Concat(joined[last].children, n.children))
		}
	}
	return joined
}

// each visits the tables whose totals are wanted, and enters no subtree whose totals are not.
func (n *node) each(wanted func(*Totals) bool, yield func(*Table) bool) bool {
	if !wanted(&n.totals) {
		return true
	}
	for _, child := range n.children {
		if !child.each(wanted, yield) {
			return false
		}
	}
	for _, t := range n.tables {
		totals := t.totals()
		if wanted(&totals) && !yield(t) {
			return false
		}
	}
	return true
}
