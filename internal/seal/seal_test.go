package seal_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/seal"
)

func secret(n byte) []byte { return bytes.Repeat([]byte{n}, seal.KeyBytes) }

func ring(t *testing.T, secrets ...[]byte) *seal.Ring {
	r, err := seal.NewRing(secrets...)
	require.NoError(t, err)
	return r
}

// It follows docs/formats.md with the standard library alone.
func TestAPieceOpensAsTheFormatSays(t *testing.T) {
	sealer := ring(t, secret(1)).NewSealer()
	sealed, wrapped := sealer.Seal(nil, []byte("text"), 0x0102, []byte("context")), []byte(sealer.Wrapped())
	open := func(key, nonce, sealed, context []byte) []byte {
		block, err := aes.NewCipher(key)
		require.NoError(t, err)
		gcm, err := cipher.NewGCM(block)
		require.NoError(t, err)
		plain, err := gcm.Open(nil, nonce, sealed, context)
		require.NoError(t, err)
		return plain
	}
	derived, err := hkdf.Key(sha256.New, secret(1), nil, "Tamis keyring 1", 40)
	require.NoError(t, err)
	derived[32] |= 1
	require.Equal(t, derived[32:], wrapped[:8])
	fileKey := open(derived[:32], wrapped[8:20], wrapped[20:], nil)
	require.Equal(t, "text", string(open(fileKey, []byte{2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, sealed, []byte("context"))))
}

func TestAPieceOpensOnlyInItsPlace(t *testing.T) {
	old := ring(t, secret(1))
	sealer, other := old.NewSealer(), old.NewSealer()
	sealed, both := sealer.Seal(nil, []byte("text"), 7, []byte("a")), ring(t, secret(2), secret(1))
	open := func(r *seal.Ring, w seal.Wrapped, offset int64, context string) error {
		_, err := r.Key(w, "file").Open(nil, sealed, offset, []byte(context))
		return err
	}
	require.NoError(t, open(both, sealer.Wrapped(), 7, "a"))
	require.ErrorIs(t, open(both, sealer.Wrapped(), 8, "a"), errs.ErrCorrupt)
	require.ErrorIs(t, open(both, sealer.Wrapped(), 7, "b"), errs.ErrCorrupt)
	require.ErrorIs(t, open(both, other.Wrapped(), 7, "a"), errs.ErrCorrupt)
	require.ErrorIs(t, open(nil, sealer.Wrapped(), 7, "a"), errs.ErrKey)
	require.ErrorIs(t, open(ring(t, secret(2)), sealer.Wrapped(), 7, "a"), errs.ErrKey)
	for i := range seal.WrappedBytes {
		changed := []byte(sealer.Wrapped())
		changed[i] ^= 2
		require.ErrorIs(t, open(both, seal.Wrapped(changed), 7, "a"), errs.ErrCorrupt, i)
	}
	require.Panics(t, func() { sealer.Seal(nil, nil, 7, nil) }, "an offset is used again")
}
