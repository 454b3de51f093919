package main

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble"
	"github.com/stretchr/testify/require"
)

type quietPebbleV1 struct{ pebble.Logger }

func (quietPebbleV1) Infof(string, ...any) {}

func openPebbleV1(t *testing.T, dir string, options *pebble.Options) *pebble.DB {
	options.Logger = quietPebbleV1{pebble.DefaultLogger}
	db, err := pebble.Open(dir, options)
	require.NoError(t, err)
	return db
}

// fillPebbleV1 leaves half of the data in a table, and half in the log.
func fillPebbleV1(t *testing.T, dir string, options *pebble.Options, data contents) *pebble.DB {
	db := openPebbleV1(t, dir, options)
	written := 0
	for key, value := range data {
		require.NoError(t, db.Set([]byte(key), []byte(value), pebble.NoSync))
		written++
		if written == len(data)/2 {
			require.NoError(t, db.Flush())
		}
	}
	require.NoError(t, db.LogData(nil, pebble.Sync))
	return db
}

func writePebbleV1(t *testing.T, dir string, data contents) io.Closer {
	return fillPebbleV1(t, dir, &pebble.Options{}, data)
}

// mergedPebbleV1 has operands between plain keys, some of them in a table.
func mergedPebbleV1(t *testing.T, options *pebble.Options) string {
	dir := t.TempDir()
	db := openPebbleV1(t, dir, options)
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

// Each store starts in the default format, so it may still have a table of that.
func TestPebbleV1EveryFormat(t *testing.T) {
	for format := pebble.FormatMostCompatible; format <= pebble.FormatNewest; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			old := closedStore(t, "Pebble v1", numbered(0, 10))
			upgraded := fillPebbleV1(t, old, &pebble.Options{FormatMajorVersion: format}, numbered(10, 10))
			require.NoError(t, upgraded.Close())
			require.Equal(t, numbered(0, 20), read(t, migrated(t, old)))
		})
	}
}

func TestPebbleV1Mergers(t *testing.T) {
	old := mergedPebbleV1(t, &pebble.Options{})
	require.Equal(t, contents{"a": "1", "b": "xy", "c": "2", "d": "alone", "f": "3"}, read(t, migrated(t, old)))

	old = mergedPebbleV1(t, &pebble.Options{Merger: &pebble.Merger{Name: "mine", Merge: pebble.DefaultMerger.Merge}})
	requireRefused(t, old, `merge-operands: 2, first at "b"`)
	require.Equal(t, contents{"a": "1", "c": "2", "f": "3"}, read(t, migrated(t, old, "--accept", "merge-operands")))
}

func TestPebbleV1RangeKeys(t *testing.T) {
	old := t.TempDir()
	comparer := *pebble.DefaultComparer
	comparer.Split = func(key []byte) int { return len(key) }
	db := openPebbleV1(t, old, &pebble.Options{Comparer: &comparer, FormatMajorVersion: pebble.FormatRangeKeys})
	require.NoError(t, db.Set([]byte("b"), []byte("1"), nil))
	require.NoError(t, db.RangeKeySet([]byte("a"), []byte("c"), nil, []byte("in a table"), nil))
	require.NoError(t, db.Flush())
	require.NoError(t, db.RangeKeySet([]byte("x"), []byte("z"), nil, []byte("in the log"), nil))
	require.NoError(t, db.Close())
	requireRefused(t, old, `range-keys: 2, first at "a"`)
	require.Equal(t, contents{"b": "1"}, read(t, migrated(t, old, "--accept", "range-keys")))
}

func TestPebbleV1CustomOrder(t *testing.T) {
	comparer := *pebble.DefaultComparer
	comparer.Name = "mine"
	requireRefused(t, mergedPebbleV1(t, &pebble.Options{Comparer: &comparer}), "custom order", `"mine"`)
}

func TestPebbleV1LogsElsewhere(t *testing.T) {
	old, logs := t.TempDir(), t.TempDir()
	checkpoint := filepath.Join(t.TempDir(), "checkpoint")
	db := fillPebbleV1(t, old, &pebble.Options{WALDir: logs}, numbered(0, 10))
	require.NoError(t, db.Checkpoint(checkpoint))
	require.NoError(t, db.Close())
	requireRefused(t, old, logs, "--log-dir")
	before := fingerprint(t, logs)
	require.Equal(t, numbered(0, 10), read(t, migrated(t, old, "--log-dir", logs)))
	require.Equal(t, before, fingerprint(t, logs))
	require.Equal(t, numbered(0, 10), read(t, migrated(t, checkpoint)))
}

// Pebble replays such a batch apart from its memtables.
func TestPebbleV1LargeBatchInTheLog(t *testing.T) {
	old := t.TempDir()
	data := contents{"large": strings.Repeat("v", 3<<20)}
	require.NoError(t, fillPebbleV1(t, old, &pebble.Options{MemTableSize: 16 << 20}, data).Close())
	require.Empty(t, glob(t, old, "*.sst"))
	require.Equal(t, data, read(t, migrated(t, old)))
}

func TestPebbleV1Zstandard(t *testing.T) {
	old := t.TempDir()
	options := &pebble.Options{Levels: []pebble.LevelOptions{{Compression: pebble.ZstdCompression}}}
	require.NoError(t, fillPebbleV1(t, old, options, numbered(0, 200)).Close())
	if builtWithCgo() {
		requireRefused(t, old, "CGO_ENABLED=0 go install")
		return
	}
	require.Equal(t, numbered(0, 200), read(t, migrated(t, old)))
}

func builtWithCgo() bool {
	info, found := debug.ReadBuildInfo()
	return found && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}
