package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// mergedPebble has operands between plain keys, some of them in a table.
func mergedPebble(t *testing.T, options *pebble.Options) string {
	dir := t.TempDir()
	db := openPebble(t, dir, options)
	require.NoError(t, db.Set([]byte("a"), []byte("1"), nil))
	require.NoError(t, db.Set([]byte("b"), []byte("x"), nil))
	require.NoError(t, db.Merge([]byte("d"), []byte("alone"), nil))
	require.NoError(t, db.Merge([]byte("e"), []byte("deleted"), nil))
	require.NoError(t, db.Flush())
	require.NoError(t, db.Merge([]byte("b"), []byte("y"), nil))
	require.NoError(t, db.Set([]byte("c"), []byte("2"), nil))
	require.NoError(t, db.DeleteRange([]byte("e"), []byte("f"), nil))
	require.NoError(t, db.Set([]byte("f"), []byte("3"), nil))
	require.NoError(t, db.Close())
	return dir
}

func TestPebbleDefaultMergerIsApplied(t *testing.T) {
	old := mergedPebble(t, &pebble.Options{})
	require.Equal(t, contents{"a": "1", "b": "xy", "c": "2", "d": "alone", "f": "3"}, read(t, migrated(t, old)))
}

func TestPebbleCustomMerger(t *testing.T) {
	old := mergedPebble(t, &pebble.Options{Merger: &pebble.Merger{Name: "mine", Merge: pebble.DefaultMerger.Merge}})
	requireRefused(t, old, `merge-operands: 2, first at "b"`)
	require.Equal(t, contents{"a": "1", "c": "2", "f": "3"}, read(t, migrated(t, old, "--accept", "merge-operands")))
}

func TestPebbleRangeKeys(t *testing.T) {
	old := t.TempDir()
	db := openPebble(t, old, &pebble.Options{})
	require.NoError(t, db.Set([]byte("b"), []byte("1"), nil))
	require.NoError(t, db.RangeKeySet([]byte("a"), []byte("c"), nil, []byte("span"), nil))
	require.NoError(t, db.Close())
	requireRefused(t, old, `range-keys: 1, first at "a"`)
	require.Equal(t, contents{"b": "1"}, read(t, migrated(t, old, "--accept", "range-keys")))
}

func TestPebbleCustomOrder(t *testing.T) {
	old := t.TempDir()
	comparer := *pebble.DefaultComparer
	comparer.Name = "mine"
	require.NoError(t, openPebble(t, old, &pebble.Options{Comparer: &comparer}).Close())
	requireRefused(t, old, "custom order", `"mine"`)
}

func TestPebbleLogsElsewhere(t *testing.T) {
	logs := t.TempDir()
	old := mergedPebble(t, &pebble.Options{WALDir: logs})
	requireRefused(t, old, logs, "--log-dir")
	before := fingerprint(t, logs)
	require.Equal(t, "3", read(t, migrated(t, old, "--log-dir", logs))["f"])
	require.Equal(t, before, fingerprint(t, logs))

	inside := mergedPebble(t, &pebble.Options{WALDir: pebble.MakeStoreRelativePath(vfs.Default, "logs")})
	require.Equal(t, "3", read(t, migrated(t, inside))["f"])
}

func TestPebbleLogsUnderAnotherName(t *testing.T) {
	logs := filepath.Join(t.TempDir(), "logs")
	old := mergedPebble(t, &pebble.Options{WALDir: logs})
	require.Equal(t, "3", read(t, migrated(t, old, "--log-dir", logs+"/"))["f"])

	_, _, err := migrate(t, old, "--log-dir", mergedPebble(t, &pebble.Options{}))
	require.ErrorContains(t, err, "its WALDir is")

	moved := logs + ".moved"
	require.NoError(t, os.Rename(logs, moved))
	require.Equal(t, "3", read(t, migrated(t, old, "--log-dir", moved))["f"])
	_, _, err = migrate(t, old, "--log-dir", t.TempDir())
	require.ErrorContains(t, err, "holds no log")
}

func TestPebbleCheckpointHasItsOwnLogs(t *testing.T) {
	logs, checkpoint := t.TempDir(), filepath.Join(t.TempDir(), "checkpoint")
	db := openPebble(t, t.TempDir(), &pebble.Options{WALDir: logs})
	require.NoError(t, db.Set([]byte("a"), []byte("before"), nil))
	require.NoError(t, db.Checkpoint(checkpoint))
	require.NoError(t, db.Set([]byte("a"), []byte("after"), nil))
	require.NoError(t, db.Close())
	_, _, err := migrate(t, checkpoint, "--log-dir", logs)
	require.ErrorContains(t, err, "leave out --log-dir")
	require.Equal(t, contents{"a": "before"}, read(t, migrated(t, checkpoint)))
}

func TestPebbleWALDirIsTheStore(t *testing.T) {
	old := t.TempDir()
	db := openPebble(t, old, &pebble.Options{WALDir: old})
	require.NoError(t, db.Set([]byte("a"), []byte("1"), nil))
	require.NoError(t, db.Close())
	require.Equal(t, contents{"a": "1"}, read(t, migrated(t, old)))
}
