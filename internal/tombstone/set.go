// Package tombstone keeps range deletes as immutable sets of fragments that do
// not overlap. A fragment remembers only the newest delete over it: a snapshot
// that needs an older one keeps the set that it started with.
package tombstone

import (
	"bytes"
	"iter"
	"math/rand/v2"

	"github.com/tamisdb/tamis/entry"
)

// A Fragment deletes the entries in its range whose numbers are below Seq.
type Fragment struct {
	entry.Range
	Seq uint64
}

// Set is a persistent treap: With copies one path, and leaves the old set whole.
// The zero value is empty, and == tells whether two sets are the same one.
type Set struct{ root *node }

type node struct {
	Fragment
	priority    uint32
	count       int32  // of the fragments in the subtree
	newest      uint64 // their highest Seq
	left, right *node
}

// Empty reports whether the set has no fragment.
func (s Set) Empty() bool { return s.root == nil }

// Len returns the number of fragments.
func (s Set) Len() int {
	if s.root == nil {
		return 0
	}
	return int(s.root.count)
}

// Bounds returns the least range that holds a set that is not empty.
func (s Set) Bounds() entry.Range {
	first, last := s.root, s.root
	for first.left != nil {
		first = first.left
	}
	for last.right != nil {
		last = last.right
	}
	return entry.Range{Start: first.Start, End: last.End}
}

// With returns the set with f laid over it. It keeps f's bounds.
func (s Set) With(f Fragment) Set {
	before, after := s.outside(f.Range)
	return Set{join(join(before, leaf(f)), after)}
}

// Without returns the set with nothing over r. It keeps r's bounds.
func (s Set) Without(r entry.Range) Set { return Set{join(s.outside(r))} }

// outside returns what lies before r, and what lies after it.
func (s Set) outside(r entry.Range) (before, after *node) {
	before, rest := split(s.root, r.Start)
	if len(r.End) > 0 {
		_, after = split(rest, r.End)
		if over := s.At(r.End); over.Seq != 0 && bytes.Compare(over.Start, r.End) < 0 {
			over.Start = r.End
			after = join(leaf(over), after)
		}
	}
	if over := s.At(r.Start); over.Seq != 0 && bytes.Compare(over.Start, r.Start) < 0 {
		before, _ = split(before, over.Start)
		over.End = r.Start
		before = join(before, leaf(over))
	}
	return before, after
}

// Under returns the set with all of newer laid over it.
func (s Set) Under(newer Set) Set {
	if s.Empty() {
		return newer
	}
	for f := range newer.All() {
		s = s.With(f)
	}
	return s
}

// At returns the fragment over key or, with Seq 0, the gap that key lies in.
func (s Set) At(key []byte) Fragment {
	var gap Fragment
	for n := s.root; n != nil; {
		switch {
		case bytes.Compare(key, n.Start) < 0:
			gap.End, n = n.Start, n.left
		case n.EndsAfter(key):
			return n.Fragment
		default:
			gap.Start, n = n.End, n.right
		}
	}
	return gap
}

// All yields the fragments in order.
func (s Set) All() iter.Seq[Fragment] { return s.Within(entry.Range{}) }

// Within yields, in order, the fragments that overlap r.
func (s Set) Within(r entry.Range) iter.Seq[Fragment] { return s.NewerWithin(0, r) }

// NewerWithin is Within for the fragments with a number above seq. It passes over the others unseen.
func (s Set) NewerWithin(seq uint64, r entry.Range) iter.Seq[Fragment] {
	return func(yield func(Fragment) bool) { s.root.walk(seq, r, yield) }
}

func (n *node) walk(seq uint64, r entry.Range, yield func(Fragment) bool) bool {
	if n == nil || n.newest <= seq {
		return true
	}
	notBefore, notAfter := n.EndsAfter(r.Start), r.EndsAfter(n.Start)
	if notBefore && !n.left.walk(seq, r, yield) {
		return false
	}
	if notBefore && notAfter && n.Seq > seq && !yield(n.Fragment) {
		return false
	}
	return !notAfter || n.right.walk(seq, r, yield)
}

func leaf(f Fragment) *node {
	return &node{Fragment: f, priority: rand.Uint32(), count: 1, newest: f.Seq}
}

// over returns a copy of n with other children.
func (n *node) over(left, right *node) *node {
	c := &node{Fragment: n.Fragment, priority: n.priority, count: 1, newest: n.Seq, left: left, right: right}
	for _, child := range [...]*node{left, right} {
		if child != nil {
			c.count += child.count
			c.newest = max(c.newest, child.newest)
		}
	}
	return c
}

// split returns the fragments that start before key, and the others.
func split(n *node, key []byte) (before, rest *node) {
	if n == nil {
		return nil, nil
	}
	if bytes.Compare(n.Start, key) < 0 {
		before, rest = split(n.right, key)
		return n.over(n.left, before), rest
	}
	before, rest = split(n.left, key)
	return before, n.over(rest, n.right)
}

// join needs all of a to lie before all of b.
func join(a, b *node) *node {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.priority > b.priority:
		return a.over(a.left, join(a.right, b))
	}
	return b.over(join(a, b.left), b.right)
}
