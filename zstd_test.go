package tamis_test

import (
	"bytes"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// putSourceLines puts each line of some of Go's own packages.
func putSourceLines(t *testing.T, db *tamis.DB) {
	var paths []string
	for _, dir := range []string{"net/http", "go/types", "crypto/tls"} {
		found, err := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", dir, "*.go"))
		require.NoError(t, err)
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		t.Skip("Go's source is not here")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for n, line := range bytes.Split(text, []byte("\n")) {
			must(t, db.Put(fmt.Appendf(nil, "%s:%05d", path, n), line, tamis.Buffered))
		}
	}
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
}

func TestZstdMakesRealTextSmaller(t *testing.T) {
	t.Parallel()
	sizeWith := func(c tamis.Compression) float64 {
		db := openStore(t, tamis.Options{Compression: c, Filter: tamis.FilterOptions{Policy: tamis.FilterOff}})
		putSourceLines(t, db)
		return float64(db.Stats().DiskBytes)
	}
	require.Greater(t, sizeWith(tamis.Snappy)/sizeWith(tamis.Zstd), 1.3)
}

func TestEveryTableOfTheLastLevelAndNoOtherHasZstd(t *testing.T) {
	const keys = 6000
	fs := vfs.NewMem()
	db := openStore(t, tamis.Options{FS: fs, Compression: tamis.Zstd, MemtableBytes: 32 << 10})
	var upper, last int
	for i := range keys {
		key := scatteredKey(i)
		if i < keys/2 { // so that some tables go straight down, or only move
			key = orderedKey(i)
		}
		must(t, db.Put(key, testkit.Prose(testkit.Rand(i), 100), tamis.Buffered))
		if i%500 > 0 {
			continue
		}
		require.NoError(t, db.Flush())
		m, err := storedir.Dir{FS: fs, Path: storeDir}.ReadManifest()
		require.NoError(t, err)
		for level, tables := range m.Levels {
			isLast := level == len(m.Levels)-1
			for _, table := range tables {
				require.Equal(t, isLast, table.Zstd)
			}
			if isLast {
				last += len(tables)
			} else {
				upper += len(tables)
			}
		}
	}
	require.True(t, upper > 0 && last > 0)
}
