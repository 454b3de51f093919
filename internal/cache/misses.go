package cache

import "math/bits"

// misses remembers which blocks were lately turned away, as a Bloom filter
// that starts again when it is full. The zero value is empty.
type misses struct {
	words []uint32 // one for each name that it may hold
	names int
}

// repeat reports whether name is there, and else adds it. When the filter next
// starts again, it makes room for that many names.
func (m *misses) repeat(name uint64, room int) bool {
	if m.names == len(m.words) {
		m.restart(max(room, 1))
	}
	high, low := bits.Mul64(name, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, 0xd6e8feb86659fd93)
	hash := high ^ low
	word := &m.words[(hash>>32)*uint64(len(m.words))>>32]
	mask := uint32(1)<<(hash&31) | 1<<(hash>>5&31) | 1<<(hash>>10&31)
	if *word&mask == mask {
		return true
	}
	*word |= mask
	m.names++
	return false
}

func (m *misses) restart(room int) {
	if room > cap(m.words) || room < cap(m.words)/2 {
		m.words = make([]uint32, room)
	}
	m.words, m.names = m.words[:room], 0
	clear(m.words)
}
