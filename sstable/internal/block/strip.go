package block

import (
	"encoding/binary"
	"math"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/codec"
)

// The hash bytes and the offsets do not compress, and among small entries they would be a sixth
// of what Zstd leaves. A stripped block has the entries' lengths in their place:
//
//	count (2)  prefix length (2)  a length (varint) for each entry  the prefix  the entries

// Strip appends the stripped form of a block from [Builder.Finish].
func Strip(dst, data []byte) []byte {
	var b Block
	b.Parse(data)
	dst = append(dst, data[:headerBytes]...)
	for i := range b.Len() {
		dst = binary.AppendUvarint(dst, uint64(len(b.raw(i))))
	}
	return append(append(dst, b.prefix...), b.entries...)
}

// A Restorer makes blocks whole again. The zero value is ready.
type Restorer struct{ key []byte }

// Restore fills dst, and reports whether stripped is well formed, and of a block of just that size.
func (r *Restorer) Restore(dst, stripped []byte) bool {
	if len(stripped) < headerBytes || len(dst) < headerBytes {
		return false
	}
	copy(dst, stripped[:headerBytes])
	var b Block
	if !b.Parse(dst) {
		return false
	}
	d := codec.Decoder{Rest: stripped[headerBytes:]}
	var offset uint64
	for i := range b.Len() {
		if offset > math.MaxUint16 {
			return false
		}
		le.PutUint16(b.offsets[2*i:], uint16(offset))
		offset += d.AtMost(uint64(len(b.entries)))
	}
	if d.Bad || offset != uint64(len(b.entries)) || len(d.Rest) != len(b.prefix)+len(b.entries) {
		return false
	}
	copy(dst[len(dst)-len(d.Rest):], d.Rest)
	r.key = append(r.key[:0], b.prefix...)
	for i := range b.Len() {
		suffix, _ := b.split(i) // a malformed entry shows when it is read
		r.key = append(r.key[:len(b.prefix)], suffix...)
		b.hashes[i] = hashByte(bloom.Hash(r.key))
	}
	return true
}
