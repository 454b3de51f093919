package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func TestWritersKeepTheRecordedOptions(t *testing.T) {
	rows := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(rows, []byte("key,value\na,1\n"), 0o600))
	uniform := tamis.Options{
		MemtableBytes: 1 << 20, Compression: tamis.NoCompression, LargeValueBytes: -1,
		Filter: tamis.FilterOptions{BitsPerKey: 7.5, Policy: tamis.FilterUniform, PrefixLen: 3},
	}
	kept := manifest.Options{MemtableBytes: 1 << 20, BitsPerKey: 7.5, PrefixLen: 3}
	off := tamis.Options{Filter: tamis.FilterOptions{Policy: tamis.FilterOff}}
	huge := tamis.Options{MemoryBytes: 2 << 30, MemtableBytes: 1 << 30}
	defaults := func(memtableBytes int64) manifest.Options {
		return manifest.Options{MemtableBytes: memtableBytes, Codec: compress.Snappy, BitsPerKey: 10, TunedFilters: true, LargeValueBytes: 4 << 10}
	}
	ribbon, withRibbons := tamis.Options{Filter: tamis.FilterOptions{Policy: tamis.FilterRibbon}}, defaults(64<<20)
	withRibbons.RibbonFilters = true
	packed, keptPacked := tamis.Options{Compression: tamis.Zstd, LargeValueBytes: 100}, defaults(64<<20)
	keptPacked.Codec, keptPacked.LargeValueBytes = compress.Zstd, 100
	for _, tc := range []struct {
		store tamis.Options
		args  []string // without the directory
		want  manifest.Options
	}{
		{uniform, []string{"put", "k", "v"}, kept},
		{uniform, []string{"delete", "k"}, kept},
		{uniform, []string{"compact"}, kept},
		{uniform, []string{"import", rows}, kept},
		{uniform, []string{"compact", "--bits-per-key=12", "--compression=snappy"}, manifest.Options{MemtableBytes: 1 << 20, Codec: compress.Snappy, BitsPerKey: 12, PrefixLen: 3}},
		{uniform, []string{"compact", "--compression=zstd"}, manifest.Options{MemtableBytes: 1 << 20, Codec: compress.Zstd, BitsPerKey: 7.5, PrefixLen: 3}},
		{packed, []string{"put", "k", "v"}, keptPacked},
		{off, []string{"compact"}, manifest.Options{MemtableBytes: 64 << 20, Codec: compress.Snappy, LargeValueBytes: 4 << 10}},
		{off, []string{"compact", "--bits-per-key=10"}, defaults(64 << 20)},
		{ribbon, []string{"compact"}, withRibbons},
		{huge, []string{"put", "k", "v"}, defaults(128 << 20)},
		{huge, []string{"import", rows}, defaults(32 << 20)},
	} {
		db, dir := openTestStore(t, &tc.store)
		require.NoError(t, db.Close())
		output(t, slices.Insert(tc.args, 1, dir)...)
		m, err := store.ReadManifest(new(console.Console), dir)
		require.NoError(t, err)
		require.Equal(t, &tc.want, m.Options, "%q", tc.args)
	}
}

func TestInspectDescribesEditsAndOptions(t *testing.T) {
	const golden = "../../internal/manifest/testdata"
	dir := t.TempDir()
	for from, to := range map[string]string{"v2.manifest": "MANIFEST", "v2.edits": "000151.edits"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, to), testkit.ReadFile(t, vfs.OS(), filepath.Join(golden, from)), 0o600))
	}
	text := output(t, "inspect", filepath.Join(dir, "MANIFEST"))
	require.Regexp(t, `Edits +2, from 000151.edits\n`, text)
	require.Regexp(t, `Options +uniform filters of 9.5 bits a key, with prefixes of 39 bytes\n`, text)
	text = output(t, "inspect", filepath.Join(dir, "000151.edits"))
	require.Contains(t, text, "an edits file of")
	require.Regexp(t, `Tables +2 added, 1 moved, 1 removed\n`, text)
}
