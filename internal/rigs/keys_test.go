package rigs

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

var (
	secrets  = [][]byte{bytes.Repeat([]byte{1}, seal.KeyBytes), bytes.Repeat([]byte{2}, seal.KeyBytes)}
	ring     = must(seal.NewRing(secrets...))
	keyrings = [...]*tamis.Keyring{must(tamis.NewKeyring(secrets[0], secrets[1])), must(tamis.NewKeyring(secrets[1], secrets[0]))}
	turn     atomic.Uint64
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// nextKeyring has each key first in turn, so that every store is amid a rotation. It is nil for a plain store.
func nextKeyring(encrypted bool) *tamis.Keyring {
	if !encrypted {
		return nil
	}
	return keyrings[turn.Add(1)%2]
}

// keyed adds a keyring to the options, if all rigs run encrypted.
func keyed(opts tamis.Options) *tamis.Options {
	if opts.Keyring == nil {
		opts.Keyring = nextKeyring(allEncrypted)
	}
	return &opts
}

func dirAt(files vfs.FS, path string) storedir.Dir { return dirOf(files, path, allEncrypted) }

func dirOf(files vfs.FS, path string, encrypted bool) storedir.Dir {
	dir := storedir.Dir{FS: files, Path: path}
	if encrypted {
		dir.Keys = ring
	}
	return dir
}

// nonces has the last one of each file's key, over all stores, crashes and checkpoints of the process.
var nonces = struct {
	sync.Mutex
	last map[[16]byte]uint64
}{last: map[[16]byte]uint64{}}

// requireNewNonce is a seal.Observe. A nonce above all of the key's earlier ones is new.
func requireNewNonce(key [seal.KeyBytes]byte, nonce [12]byte) {
	const maxKeys = 1 << 22 // bounds the memory of a soak
	nonces.Lock()
	defer nonces.Unlock()
	if len(nonces.last) == maxKeys {
		clear(nonces.last)
	}
	name, now := [16]byte(key[:16]), binary.LittleEndian.Uint64(nonce[:])
	if last, seen := nonces.last[name]; seen && now <= last {
		panic(fmt.Sprintf("the nonce %d follows %d under one key", now, last))
	}
	nonces.last[name] = now
	totals.nonces.Add(1)
}

// encryptionRound gives a plain store a keyring, and then another, and crashes before each change to the disk.
func encryptionRound(t *testing.T, seed uint64) {
	rng, from := newRand(seed, 0), emptyDisk()
	from.encrypted = false
	crashes, err := (&life{from: from, seed: rng.Uint64(), writers: lanes, steps: 60, crashChance: 0.2}).live()
	require.NoError(t, err)
	for range depth(1, 2, 3) {
		from = pick(rng, crashes[len(crashes)/2:]...)
		from.encrypted = true
		crashes, err = (&life{from: from, seed: rng.Uint64(), writers: 1, steps: 4, compactsAll: true, crashChance: 1}).live()
		require.NoError(t, err)
		for _, c := range crashes {
			_, err := (&life{from: c, seed: rng.Uint64(), compactsAll: rng.IntN(4) == 0}).live()
			require.NoError(t, err)
		}
	}
	require.Positive(t, totals.nonces.Load())
}

// compactAll requires that one Compact leaves nothing but kept history under another key.
func (l *life) compactAll(db *tamis.DB) error {
	if err := db.Compact(context.Background(), tamis.Range{}); err != nil {
		return err
	}
	if left := db.Stats().Encryption; l.opts.KeepChangesBytes == 0 && left != (tamis.EncryptionStats{Encrypted: true}) {
		return fmt.Errorf("Compact has left %+v", left)
	}
	return nil
}
