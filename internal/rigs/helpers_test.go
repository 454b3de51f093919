package rigs

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// open returns a store that is closed at the end of the test, if not before.
func open(t *testing.T, dir string, opts tamis.Options) *tamis.DB {
	t.Helper()
	db, err := tamis.Open(dir, keyed(opts))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // a test that cares closes it itself
	return db
}

func numberedKey(i int) []byte   { return fmt.Appendf(nil, "key-%07d", i) }
func numberedValue(i int) []byte { return fmt.Appendf(nil, "value-%07d", i) }

func putNumbered(t *testing.T, db *tamis.DB, from, to int, d tamis.Durability) {
	t.Helper()
	for i := from; i < to; i++ {
		require.NoError(t, db.Put(numberedKey(i), numberedValue(i), d))
	}
}

// requireNumbered looks up the first n numbered keys.
func requireNumbered(t *testing.T, db *tamis.DB, n int) {
	t.Helper()
	for i := range n {
		if value, err := db.Get(numberedKey(i)); err != nil || !bytes.Equal(value, numberedValue(i)) {
			require.FailNow(t, "a key is lost", "%s of %d: %q, %v", numberedKey(i), n, value, err)
		}
	}
}

func countKeys(t *testing.T, db *tamis.DB) (n int) {
	t.Helper()
	it := db.Iter(tamis.Range{})
	for range it.All() {
		n++
	}
	require.NoError(t, it.Close())
	return n
}

func countTables(db *tamis.DB) (n int) {
	for _, level := range db.Stats().Levels {
		n += level.Tables
	}
	return n
}

// isData reports whether a file is a table or a blob file.
func isData(path string) bool {
	return strings.HasSuffix(path, ".sst") || strings.HasSuffix(path, ".blob")
}

// storeFiles returns the paths in storeDir that end in suffix, sorted.
func storeFiles(t *testing.T, files vfs.FS, suffix string) []string {
	t.Helper()
	return testkit.Files(t, files, storeDir, suffix)
}

// allBytes returns each file in storeDir by its path.
func allBytes(t *testing.T, files vfs.FS) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	for _, path := range storeFiles(t, files, "") {
		all[path] = testkit.ReadFile(t, files, path)
	}
	return all
}

// requireDamage requires ErrCorrupt, with the file and an offset.
func requireDamage(t *testing.T, err error, path, when string) {
	t.Helper()
	require.ErrorIs(t, err, tamis.ErrCorrupt, when)
	require.ErrorContains(t, err, path+" at offset ", when)
}
