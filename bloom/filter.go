package bloom

import (
	"fmt"
	"io"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/lines"
)

const (
	// There are enough locks that writers rarely meet, in under 0.5% of the memory.
	linesPerLock = 16
	maxLocks     = 4096
	// Bulk calls fetch ahead for this many keys, and this many classic probes of each.
	bulkKeys, bulkProbes = 32, 8
	// A filter of up to cachedBits is likely in the processor's cache already.
	cachedBits = 8 << 19
)

// Filter is a Bloom filter of a fixed size. Any lookup that follows an Add, in
// any goroutine, gets a "maybe" for that key. Lookups never wait.
type Filter struct {
	shape Shape
	words words
	locks []uint32 // spin locks for the writers of lines; their number is a power of two
}

// New returns an empty filter that stays within a false-positive rate, between
// 0 and 1, until it holds that many keys. Past them it says "maybe" more often,
// and its "no" stays right. A bad rate or size gives [ErrInvalid].
func New(keys uint64, falsePositiveRate float64) (*Filter, error) {
	shape, err := ShapeForRate(Auto, keys, falsePositiveRate)
	if err != nil {
		return nil, err
	}
	return NewWithShape(shape)
}

// NewWithShape returns an empty filter of a given shape. A filter of any kind
// takes at most 256 GiB, or 512 MiB on a 32-bit system.
func NewWithShape(shape Shape) (*Filter, error) {
	if err := shape.check(); err != nil {
		return nil, err
	}
	if err := checkSize(shape.Bits); err != nil {
		return nil, err
	}
	return newFilter(shape), nil
}

func newFilter(shape Shape) *Filter {
	f := &Filter{shape: shape, words: newWords(shape.Bits)}
	f.makeLocks()
	return f
}

func (f *Filter) makeLocks() {
	f.locks = make([]uint32, 1<<bits.Len(uint(min(len(f.words)/lines.Words/linesPerLock, maxLocks)/2)))
}

// Shape returns the filter's shape, from which to make others that merge with it.
func (f *Filter) Shape() Shape { return f.shape }

// Add puts a key in the set.
func (f *Filter) Add(key []byte) { f.AddHash(Hash(key)) }

// MayContain returns false only for a key that was never added.
func (f *Filter) MayContain(key []byte) bool { return f.MayContainHash(Hash(key)) }

// AddHash is Add for a key's [Hash]. Keeping hashes lets a program count a
// stream of keys before it sizes their filter.
func (f *Filter) AddHash(hash uint64) {
	hash = f.seeded(hash)
	if f.shape.Layout == OneLine {
		n := f.lineNumber(hash)
		for !lines.TryAdd(f.line(n), f.lock(n), hash, f.shape.Probes) {
			runtime.Gosched()
		}
		return
	}
	for n := range f.shape.Probes {
		bit := scatter(hash, n, f.shape.Bits)
		atomic.OrUint32(&f.words[bit/wordBits], 1<<(bit%wordBits))
	}
}

// MayContainHash is MayContain for a key's [Hash], which can serve many filters.
func (f *Filter) MayContainHash(hash uint64) bool {
	hash = f.seeded(hash)
	if f.shape.Layout == OneLine {
		return lines.Has(f.line(f.lineNumber(hash)), hash, f.shape.Probes)
	}
	for n := range f.shape.Probes {
		bit := scatter(hash, n, f.shape.Bits)
		if atomic.LoadUint32(&f.words[bit/wordBits])>>(bit%wordBits)&1 == 0 {
			return false
		}
	}
	return true
}

// AddAll adds many keys. For a large filter it is faster than Add, since the
// keys wait for memory together.
func (f *Filter) AddAll(keys [][]byte) {
	var hashes [bulkKeys]uint64
	for group := range slices.Chunk(keys, bulkKeys) {
		for _, hash := range f.hashAndFetch(hashes[:len(group)], group) {
			f.AddHash(hash)
		}
	}
}

// MayContainAll appends the answer for each key to dst, and returns it. It gains as AddAll does.
func (f *Filter) MayContainAll(dst []bool, keys [][]byte) []bool {
	dst = slices.Grow(dst, len(keys))
	var hashes [bulkKeys]uint64
	for group := range slices.Chunk(keys, bulkKeys) {
		for _, hash := range f.hashAndFetch(hashes[:len(group)], group) {
			dst = append(dst, f.MayContainHash(hash))
		}
	}
	return dst
}

