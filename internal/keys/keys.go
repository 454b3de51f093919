// Package keys does arithmetic on keys and ranges, and turns most key
// comparisons into integer ones.
package keys

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tamisdb/tamis/entry"
)

// Abbreviate returns a key's first eight bytes as an integer. Keys with
// different abbreviations sort as those do.
func Abbreviate(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var short uint64
	for i, b := range key {
		short |= uint64(b) << (56 - 8*i)
	}
	return short
}

// AbbreviateAfter abbreviates what follows prefix. It keeps the order of keys
// that lack the prefix too.
func AbbreviateAfter(prefix, key []byte) uint64 {
	if len(prefix) == 0 || bytes.HasPrefix(key, prefix) {
		return Abbreviate(key[len(prefix):])
	}
	if bytes.Compare(key, prefix) < 0 {
		return 0
	}
	return math.MaxUint64
}

// Shared returns the length of the longest prefix of both keys.
func Shared(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i+8 <= n; i += 8 {
		if diff := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); diff != 0 {
			return i + bits.TrailingZeros64(diff)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// After returns the first key after key, in memory of its own.
func After(key []byte) []byte {
	return append(append(make([]byte, 0, len(key)+1), key...), 0)
}

// PrefixEnd returns the first key after all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for n := len(prefix); n > 0; n-- {
		if prefix[n-1] != 0xff {
			end := bytes.Clone(prefix[:n])
			end[n-1]++
			return end
		}
	}
	return nil
}

// Empty reports whether r holds no key.
func Empty(r entry.Range) bool { return !r.EndsAfter(r.Start) }

// Intersect returns the keys that lie in both ranges.
func Intersect(a, b entry.Range) entry.Range {
	if bytes.Compare(b.Start, a.Start) > 0 {
		a.Start = b.Start
	}
	if len(b.End) > 0 && a.EndsAfter(b.End) {
		a.End = b.End
	}
	return a
}

// Clone copies a range's bounds.
func Clone(r entry.Range) entry.Range {
	if len(r.Start)+len(r.End) == 0 {
		return entry.Range{}
	}
	both := append(append(make([]byte, 0, len(r.Start)+len(r.End)), r.Start...), r.End...)
	return entry.Range{Start: both[:len(r.Start):len(r.Start)], End: both[len(r.Start):]}
}

// SolePrefix returns the prefix of length n that every key in r has, if there is one.
func SolePrefix(r entry.Range, n int) ([]byte, bool) {
	if n <= 0 || len(r.Start) < n {
		return nil, false
	}
	prefix := r.Start[:n]
	end := PrefixEnd(prefix)
	return prefix, end == nil || len(r.End) > 0 && bytes.Compare(r.End, end) <= 0
}

// Only returns the range that holds key alone, in memory of its own.
func Only(key []byte) entry.Range {
	end := After(key)
	return entry.Range{Start: end[:len(key):len(key)], End: end}
}

// Covers reports whether every key of inner, which is not empty, lies in outer.
func Covers(outer, inner entry.Range) bool {
	endsInside := len(outer.End) == 0 || len(inner.End) > 0 && bytes.Compare(inner.End, outer.End) <= 0
	return endsInside && bytes.Compare(outer.Start, inner.Start) <= 0
}
