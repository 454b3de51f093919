// Package entry holds the few types that the store's parts share: one version
// of a key, a range of keys, and the ways to walk over versions.
//
// Keys are ordered as by bytes.Compare. Only a program that uses the memtable,
// sstable or compaction package by itself needs this one.
package entry

import "bytes"

// Kind says what a write did to its key. The values are part of the stored formats.
type Kind uint8

// The kinds.
const (
	Put    Kind = iota // gives the key a value
	Delete             // a tombstone, which hides the key's older versions
	// Reference is a Put whose value lies in a blob file of the store. The entry's Value says where.
	Reference
)

// MaxSeq is the highest sequence number. A reader at MaxSeq sees every entry.
const MaxSeq uint64 = 1<<56 - 1

// Version is what is known of one write to a key, apart from its bytes.
type Version struct {
	Seq    uint64 // later writes have higher numbers
	Expiry int64  // Unix nanoseconds; 0 is never
	Kind   Kind
}

// Live reports whether the version holds a value at now, in Unix nanoseconds.
func (v Version) Live(now int64) bool {
	return (v.Kind == Put || v.Kind == Reference) && (v.Expiry == 0 || v.Expiry > now)
}

// Entry is one version of a key.
type Entry struct {
	Key, Value []byte
	Version
}

// A Stream yields entries by ascending key, and each key's versions newest
// first. An entry is read-only, and valid until the next call.
type Stream interface {
	// Next returns the following entry, or nil at the end or after an error.
	Next() *Entry
	// Err returns the error that ended the stream, if one did.
	Err() error
}

// A Cursor is a Stream that can be placed and moved both ways. Each move
// returns nil when there is no such entry; after that, and at first, the cursor
// must be placed before Next or Prev.
type Cursor interface {
	Stream
	// Seek goes to the first entry at or after key.
	Seek(key []byte) *Entry
	// SeekBefore goes to the last entry before key. An empty key is the open
	// end, as in Range: it goes to the last entry of all.
	SeekBefore(key []byte) *Entry
	// Prev goes to the preceding entry.
	Prev() *Entry
	// Close releases what the cursor holds.
	Close()
}

// Range is the keys in [Start, End). An empty End is open.
type Range struct{ Start, End []byte }

// EndsAfter reports whether key lies before the range's end.
func (r Range) EndsAfter(key []byte) bool {
	return len(r.End) == 0 || bytes.Compare(key, r.End) < 0
}

// Contains reports whether key lies in the range.
func (r Range) Contains(key []byte) bool {
	return bytes.Compare(key, r.Start) >= 0 && r.EndsAfter(key)
}

// Touches reports whether the range holds any key in [smallest, largest].
func (r Range) Touches(smallest, largest []byte) bool {
	return bytes.Compare(largest, r.Start) >= 0 && r.EndsAfter(smallest)
}
