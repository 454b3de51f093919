package storedir_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

func TestAFailureOrPowerCutLeavesTheOldManifestOrTheNew(t *testing.T) {
	next := &manifest.Manifest{NextID: 13}
	next.Levels[0] = []manifest.Table{table(12)}
	for failAt, calls := 1, 1; failAt <= calls+1; failAt++ {
		disk, d := newStore(t)
		require.NoError(t, d.WriteFile("000012.sst", nil, true))
		_, writeErr := dirOn(failingAt(disk, failAt, &calls)).WriteManifest(next)
		require.Equal(t, failAt <= calls, errors.Is(writeErr, testkit.ErrInjected))
		random := testkit.Rand(failAt)
		for range 50 {
			m, err := readWhole(dirOn(disk.PowerCut(random)))
			require.NoError(t, err)
			if writeErr == nil || m.NextID != 1 {
				require.Equal(t, next, m)
			}
		}
	}
	_, _, err := dirOn(vfs.NewMem()).Read()
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestACrashKeepsEverySyncedEdit(t *testing.T) {
	disk, _ := newStore(t)
	random := testkit.Rand(1)
	var w *writer
	lost, kept := 0, 0 // of the edits that were under way
	w = newWriter(t, dirOn(faultfs.Wrap(disk, func(op faultfs.Op) error {
		if w == nil {
			return nil
		}
		for _, image := range []*faultfs.Disk{disk.Kill(), disk.PowerCut(random), disk.PowerCut(random), disk.PowerCutKeeping(nil, 0)} {
			m, err := readWhole(dirOn(image))
			require.NoError(t, err, "before %v", op)
			require.Contains(t, []uint64{w.durable, w.m.Seq}, m.Seq, "before %v", op)
			if m.Seq < w.m.Seq {
				lost++
			} else if m.Seq > w.durable {
				kept++
			}
		}
		return nil
	})))
	for step := range 30 {
		w.step()
		if step%7 == 0 {
			w.snapshot()
		}
	}
	require.Positive(t, lost)
	require.Positive(t, kept)
}

func TestReadBesideAWriter(t *testing.T) {
	for _, editsFirst := range []int{0, 2} {
		for name, work := range map[string]func(*writer){
			"an edit":                  func(w *writer) { w.step() },
			"a snapshot":               func(w *writer) { w.snapshot() },
			"a snapshot between edits": func(w *writer) { w.step(); w.snapshot(); w.step() },
		} {
			// The writer works before each of two of the reader's calls.
			for moments := range 15 * 15 {
				disk, d := newStore(t)
				w := newWriter(t, d)
				for range editsFirst {
					w.step()
				}
				calls := 0
				m, _, err := dirOn(faultfs.Wrap(disk, func(faultfs.Op) error {
					if calls == moments/15 || calls == moments%15 {
						work(w)
					}
					calls++
					return nil
				})).Read()
				require.NoError(t, err, name)
				require.GreaterOrEqual(t, m.Seq, uint64(editsFirst), "%s at %d", name, moments)
			}
		}
	}
}

func TestDamageToAVouchedEditIsCorrupt(t *testing.T) {
	_, d := newStore(t)
	w := newWriter(t, d)
	w.step()
	start, end := w.step()
	path := d.EditsPath(w.m.Edits)
	data := testkit.ReadFile(t, d.FS, path)
	for at := range end {
		data[at] ^= 1 << (at % 8)
		testkit.WriteFile(t, d.FS, path, data)
		data[at] ^= 1 << (at % 8)
		_, _, err := d.Read()
		require.ErrorIs(t, err, errs.ErrCorrupt, "flip at %d", at)
		require.ErrorContains(t, err, path+" at offset ")
	}
	for kept := start; kept < end; kept++ {
		testkit.WriteFile(t, d.FS, path, data[:kept])
		m, names, err := d.Read()
		require.NoError(t, err)
		require.EqualValues(t, 1, m.Seq, "a torn edit is dropped")
		err = d.RequireFiles(m, names)
		require.ErrorIs(t, err, errs.ErrCorrupt, "but files were deleted on its strength")
		require.ErrorContains(t, err, filepath.Base(path))
	}
	require.NoError(t, d.FS.Remove(path))
	_, err := readWhole(d)
	require.ErrorIs(t, err, errs.ErrCorrupt)
	require.ErrorContains(t, err, filepath.Base(path))
}

func TestEditsThatDoNotFitTheSnapshotAreCorrupt(t *testing.T) {
	for says, harm := range map[string]func(*writer){
		"another store": func(w *writer) {
			w.m.StoreID++
			writeManifest(t, w.dir, &w.m)
		},
		"an edit is impossible": func(w *writer) { writeManifest(t, w.dir, &w.m) },
		"an impossible store": func(w *writer) {
			edit := manifest.Edit{NextID: w.m.NextID, Seq: w.m.Seq, Added: []manifest.Addition{{Table: table(w.m.NextID)}}}
			appendSynced(t, w.edits, edit.Append(nil))
		},
	} {
		_, d := newStore(t)
		w := newWriter(t, d)
		w.step()
		harm(w)
		_, _, err := d.Read()
		require.ErrorIs(t, err, errs.ErrCorrupt)
		require.ErrorContains(t, err, says)
	}
}

func TestAFailedReadIsNeverTakenForNoEdits(t *testing.T) {
	disk, d := newStore(t)
	newWriter(t, d).step()
	for failAt, calls := 1, 1; failAt <= calls; failAt++ {
		m, _, err := dirOn(failingAt(disk, failAt, &calls)).Read()
		if err != nil {
			require.ErrorIs(t, err, testkit.ErrInjected)
			calls++ // a failure ends the read early
			continue
		}
		require.EqualValues(t, 1, m.Seq)
	}
}

func TestCreateEditsNeedsANumber(t *testing.T) {
	_, d := newStore(t)
	_, err := d.CreateEdits(new(manifest.Manifest))
	require.ErrorIs(t, err, errs.ErrInvalid)
}

func TestAManifestWithoutALogMustBeTheLatest(t *testing.T) {
	const seq = 10
	for _, tc := range []struct {
		key      string
		seq      uint64
		outdated bool
	}{{"m", seq, false}, {"m", seq + 1, true}, {"zz", 0, true}} {
		_, d := newStore(t)
		m := &manifest.Manifest{NextID: 2, Seq: seq}
		m.Levels[6] = []manifest.Table{table(1)}
		writeManifest(t, d, m)
		require.NoError(t, d.WriteFile("000002.sst", []byte(strings.Repeat("half made", 9)), false))

		file, err := d.FS.Create(d.TablePath(3))
		require.NoError(t, err)
		w := sstable.NewWriter(&build.Appender{File: file}, sstable.WriterOptions{})
		require.NoError(t, w.Add(&entry.Entry{Key: []byte(tc.key), Version: entry.Version{Seq: tc.seq}}))
		_, err = w.Finish()
		require.NoError(t, err)
		leftover, err := d.ReadTable(3)
		require.NoError(t, err)
		require.Equal(t, hidden.Table[*sstable.Writer, *sstable.Reader, sstable.Lookup]().Written(w), leftover.Identity)

		_, _, err = d.Read()
		require.Equal(t, tc.outdated, strings.Contains(fmt.Sprint(err), "out of date: 000003.sst"), "%+v: %v", tc, err)
		require.Equal(t, tc.outdated, err != nil)
	}
}
