package seal

import (
	"crypto/cipher"
	"crypto/fips140"
	"crypto/rand"
	"sync"

	"github.com/tamisdb/tamis/internal/errs"
)

// Observe, unless nil, sees each key and nonce that seal a piece. It is for tests, which set it before they start.
var Observe func(key [KeyBytes]byte, nonce [nonceBytes]byte)

// A Sealer seals the pieces of one new file. It is not safe for concurrent use. A nil one stands for a plain file.
type Sealer struct {
	aead     cipher.AEAD
	wrapped  Wrapped
	next     int64 // the least offset that is unused
	nonce    [nonceBytes]byte
	observed *[KeyBytes]byte
}

// NewSealer draws a key. A nil Ring returns nil.
func (r *Ring) NewSealer() *Sealer {
	if r == nil {
		return nil
	}
	var s *Sealer
	fips140.WithoutEnforcement(func() { s, _ = newSealer(r.wrap) }) // only enforcement fails it, and NewRing has passed that
	return s
}

// Temporary returns both sides of a key that is stored nowhere, for a file that only this process reads.
func Temporary(name string) (*Sealer, *Key, error) {
	s, err := newSealer(func([]byte) Wrapped { return "" })
	return s, &Key{name: name, load: func() (cipher.AEAD, error) { return s.aead, nil }}, err
}

func newSealer(wrap func(fileKey []byte) Wrapped) (*Sealer, error) {
	var key [KeyBytes]byte
	_, _ = rand.Read(key[:]) // never fails
	defer clear(key[:])
	aead, err := newGCM(key[:])
	s := &Sealer{aead: aead, wrapped: wrap(key[:])}
	if Observe != nil {
		s.observed = new(key)
	}
	return s, err
}

// Wrapped returns the key as it is to be stored.
func (s *Sealer) Wrapped() Wrapped {
	if s == nil {
		return ""
	}
	return s.wrapped
}

// Seal appends a sealed piece to dst, as cipher.AEAD does. Its offset must be above all earlier ones.
// The context is not stored, but must be the same when it is opened.
func (s *Sealer) Seal(dst, plain []byte, offset int64, context []byte) []byte {
	if offset < s.next {
		panic("seal: an offset is used again")
	}
	s.next = offset + 1
	le.PutUint64(s.nonce[:], uint64(offset))
	if s.observed != nil {
		Observe(*s.observed, s.nonce)
	}
	return s.aead.Seal(dst, s.nonce[:], plain, context)
}

// SealTail seals buffer[start:] where it lies, and returns the buffer with the tag.
func (s *Sealer) SealTail(buffer []byte, start int, offset int64, context []byte) []byte {
	end := len(buffer)
	buffer = append(buffer, make([]byte, TagBytes)...)
	s.Seal(buffer[start:start], buffer[start:end], offset, context)
	return buffer
}

// A Key opens the pieces of one file. It is safe for concurrent use. A nil one stands for a plain file.
type Key struct {
	name    string
	wrapped Wrapped
	load    func() (cipher.AEAD, error)
}

// Key returns that of the named file, or nil for a plain one. It is unwrapped at its first use.
func (r *Ring) Key(w Wrapped, name string) *Key {
	if w == "" {
		return nil
	}
	return &Key{name, w, sync.OnceValues(func() (cipher.AEAD, error) { return r.unwrap(w, name) })}
}

// Wrapped returns the key as it is stored.
func (k *Key) Wrapped() Wrapped {
	if k == nil {
		return ""
	}
	return k.wrapped
}

// Err returns why the key opens nothing, or nil.
func (k *Key) Err() error {
	if k == nil {
		return nil
	}
	_, err := k.load()
	return err
}

// Open appends what Seal took to dst, as cipher.AEAD does.
func (k *Key) Open(dst, sealed []byte, offset int64, context []byte) ([]byte, error) {
	aead, err := k.load()
	if err != nil {
		return nil, err
	}
	var nonce [nonceBytes]byte
	le.PutUint64(nonce[:], uint64(offset))
	plain, err := aead.Open(dst, nonce[:], sealed, context)
	if err != nil {
		return nil, errs.Corrupt(k.name, offset, "encrypted data has been changed, moved, or taken from another file")
	}
	return plain, nil
}
