package tamis_test

import (
	"bytes"
	"flag"
	"io"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

var large = flag.Bool("large", false, "run the tests that take gigabytes of memory")

func needGigabytes(t *testing.T) {
	if !*large {
		t.Skip("takes gigabytes of memory; run with -large")
	}
}

func TestLargestValue(t *testing.T) {
	needGigabytes(t)
	dir, key, value := t.TempDir(), noise(0, maxKeyBytes), noise(1, maxValueBytes)
	db := openStoreAt(t, dir, tamis.Options{})
	require.NoError(t, db.Put(key, value))
	for range 2 {
		got, err := db.Get(key)
		require.NoError(t, err)
		require.True(t, bytes.Equal(value, got))
		require.NoError(t, db.Close())
		db = openStoreAt(t, dir, tamis.Options{})
	}
}

func TestBatchPastItsLimitIsRefused(t *testing.T) {
	needGigabytes(t)
	db, value := openStore(t, tamis.Options{}), make([]byte, maxValueBytes)
	calls{
		"Apply": applyBetweenPuts(db, func(b *tamis.Batch) {
			for i := range 4 {
				b.Put(orderedKey(i), value)
			}
		}),
		"Update": db.Update(t.Context(), func(tx *tamis.Tx) error {
			for i := range 3 {
				require.NoError(t, tx.Put(orderedKey(i), value))
			}
			return tx.Put(orderedKey(3), value)
		}),
	}.requireAll(t, tamis.ErrTooLarge, "the limit is 1073741824")
	requirePairs(t, db)
}

// No reader takes metadata past 2 GiB, so no writer may leave any behind.
// At 13 GB of memory, this one is left out of CI.
func TestMetadataPastItsLimitIsNotWritten(t *testing.T) {
	needGigabytes(t)
	key := make([]byte, 256<<20)

	t.Run("table", func(t *testing.T) {
		defer debug.FreeOSMemory()
		w := sstable.NewWriter(io.Discard, sstable.WriterOptions{})
		for seq := uint64(6); seq > 0; seq-- { // the properties hold each, and the bounds
			require.NoError(t, w.Add(&entry.Entry{Key: key, Version: entry.Version{Seq: seq}}))
		}
		_, err := w.Finish()
		require.ErrorIs(t, err, tamis.ErrTooLarge)
	})

	t.Run("manifest", func(t *testing.T) {
		dir, m := storedir.Dir{FS: vfs.NewMem(), Path: "."}, &manifest.Manifest{NextID: 1}
		_, err := dir.WriteManifest(m)
		require.NoError(t, err)
		for m.NextID <= 4 {
			m.Levels[0] = append(m.Levels[0], manifest.Table{ID: m.NextID, Info: sstable.Info{Smallest: key, Largest: key}})
			m.NextID++
		}
		_, err = dir.WriteManifest(m)
		require.ErrorIs(t, err, tamis.ErrTooLarge)
		old, err := dir.ReadManifest()
		require.NoError(t, err)
		require.EqualValues(t, 1, old.NextID)
	})
}
