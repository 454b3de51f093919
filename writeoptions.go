package tamis

import (
	"fmt"
	"math"
	"time"

	"github.com/tamisdb/tamis/internal/batch"
)

// WriteOption is a [Durability], a [TTL] or an [ExpiresAt]. Of two of a kind the
// last counts. One where it has no meaning, such as a TTL on a delete, gives ErrInvalid.
type WriteOption interface{ writeOption() }

// Durability is what a write has survived once it returns. It is also a [WriteOption].
type Durability int

const (
	// Synced survives a power cut. Concurrent writers share one sync.
	Synced Durability = iota
	// Written survives the death of the process.
	Written
	// Buffered survives neither yet. It is handed to the operating system within about 10 ms.
	Buffered
)

func (d Durability) valid() bool { return Synced <= d && d <= Buffered }

// TTL makes a put expire d after its commit, by the wall clock. It must be above 0.
func TTL(d time.Duration) WriteOption { return lifetime(d) }

// ExpiresAt makes a put expire at t. The zero time is never, as in [DB.Expiry],
// and times after the year 2262 count as that year.
func ExpiresAt(t time.Time) WriteOption {
	switch {
	case t.IsZero():
		return deadline(0)
	case t.After(time.Unix(0, math.MaxInt64)):
		return deadline(math.MaxInt64)
	case t.Before(time.Unix(0, 1)):
		return deadline(1)
	}
	return deadline(t.UnixNano())
}

type (
	lifetime time.Duration
	deadline int64
)

func (Durability) writeOption() {}
func (lifetime) writeOption()   {}
func (deadline) writeOption()   {}

// settings is what a list of options comes to.
type settings struct {
	durability Durability
	expiry     batch.Expiry
}

func (s *settings) apply(opts []WriteOption, takesDurability, takesExpiry bool) error {
	for _, opt := range opts {
		switch opt := opt.(type) {
		case Durability:
			if !takesDurability {
				return fmt.Errorf("%w: a durability belongs to the whole commit, not to one of its puts", ErrInvalid)
			}
			s.durability = opt
			if !opt.valid() {
				return fmt.Errorf("%w: durability %d is not Synced, Written or Buffered", ErrInvalid, opt)
			}
			continue
		case lifetime:
			s.expiry = batch.Expiry(-opt)
			if opt <= 0 {
				return fmt.Errorf("%w: a TTL of %v; it must be above 0", ErrInvalid, time.Duration(opt))
			}
		case deadline:
			s.expiry = batch.Expiry(opt)
		default:
			return fmt.Errorf("%w: a write option is nil", ErrInvalid)
		}
		if !takesExpiry {
			return fmt.Errorf("%w: a delete cannot expire", ErrInvalid)
		}
	}
	return nil
}
