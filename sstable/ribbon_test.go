package sstable_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
)

// Were the meaning of a Ribbon filter's bits to change, the tables on users' disks would give a wrong "no".
func TestASavedRibbonFilterStillHoldsItsKeys(t *testing.T) {
	entries := evenKeys(7000, 1) // two pages and a short one
	options := sstable.WriterOptions{Compress: true, BitsPerKey: 10, PrefixLen: 7}
	data, _ := writeWith(t, entries, options, (*sstable.Writer).PreferRibbon)
	golden := testkit.Golden(t, "v2.ribbon.table", data)
	checkTable(t, golden, entries, testkit.ShortKey)
	for _, cache := range smallForms() {
		r := open(golden, cache)
		require.NoError(t, r.Verify(t.Context()))
		require.Empty(t, readWhole(t, r, entries))
		maybes := 0
		for i, e := range entries {
			maybe, err := r.MayContainPrefix(e.Key[:options.PrefixLen])
			require.NoError(t, err)
			require.True(t, maybe)
			maybe, err = r.MayContain(bloom.Hash(numbered(2*i + 1)))
			require.NoError(t, err)
			if maybe {
				maybes++
			}
		}
		require.Less(t, maybes, len(entries)/250, "a Bloom filter would let one in a hundred through")
	}
}

func TestARibbonPageOfNoShapeIsDamage(t *testing.T) {
	entries := evenKeys(1000, 1)
	data, info := writeWith(t, entries, usual, (*sstable.Writer).PreferRibbon)
	require.True(t, info.Filter.IsRibbon())
	for _, word := range []uint64{0, 1 << 20, 1<<64 - 1} {
		storedBlocks(data, func(stored []byte, _ int) {
			if stored[8] == filterRole {
				le.PutUint64(stored[storedHeaderBytes:], word)
			}
		})
		requireDamaged(t, repaired(data), entries, "a first word that ends in", int(uint8(word)))
		require.ErrorIs(t, open(repaired(data), nil).Verify(t.Context()), errs.ErrCorrupt)
	}
}
