package bloom

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/tamisdb/tamis/internal/lines"
)

// Layout says where in a [Filter] the bits of a key lie.
type Layout int

// The values are part of the stored format.
const (
	// Auto, in sizing, chooses OneLine unless that would take about a quarter
	// more memory than Classic, as it does at rates below 1 in 100,000.
	Auto Layout = iota
	// OneLine keeps a key's bits in one cache line. It is the faster.
	OneLine
	// Classic spreads them over the whole filter. It is the smaller.
	Classic
)

// String returns "auto", "one-line" or "classic".
func (l Layout) String() string {
	switch l {
	case Auto:
		return "auto"
	case OneLine:
		return "one-line"
	case Classic:
		return "classic"
	}
	return fmt.Sprintf("Layout(%d)", int(l))
}

// unitBits returns what the size of a filter must be a multiple of.
func (l Layout) unitBits() uint64 {
	if l == OneLine {
		return lines.Bits
	}
	return 64
}

func (l Layout) maxProbes() int {
	if l == OneLine {
		return lines.MaxProbes
	}
	return maxClassicProbes
}

const (
	maxClassicProbes = 64
	// maxShapeBits bounds the arithmetic; maxBytes bounds what is built.
	maxShapeBits = 1 << 60
	// maxBytes is 256 GiB, or 512 MiB on a 32-bit system.
	maxBytes = 1 << (29 + 9*(bits.UintSize/64))

	autoMinRate       = 1e-5
	autoMaxBitsPerKey = 30
	// autoHeadroom aims under the rate asked for, so that a measurement,
	// which scatters around the aim, comes out under it too.
	autoHeadroom = 0.95
)

// Shape is the size and layout of a [Filter]. Two filters can be merged when
// their shapes differ in nothing but Keys.
type Shape struct {
	Layout Layout // OneLine or Classic
	Keys   uint64 // how many it is meant for; 0 if unknown, and then it is never overfilled
	Bits   uint64 // a multiple of 512 for OneLine, of 64 for Classic
	Probes int    // bits set for each key: up to 16 for OneLine, 64 for Classic
	// Seed makes filters of the same keys err on different absent keys. It is
	// no defence against keys that were made to share a Hash.
	Seed uint64
}

// ShapeForRate returns the smallest shape that holds a number of keys at a
// false-positive rate between 0 and 1. No keys count as one.
func ShapeForRate(layout Layout, keys uint64, falsePositiveRate float64) (Shape, error) {
	if err := checkRate(falsePositiveRate); err != nil {
		return Shape{}, err
	}
	aim := falsePositiveRate
	if layout == Auto {
		layout, aim = OneLine, aim*autoHeadroom
		if falsePositiveRate < autoMinRate {
			layout = Classic
		}
	}
	if err := checkLayout(layout); err != nil {
		return Shape{}, err
	}
	// A small filter's rate depends on how its few keys happen to fall.
	// The spare room covers bad luck, and is nothing to a large one.
	keys = max(keys, 1)
	padded := max(keys, keys+uint64(2*math.Sqrt(float64(keys))))
	unit := layout.unitBits()
	meets := func(units uint64) bool {
		return bestShape(layout, padded, units*unit).ExpectedRate(padded) <= aim
	}
	tooFew, enough := uint64(0), uint64(1)
	for !meets(enough) {
		tooFew, enough = enough, 2*enough
		if enough > maxShapeBits/unit {
			return Shape{}, fmt.Errorf("%w: no %v filter holds %d keys at a rate of %g",
				ErrInvalid, layout, keys, falsePositiveRate)
		}
	}
	_, enough = bisect(tooFew, enough, meets)
	shape := bestShape(layout, padded, enough*unit)
	shape.Keys = keys
	return shape, nil
}

// ShapeForBytes returns the shape with the fewest false positives for a number
// of keys in a budget of memory. No keys count as one.
func ShapeForBytes(layout Layout, keys, bytes uint64) (Shape, error) {
	keys = max(keys, 1)
	if bytes > maxShapeBits/8 {
		return Shape{}, fmt.Errorf("%w: a budget of %d bytes is over the limit of %d",
			ErrInvalid, bytes, uint64(maxShapeBits/8))
	}
	if layout == Auto {
		layout = OneLine
		if bytes < lines.Bytes || 8*bytes/keys > autoMaxBitsPerKey {
			layout = Classic
		}
	}
	if err := checkLayout(layout); err != nil {
		return Shape{}, err
	}
	unit := layout.unitBits()
	if 8*bytes < unit {
		return Shape{}, fmt.Errorf("%w: a %v filter needs at least %d bytes, not %d", ErrInvalid, layout, unit/8, bytes)
	}
	return bestShape(layout, keys, 8*bytes/unit*unit), nil
}

