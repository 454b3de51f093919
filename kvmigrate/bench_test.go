package main

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	pebblev1 "github.com/cockroachdb/pebble"
	"github.com/cockroachdb/pebble/v2"
	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"
	"github.com/syndtr/goleveldb/leveldb"
	bolt "go.etcd.io/bbolt"
)

// BenchmarkMillionKeys times a whole run, which opens, copies and compares. The old store is in the page cache.
func BenchmarkMillionKeys(b *testing.B) {
	for _, engine := range []struct {
		name string
		fill func(b *testing.B, path string) io.Closer
	}{
		{"Badger", millionInBadger},
		{"Pebble", millionInPebble},
		{"PebbleV1", millionInPebbleV1},
		{"goleveldb", millionInLevelDB},
		{"bbolt", millionInBolt},
	} {
		b.Run(engine.name, func(b *testing.B) {
			old := filepath.Join(b.TempDir(), "old")
			newDir := filepath.Join(b.TempDir(), "new")
			require.NoError(b, engine.fill(b, old).Close())
			for b.Loop() {
				require.NoError(b, run(b.Context(), []string{old, newDir}, io.Discard, io.Discard))
				b.StopTimer()
				require.NoError(b, os.RemoveAll(newDir))
				b.StartTimer()
			}
		})
	}
}

// millionKeys gives 16-byte keys in order, with 100 random bytes each. The caller may keep the slices.
func millionKeys() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		random := rand.NewChaCha8([32]byte{})
		for i := range 1_000_000 {
			value := make([]byte, 100)
			_, _ = random.Read(value) // it never fails
			if !yield(fmt.Appendf(nil, "key%013d", i), value) {
				return
			}
		}
	}
}

func millionInBadger(b *testing.B, dir string) io.Closer {
	db, err := badger.Open(badger.DefaultOptions(dir).WithLogger(nil))
	require.NoError(b, err)
	batch := db.NewWriteBatch()
	for key, value := range millionKeys() {
		require.NoError(b, batch.Set(key, value))
	}
	require.NoError(b, batch.Flush())
	return db
}

func millionInPebble(b *testing.B, dir string) io.Closer {
	db, err := pebble.Open(dir, &pebble.Options{Logger: quietPebble{pebble.DefaultLogger}})
	require.NoError(b, err)
	for key, value := range millionKeys() {
		require.NoError(b, db.Set(key, value, pebble.NoSync))
	}
	return db
}

func millionInPebbleV1(b *testing.B, dir string) io.Closer {
	db, err := pebblev1.Open(dir, &pebblev1.Options{Logger: quietPebbleV1{pebblev1.DefaultLogger}})
	require.NoError(b, err)
	for key, value := range millionKeys() {
		require.NoError(b, db.Set(key, value, pebblev1.NoSync))
	}
	return db
}

func millionInLevelDB(b *testing.B, dir string) io.Closer {
	db, err := leveldb.OpenFile(dir, nil)
	require.NoError(b, err)
	for key, value := range millionKeys() {
		require.NoError(b, db.Put(key, value, nil))
	}
	return db
}

func millionInBolt(b *testing.B, path string) io.Closer {
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(b, err)
	tx, err := db.Begin(true)
	require.NoError(b, err)
	bucket, err := tx.CreateBucket([]byte("data"))
	require.NoError(b, err)
	for key, value := range millionKeys() {
		require.NoError(b, bucket.Put(key, value))
	}
	require.NoError(b, tx.Commit())
	return db
}
