package storedir_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
	"github.com/tamisdb/tamis/wal"
)

const storePath = "parent/store"

func dirOn(files vfs.FS) storedir.Dir { return storedir.Dir{FS: files, Path: storePath} }

// newStore returns an empty store that nobody has open.
func newStore(t *testing.T) (*faultfs.Disk, storedir.Dir) {
	t.Helper()
	disk := faultfs.NewDisk()
	lock, err := dirOn(disk).OpenWriter(false, 0)
	require.NoError(t, err)
	require.NoError(t, lock.Close())
	return disk, dirOn(disk)
}

func table(id uint64) manifest.Table {
	return manifest.Table{ID: id, Info: sstable.Info{Smallest: []byte("a"), Largest: []byte("z"), Blocks: 1}}
}

func writeManifest(t *testing.T, d storedir.Dir, m *manifest.Manifest) {
	t.Helper()
	size, err := d.WriteManifest(m)
	require.NoError(t, err)
	require.Len(t, testkit.ReadFile(t, d.FS, d.Join(storedir.ManifestName)), int(size))
}

func appendSynced(t *testing.T, w *wal.Writer, payload []byte) {
	t.Helper()
	require.NoError(t, w.Append(append(make([]byte, wal.FrameBytes), payload...)))
	require.NoError(t, w.Sync())
}

// failingAt fails the nth call, and counts the calls.
func failingAt(files vfs.FS, n int, calls *int) vfs.FS {
	*calls = 0
	return faultfs.Wrap(files, func(faultfs.Op) error {
		*calls++
		if *calls == n {
			return testkit.ErrInjected
		}
		return nil
	})
}

// A writer has a store of one table, which each step replaces. Seq counts the steps.
type writer struct {
	t     *testing.T
	dir   storedir.Dir
	m     manifest.Manifest
	edits *wal.Writer
	// durable is the last step that has returned from its sync.
	durable uint64
}

func newWriter(t *testing.T, d storedir.Dir) *writer {
	w := &writer{t: t, dir: d, m: manifest.Manifest{StoreID: 77, NextID: 2, Log: 1}}
	require.NoError(t, d.WriteFile(storedir.FileName(1, storedir.LogSuffix), nil, true))
	w.m.Levels[0] = []manifest.Table{w.newTable()}
	w.snapshot()
	return w
}

func (w *writer) newID() uint64 {
	w.m.NextID++
	return w.m.NextID - 1
}

func (w *writer) newTable() manifest.Table {
	id := w.newID()
	require.NoError(w.t, w.dir.WriteFile(storedir.FileName(id, storedir.TableSuffix), nil, true))
	return table(id)
}

// snapshot starts a new manifest, and deletes the edits of the old one.
func (w *writer) snapshot() {
	old := w.m.Edits
	w.m.Edits = w.newID()
	writeManifest(w.t, w.dir, &w.m)
	if w.edits != nil {
		require.NoError(w.t, w.edits.Close())
		require.NoError(w.t, w.dir.FS.Remove(w.dir.EditsPath(old)))
		w.edits = nil
	}
}

// step returns where its edit starts and ends in the file.
func (w *writer) step() (start, end int) {
	old, fresh := w.m.Levels[0][0], w.newTable()
	if w.edits == nil {
		var err error
		w.edits, err = w.dir.CreateEdits(&w.m)
		require.NoError(w.t, err)
	}
	require.NoError(w.t, w.dir.Sync())
	w.m.Seq++
	w.m.Levels[0][0] = fresh
	edit := manifest.Edit{
		NextID: w.m.NextID, Log: w.m.Log, Seq: w.m.Seq,
		Removed: []manifest.Placement{{ID: old.ID}}, Added: []manifest.Addition{{Table: fresh}},
	}
	start = int(w.edits.Size())
	appendSynced(w.t, w.edits, edit.Append(nil))
	end = int(w.edits.Size())
	w.durable = w.m.Seq
	appendSynced(w.t, w.edits, nil)
	require.NoError(w.t, w.dir.FS.Remove(w.dir.TablePath(old.ID)))
	return start, end
}

// readWhole reads a store as Open does.
func readWhole(d storedir.Dir) (*manifest.Manifest, error) {
	m, names, err := d.Read()
	if err != nil {
		return nil, err
	}
	return m, d.RequireFiles(m, names)
}
