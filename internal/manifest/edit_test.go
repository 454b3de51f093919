package manifest_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/vfs"
	"github.com/tamisdb/tamis/wal"
)

// sampleEdits is a flush, and then a compaction with a move.
func sampleEdits() []*manifest.Edit {
	flushed := table(201, "c", "d")
	flushed.Identity[15] = 1
	flushed.Values = manifest.Values{Uses: []manifest.Use{{File: 199, Bytes: 9}}, Samples: []manifest.Sample{{Key: []byte("c"), Bytes: 9, Own: 9}}}
	return []*manifest.Edit{{
		NextID: 202, Log: 200, Seq: 1100,
		Added:    []manifest.Addition{{Level: 0, Table: flushed}},
		Blobs:    []manifest.Blob{blobFile(199)},
		Deletes:  []tombstone.Fragment{fragment("m", "p", 1050)},
		KeptLogs: []manifest.KeptLog{{ID: 150, First: 1001, Bytes: 53, Sound: true}}, DroppedLogs: 140,
	}, {
		NextID: 203, Log: 200, Seq: 1100,
		Removed: []manifest.Placement{{Level: 0, ID: 11}, {Level: 6, ID: 3}},
		Added:   []manifest.Addition{{Level: 5, Table: table(202, "a", "y")}, {Level: 5, Table: table(3, "", "")}},
		Retired: []entry.Range{{Start: []byte{}, End: []byte("n")}},
		Unknown: field(1000, "replaced"),
	}}
}

// apply takes each edit through its bytes.
func apply(m *manifest.Manifest, edits ...*manifest.Edit) (*manifest.Manifest, error) {
	editor := manifest.NewEditor(m)
	for _, edit := range edits {
		decoded, err := manifest.DecodeEdit(edit.Append(nil), "file", 0)
		if err != nil {
			return nil, err
		}
		if err := editor.Apply(decoded); err != nil {
			return nil, err
		}
	}
	return editor.Result()
}

func TestGoldenEdits(t *testing.T) {
	files, m := vfs.NewMem(), sample()
	w, err := wal.Create(files, "file", wal.Header{Salt: m.LogSalt(m.Edits)}, wal.Options{})
	require.NoError(t, err)
	for _, edit := range sampleEdits() {
		require.NoError(t, w.Append(edit.Append(make([]byte, wal.FrameBytes))))
	}
	require.NoError(t, w.Sync())
	require.NoError(t, w.Append(make([]byte, wal.FrameBytes)))
	current := testkit.ReadFile(t, files, "file")
	golden := testkit.Golden(t, "v2.edits", current)
	require.Equal(t, golden, current)

	r, err := wal.NewReader(bytes.NewReader(golden), "file", int64(len(golden)), m.LogSalt(m.Edits))
	require.NoError(t, err)
	for _, want := range sampleEdits() {
		record, err := r.Next()
		require.NoError(t, err)
		edit, err := manifest.DecodeEdit(record, "file", 0)
		require.NoError(t, err)
		clear(record) // the result must not point into it
		require.Equal(t, want, edit)
	}
	_, err = r.Next()
	require.ErrorIs(t, err, io.EOF)
}

func TestEditsApplyInOrder(t *testing.T) {
	snapshot := sample()
	got, err := apply(snapshot, sampleEdits()...)
	require.NoError(t, err)
	requireSame(t, sample(), snapshot)

	want := sample()
	want.NextID, want.Log, want.Seq = 203, 200, 1100
	want.Levels[0] = []manifest.Table{sampleEdits()[0].Added[0].Table, table(12, "m", "z")}
	want.Levels[5] = []manifest.Table{table(3, "", ""), table(202, "a", "y")}
	want.Levels[6] = want.Levels[6][1:]
	want.Blobs = append(want.Blobs, blobFile(199))
	want.Deletes = tombstone.Set{}.With(fragment("n", "p", 1050)).With(fragment("x", "", 1000))
	want.History.Logs = append(want.History.Logs[1:], sampleEdits()[0].KeptLogs...)
	want.Unknown = slices.Concat(field(1000, "replaced"), field(1002, "kept"))
	requireSame(t, want, got)
}

func TestTheLastTableAddedToLevel0IsItsNewest(t *testing.T) {
	edit := &manifest.Edit{NextID: 10, Added: []manifest.Addition{{Table: table(7, "a", "z")}, {Table: table(5, "a", "z")}, {Table: table(6, "b", "z")}}}
	m, err := apply(new(manifest.Manifest), edit)
	require.NoError(t, err)
	require.Equal(t, []manifest.Table{table(6, "b", "z"), table(5, "a", "z"), table(7, "a", "z")}, m.Levels[0])
}

