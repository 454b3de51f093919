package tamis_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

// BenchmarkManyCores is for the mutex profile: run it with -cpu 32 -mutexprofile.
func BenchmarkManyCores(b *testing.B) {
	const keys = 500_000
	all := make([][]byte, keys)
	dir := b.TempDir()
	db, err := tamis.Open(dir, &tamis.Options{Durability: tamis.Buffered})
	require.NoError(b, err)
	for i := range all {
		all[i] = scatteredKey(i)
		require.NoError(b, db.Put(all[i], noise(i, 400)))
	}
	require.NoError(b, db.Close())

	get := func(db *tamis.DB, key []byte) error { return errorOf(db.Has(key)) }
	for _, read := range []struct {
		name        string
		memoryBytes int64
		do          func(db *tamis.DB, key []byte) error
	}{
		{"cached", 1 << 30, get},
		{"uncached", 64 << 20, get},
		{"iterator", 1 << 30, func(db *tamis.DB, key []byte) error {
			it := db.Iter(tamis.Range{Start: key})
			it.Next()
			return it.Close()
		}},
	} {
		db, err := tamis.Open(dir, &tamis.Options{MemoryBytes: read.memoryBytes, ReadOnly: true})
		require.NoError(b, err)
		for _, key := range all {
			require.NoError(b, read.do(db, key))
		}
		b.Run(read.name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := read.do(db, all[rand.IntN(keys)]); err != nil {
						assert.NoError(b, err)
					}
				}
			})
		})
		require.NoError(b, db.Close())
	}
}
