package admin_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const (
	valuesInFile = 10
	largeBytes   = 5000
)

func largeKey(i int) []byte   { return fmt.Appendf(nil, "%02d", i) }
func largeValue(i int) []byte { return testkit.Noise(testkit.Rand(i), largeBytes) }

// twoBlobFiles makes a closed store with two of the same length, and returns their paths.
func twoBlobFiles(t *testing.T) (*faultfs.Disk, []string) {
	disk := faultfs.NewDisk()
	db, err := tamis.Open(source, &tamis.Options{FS: disk})
	require.NoError(t, err)
	for i := range 2 * valuesInFile {
		require.NoError(t, db.Put(largeKey(i), largeValue(i)))
		if i == valuesInFile-1 {
			require.NoError(t, db.Flush())
		}
	}
	require.NoError(t, db.Close())
	return disk, testkit.Files(t, disk, source, storedir.BlobSuffix)
}

// largeKeysIn returns the numbers of the keys that a store has. Their values must be right, and in blob files.
func largeKeysIn(t *testing.T, files vfs.FS, dir string) (numbers []int) {
	db, err := tamis.Open(dir, &tamis.Options{FS: files, ReadOnly: true})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Check(t.Context()))
	for i := range 2 * valuesInFile {
		if value, err := db.Get(largeKey(i)); err == nil {
			require.Equal(t, largeValue(i), value)
			numbers = append(numbers, i)
		}
	}
	require.Greater(t, db.Stats().Blobs.Bytes, int64(len(numbers)*largeBytes))
	return numbers
}

func TestCheckAndRepairOfBlobFiles(t *testing.T) {
	original, paths := twoBlobFiles(t)
	data := testkit.ReadFile(t, original, paths[1])
	flipped := bytes.Clone(data)
	flipped[len(flipped)-1] ^= 1
	for name, tc := range map[string]struct {
		content []byte // nil: it is gone
		lost    int    // of the last keys
	}{
		"a flipped bit":        {flipped, 1},
		"cut short":            {data[:len(data)-largeBytes-100], 2},
		"another in its place": {testkit.ReadFile(t, original, paths[0]), valuesInFile},
		"gone":                 {nil, valuesInFile},
	} {
		disk := original.Kill()
		require.NoError(t, disk.Remove(paths[1]))
		if tc.content != nil {
			testkit.WriteFile(t, disk, paths[1], tc.content)
		}
		err := admin.CheckUnopened(t.Context(), dirAt(disk, source))
		require.ErrorIs(t, err, tamis.ErrCorrupt, name)
		require.ErrorContains(t, err, paths[1]+" at offset ", name)
		require.NotContains(t, err.Error(), "\n", "one line for the one file")

		report, err := admin.Repair(t.Context(), dirAt(disk, source), target)
		require.NoError(t, err, name)
		require.Len(t, report.Damage, 1, name)
		require.Len(t, report.Doubtful, tc.lost, name)
		require.EqualValues(t, largeKey(2*valuesInFile-tc.lost), report.Doubtful[0].Start, name)
		require.Len(t, largeKeysIn(t, disk, target), 2*valuesInFile-tc.lost, name)
	}
}

func TestAMissingBlobFileIsRefusedAtOpen(t *testing.T) {
	disk, paths := twoBlobFiles(t)
	require.NoError(t, disk.Remove(paths[0]))
	_, err := tamis.Open(source, &tamis.Options{FS: disk})
	require.ErrorIs(t, err, tamis.ErrCorrupt)
	require.ErrorContains(t, err, paths[0])
}

func TestARepairFindsLargeValuesWithoutAManifest(t *testing.T) {
	disk, _ := twoBlobFiles(t)
	require.NoError(t, disk.Remove(filepath.Join(source, storedir.ManifestName)))
	report, err := admin.Repair(t.Context(), dirAt(disk, source), target)
	require.NoError(t, err)
	require.Equal(t, 2, report.Blobs)
	require.Len(t, largeKeysIn(t, disk, target), 2*valuesInFile)
}

func TestEveryNewStoreKeepsLargeValuesApart(t *testing.T) {
	disk, paths := twoBlobFiles(t)
	files := faultfs.Count(disk, storedir.BlobSuffix)
	opts := &tamis.Options{FS: files}
	db, err := tamis.Open(source, opts)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Checkpoint("checkpoint"))
	require.EqualValues(t, len(paths), files.Calls(faultfs.Link))
	require.Zero(t, files.Calls(faultfs.Write))

	var backup bytes.Buffer
	require.NoError(t, db.Backup(t.Context(), &backup))
	require.NoError(t, tamis.Restore(t.Context(), &backup, "restored", opts))
	require.NoError(t, tamis.Load(t.Context(), "loaded", opts, func(put putFunc) error {
		for i := range 2 * valuesInFile {
			require.NoError(t, put(largeKey(i), largeValue(i)))
		}
		return nil
	}))
	for _, dir := range []string{"checkpoint", "restored", "loaded"} {
		require.Len(t, largeKeysIn(t, disk.PowerCutKeeping(nil, 0), dir), 2*valuesInFile, dir)
	}
}

func TestInspectOfBlobFiles(t *testing.T) {
	disk, paths := twoBlobFiles(t)
	report, err := admin.Inspect(t.Context(), disk, filepath.Join(source, storedir.ManifestName), nil)
	require.NoError(t, err)
	require.Len(t, report.Manifest.Blobs, 2)
	listed := report.Manifest.Blobs[0]
	require.True(t, strings.HasSuffix(paths[0], listed.Name) && listed.LiveBytes > valuesInFile*largeBytes)

	data := testkit.ReadFile(t, disk, paths[0])
	for _, intact := range []int{valuesInFile, valuesInFile - 1} {
		report, err = admin.Inspect(t.Context(), disk, paths[0], nil)
		require.NoError(t, err)
		require.Equal(t, &admin.BlobReport{Values: uint64(intact), RawBytes: int64(intact * largeBytes)}, report.Blob)
		require.Len(t, report.Damage, valuesInFile-intact)
		data[len(data)-1] ^= 1
		testkit.WriteFile(t, disk, paths[0], data)
	}
}
