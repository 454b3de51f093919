package tombstone

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
)

// Stack is all the range deletes that one reader sees: sets that are not
// empty, newest first.
type Stack []Set

// Over returns the stack with older beneath it. It does not change s.
func (s Stack) Over(older ...Set) Stack {
	s = s[:len(s):len(s)]
	for _, set := range older {
		if !set.Empty() {
			s = append(s, set)
		}
	}
	return s
}

// NewestOver returns the number of the newest delete over key, or 0.
func (s Stack) NewestOver(key []byte) (seq uint64) {
	for _, set := range s {
		seq = max(seq, set.At(key).Seq)
	}
	return seq
}

// NewerThan reports whether a delete with a number above seq overlaps r.
func (s Stack) NewerThan(seq uint64, r entry.Range) bool {
	for _, set := range s {
		for range set.NewerWithin(seq, r) {
			return true
		}
	}
	return false
}

// A Walker answers for keys that come in order, mostly without a search.
type Walker struct {
	Stack Stack
	last  Fragment
	valid bool
}

// At returns the newest delete over key, with Seq 0 if there is none, and a
// range around key in which that answer holds.
func (w *Walker) At(key []byte) *Fragment {
	if w.valid && w.last.Contains(key) {
		return &w.last
	}
	w.last, w.valid = Fragment{}, true
	for _, set := range w.Stack {
		f := set.At(key)
		if w.last = (Fragment{keys.Intersect(w.last.Range, f.Range), f.Seq}); f.Seq != 0 {
			break
		}
	}
	return &w.last
}