func TestAnImpossibleEditIsRefused(t *testing.T) {
	for says, spoil := range map[string]func(*manifest.Edit){
		"table 99 is removed":            func(e *manifest.Edit) { e.Removed = []manifest.Placement{{ID: 99}} },
		"table 11 is removed":            func(e *manifest.Edit) { e.Removed = []manifest.Placement{{Level: 1, ID: 11}} },
		"table 12 is removed":            func(e *manifest.Edit) { e.Removed = []manifest.Placement{{ID: 12}, {ID: 12}} },
		"table 2 is added":               func(e *manifest.Edit) { e.Added[0].ID = 2 },
		"table 202 is not below":         func(e *manifest.Edit) { e.Added[0].ID = e.NextID },
		"2 and 201 of level 6 overlap":   func(e *manifest.Edit) { e.Added[0].Level = 6 },
		"the next file number or":        func(e *manifest.Edit) { e.NextID = 199 },
		"the sequence number goes down":  func(e *manifest.Edit) { e.Seq, e.Deletes = 999, nil },
		"is malformed":                   func(e *manifest.Edit) { e.Added[0].Level = manifest.NumLevels },
		"an edit is malformed":           func(e *manifest.Edit) { e.Deletes[0].Seq = e.Seq + 1 },
		"offset 0: an edit is malformed": func(e *manifest.Edit) { e.Retired = []entry.Range{fragment("b", "a", 0).Range} },
	} {
		edit := sampleEdits()[0]
		spoil(edit)
		_, err := apply(sample(), edit)
		assert.ErrorContains(t, err, says)
	}
}

func TestAnEditThatAReaderMustKnowIsNoDamage(t *testing.T) {
	atTop, inTable := sampleEdits()[0], sampleEdits()[0]
	atTop.Unknown, inTable.Added[0].Unknown = field(101, ""), field(101, "")
	for _, edit := range []*manifest.Edit{atTop, inTable} {
		_, err := apply(sample(), edit)
		require.ErrorIs(t, err, errs.ErrFormat)
	}
}

func TestAnEditCostsNothingByTheSizeOfTheStore(t *testing.T) {
	const tables = 20_000
	m := &manifest.Manifest{NextID: tables + 1}
	for id := range uint64(tables) {
		key := fmt.Sprintf("%06d", id)
		m.Levels[5] = append(m.Levels[5], table(id+1, key, key))
	}
	var edits []*manifest.Edit
	var data []byte
	for _, moved := range m.Levels[5] {
		edit := &manifest.Edit{
			NextID:  m.NextID,
			Removed: []manifest.Placement{{Level: 5, ID: moved.ID}},
			Added:   []manifest.Addition{{Level: 6, Table: moved}},
		}
		edits, data = append(edits, edit), edit.Append(data)
	}
	require.Less(t, len(data), 64*tables)
	var got *manifest.Manifest
	var err error
	testkit.AllocatesAtMost(t, 100, data, func() { got, err = apply(m, edits...) })
	require.NoError(t, err)
	require.Equal(t, m.Levels[5], got.Levels[6])
}

// FuzzEdits takes its input as a series of strings, each an edit of the sample.
func FuzzEdits(f *testing.F) {
	var seed []byte
	for _, edit := range sampleEdits() {
		seed = codec.AppendBytes(seed, edit.Append(nil))
		f.Add(slices.Clone(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var m *manifest.Manifest
		testkit.AllocatesAtMost(t, 2000, data, func() {
			editor := manifest.NewEditor(sample())
			for d := (codec.Decoder{Rest: data}); len(d.Rest) > 0; {
				edit, err := manifest.DecodeEdit(d.Bytes(), "file", 0)
				if err != nil {
					requireRefusal(t, err)
					return
				}
				if editor.Apply(edit) != nil {
					return
				}
			}
			m, _ = editor.Result() // nil for an impossible store
		})
		if m != nil {
			requireStable(t, m)
		}
	})
}

func TestABlobFileLeavesWithItsLastTable(t *testing.T) {
	idsAfter := func(edits ...*manifest.Edit) (ids []uint64) {
		m, err := apply(sample(), edits...)
		require.NoError(t, err)
		for _, b := range m.Blobs {
			ids = append(ids, b.ID)
		}
		return ids
	}
	flush := sampleEdits()[0]
	require.Equal(t, []uint64{4, 5, 199}, idsAfter(flush))
	drop := &manifest.Edit{NextID: flush.NextID, Seq: flush.Seq, Removed: []manifest.Placement{{Level: 6, ID: 2}}}
	require.Equal(t, []uint64{199}, idsAfter(flush, drop))
}
