package bloom

import (
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/tamisdb/tamis/internal/lines"
)

const (
	bucketSlots = 4
	// Shorter fingerprints reach too few other buckets for a table to fill.
	minFingerprintBits = 8
	maxFingerprintBits = 32
	cuckooLoad         = 0.93 // the share of slots in use at capacity; adds start to fail near 0.96
	maxKicks           = 500
)

// Cuckoo is a filter that can delete keys in a third of the memory of a
// [Counting], but refuses keys once it is full. It keeps a short fingerprint
// of each key in one of two buckets.
type Cuckoo struct {
	capacity, buckets, fingerprintBits uint64

	mu    *sync.RWMutex
	slots words // packed fingerprints; 0 is a free slot
	count *uint64
}

// NewCuckoo returns an empty filter with room for that many distinct keys at a
// false-positive rate, which can be as low as 2 in a billion.
func NewCuckoo(keys uint64, falsePositiveRate float64) (*Cuckoo, error) {
	if err := checkRate(falsePositiveRate); err != nil {
		return nil, err
	}
	c := &Cuckoo{capacity: max(keys, 1), fingerprintBits: minFingerprintBits}
	for c.rateAt(cuckooLoad) > falsePositiveRate*autoHeadroom {
		if c.fingerprintBits++; c.fingerprintBits > maxFingerprintBits {
			return nil, fmt.Errorf("%w: a cuckoo filter cannot reach a rate of %g", ErrInvalid, falsePositiveRate)
		}
	}
	// A small table can jam early by bad luck, so it gets spare room.
	n := float64(min(c.capacity, 1<<50))
	c.buckets = uint64(n/cuckooLoad+3*math.Sqrt(n))/bucketSlots + 8
	if err := checkSize(c.size()); err != nil {
		return nil, err
	}
	c.mu, c.slots, c.count = new(sync.RWMutex), newWords(c.size()), new(uint64)
	return c, nil
}

// size returns the bits of all slots, rounded up so that each can be read as two words.
func (c *Cuckoo) size() uint64 { return (c.buckets*bucketSlots*c.fingerprintBits/64 + 2) * 64 }

func (c *Cuckoo) mask() uint64 { return 1<<c.fingerprintBits - 1 }

func (c *Cuckoo) rateAt(load float64) float64 { return 2 * bucketSlots * load / float64(c.mask()) }

// Add puts a key in the set. A key added twice stays until it is deleted twice,
// and at most eight copies fill its buckets. After [ErrFull] the filter is as it was,
// and does not hold the key.
func (c *Cuckoo) Add(key []byte) error {
	if c.buckets == 0 {
		return errZeroValue
	}
	hash := Hash(key)
	bucket, fingerprint := c.place(hash)
	c.mu.Lock()
	defer c.mu.Unlock()
	if slot, ok := c.findInBoth(bucket, fingerprint, 0); ok {
		c.swap(slot, fingerprint)
		*c.count++
		return nil
	}
	return c.kick(hash, bucket, fingerprint)
}

// kick makes room by moving fingerprints to their other buckets. The caller holds mu.
func (c *Cuckoo) kick(hash, bucket, homeless uint64) error {
	var path [maxKicks]uint64
	for n := range path {
		path[n] = bucket*bucketSlots + scatter(hash, 2+n, bucketSlots)
		homeless = c.swap(path[n], homeless)
		bucket = c.otherBucket(bucket, homeless)
		if slot, ok := c.find(bucket, 0); ok {
			c.swap(slot, homeless)
			*c.count++
			return nil
		}
	}
	// The last one evicted belongs to a key that was accepted: put them all back.
	for n := maxKicks - 1; n >= 0; n-- {
		homeless = c.swap(path[n], homeless)
	}
	return ErrFull
}

// Delete undoes one Add, and returns false if the key is surely absent.
// Delete only a key that was added: any other may take an added key with it.
func (c *Cuckoo) Delete(key []byte) bool {
	if c.buckets == 0 {
		return false
	}
	bucket, fingerprint := c.place(Hash(key))
	c.mu.Lock()
	defer c.mu.Unlock()
	slot, ok := c.findInBoth(bucket, fingerprint, fingerprint)
	if ok {
		c.swap(slot, 0)
		*c.count--
	}
	return ok
}

