package bloom

import (
	"io"
	"math"
)

// tightening is the ratio of each stage's rate to that of the one before. The
// rates form a geometric series, whose sum is the rate that was asked for.
const tightening = 0.8

// Growing is a filter for a set of unknown size. When it is full it adds a
// stage twice as large and a little stricter, so its overall false-positive
// rate holds. It takes more memory and time than a [Filter] of the right size.
type Growing struct {
	rate   float64
	stages *stack
	used   *uint64 // keys in the newest stage; under stages.mu
}

// NewGrowing returns an empty filter that starts with room for that many keys,
// and stays within a false-positive rate however many more it gets.
func NewGrowing(keys uint64, falsePositiveRate float64) (*Growing, error) {
	if err := checkRate(falsePositiveRate); err != nil {
		return nil, err
	}
	g := &Growing{rate: falsePositiveRate, stages: new(stack), used: new(uint64)}
	if err := g.grow(keys); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Growing) grow(keys uint64) error {
	older := g.stages.parts()
	stage, err := New(keys, g.rate*(1-tightening)*math.Pow(tightening, float64(len(older))))
	if err != nil {
		return err
	}
	g.stages.push(stage, older)
	*g.used = 0
	return nil
}

// Add puts a key in the set. Adding it again takes no room.
func (g *Growing) Add(key []byte) {
	hash := Hash(key)
	if g.stages.mayContain(hash) {
		return
	}
	g.stages.mu.Lock()
	defer g.stages.mu.Unlock()
	if stages := g.stages.parts(); *g.used == stages[0].shape.Keys && len(stages) < maxParts {
		// Past the limits of a filter the newest stage overfills, as Info shows.
		_ = g.grow(2 * *g.used)
	}
	g.stages.parts()[0].AddHash(hash)
	*g.used++
}

// MayContain returns false only for a key that was never added.
func (g *Growing) MayContain(key []byte) bool { return g.stages.mayContain(Hash(key)) }

// Info describes all stages together.
func (g *Growing) Info() Info { return g.stages.describe("growing") }

// WriteTo is as [Filter.WriteTo].
func (g *Growing) WriteTo(w io.Writer) (int64, error) { return write(w, g) }

// MarshalBinary is as [Filter.MarshalBinary].
func (g *Growing) MarshalBinary() ([]byte, error) { return marshal(g) }

// ReadFrom is as [Filter.ReadFrom].
func (g *Growing) ReadFrom(src io.Reader) (int64, error) { return readInto(g, src) }

// UnmarshalBinary is as [Filter.UnmarshalBinary].
func (g *Growing) UnmarshalBinary(data []byte) error { return unmarshalInto(g, data) }

func (g *Growing) kind() kind { return kindGrowing }

func (g *Growing) encode(e *encoder) {
	if g.stages == nil {
		e.err = errZeroValue
		return
	}
	g.stages.mu.Lock()
	defer g.stages.mu.Unlock()
	e.numbers(math.Float64bits(g.rate), *g.used)
	g.stages.encode(e)
}

func (g *Growing) decode(d *decoder) {
	g.rate, g.used, g.stages = d.rate(), new(d.number()), new(stack)
	g.stages.decode(d)
	// Keys sizes the next stage, so it too must be justified by the input.
	if newest := g.stages.parts()[0].shape; newest.Keys == 0 || newest.Keys > newest.Bits {
		d.damaged("a stage of %d bits for %d keys", newest.Bits, newest.Keys)
	}
}
