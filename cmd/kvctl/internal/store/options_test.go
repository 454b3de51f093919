package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/sstable"
)

func TestAStoreKeepsItsBitsAKeyAtAnySize(t *testing.T) {
	bitsOf := func(tables int, keys uint64, bitsPerKey float64) float64 {
		var m manifest.Manifest
		for range tables {
			var table manifest.Table
			table.Filter = sstable.FilterInfo{Kind: 1, Lines: lines.For(keys, bitsPerKey).Count, Keys: keys}
			m.Levels[0] = append(m.Levels[0], table)
		}
		return filtersOf(&m).BitsPerKey
	}
	for keys := uint64(1); keys < 3000; keys++ {
		require.EqualValues(t, DefaultBitsPerKey, bitsOf(1, keys, DefaultBitsPerKey), "%d keys", keys)
	}
	for _, bits := range []float64{4, 16, 20} {
		require.Equal(t, bits, bitsOf(5, 1000, bits))
	}
}

func TestTheOptionsOfFormat1AreGuessed(t *testing.T) {
	want := &tamis.Options{Filter: tamis.FilterOptions{BitsPerKey: 10, PrefixLen: 3}}
	require.Equal(t, want, OptionsOf(new(console.Console), "../../../../internal/release/testdata/v1/closed"))
}