// hashAndFetch fills hashes with those of keys, and starts to load their bits.
func (f *Filter) hashAndFetch(hashes []uint64, keys [][]byte) []uint64 {
	for i, key := range keys {
		hashes[i] = Hash(key)
	}
	if f.shape.Bits <= cachedBits {
		return hashes
	}
	for _, hash := range hashes {
		hash = f.seeded(hash)
		if f.shape.Layout == OneLine {
			lines.Prefetch(&f.words[f.lineNumber(hash)*lines.Words])
			continue
		}
		for n := range min(f.shape.Probes, bulkProbes) {
			lines.Prefetch(&f.words[scatter(hash, n, f.shape.Bits)/wordBits])
		}
	}
	return hashes
}

func (f *Filter) seeded(hash uint64) uint64 {
	if f.shape.Seed == 0 {
		return hash
	}
	hash = (hash ^ f.shape.Seed) * 0xbf58476d1ce4e5b9
	return hash ^ hash>>32
}

// lineNumber avoids Shape.lines, whose receiver would be copied on each lookup.
func (f *Filter) lineNumber(hash uint64) uint64 {
	return lines.Shape{Count: f.shape.Bits / lines.Bits}.Line(hash)
}

func (f *Filter) line(n uint64) *[lines.Words]uint32 {
	return (*[lines.Words]uint32)(f.words[n*lines.Words : (n+1)*lines.Words])
}

func (f *Filter) lock(line uint64) *uint32 { return &f.locks[line&uint64(len(f.locks)-1)] }

// Merge adds all the keys of another filter. It returns [ErrMismatch], and
// changes nothing, unless both have the same layout, bits, probes and seed.
func (f *Filter) Merge(other *Filter) error {
	if other == nil || other.words == nil || f.words == nil {
		return fmt.Errorf("%w: one of them was never made or read", ErrMismatch)
	}
	a, b := f.shape, other.shape
	b.Keys = a.Keys
	if a != b {
		return fmt.Errorf("%w: %v with %d bits, %d probes and seed %d against %v with %d bits, %d probes and seed %d",
			ErrMismatch, a.Layout, a.Bits, a.Probes, a.Seed, b.Layout, b.Bits, b.Probes, b.Seed)
	}
	for first := 0; first < len(f.words); first += lines.Words {
		lock := f.lock(uint64(first / lines.Words))
		for !atomic.CompareAndSwapUint32(lock, 0, 1) {
			runtime.Gosched()
		}
		for i := first; i < min(first+lines.Words, len(f.words)); i++ {
			if missing := atomic.LoadUint32(&other.words[i]) &^ atomic.LoadUint32(&f.words[i]); missing != 0 {
				atomic.OrUint32(&f.words[i], missing)
			}
		}
		atomic.StoreUint32(lock, 0)
	}
	return nil
}

// FillRatio returns the share of the bits that are set: about a half at the planned size.
func (f *Filter) FillRatio() float64 { return f.Info().FillRatio }

// ExpectedRate returns the false-positive rate that the bits set so far give.
func (f *Filter) ExpectedRate() float64 { return f.Info().ExpectedRate }

// Info describes the filter, with an estimate of its keys and whether it is overfilled.
func (f *Filter) Info() Info {
	if f.words == nil {
		return Info{ExpectedRate: 1}
	}
	if f.shape.Layout == Classic {
		return f.shape.describe(f.words.onesCount())
	}
	var linesWith [lines.Bits + 1]uint64 // by the number of bits set
	for line := range slices.Chunk(f.words, lines.Words) {
		linesWith[line.onesCount()]++
	}
	set, rate := uint64(0), 0.0
	for ones, count := range linesWith {
		if count > 0 {
			set += uint64(ones) * count
			rate += float64(count) * math.Pow(float64(ones)/lines.Bits, float64(f.shape.Probes))
		}
	}
	info := f.shape.describe(set)
	info.ExpectedRate = rate / float64(f.shape.lines().Count)
	return info
}

// WriteTo writes the filter's encoding, with every key whose Add has returned.
func (f *Filter) WriteTo(w io.Writer) (int64, error) { return write(w, f) }

// MarshalBinary returns what WriteTo writes.
func (f *Filter) MarshalBinary() ([]byte, error) { return marshal(f) }

// ReadFrom replaces the filter with the next one in r, and reads no further.
// Its errors are those of [Read], and [ErrMismatch] for a filter of another kind.
// After an error the filter is as it was.
func (f *Filter) ReadFrom(r io.Reader) (int64, error) { return readInto(f, r) }

// UnmarshalBinary is ReadFrom for data that holds one filter and nothing more.
func (f *Filter) UnmarshalBinary(data []byte) error { return unmarshalInto(f, data) }

func (f *Filter) kind() kind { return kindFilter }

func (f *Filter) encode(e *encoder) {
	e.shape(f.shape)
	e.words(f.words)
}

func (f *Filter) decode(d *decoder) {
	f.shape = d.shape()
	f.words = d.words(f.shape.Bits)
	f.makeLocks()
}
