package tamis

import (
	"fmt"

	"github.com/tamisdb/tamis/internal/seal"
)

// Keyring holds the keys of an encrypted store, for Options.Keyring. It is safe for
// concurrent use. Printing it shows no key.
type Keyring struct{ ring *seal.Ring }

// NewKeyring takes one or more keys of 32 random bytes each, and keeps no reference to them. The first
// encrypts all that is written, and any of them opens what was written before. A password is no key.
func NewKeyring(keys ...[]byte) (*Keyring, error) {
	ring, err := seal.NewRing(keys...)
	if err != nil {
		return nil, err
	}
	return &Keyring{ring}, nil
}

// Strict returns a keyring with the same keys, under which nothing plain is read: a store, backup
// or archive that is not wholly encrypted is ErrCorrupt. Any other keyring takes those in, since
// that is how they get encrypted, and so cannot tell that one has been put in the place of yours.
// Kept history that is still plain does not stop Open: Changes gives ErrTooOld for it.
func (k *Keyring) Strict() *Keyring { return &Keyring{k.keys().Strict()} }

// String tells how many keys there are.
func (k *Keyring) String() string { return fmt.Sprintf("tamis.Keyring(%d)", k.keys().Len()) }

func (k *Keyring) keys() *seal.Ring {
	if k == nil {
		return nil
	}
	return k.ring
}