// MayContain returns false only for a key that is not in the set.
func (c *Cuckoo) MayContain(key []byte) bool {
	if c.buckets == 0 {
		return true
	}
	bucket, fingerprint := c.place(Hash(key))
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, ok := c.findInBoth(bucket, fingerprint, fingerprint)
	return ok
}

func (c *Cuckoo) place(hash uint64) (bucket, fingerprint uint64) {
	return scatter(hash, 0, c.buckets), 1 + scatter(hash, 1, c.mask())
}

// otherBucket is its own inverse, for any number of buckets.
func (c *Cuckoo) otherBucket(bucket, fingerprint uint64) uint64 {
	sum := scatter(fingerprint*lines.Remix, 0, c.buckets)
	if sum < bucket {
		sum += c.buckets
	}
	return sum - bucket
}

// findInBoth looks for want in the two buckets of a fingerprint.
func (c *Cuckoo) findInBoth(bucket, fingerprint, want uint64) (slot uint64, ok bool) {
	slot, ok = c.find(bucket, want)
	if ok {
		return slot, true
	}
	return c.find(c.otherBucket(bucket, fingerprint), want)
}

func (c *Cuckoo) find(bucket, want uint64) (slot uint64, ok bool) {
	for slot = bucket * bucketSlots; slot < (bucket+1)*bucketSlots; slot++ {
		if c.get(slot) == want {
			return slot, true
		}
	}
	return 0, false
}

func (c *Cuckoo) get(slot uint64) uint64 {
	bit := slot * c.fingerprintBits
	pair := c.slots[bit/wordBits:]
	return (uint64(pair[0]) | uint64(pair[1])<<wordBits) >> (bit % wordBits) & c.mask()
}

func (c *Cuckoo) swap(slot, fingerprint uint64) (old uint64) {
	old = c.get(slot)
	bit := slot * c.fingerprintBits
	pair, change := c.slots[bit/wordBits:], (old^fingerprint)<<(bit%wordBits)
	pair[0] ^= uint32(change)
	pair[1] ^= uint32(change >> wordBits)
	return old
}

// Info describes the filter. Its count of keys is exact.
func (c *Cuckoo) Info() Info {
	if c.buckets == 0 {
		return Info{ExpectedRate: 1}
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	load := float64(*c.count) / float64(c.buckets*bucketSlots)
	return Info{
		Kind:         "cuckoo",
		Bytes:        c.size() / 8,
		Probes:       2 * bucketSlots,
		Capacity:     c.capacity,
		Keys:         *c.count,
		FillRatio:    load,
		ExpectedRate: c.rateAt(load),
		Overfilled:   *c.count > c.capacity,
	}
}

// WriteTo is as [Filter.WriteTo].
func (c *Cuckoo) WriteTo(w io.Writer) (int64, error) { return write(w, c) }

// MarshalBinary is as [Filter.MarshalBinary].
func (c *Cuckoo) MarshalBinary() ([]byte, error) { return marshal(c) }

// ReadFrom is as [Filter.ReadFrom].
func (c *Cuckoo) ReadFrom(src io.Reader) (int64, error) { return readInto(c, src) }

// UnmarshalBinary is as [Filter.UnmarshalBinary].
func (c *Cuckoo) UnmarshalBinary(data []byte) error { return unmarshalInto(c, data) }

func (c *Cuckoo) kind() kind { return kindCuckoo }

func (c *Cuckoo) encode(e *encoder) {
	if c.buckets == 0 {
		e.err = errZeroValue
		return
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	e.numbers(c.capacity, c.buckets, c.fingerprintBits)
	e.words(c.slots)
}

func (c *Cuckoo) decode(d *decoder) {
	c.mu, c.count = new(sync.RWMutex), new(uint64)
	c.capacity = d.number()
	c.buckets = d.within("the number of buckets", 1, 1<<50)
	c.fingerprintBits = d.within("the size of a fingerprint", minFingerprintBits, maxFingerprintBits)
	c.slots = d.words(c.size())
	if d.err != nil {
		return
	}
	for slot := range c.buckets * bucketSlots {
		if c.get(slot) != 0 {
			*c.count++
		}
	}
}
