package bloom

import (
	"cmp"
	"fmt"
	"io"
)

// Rotating is a filter of recent keys. Keys go into the newest of its
// generations, and each [Rotating.Rotate] drops the oldest. With 7 generations
// and a Rotate every hour, a key stays for 6 to 7 hours after its last Add.
type Rotating struct {
	generations *stack
}

// NewRotating returns an empty filter of 2 to 64 generations. It stays within
// a false-positive rate overall while each generation gets up to that many keys.
func NewRotating(keys uint64, falsePositiveRate float64, generations int) (*Rotating, error) {
	if generations < 2 || generations > maxParts {
		return nil, fmt.Errorf("%w: %d generations, not from 2 to %d", ErrInvalid, generations, maxParts)
	}
	shape, err := ShapeForRate(Auto, keys, falsePositiveRate/float64(generations))
	if err := cmp.Or(checkRate(falsePositiveRate), err, checkSize(shape.Bits), checkSize(shape.Bits*uint64(generations))); err != nil {
		return nil, err
	}
	r := &Rotating{generations: new(stack)}
	for range generations {
		r.generations.push(newFilter(shape), r.generations.parts())
	}
	return r, nil
}

// Add puts a key in the newest generation.
func (r *Rotating) Add(key []byte) {
	if generations := r.generations.parts(); generations != nil {
		generations[0].Add(key)
	}
}

// MayContain returns false only for a key that no generation holds.
func (r *Rotating) MayContain(key []byte) bool { return r.generations.mayContain(Hash(key)) }

// Rotate forgets the oldest generation and starts a new one.
func (r *Rotating) Rotate() {
	if r.generations == nil {
		return
	}
	r.generations.mu.Lock()
	defer r.generations.mu.Unlock()
	generations := r.generations.parts()
	r.generations.push(newFilter(generations[0].shape), generations[:len(generations)-1])
}

// Info describes all generations together. It is overfilled if any of them is.
func (r *Rotating) Info() Info { return r.generations.describe("rotating") }

// WriteTo is as [Filter.WriteTo].
func (r *Rotating) WriteTo(w io.Writer) (int64, error) { return write(w, r) }

// MarshalBinary is as [Filter.MarshalBinary].
func (r *Rotating) MarshalBinary() ([]byte, error) { return marshal(r) }

// ReadFrom is as [Filter.ReadFrom].
func (r *Rotating) ReadFrom(src io.Reader) (int64, error) { return readInto(r, src) }

// UnmarshalBinary is as [Filter.UnmarshalBinary].
func (r *Rotating) UnmarshalBinary(data []byte) error { return unmarshalInto(r, data) }

func (r *Rotating) kind() kind { return kindRotating }

func (r *Rotating) encode(e *encoder) { r.generations.encode(e) }

func (r *Rotating) decode(d *decoder) {
	r.generations = new(stack)
	r.generations.decode(d)
}
