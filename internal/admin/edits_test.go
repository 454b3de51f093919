package admin_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
	"github.com/tamisdb/tamis/wal"
)

// editTo returns an edit from one manifest to another. It removes every table, and adds those that stay again.
func editTo(from, to *manifest.Manifest) *manifest.Edit {
	edit := &manifest.Edit{NextID: to.NextID, Log: to.Log, Seq: to.Seq, Deletes: slices.Collect(to.Deletes.All())}
	for level := range manifest.NumLevels {
		for _, table := range from.Levels[level] {
			edit.Removed = append(edit.Removed, manifest.Placement{Level: level, ID: table.ID})
		}
		for _, table := range slices.Backward(to.Levels[level]) {
			edit.Added = append(edit.Added, manifest.Addition{Level: level, Table: table})
		}
	}
	for f := range from.Deletes.All() {
		if to.Deletes.At(f.Start).Seq == 0 {
			edit.Retired = append(edit.Retired, f.Range)
		}
	}
	return edit
}

// writeEdits replaces the source's manifest by a snapshot and edits, all vouched
// for. It returns the edits file, and the offset of each edit.
func writeEdits(t *testing.T, files vfs.FS, snapshot *manifest.Manifest, edits ...*manifest.Edit) (path string, offsets []int) {
	t.Helper()
	dir := storedir.Dir{FS: files, Path: source}
	snapshot.Edits = snapshot.NextID - 1
	_, err := dir.WriteManifest(snapshot)
	require.NoError(t, err)
	w, err := dir.CreateEdits(snapshot)
	require.NoError(t, err)
	for _, edit := range edits {
		offsets = append(offsets, int(w.Size()))
		require.NoError(t, w.Append(edit.Append(make([]byte, wal.FrameBytes))))
		require.NoError(t, w.Sync())
	}
	require.NoError(t, w.Append(make([]byte, wal.FrameBytes)))
	require.NoError(t, w.Close())
	return dir.EditsPath(snapshot.Edits), offsets
}

// An editedStore is as a crash left it. Its snapshot has a range delete. The first
// edit is a flush over that range. The second is a compaction that retires the
// delete, the third another, which zeroes the sequence numbers, and a log follows.
type editedStore struct {
	disk    *faultfs.Disk
	want    contents
	edits   string
	offsets []int
}

func edited(t *testing.T) editedStore {
	disk := faultfs.NewDisk()
	require.NoError(t, tamis.Load(t.Context(), source, small(disk), numbered(500, 40).fill))
	db := open(t, source, &tamis.Options{FS: disk})
	deleted := tamis.Range{Start: key(100), End: key(103)}
	require.NoError(t, db.DeleteRange(deleted))
	pinned := db.Snapshot()
	require.NoError(t, db.Flush())
	snapshot := manifestOf(t, disk, source)
	require.False(t, snapshot.Deletes.Empty())

	var edits []*manifest.Edit
	last := snapshot
	addEdit := func() {
		require.NoError(t, db.WaitIdle(t.Context()))
		next := manifestOf(t, disk, source)
		edits = append(edits, editTo(last, next))
		last = next
	}
	require.NoError(t, numbered(200, 30).fill(db.Put))
	require.NoError(t, db.Flush())
	addEdit()
	require.NoError(t, pinned.Close())
	for range 2 {
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		addEdit()
	}
	require.True(t, last.Deletes.Empty())
	require.Zero(t, last.Tables()[0].MaxSeq)
	require.NoError(t, db.Put(key(7), []byte("in the log")))

	s := editedStore{disk: disk.Kill(), want: scan(t, db)}
	live := liveFiles(t, s.disk)
	for _, path := range testkit.Files(t, s.disk, source, "") {
		if storedir.FileNumber(filepath.Base(path)) != 0 && !slices.Contains(live, path) {
			require.NoError(t, s.disk.Remove(path))
		}
	}
	s.edits, s.offsets = writeEdits(t, s.disk, snapshot, edits...)
	return s
}

