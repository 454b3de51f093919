package tamis_test

import (
	"cmp"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modulePath = "github.com/tamisdb/tamis"

// layers lists the store's packages from the top. Each may import only those in
// later layers. Every other package counts as a tool, which none of these may import.
var layers = [][]string{
	{"archive"},
	{"."},
	{"internal/archiver", "internal/bridge"},
	{"internal/txn", "internal/admin"},
	{"internal/engine"},
	{"internal/jobs"},
	{"internal/catalog", "internal/build", "internal/feed", "compaction"},
	{"internal/pick"},
	{"internal/version", "internal/storedir"},
	{"internal/commit", "internal/manifest"},
	{"internal/merge", "internal/batch"},
	{"memtable", "sstable", "wal", "internal/blob", "internal/gaps"},
	{"sstable/internal/block", "internal/bucket", "internal/cache", "internal/tombstone", "internal/filepool", "internal/seal"},
	{"internal/keys", "internal/codec", "internal/compress", "internal/ribbon", "internal/streak"},
	{"bloom", "vfs", "entry", "internal/errs"},
	{"internal/lines", "internal/cpu", "internal/pace", "internal/ledger", "internal/monitor", "internal/hidden"},
}

var libraries = []string{"github.com/cespare/xxhash/v2", "github.com/golang/snappy", "github.com/google/btree", "github.com/klauspost/compress/zstd"}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) })
}

// importsOf covers the files of every platform and build tag, and no tests.
func importsOf(t *testing.T, dir string) (paths []string) {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	require.NotEmpty(t, names, dir)
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			paths = append(paths, strings.Trim(spec.Path.Value, `"`))
		}
	}
	return paths
}

func TestImportsPointOneWay(t *testing.T) {
	for _, dir := range slices.Concat(layers...) {
		for _, path := range importsOf(t, dir) {
			if rest, ours := strings.CutPrefix(path, modulePath); ours {
				assert.Greater(t, layerOf(cmp.Or(strings.TrimPrefix(rest, "/"), ".")), layerOf(dir), "%s imports %s, which is not in a layer under it", dir, path)
				continue
			}
			host, _, _ := strings.Cut(path, "/")
			standard := !strings.Contains(host, ".") && path != "C"
			assert.True(t, standard || strings.HasPrefix(path, "golang.org/x/") || slices.Contains(libraries, path), "%s imports %s", dir, path)
		}
	}
}
