package space

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/tamisdb/tamis/internal/bucket"
)

// groupsOf picks the groups below base from a tree. Keys branch at nearly every
// byte of an id or a hash, and a person would call few of those places a prefix.
func groupsOf(root branch, base []byte) []*Group {
	p := picker{baseLen: len(base), total: root.Bytes}
	return p.below(root)
}

type picker struct {
	baseLen int
	total   int64
}

func (p picker) below(parent branch) (groups []*Group) {
	for _, b := range parent.forks {
		if matters(b.Bytes, p.total) {
			groups = append(groups, p.inBuckets(parent, b, p.ofKeys(parent, b))...)
		}
	}
	return groups
}

// ofKeys returns b as a key or a prefix or, if it is neither, the groups below it.
func (p picker) ofKeys(parent, b branch) []*Group {
	if b.single {
		return []*Group{{Kind: Key, Stored: b.key, Size: b.Size}}
	}
	inside := p.below(b)
	length, isPrefix := p.prefixLen(parent, b, inside)
	if !isPrefix {
		return inside
	}
	return []*Group{{Kind: Prefix, Stored: b.key[:length], Size: b.Size, Inside: inside}}
}

// prefixLen returns how much of b's key makes a prefix, if any does.
func (p picker) prefixLen(parent, b branch, inside []*Group) (length int, ok bool) {
	keyStart := bucket.PrefixLen(b.key)
	known := max(parent.shared, p.baseLen, keyStart)
	added := b.shared - known
	if added <= 0 || slices.ContainsFunc(inside, func(g *Group) bool { return g.Kind == Bucket }) {
		return 0, false
	}
	// A byte of a hash takes 1/256 of its parent. One that means something takes clearly more.
	if added == 1 && b.Bytes < parent.Bytes/100 {
		return 0, false
	}
	if end := keyStart + lastFieldEnd(b.key[keyStart:b.shared]); end > known {
		return end, true
	}
	// With no separator, a run of bytes that all keys share is a name, unless
	// it mostly starts other prefixes, as "order" starts "orders/" and "order_items/".
	if added > 1 {
		return b.shared, bytesOf(inside, Prefix) < b.Bytes/2
	}
	// A first byte may be a tag. It is shown where nothing better explains its keys.
	isFirst := parent.shared <= p.baseLen
	return b.shared, isFirst && bytesOf(inside, Prefix)+bytesOf(inside, Key) < b.Bytes/2
}

// lastFieldEnd returns the place after the last separator in the text that starts a key, or 0.
// A separator is any ASCII but a letter or digit. A control character, such as NUL, also ends the text.
func lastFieldEnd(key []byte) (end int) {
	for i, r := range string(key) {
		if r == utf8.RuneError {
			break
		}
		if i > 0 && r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			end = i + 1
		}
		if unicode.IsControl(r) {
			break
		}
	}
	return end
}

func bytesOf(groups []*Group, kind Kind) (sum int64) {
	for _, g := range groups {
		if g.Kind == kind {
			sum += g.Bytes
		}
	}
	return sum
}

// inBuckets wraps b's groups in each bucket that has all of b, but not all of its parent.
func (p picker) inBuckets(parent, b branch, groups []*Group) []*Group {
	names, _ := bucket.Split(b.key)
	var prefixes [][]byte
	var prefix []byte
	for _, name := range names {
		prefix = bucket.Nest(prefix, name)
		prefixes = append(prefixes, prefix)
	}
	for _, prefix := range slices.Backward(prefixes) {
		nameEnd := len(prefix) - 1 // the last byte tells its own keys from its buckets
		if max(parent.shared, p.baseLen) < nameEnd && nameEnd <= b.shared {
			groups = []*Group{{Kind: Bucket, Stored: prefix, Size: b.Size, Inside: groups}}
		}
	}
	return groups
}