func TestAStoreWithEditsIsSound(t *testing.T) {
	s := edited(t)
	require.Equal(t, s.want, read(t, s.disk, source))
	require.NoError(t, admin.CheckUnopened(t.Context(), dirAt(s.disk, source)))
	report, _ := repair(t, s.disk, s.want, "")
	require.Empty(t, report.Damage)
	require.Empty(t, report.Doubtful)
}

func TestLostEditsAreDamageThatCostsNoKey(t *testing.T) {
	s := edited(t)
	data := testkit.ReadFile(t, s.disk, s.edits)
	for _, kept := range []int{-1, 0, s.offsets[0], s.offsets[1], s.offsets[2] + 30} {
		what, disk := fmt.Sprint("bytes kept: ", kept), s.disk.Kill()
		if kept < 0 {
			require.NoError(t, disk.Remove(s.edits))
		} else {
			testkit.WriteFile(t, disk, s.edits, data[:kept])
		}
		_, openErr := tamis.Open(source, &tamis.Options{FS: disk, ReadOnly: true})
		for _, err := range []error{openErr, admin.CheckUnopened(t.Context(), dirAt(disk, source))} {
			require.ErrorIs(t, err, tamis.ErrCorrupt, what)
			require.ErrorContains(t, err, filepath.Base(s.edits), what)
		}
		report, wrong := repair(t, disk, s.want, what)
		require.Zero(t, wrong, what)
		require.NotEmpty(t, report.Damage, what)
	}
}

func TestCheckOfAnOpenStoreSeesThatEditsAreLost(t *testing.T) {
	s := edited(t)
	db := openReadOnly(t, s.disk, source)
	testkit.WriteFile(t, s.disk, s.edits, testkit.ReadFile(t, s.disk, s.edits)[:s.offsets[2]])
	err := db.Check(t.Context())
	require.ErrorIs(t, err, tamis.ErrCorrupt)
	require.ErrorContains(t, err, filepath.Base(s.edits))
}

func TestADamagedEditCostsNoKey(t *testing.T) {
	s := edited(t)
	for _, offset := range append(s.offsets, 0) {
		what, disk := fmt.Sprint("offset ", offset), s.disk.Kill()
		db := openReadOnly(t, disk, source)
		flip(t, disk, s.edits, offset+25)
		requireDamageIn(t, s.edits, db.Check(t.Context()))
		requireDamageIn(t, s.edits, admin.CheckUnopened(t.Context(), dirAt(disk, source)))
		report, wrong := repair(t, disk, s.want, what)
		require.Zero(t, wrong, what)
		require.Equal(t, everything, report.Doubtful)
		require.Len(t, report.Damage, 1, what)
	}
}

func TestRepairKeepsTheRangeDeletesOfIntactEdits(t *testing.T) {
	disk := faultfs.NewDisk()
	require.NoError(t, tamis.Load(t.Context(), source, &tamis.Options{FS: disk}, numbered(100, 40).fill))
	db := open(t, source, &tamis.Options{FS: disk})
	before := manifestOf(t, disk, source)
	defer db.Snapshot().Close()
	require.NoError(t, db.DeleteRange(tamis.Range{Start: key(10), End: key(12)}))
	require.NoError(t, db.Flush())
	disk = disk.Kill()
	path, offsets := writeEdits(t, disk, before, editTo(before, before), editTo(before, manifestOf(t, disk, source)))
	flip(t, disk, path, offsets[0])
	_, wrong := repair(t, disk, scan(t, db), "")
	require.Zero(t, wrong)
}

func TestAMissingTableBesideEditsPutsOnlyItsKeysInDoubt(t *testing.T) {
	disk := faultfs.NewDisk()
	want := numbered(1000, 40)
	require.NoError(t, tamis.Load(t.Context(), source, small(disk), want.fill))
	open(t, source, &tamis.Options{FS: disk})
	disk = disk.Kill()
	m := manifestOf(t, disk, source)
	writeEdits(t, disk, m)
	lost := &m.Tables()[1]
	require.NoError(t, disk.Remove(tablePath(lost)))
	report, _ := repair(t, disk, want, "")
	require.Equal(t, []admin.KeyRange{{Start: lost.Smallest, End: lost.Bounds().End}}, report.Doubtful)
}

