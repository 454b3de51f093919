// Package block lays out a run of sorted entries so that it can be searched as
// it is, with nothing decoded beforehand:
//
//	count (2)  prefix length (2)
//	a hash byte for each entry
//	an offset (2) for each entry
//	the prefix that all keys share
//	entries: suffix length (varint)  suffix  tag (varint)  expiry (8, if tagged)  value
//
// A value ends where the next entry starts. A tag is seq<<4 | has expiry<<3 | kind.
//
// An [Encoder] compresses a block, and a [Walker] tells what each part of it then takes.
package block

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cpu"
)

// MaxBytes bounds a block, unless it has only one entry.
const MaxBytes = 4096

const (
	headerBytes = 4
	tagBits     = 4
	kindMask    = 7
	hasExpiry   = 8
	// hashRemix keeps a block's collisions apart from its table's false positives.
	hashRemix = 0xc2b2ae3d27d4eb4f
)

var le = binary.LittleEndian

func hashByte(hash uint64) byte { return byte(hash * hashRemix >> 56) }

// Block is a view of an encoded block.
type Block struct {
	hashes, offsets, prefix, entries []byte
}

// Parse points b at data, and reports whether its header is well formed.
// Entries are checked as they are read.
func (b *Block) Parse(data []byte) bool {
	if len(data) < headerBytes {
		return false
	}
	count, prefixLen := int(le.Uint16(data)), int(le.Uint16(data[2:]))
	data = data[headerBytes:]
	if count == 0 || 3*count+prefixLen > len(data) {
		return false
	}
	b.hashes, b.offsets = data[:count], data[count:3*count]
	b.prefix, b.entries = data[3*count:][:prefixLen], data[3*count+prefixLen:]
	return true
}

// Len returns the number of entries.
func (b *Block) Len() int { return len(b.hashes) }

// raw returns entry i's bytes, or none if its offsets are malformed.
func (b *Block) raw(i int) []byte {
	offsets, end := b.offsets[2*i:], len(b.entries)
	if len(offsets) >= 4 {
		end = min(end, int(le.Uint16(offsets[2:])))
	}
	return b.entries[min(end, int(le.Uint16(offsets))):end]
}

// split returns entry i's key suffix and what follows it, which is empty only
// in a malformed entry.
func (b *Block) split(i int) (suffix, rest []byte) {
	raw := slices.Clip(b.raw(i))
	if len(raw) == 0 {
		return nil, nil
	}
	length, n := uint64(raw[0]), 1
	if length >= 0x80 {
		length, n = binary.Uvarint(raw)
	}
	if n <= 0 || length > uint64(len(raw)-n) {
		return nil, nil
	}
	return raw[n : n+int(length)], raw[n+int(length):]
}

// Knows reports whether this release can read entries of a kind.
func Knows(kind entry.Kind) bool { return kind <= entry.Reference }

// decodeRest gives the entry's kind even if it fails, so that an unknown one can be told from damage.
func decodeRest(rest []byte) (value []byte, v entry.Version, ok bool) {
	tag, n := binary.Uvarint(rest)
	v = entry.Version{Seq: tag >> tagBits, Kind: entry.Kind(tag & kindMask)}
	if n <= 0 || !Knows(v.Kind) {
		return nil, v, false
	}
	if tag&hasExpiry != 0 {
		if len(rest) < n+8 {
			return nil, v, false
		}
		v.Expiry, n = int64(le.Uint64(rest[n:])), n+8
	}
	return rest[n:], v, true
}

// Outcome is the result of Find.
type Outcome uint8

// The outcomes.
const (
	Absent Outcome = iota
	Found
	Malformed // or of an unknown kind, which the version then has
)

