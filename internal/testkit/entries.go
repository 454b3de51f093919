package testkit

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tamisdb/tamis/entry"
)

// A Shape makes random keys of one kind.
type Shape func(*rand.Rand) []byte

// Shapes are the kinds of key that abbreviations and shared prefixes make hard.
var Shapes = map[string]Shape{
	"short":   ShortKey,
	"random":  func(r *rand.Rand) []byte { return Noise(r, r.IntN(20)) },
	"integer": func(r *rand.Rand) []byte { return binary.BigEndian.AppendUint64(nil, r.Uint64N(3000)) },
	"long prefix": func(r *rand.Rand) []byte {
		return fmt.Appendf(nil, "%s%d", strings.Repeat("prefix/", 30), r.IntN(3000))
	},
	"two long prefixes": func(r *rand.Rand) []byte {
		return fmt.Appendf(nil, "%s%d", strings.Repeat([]string{"left/", "right/"}[r.IntN(2)], 20), r.IntN(3000))
	},
	"nested prefixes": func(r *rand.Rand) []byte {
		return append(bytes.Repeat([]byte("8 bytes/"), r.IntN(6)), ShortKey(r)...)
	},
	"trailing zeros": func(r *rand.Rand) []byte { return append([]byte("abc")[:r.IntN(4)], make([]byte, r.IntN(70))...) },
	"trailing ones":  func(r *rand.Rand) []byte { return append(bytes.Repeat([]byte{0xff}, r.IntN(20)), ShortKey(r)...) },
}

// ShortKey returns one of 85 keys, the empty one included, so that keys often meet.
func ShortKey(r *rand.Rand) []byte {
	key := make([]byte, min(r.IntN(8), 3))
	for i := range key {
		key[i] = "\x00ab\xff"[r.IntN(4)]
	}
	return key
}

// ShortKeys returns, in order, all that ShortKey can.
func ShortKeys() [][]byte {
	all := [][]byte{{}}
	for i := 0; len(all[i]) < 3; i++ {
		for _, b := range []byte("\x00ab\xff") {
			all = append(all, append(slices.Clone(all[i]), b))
		}
	}
	slices.SortFunc(all, bytes.Compare)
	return all
}

// Noise returns n bytes that do not compress.
func Noise(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

// Probe returns a key of the shape, one just beside such a key, or one far from all.
func (shape Shape) Probe(r *rand.Rand) []byte {
	switch key := shape(r); r.IntN(8) {
	case 0:
		return append(key, 0)
	case 1:
		return key[:r.IntN(len(key)+1)]
	case 2:
		return ShortKey(r)
	default:
		return key
	}
}

// Writes returns n puts and deletes, numbered from 1. Some puts expire, at times from 1 to 100.
func Writes(r *rand.Rand, shape Shape, n int) []entry.Entry {
	writes := make([]entry.Entry, n)
	for i := range writes {
		e := entry.Entry{Key: shape(r), Version: entry.Version{Seq: uint64(i + 1)}}
		switch r.IntN(8) {
		case 0:
			e.Kind = entry.Delete
		case 1: // an empty value
		case 2:
			e.Expiry = 1 + r.Int64N(100)
			fallthrough
		default:
			e.Value = fmt.Appendf(nil, "%*d", r.IntN(60), i)
		}
		writes[i] = Clone(&e)
	}
	return writes
}

// Clone copies an entry. Its slices are never nil, so that equal entries are deeply equal.
func Clone(e *entry.Entry) entry.Entry {
	return entry.Entry{Key: append([]byte{}, e.Key...), Value: append([]byte{}, e.Value...), Version: e.Version}
}

// Sorted returns the entries in the order of an entry.Stream.
func Sorted(entries []entry.Entry) []entry.Entry {
	return slices.SortedFunc(slices.Values(entries), func(a, b entry.Entry) int {
		return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(b.Seq, a.Seq))
	})
}

// Newest returns each key's newest version whose number is at most seq, from sorted entries.
func Newest(sorted []entry.Entry, seq uint64) (newest []entry.Entry) {
	for _, e := range sorted {
		if e.Seq <= seq && (newest == nil || !bytes.Equal(newest[len(newest)-1].Key, e.Key)) {
			newest = append(newest, e)
		}
	}
	return newest
}

// Position returns the index of the first of the sorted entries at or after key.
func Position(sorted []entry.Entry, key []byte) int {
	i, _ := slices.BinarySearchFunc(sorted, key, func(e entry.Entry, key []byte) int { return bytes.Compare(e.Key, key) })
	return i
}

// Lookup returns key's newest version whose number is at most seq, or nil.
func Lookup(sorted []entry.Entry, key []byte, seq uint64) *entry.Entry {
	for i := Position(sorted, key); i < len(sorted) && bytes.Equal(sorted[i].Key, key); i++ {
		if sorted[i].Seq <= seq {
			return &sorted[i]
		}
	}
	return nil
}

// Prose returns text that compresses about as English does: words of a fixed vocabulary, a few of them often.
func Prose(r *rand.Rand, size int) (text []byte) {
	const vocabulary = 2000
	for len(text) < size {
		word := uint64(1 + r.IntN(1+r.IntN(1+r.IntN(vocabulary))))
		for letters := word * 0x9e3779b97f4a7c15 >> (20 + word%24); letters > 0; letters /= 26 {
			text = append(text, byte('a'+letters%26))
		}
		text = append(text, ' ')
	}
	return text[:size]
}
