package block

// A Walker tells which bytes of a Snappy block stand for which decoded ones.
type Walker struct {
	rest            []byte // from next on
	next            element
	packed, decoded int // before next
}

// Walk starts at the front of a Snappy block. A malformed one gives poor answers, and no more.
func Walk(packed []byte) Walker {
	stream := elementsOf(packed)
	return Walker{rest: stream, next: firstElement(stream)}
}

// PackedBytes returns what the first n decoded bytes take in the block. An element
// that n cuts counts in proportion. No call may have a lower n than the one before.
func (w *Walker) PackedBytes(n int) float64 {
	for w.next.packed > 0 && w.decoded+w.next.decoded <= n {
		w.packed += w.next.packed
		w.decoded += w.next.decoded
		w.rest = w.rest[w.next.packed:]
		w.next = firstElement(w.rest)
	}
	share := float64(n-w.decoded) / float64(max(w.next.decoded, 1))
	return float64(w.packed) + share*float64(w.next.packed)
}
