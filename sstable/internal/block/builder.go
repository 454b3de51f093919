package block

import (
	"encoding/binary"
	"math"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
)

// Builder collects the entries of one block. The zero value is empty.
type Builder struct {
	staged []byte // each entry's whole key, then its tag, expiry and value
	spans  []span
	hashes []byte
	prefix int // the length that all keys share
	size   int // of the entries with their whole keys, slots included
}

type span struct{ start, keyEnd, end int }

// Empty reports whether the block has no entry.
func (b *Builder) Empty() bool { return len(b.spans) == 0 }

// Len returns the number of entries.
func (b *Builder) Len() int { return len(b.spans) }

// Add appends an entry, whose key has that bloom.Hash, and reports true. If the
// block has no room for it, Add reports false. An empty block has room for any.
func (b *Builder) Add(e *entry.Entry, hash uint64) bool {
	tag, size := e.Seq<<tagBits|uint64(e.Kind), 3+varintBytes(uint64(len(e.Key)))+len(e.Key)+len(e.Value)
	if e.Expiry != 0 {
		tag, size = tag|hasExpiry, size+8
	}
	size += varintBytes(tag)
	prefix := min(len(e.Key), math.MaxUint16)
	if !b.Empty() {
		prefix = keys.Shared(b.staged[:b.prefix], e.Key)
		if headerBytes+b.size+size-len(b.spans)*prefix > MaxBytes {
			return false
		}
	}
	start := len(b.staged)
	staged := binary.AppendUvarint(append(b.staged, e.Key...), tag)
	if e.Expiry != 0 {
		staged = le.AppendUint64(staged, uint64(e.Expiry))
	}
	b.staged = append(staged, e.Value...)
	b.spans = append(b.spans, span{start, start + len(e.Key), len(b.staged)})
	b.hashes = append(b.hashes, hashByte(hash))
	b.prefix, b.size = prefix, b.size+size
	return true
}

func varintBytes(x uint64) int {
	n := 1
	for ; x >= 0x80; x >>= 7 {
		n++
	}
	return n
}

// Finish appends the block to dst and empties the builder.
func (b *Builder) Finish(dst []byte) []byte {
	dst = le.AppendUint16(le.AppendUint16(dst, uint16(len(b.spans))), uint16(b.prefix))
	dst = append(dst, b.hashes...)
	offsets := len(dst)
	dst = append(dst, make([]byte, 2*len(b.spans))...)
	dst = append(dst, b.staged[:b.prefix]...)
	entries := len(dst)
	for i, s := range b.spans {
		le.PutUint16(dst[offsets+2*i:], uint16(len(dst)-entries))
		dst = binary.AppendUvarint(dst, uint64(s.keyEnd-s.start-b.prefix))
		dst = append(dst, b.staged[s.start+b.prefix:s.end]...)
	}
	b.staged, b.spans, b.hashes, b.size = b.staged[:0], b.spans[:0], b.hashes[:0], 0
	return dst
}