// Find returns the block's first version of key, whose bloom.Hash is hash.
func (b *Block) Find(key []byte, hash uint64) (value []byte, v entry.Version, outcome Outcome) {
	if !bytes.HasPrefix(key, b.prefix) {
		return nil, v, Absent
	}
	key = key[len(b.prefix):]
	for i, want := 0, hashByte(hash); ; i++ {
		skip := bytes.IndexByte(b.hashes[i:], want)
		if skip < 0 {
			return nil, v, Absent
		}
		i += skip
		if raw := b.raw(i); len(raw) > 0 {
			cpu.Prefetch(&raw[0], 3) // the value, while the key is on its way
		}
		suffix, rest := b.split(i)
		if len(rest) == 0 {
			return nil, v, Malformed
		}
		if bytes.Equal(suffix, key) {
			value, v, ok := decodeRest(rest)
			if !ok {
				return nil, v, Malformed
			}
			return value, v, Found
		}
	}
}

// PrefetchEntry starts to load the entry of an encoded block that Find will look at first.
func PrefetchEntry(data []byte, hash uint64) {
	var b Block
	if !b.Parse(data) {
		return
	}
	if i := bytes.IndexByte(b.hashes, hashByte(hash)); i >= 0 && len(b.raw(i)) > 0 {
		cpu.Prefetch(&b.raw(i)[0], 3)
	}
}

// Search returns the position of the first entry at or after key, which may be Len.
// It takes a malformed entry for such a one, so that the caller comes upon it.
func (b *Block) Search(key []byte) int {
	if !bytes.HasPrefix(key, b.prefix) {
		if bytes.Compare(key, b.prefix) < 0 {
			return 0
		}
		return b.Len()
	}
	key = key[len(b.prefix):]
	low, high := 0, b.Len()
	for low < high {
		middle := (low + high) / 2
		if suffix, rest := b.split(middle); len(rest) > 0 && bytes.Compare(suffix, key) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// Start returns where entry i starts in the encoded block.
func (b *Block) Start(i int) int {
	return headerBytes + 3*b.Len() + len(b.prefix) + int(le.Uint16(b.offsets[2*i:]))
}

// Value returns entry i's value, and whether the entry is well formed.
func (b *Block) Value(i int) ([]byte, bool) {
	_, rest := b.split(i)
	value, _, ok := decodeRest(rest)
	return value, ok
}

// HashMatches reports whether entry i is filed under that bloom.Hash.
func (b *Block) HashMatches(i int, hash uint64) bool { return b.hashes[i] == hashByte(hash) }

// Reader decodes whole entries of a block.
type Reader struct {
	Block
	Entry entry.Entry
	key   []byte // starts with the block's prefix
}

// shortSuffix is the length up to which a key's suffix is copied in one move.
const shortSuffix = 32

// Reset points r at a block, as Parse does.
func (r *Reader) Reset(data []byte) bool {
	if !r.Parse(data) {
		return false
	}
	r.key = append(slices.Grow(r.key[:0], len(r.prefix)+shortSuffix), r.prefix...)
	return true
}

// Emptied returns a Reader of no block that reuses r's memory.
func (r *Reader) Emptied() Reader { return Reader{key: r.key} }

// Load makes Entry the entry at i, and reports whether it is well formed and
// of a known kind. Entry has an unknown kind only if that is the cause.
func (r *Reader) Load(i int) bool {
	raw, prefix := r.raw(i), len(r.prefix)
	var rest []byte
	if len(raw) > 0 && raw[0] <= shortSuffix && int(raw[0])+1 < len(raw) && cap(raw) > shortSuffix {
		length, suffix := int(raw[0]), [shortSuffix]byte(raw[1:1+shortSuffix]) // by way of a variable, or the compiler calls memmove
		*(*[shortSuffix]byte)(r.key[prefix : prefix+shortSuffix]) = suffix
		r.Entry.Key, rest = r.key[:prefix+length:prefix+length], raw[1+length:len(raw):len(raw)]
	} else {
		var suffix []byte
		suffix, rest = r.split(i)
		r.key = append(r.key[:prefix], suffix...)
		r.Entry.Key = slices.Clip(r.key)
	}
	if len(rest) > 0 && rest[0] == 0 { // most of the last level
		r.Entry.Value, r.Entry.Version = rest[1:], entry.Version{}
		return true
	}
	var ok bool
	r.Entry.Value, r.Entry.Version, ok = decodeRest(rest)
	return ok
}