func TestWhatAReaderMustKnowIsNeverDamage(t *testing.T) {
	start, _, _ := logged(t)
	required := codec.AppendField(nil, 101, []byte("of a later release"))
	envelope := codec.Envelope{Magic: "TamisMan", Version: 2}
	for name, harm := range map[string]func(vfs.FS, *manifest.Manifest){
		"feature": func(files vfs.FS, m *manifest.Manifest) {
			body, err := envelope.Open(m.Encode(nil), "", 0)
			require.NoError(t, err)
			body[0] = 4
			testkit.WriteFile(t, files, manifestPath, envelope.Seal(nil, body))
		},
		"field": func(files vfs.FS, m *manifest.Manifest) {
			m.Unknown = required
			writeEdits(t, files, m)
		},
		"edit": func(files vfs.FS, m *manifest.Manifest) {
			writeEdits(t, files, m, &manifest.Edit{Unknown: required})
		},
	} {
		disk := start.Kill()
		db := openReadOnly(t, disk, source)
		harm(disk, manifestOf(t, disk, source))
		files := guarded(t, disk)
		_, openErr := tamis.Open(source, &tamis.Options{FS: files})
		_, repairErr := admin.Repair(t.Context(), dirAt(files, source), target)
		_, inspectErr := admin.Inspect(t.Context(), files, manifestPath, nil)
		for _, err := range []error{openErr, repairErr, inspectErr, db.Check(t.Context()), admin.CheckUnopened(t.Context(), dirAt(files, source))} {
			require.ErrorIs(t, err, tamis.ErrFormat, name)
			require.NotErrorIs(t, err, tamis.ErrCorrupt, name)
		}
		requireNoTarget(t, disk, name)
	}
}

func TestSkippableFieldsSurviveAWriterAndACheckpoint(t *testing.T) {
	disk := faultfs.NewDisk()
	require.NoError(t, tamis.Load(t.Context(), source, &tamis.Options{FS: disk}, numbered(100, 40).fill))
	ofStore, ofTable := codec.AppendField(nil, 100, []byte("store")), codec.AppendField(nil, 100, []byte("table"))
	m := manifestOf(t, disk, source)
	m.Unknown, m.Levels[manifest.NumLevels-1][0].Unknown = ofStore, ofTable
	_, err := storedir.Dir{FS: disk, Path: source}.WriteManifest(m)
	require.NoError(t, err)

	require.NoError(t, openReadOnly(t, disk, source).Checkpoint("of-reader"))
	db := open(t, source, &tamis.Options{FS: disk})
	require.NoError(t, db.Checkpoint("of-writer"))
	require.NoError(t, db.Close())
	for _, dir := range []string{source, "of-reader", "of-writer"} {
		m := manifestOf(t, disk, dir)
		require.Equal(t, ofStore, m.Unknown, dir)
		require.Equal(t, ofTable, m.Tables()[0].Unknown, dir)
		require.Zero(t, m.Edits, dir)
	}
}

func TestNewStoresRecordTheirOptions(t *testing.T) {
	disk := faultfs.NewDisk()
	opts := &tamis.Options{
		FS: disk, MemtableBytes: 1 << 20, Compression: tamis.NoCompression,
		Filter: tamis.FilterOptions{BitsPerKey: 7.5, Policy: tamis.FilterUniform, PrefixLen: 3},
	}
	require.NoError(t, tamis.Load(t.Context(), "loaded", opts, numbered(100, 40).fill))
	db := open(t, source, opts)
	require.NoError(t, db.Put(key(1), nil))
	require.NoError(t, openReadOnly(t, disk, source).Checkpoint("of-reader"))
	require.NoError(t, db.Checkpoint("of-writer"))
	require.NoError(t, tamis.Restore(t.Context(), bytes.NewReader(backUp(t, db)), "restored", opts))
	_, err := admin.Repair(t.Context(), dirAt(disk, source), "repaired")
	require.NoError(t, err)
	for _, dir := range []string{source, "loaded", "of-reader", "of-writer", "restored", "repaired"} {
		m := manifestOf(t, disk, dir)
		require.Equal(t, &manifest.Options{MemtableBytes: 1 << 20, BitsPerKey: 7.5, PrefixLen: 3, LargeValueBytes: 4 << 10}, m.Options, dir)
		require.Equal(t, 3, m.Tables()[0].Filter.PrefixLen, dir)
		require.NotZero(t, m.Tables()[0].Identity, dir)
	}
}

