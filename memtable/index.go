package memtable

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/cpu"
)

// maxCollisions is how many other keys may share a key's tag before the index
// takes them to be chosen so, and changes to a hash that nobody can predict.
const maxCollisions = 4

var secretSeed = maphash.MakeSeed()

// index maps keys to their newest records, by open addressing. It is replaced
// when it grows: a reader that keeps the old one misses only later writes.
type index struct {
	slots    []atomic.Uint64 // tag<<32 | ref, or 0
	newest   []uint32        // refs by key id; overwritten atomically
	shift    uint8           // tag>>shift is a key's first slot
	factor   uint64          // random and odd
	rehashed bool
}

func newIndex(keys int) *index {
	slotBits := bits.Len(uint(max(keys, 8) * 4 / 3))
	return &index{
		slots:  cpu.Alloc[atomic.Uint64](1 << slotBits),
		newest: make([]uint32, 3<<slotBits/4),
		shift:  uint8(32 - slotBits),
		factor: rand.Uint64() | 1,
	}
}

func (ix *index) tag(key []byte, hash uint64) uint32 {
	if ix.rehashed {
		hash = maphash.Bytes(secretSeed, key)
	}
	return uint32(hash * ix.factor >> 32)
}

// find returns key's slot and newest record, or the empty slot for it and 0.
func (ix *index) find(a *arena, key []byte, tag uint32) (slot uint32, newest ref, collisions int) {
	for slot = tag >> ix.shift; ; slot = ix.after(slot) {
		word := ix.slots[slot].Load()
		if word == 0 {
			return slot, 0, collisions
		}
		if uint32(word>>32) == tag {
			r := a.record(ref(word))
			cpu.Prefetch(&r[0], 3) // the value and the links, while the key is on its way
			if bytes.Equal(r.key(), key) {
				return slot, ref(word), collisions
			}
			collisions++
		}
	}
}

func (ix *index) after(slot uint32) uint32 { return (slot + 1) & uint32(len(ix.slots)-1) }

func (ix *index) set(slot, tag uint32, newest ref) {
	ix.slots[slot].Store(uint64(tag)<<32 | uint64(newest))
}

// insert adds a key that is known to be absent.
func (ix *index) insert(tag uint32, newest ref) {
	slot := tag >> ix.shift
	for ix.slots[slot].Load() != 0 {
		slot = ix.after(slot)
	}
	ix.set(slot, tag, newest)
}

// doubled needs no key, since the tags say where each goes.
func (ix *index) doubled() *index {
	larger := newIndex(len(ix.slots))
	larger.factor, larger.rehashed = ix.factor, ix.rehashed
	copy(larger.newest, ix.newest)
	for i := range ix.slots {
		if word := ix.slots[i].Load(); word != 0 {
			larger.insert(uint32(word>>32), ref(word))
		}
	}
	return larger
}

func (ix *index) rehash(a *arena, keys uint32) *index {
	safe := newIndex(len(ix.slots) / 2)
	safe.rehashed = true
	copy(safe.newest, ix.newest)
	for _, newest := range ix.newest[:keys] {
		safe.insert(safe.tag(a.record(ref(newest)).key(), 0), ref(newest))
	}
	return safe
}

func (ix *index) newestOf(keyID uint32) ref { return ref(atomic.LoadUint32(&ix.newest[keyID])) }