// bestShape chooses the probes for a size in bits.
func bestShape(layout Layout, keys, size uint64) Shape {
	rate := func(probes int) float64 {
		return Shape{Layout: layout, Bits: size, Probes: probes}.ExpectedRate(keys)
	}
	return Shape{Layout: layout, Keys: keys, Bits: size, Probes: lines.BestProbes(layout.maxProbes(), rate)}
}

// bisect narrows low, where holds is false, and high, where it is true, to neighbours.
func bisect(low, high uint64, holds func(uint64) bool) (uint64, uint64) {
	for high-low > 1 {
		if middle := low + (high-low)/2; holds(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return low, high
}

// ExpectedRate returns the false-positive rate with that many keys added.
func (s Shape) ExpectedRate(keys uint64) float64 {
	if s.Layout == OneLine {
		return s.lines().ExpectedRate(keys)
	}
	if keys == 0 {
		return 0
	}
	n, k := float64(keys), float64(s.Probes)
	// The second term is the chance of sharing a whole Hash with some key.
	return min(math.Pow(-math.Expm1(-k*n/float64(s.Bits)), k)+n/(1<<64), 1)
}

// Capacity returns the most keys that the shape holds within a false-positive rate.
func (s Shape) Capacity(falsePositiveRate float64) uint64 {
	keys, _ := bisect(0, math.MaxUint64, func(keys uint64) bool { return !(s.ExpectedRate(keys) <= falsePositiveRate) })
	return keys
}

func (s Shape) lines() lines.Shape { return lines.Shape{Count: s.Bits / lines.Bits, Probes: s.Probes} }

// describe returns the Info of a filter of this shape with that many bits set.
func (s Shape) describe(set uint64) Info {
	// perKey is the share of the clear bits that one more key sets.
	perKey := float64(s.Probes) / float64(s.Bits)
	if s.Layout == OneLine {
		perKey = lines.KeyHits(1, s.Probes) * lines.Bits / float64(s.Bits)
	}
	clearShare := max(float64(s.Bits-set), 0.5) / float64(s.Bits)
	keys, planned := -math.Log(clearShare)/perKey, float64(s.Keys)
	fill := float64(set) / float64(s.Bits)
	return Info{
		Kind:         s.Layout.String(),
		Bytes:        s.Bits / 8,
		Probes:       s.Probes,
		Capacity:     s.Keys,
		Keys:         uint64(math.Round(keys)),
		FillRatio:    fill,
		ExpectedRate: math.Pow(fill, float64(s.Probes)),
		// The margin is for the error of the estimate.
		Overfilled: s.Keys > 0 && (set == s.Bits || keys > 1.05*planned+2*math.Sqrt(planned)),
	}
}

func (s Shape) check() error {
	if err := checkLayout(s.Layout); err != nil {
		return err
	}
	if unit := s.Layout.unitBits(); s.Bits == 0 || s.Bits%unit != 0 || s.Bits > maxShapeBits {
		return fmt.Errorf("%w: %d bits, but a %v filter has a multiple of %d, up to 2^60", ErrInvalid, s.Bits, s.Layout, unit)
	}
	if s.Probes < 1 || s.Probes > s.Layout.maxProbes() {
		return fmt.Errorf("%w: %d probes, but a %v filter has 1 to %d", ErrInvalid, s.Probes, s.Layout, s.Layout.maxProbes())
	}
	return nil
}

func checkLayout(layout Layout) error {
	if layout != OneLine && layout != Classic {
		return fmt.Errorf("%w: layout %v is neither one-line nor classic", ErrInvalid, layout)
	}
	return nil
}

func checkRate(rate float64) error {
	if !(rate > 0 && rate < 1) {
		return fmt.Errorf("%w: a false-positive rate of %g is not between 0 and 1", ErrInvalid, rate)
	}
	return nil
}

func checkSize(bits uint64) error {
	if bits/8 > maxBytes {
		return fmt.Errorf("%w: a filter of %d bytes is over this system's limit of %d", ErrInvalid, bits/8, uint64(maxBytes))
	}
	return nil
}