func TestAReadersCheckpointOfFormat1RecordsNoOptions(t *testing.T) {
	dir, checkpoint := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../release/testdata/v1/live")))
	require.Equal(t, 1, inspect(t, vfs.OS(), filepath.Join(dir, storedir.ManifestName)).Manifest.Format)
	require.NoError(t, openReadOnly(t, vfs.OS(), dir).Checkpoint(checkpoint))
	require.Nil(t, manifestOf(t, vfs.OS(), checkpoint).Options)
	require.Equal(t, read(t, vfs.OS(), dir), read(t, vfs.OS(), checkpoint))
}

func TestATableIsToldFromItsTwin(t *testing.T) {
	disk, want := faultfs.NewDisk(), numbered(10, 40)
	require.NoError(t, tamis.Load(t.Context(), source, &tamis.Options{FS: disk}, want.fill))
	m := manifestOf(t, disk, source)
	table := &m.Levels[manifest.NumLevels-1][0]
	table.Identity[0]++
	_, err := storedir.Dir{FS: disk, Path: source}.WriteManifest(m)
	require.NoError(t, err)
	requireDamageIn(t, tablePath(table), admin.CheckUnopened(t.Context(), dirAt(disk, source)))
	_, err = admin.Repair(t.Context(), dirAt(disk, source), target)
	require.ErrorContains(t, err, "not the table")
}

func TestInspectEdits(t *testing.T) {
	disk, _, log := logged(t)
	m := manifestOf(t, disk, source)
	old := m.Levels[manifest.NumLevels-1][0]
	fresh := old
	fresh.ID = m.NextID
	next := func(edit manifest.Edit) *manifest.Edit {
		edit.NextID, edit.Log, edit.Seq = m.NextID+1, m.Log, m.Seq+1
		return &edit
	}
	path, offsets := writeEdits(t, disk, m,
		next(manifest.Edit{Added: []manifest.Addition{{Level: 0, Table: fresh}}, Retired: []entry.Range{{}}}),
		next(manifest.Edit{Removed: []manifest.Placement{{Level: 0, ID: fresh.ID}, {Level: 6, ID: old.ID}}, Added: []manifest.Addition{{Level: 3, Table: fresh}}}),
	)
	report := inspect(t, disk, path)
	require.Equal(t, "edits", report.Kind)
	require.Equal(t, &admin.EditsReport{
		Edits: 2, TablesAdded: 1, TablesMoved: 1, TablesRemoved: 1, RetiredRanges: 1, Seq: m.Seq + 1, Log: filepath.Base(log),
	}, report.Edits)
	applied := inspect(t, disk, manifestPath).Manifest
	require.Equal(t, filepath.Base(path), applied.EditsFile)
	require.Equal(t, 2, applied.Edits)
	require.Len(t, applied.Tables, 1)
	require.Equal(t, 3, applied.Tables[0].Level)

	flip(t, disk, path, offsets[0])
	report = inspect(t, disk, path)
	require.Len(t, report.Damage, 1)
	require.Equal(t, 1, report.Edits.Edits)
	report = inspect(t, disk, manifestPath)
	require.Contains(t, report.Damage[0], path)
	require.Equal(t, 6, report.Manifest.Tables[0].Level, "the snapshot alone")

	require.NoError(t, disk.Remove(path))
	require.Empty(t, inspect(t, disk, manifestPath).Damage)
}
