package tamis

import (
	"bytes"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/keys"
)

// Range is the keys from Start up to, but without, End. An empty bound is open,
// so Range{} is everything. A range that ends at or before its start is empty.
type Range struct{ Start, End []byte }

// Prefix returns the range of the keys that start with p: all of them if p is empty.
func Prefix(p []byte) Range { return Range{bytes.Clone(p), keys.PrefixEnd(p)} }

// After returns the part of r after key: the next page of a scan that has come to key.
// For a nil key it is r. It copies key.
func (r Range) After(key []byte) Range {
	if key != nil && bytes.Compare(key, r.Start) >= 0 {
		r.Start = keys.After(key)
	}
	return r
}

// Before returns the part of r before key: the next page of a scan that goes backward.
// For a nil key it is r. It copies key.
func (r Range) Before(key []byte) Range {
	switch {
	case key == nil:
	case len(key) == 0: // as an end, that would be open
		return Range{[]byte{0}, []byte{0}}
	case entry.Range(r).EndsAfter(key):
		r.End = bytes.Clone(key)
	}
	return r
}

func (r Range) deletion() batch.Op {
	return batch.Op{Kind: batch.DeleteRange, Key: r.Start, Value: r.End}
}
