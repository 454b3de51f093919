package storedir_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// The benchmarks' module tries the stores that the libraries really write.
func TestAPeersStoreIsNamed(t *testing.T) {
	const boltHead = "0123456789abcdef\xed\xda\x0c\xed"
	for _, tc := range []struct{ library, names, path string }{
		{"Pebble", "000002.log LOCK MANIFEST-000001 OPTIONS-000003 marker.manifest.000001.MANIFEST-000001", ""},
		{"Pebble", "000004.sst CURRENT MANIFEST-000001 OPTIONS-000003", ""},
		{"RocksDB", "000009.sst CURRENT IDENTITY LOCK LOG MANIFEST-000005 OPTIONS-000007", ""},
		{"LevelDB or goleveldb", "000001.log 000002.ldb CURRENT LOCK LOG MANIFEST-000000", ""},
		{"Badger", "000001.sst 000001.vlog DISCARD KEYREGISTRY MANIFEST", ""},
		{"bbolt", "app.db", ""},
		{"bbolt", "app.db", "app.db"},
	} {
		dir := t.TempDir()
		for _, name := range strings.Fields(tc.names) {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(boltHead), 0o600))
		}
		d := storedir.Dir{FS: vfs.OS(), Path: filepath.Join(dir, tc.path)}
		_, writerErr := d.OpenWriter(false, 0)
		_, readerErr := d.OpenReader()
		for _, err := range []error{writerErr, readerErr, d.RefusePeer()} {
			require.ErrorIs(t, err, errs.ErrFormat)
			require.ErrorContains(t, err, "is a "+tc.library+" store")
			require.NotContains(t, err.Error(), "repair")
		}
		names, err := vfs.OS().List(dir)
		require.NoError(t, err)
		require.Equal(t, strings.Fields(tc.names), names)
	}
}

func TestOurStoreIsNoPeersWhateverLiesInIt(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{storedir.ReadersName, "MANIFEST-copy", "000001.sst"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	require.NoError(t, storedir.Dir{FS: vfs.OS(), Path: dir}.RefusePeer())
}
