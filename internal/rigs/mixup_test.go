package rigs

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
)

// In these tests every checksum is right, but a file is not the one that belongs there.

func TestTableInAnothersPlace(t *testing.T) {
	disk := faultfs.NewDisk()
	db := open(t, storeDir, tamis.Options{FS: disk, Filter: tamis.FilterOptions{Policy: tamis.FilterOff}}) // a filter's build time varies in length
	for i := range 2 {
		putNumbered(t, db, i, i+1, tamis.Synced)
		require.NoError(t, db.Flush())
	}
	require.NoError(t, db.Close())
	tables := storeFiles(t, disk, ".sst")
	require.Len(t, tables, 2)
	other := testkit.ReadFile(t, disk, tables[0])
	require.Len(t, testkit.ReadFile(t, disk, tables[1]), len(other), "the length must not give it away")
	testkit.WriteFile(t, disk, tables[1], other)

	db = open(t, storeDir, tamis.Options{FS: disk})
	_, err := db.Get(numberedKey(1))
	requireDamage(t, err, tables[1], "Get")
	requireDamage(t, db.Backup(t.Context(), io.Discard), tables[1], "Backup")
	requireDamage(t, db.Compact(t.Context(), tamis.Range{}), tables[1], "Compact")
	requireDamage(t, db.Check(t.Context()), tables[1], "Check")
}

func TestOlderManifestPutBack(t *testing.T) {
	disk := faultfs.NewDisk()
	db := open(t, storeDir, tamis.Options{FS: disk})
	putNumbered(t, db, 0, 10, tamis.Synced)
	require.NoError(t, db.Checkpoint(checkpointsDir))
	putNumbered(t, db, 10, 15, tamis.Synced)
	checkpointed := testkit.ReadFile(t, disk, filepath.Join(checkpointsDir, "MANIFEST"))
	requireOutOfDate(t, disk, checkpointed, 15)
	require.NoError(t, db.Close())
	requireOutOfDate(t, disk, checkpointed, 15)
	older := [][]byte{checkpointed, testkit.ReadFile(t, disk, manifestPath)}
	db = open(t, storeDir, tamis.Options{FS: disk})
	older = append(older, testkit.ReadFile(t, disk, manifestPath))
	require.NoError(t, db.Close())
	db = open(t, storeDir, tamis.Options{FS: disk})
	putNumbered(t, db, 15, 20, tamis.Synced)
	logged := disk.Kill()
	require.NoError(t, db.Close())
	for _, manifest := range older {
		requireOutOfDate(t, logged, manifest, 20)
		requireOutOfDate(t, disk, manifest, 20)
	}
	latest := testkit.ReadFile(t, disk, manifestPath)
	db = open(t, storeDir, tamis.Options{FS: disk})
	putNumbered(t, db, 0, 5, tamis.Synced) // no new key
	require.NoError(t, db.Close())
	requireOutOfDate(t, disk, latest, 20)
}

// requireOutOfDate requires that a store with that manifest is refused, and that a repair finds all its keys.
func requireOutOfDate(t *testing.T, original *faultfs.Disk, manifest []byte, keys int) {
	t.Helper()
	disk := original.Kill()
	testkit.WriteFile(t, disk, manifestPath, manifest)
	before := allBytes(t, disk)
	for _, readOnly := range []bool{true, false} {
		_, err := tamis.Open(storeDir, keyed(tamis.Options{FS: disk, ReadOnly: readOnly}))
		require.ErrorIs(t, err, tamis.ErrCorrupt)
	}
	require.Equal(t, before, allBytes(t, disk))
	require.ErrorIs(t, admin.CheckUnopened(t.Context(), dirAt(disk, storeDir)), tamis.ErrCorrupt)
	report, err := admin.Repair(t.Context(), dirAt(disk, storeDir), repairedDir)
	require.NoError(t, err)
	require.Equal(t, []admin.KeyRange{{}}, report.Doubtful)
	requireNumbered(t, open(t, repairedDir, tamis.Options{FS: disk}), keys)
}
