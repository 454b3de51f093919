// Package bucket owns the way in which a bucket's keys lie among the store's.
//
// Each starts with the bucket's prefix: the marker, a nameTag and a name for each
// level of nesting, and keyTag. Here, the store itself has the nil prefix.
package bucket

import (
	"bytes"
	"encoding/binary"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
)

const (
	marker  = "\xff\xc1bucket" // no text in UTF-8 has either of the first two bytes
	keyTag  = 0
	nameTag = 1 // the name's length follows, as a varint
)

// path returns what all keys in a bucket start with, at any depth.
func path(prefix []byte) []byte {
	if prefix == nil {
		return []byte(marker)
	}
	return prefix[:len(prefix)-1]
}

// Nest returns the prefix of a bucket inside another.
func Nest(parent []byte, name string) []byte {
	outer := path(parent)
	prefix := make([]byte, 0, len(outer)+len(name)+2+binary.MaxVarintLen16)
	prefix = append(append(prefix, outer...), nameTag)
	prefix = binary.AppendUvarint(prefix, uint64(len(name)))
	prefix = append(append(prefix, name...), keyTag)
	return prefix[:len(prefix):len(prefix)]
}

// All returns the range of a bucket's keys, and of the buckets inside it.
func All(prefix []byte) entry.Range {
	return entry.Range{Start: bytes.Clone(prefix), End: append(bytes.Clone(path(prefix)), nameTag+1)}
}

// Inner returns the range of the buckets inside one.
func Inner(prefix []byte) entry.Range {
	start := append(bytes.Clone(path(prefix)), nameTag)
	return entry.Range{Start: start, End: keys.PrefixEnd(start)}
}

// AppendRange returns the store's range for a range of a bucket's own keys. It appends the bounds to buffer.
func AppendRange(buffer, prefix []byte, r entry.Range) (_ []byte, stored entry.Range) {
	start := len(buffer)
	buffer = append(append(buffer, prefix...), r.Start...)
	end := len(buffer)
	buffer = append(append(buffer, prefix...), r.End...)
	if len(r.End) == 0 {
		buffer[len(buffer)-1] = keyTag + 1
	}
	return buffer, entry.Range{Start: buffer[start:end:end], End: buffer[end:]}
}

// cutName takes a nameTag and its name off the front.
func cutName(data []byte) (name, rest []byte, ok bool) {
	if len(data) == 0 || data[0] != nameTag {
		return nil, data, false
	}
	length, n := binary.Uvarint(data[1:])
	padded := n > 1 && data[n] == 0
	if n <= 0 || padded || length > uint64(len(data)-1-n) {
		return nil, data, false
	}
	rest = data[1+n:]
	return rest[:length], rest[length:], true
}

// PrefixLen returns the length of the prefix of the bucket that has a key, or 0 if none has it.
func PrefixLen(key []byte) int {
	if len(key) < len(marker) || string(key[:len(marker)]) != marker {
		return 0
	}
	_, rest, named := cutName(key[len(marker):])
	for more := named; more; {
		_, rest, more = cutName(rest)
	}
	if !named || len(rest) == 0 || rest[0] != keyTag {
		return 0
	}
	return len(key) - len(rest) + 1
}

// NameIn returns the bucket directly inside parent that has a key of Inner(parent), at any depth. It reports false if none has it.
func NameIn(parent, key []byte) (string, bool) {
	if PrefixLen(key) == 0 {
		return "", false
	}
	name, _, _ := cutName(key[len(path(parent)):])
	return string(name), true
}
