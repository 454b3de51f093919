package build_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// entries has many versions of each key, the empty one included.
var entries = testkit.Sorted(testkit.Writes(testkit.Rand(1), testkit.ShortKey, 2000))

var (
	unlimited = build.Limit{Bytes: 1 << 40, Entries: 1 << 40}
	small     = build.Limit{Bytes: 16 << 10, Entries: 1 << 40}
)

func options(fs vfs.FS, limit build.Limit) build.Options {
	var id uint64
	return build.Options{
		FS: fs, Dir: ".", Table: sstable.WriterOptions{BitsPerKey: 10},
		Limit: func(int64) build.Limit { return limit },
		NewID: func() uint64 {
			id++
			return id
		},
	}
}

func TestTablesAreSyncedAndNeverSplitAKey(t *testing.T) {
	for limit, tables := range map[build.Limit][2]int{unlimited: {1, 1}, {Bytes: 1 << 40, Entries: 1}: {85, 85}, small: {3, 6}} {
		disk := faultfs.NewDisk()
		outputs, err := build.Write(t.Context(), &testkit.Cursor{Entries: entries}, options(disk, limit))
		require.NoError(t, err)
		require.True(t, tables[0] <= len(outputs.Tables) && len(outputs.Tables) <= tables[1], "%d tables of %+v", len(outputs.Tables), limit)
		require.NoError(t, disk.SyncDir("."))
		disk = disk.PowerCutKeeping(nil, 0)

		var got []entry.Entry
		for i, out := range outputs.Tables {
			require.True(t, i == 0 || bytes.Compare(outputs.Tables[i-1].Largest, out.Smallest) < 0)
			file, err := disk.Open(storedir.FileName(out.ID, storedir.TableSuffix))
			require.NoError(t, err)
			c := sstable.NewReader(file, out.Bytes, sstable.ReaderOptions{}).Cursor()
			got = append(got, testkit.Collect(c.Seek(nil), c.Next)...)
			require.NoError(t, c.Err())
		}
		require.Equal(t, entries, got)
	}
}

func TestTablesEndAtCuts(t *testing.T) {
	o := options(vfs.NewMem(), unlimited)
	o.Cuts = [][]byte{entries[500].Key, entries[1500].Key}
	outputs, err := build.Write(t.Context(), &testkit.Cursor{Entries: entries}, o)
	require.NoError(t, err)
	require.Len(t, outputs.Tables, 3)
	require.Equal(t, o.Cuts, [][]byte{outputs.Tables[1].Smallest, outputs.Tables[2].Smallest})
}

func TestNoEntriesMakeNoTable(t *testing.T) {
	counter := faultfs.Count(vfs.NewMem(), "")
	outputs, err := build.Write(t.Context(), new(testkit.Cursor), options(counter, unlimited))
	require.NoError(t, err)
	require.Empty(t, outputs)
	require.Zero(t, counter.Calls(faultfs.Create))
}

func requireFailsCleanly(ctx context.Context, t *testing.T, in entry.Stream, fs vfs.FS) {
	t.Helper()
	counter := faultfs.Count(fs, "")
	o := options(counter, build.Limit{Bytes: 4 << 10, Entries: small.Entries})
	o.Values.LargeBytes = 1
	outputs, err := build.Write(ctx, in, o)
	require.ErrorIs(t, err, testkit.ErrInjected)
	require.Empty(t, outputs)
	open, _ := counter.OpenFiles()
	require.Zero(t, open)
	names, err := fs.List(".")
	require.NoError(t, err)
	require.Empty(t, names)
}

func TestAFailureLeavesNothingBehind(t *testing.T) {
	for _, kind := range []faultfs.Kind{faultfs.Create, faultfs.Write, faultfs.Sync, faultfs.Close} {
		for _, name := range []string{"000001.sst", "000002.blob", "000003.sst"} {
			requireFailsCleanly(t.Context(), t, &testkit.Cursor{Entries: entries}, faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
				if op.Kind == kind && op.Name == name {
					return testkit.ErrInjected
				}
				return nil
			}))
		}
	}
	for _, failAt := range []int{1, 2, 1500} {
		requireFailsCleanly(t.Context(), t, &testkit.Cursor{Entries: entries, FailAt: failAt}, vfs.NewMem())
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(testkit.ErrInjected)
	requireFailsCleanly(ctx, t, &testkit.Cursor{Entries: entries}, vfs.NewMem())
}

// writeback checks that spans follow each other, and lie in what is written.
type writeback struct {
	vfs.File
	t   *testing.T
	end int64
}

func (w *writeback) StartWriteback(offset, length int64) {
	size, err := w.Size()
	require.NoError(w.t, err)
	require.True(w.t, offset == w.end && length > 0 && offset+length <= size)
	w.end = offset + length
}

func TestAppenderKeepsTheDiskBusy(t *testing.T) {
	file, err := vfs.NewMem().Create("file")
	require.NoError(t, err)
	w := &writeback{File: file, t: t}
	a := build.Appender{File: w}
	for range 20 {
		_, err := a.Write(make([]byte, 300_001))
		require.NoError(t, err)
	}
	require.Greater(t, w.end, int64(3<<20))
}
