package tamis_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

// With 100 snapshots, one key's versions outgrow a table.
func TestSnapshotsAcrossCompaction(t *testing.T) {
	t.Parallel()
	const keys, valueBytes, snapshots = 100, 1 << 10, 100
	type state struct {
		snapshot *tamis.Snapshot
		serials  [keys]int // of the values; 0 for none
	}
	requireState := func(r tamis.Reader, serials *[keys]int) {
		it := r.Iter(tamis.Range{})
		for n, serial := range serials {
			value, err := r.Get(orderedKey(n))
			if serial == 0 {
				require.ErrorIs(t, err, tamis.ErrNotFound, "seed %d", *firstSeed)
			} else if want := noise(serial, valueBytes); !bytes.Equal(want, value) || !it.Next() || !bytes.Equal(want, it.Value()) {
				t.Fatalf("seed %d: %T: key %d is not from write %d; error %v", *firstSeed, r, n, serial, err)
			}
		}
		require.False(t, it.Next())
		require.NoError(t, it.Close())
	}

	db := openStore(t, tamis.Options{MemtableBytes: 128 << 10, Durability: tamis.Buffered})
	rng := rand.New(rand.NewPCG(*firstSeed, 0))
	var serials [keys]int
	var open []state
	for serial := 1; serial <= 8000+testkit.Scaled(12_000); serial++ {
		n := rng.IntN(oneOf(rng, 5, keys))
		serials[n] = serial
		if rng.IntN(5) > 0 {
			must(t, db.Put(orderedKey(n), noise(serial, valueBytes)))
		} else {
			serials[n] = 0
			must(t, db.Delete(orderedKey(n)))
		}
		if serial%60 != 0 {
			continue
		}
		if open = append(open, state{db.Snapshot(), serials}); len(open) > snapshots {
			i := rng.IntN(snapshots)
			requireState(db, &serials)
			requireState(open[i].snapshot, &open[i].serials)
			require.NoError(t, open[i].snapshot.Close())
			open[i], open = open[snapshots], open[:snapshots]
		}
	}
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	require.Greater(t, db.Stats().DiskBytes, int64(10*keys*valueBytes))
	for _, s := range open {
		requireState(s.snapshot, &s.serials)
		require.NoError(t, s.snapshot.Close())
	}
	require.NoError(t, db.WaitIdle(t.Context()))
	requireState(db, &serials)
	require.Less(t, db.Stats().DiskBytes, int64(keys*valueBytes*13/10))
}
