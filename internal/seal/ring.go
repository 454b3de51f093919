// Package seal encrypts and authenticates the pieces of files, with the standard library's AES-256-GCM.
//
// Each file has a random key of its own, which is stored wrapped by a key of the ring. A piece's nonce
// is its offset. No nonce can be used twice: only a Sealer seals, it comes only with a new key, and
// its offsets only rise. docs/formats.md gives the layout.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/fips140"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tamisdb/tamis/internal/errs"
)

const (
	// KeyBytes is the length of every key.
	KeyBytes = 32
	// TagBytes is what sealing adds to a piece.
	TagBytes = 16
	// WrappedBytes is the length of a Wrapped: the KeyID, a random nonce, and the file's key with its tag.
	WrappedBytes = idBytes + nonceBytes + KeyBytes + TagBytes

	idBytes    = 8
	nonceBytes = 12
)

var le = binary.LittleEndian

// A KeyID names a key of a ring, and tells nothing of it. It is 0 for no key.
type KeyID uint64

func (id KeyID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// Wrapped is a file's key as it is stored. It is empty for a plain file.
type Wrapped string

// KeyID returns that of the key which has wrapped it.
func (w Wrapped) KeyID() KeyID {
	if len(w) < idBytes {
		return 0
	}
	return KeyID(le.Uint64([]byte(w[:idBytes])))
}

// A Ring is the keys of a store. The first wraps new files' keys. A nil Ring has none.
type Ring struct {
	keys   []ringKey
	strict bool
}

type ringKey struct {
	id   KeyID
	aead cipher.AEAD // with random nonces
}

// NewRing keeps no reference to the keys.
func NewRing(secrets ...[]byte) (*Ring, error) {
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%w: a keyring needs a key", errs.ErrInvalid)
	}
	r := new(Ring)
	for i, secret := range secrets {
		if len(secret) != KeyBytes {
			return nil, fmt.Errorf("%w: key %d of the keyring has %d bytes; it must have %d", errs.ErrInvalid, i+1, len(secret), KeyBytes)
		}
		key, err := derive(secret)
		if err != nil {
			return nil, fmt.Errorf("tamis: key %d of the keyring: %w", i+1, err)
		}
		r.keys = append(r.keys, key)
	}
	return r, nil
}

// derive also makes sure that the program may use GCM with nonces of its own, which GODEBUG=fips140=only forbids.
// A goroutine can be exempt from that, so the answer here stands for all later uses of the ring.
func derive(secret []byte) (ringKey, error) {
	derived, err := hkdf.Key(sha256.New, secret, nil, "Tamis keyring 1", KeyBytes+idBytes)
	if err != nil {
		return ringKey{}, err
	}
	defer clear(derived)
	if _, err := newGCM(derived[:KeyBytes]); err != nil {
		return ringKey{}, err
	}
	block, err := aes.NewCipher(derived[:KeyBytes])
	if err != nil {
		return ringKey{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return ringKey{KeyID(le.Uint64(derived[KeyBytes:]) | 1), aead}, err
}

func newGCM(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

// Len returns the number of keys.
func (r *Ring) Len() int {
	if r == nil {
		return 0
	}
	return len(r.keys)
}

// First returns the key that new files are under.
func (r *Ring) First() KeyID {
	if r == nil {
		return 0
	}
	return r.keys[0].id
}

// Strict returns a ring with the same keys, which admits no plain file.
func (r *Ring) Strict() *Ring {
	if r == nil {
		return nil
	}
	return &Ring{keys: r.keys, strict: true}
}

// AdmitPlain returns ErrCorrupt, which names a file, if the ring is strict.
func (r *Ring) AdmitPlain(name string) error {
	if r != nil && r.strict {
		return errs.Corrupt(name, 0, "it is not encrypted, and the keyring is strict")
	}
	return nil
}

// Require returns an error, which names a file, unless the ring can read one that is under that key.
func (r *Ring) Require(id KeyID, name string) error {
	switch {
	case id == 0:
		return r.AdmitPlain(name)
	case r == nil:
		return fmt.Errorf("%w: %s is encrypted, and no key was given", errs.ErrKey, name)
	case slices.ContainsFunc(r.keys, func(k ringKey) bool { return k.id == id }):
		return nil
	}
	return fmt.Errorf("%w: %s is encrypted with a key that was not given, whose fingerprint is %s", errs.ErrKey, name, id)
}

func (r *Ring) wrap(fileKey []byte) Wrapped {
	first := r.keys[0]
	return Wrapped(first.aead.Seal(le.AppendUint64(nil, uint64(first.id)), nil, fileKey, nil))
}

// unwrap tries every key, so that a changed KeyID shows as damage.
func (r *Ring) unwrap(w Wrapped, name string) (aead cipher.AEAD, err error) {
	damage := errs.Corrupt(name, 0, "the file's key is missing, or has been tampered with")
	if len(w) != WrappedBytes {
		return nil, damage
	}
	for i := range r.Len() {
		fileKey, err := r.keys[i].aead.Open(nil, nil, []byte(w[idBytes:]), nil)
		switch {
		case err != nil:
		case r.keys[i].id != w.KeyID():
			return nil, damage
		default:
			defer clear(fileKey)
			fips140.WithoutEnforcement(func() { aead, err = newGCM(fileKey) })
			return aead, err
		}
	}
	if err := r.Require(w.KeyID(), name); err != nil {
		return nil, err
	}
	return nil, damage
}
