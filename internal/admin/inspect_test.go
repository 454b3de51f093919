package admin_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func inspect(t *testing.T, files vfs.FS, path string) *admin.FileReport {
	t.Helper()
	report, err := admin.Inspect(t.Context(), guarded(t, files), path, nil)
	require.NoError(t, err)
	require.Len(t, testkit.ReadFile(t, files, path), int(report.Bytes))
	return report
}

func TestInspectSoundFiles(t *testing.T) {
	disk, _, log := logged(t)
	paths := liveFiles(t, disk)
	m, table, l := inspect(t, disk, paths[0]), inspect(t, disk, paths[1]), inspect(t, disk, log)
	require.Equal(t, []string{"manifest", "table", "log"}, []string{m.Kind, table.Kind, l.Kind})
	require.Zero(t, len(m.Damage)+len(table.Damage)+len(l.Damage))

	require.Equal(t, &admin.LogReport{Records: 51, Puts: 50, RangeDeletes: 1, FirstSeq: 51, LastSeq: 101}, l.Log)
	require.Equal(t, []admin.Key{key(0), key(49)}, []admin.Key{table.Table.Smallest, table.Table.Largest})
	require.Equal(t, []uint64{50, 50, 50}, []uint64{table.IntactEntries, table.Table.Keys, table.Table.Filter.Keys})
	require.InDelta(t, 0.45, table.Table.Filter.FillRatio, 0.1)
	require.Equal(t, &admin.ManifestReport{
		Seq: 50, Log: filepath.Base(log), RangeDeletes: []admin.KeyRange{},
		Tables: []admin.PlacedTable{{Name: filepath.Base(paths[1]), Level: 6, Bytes: table.Bytes, TableReport: *table.Table}},
		Format: 2, EditsFile: m.Manifest.EditsFile, Edits: m.Manifest.Edits,
		Options: &admin.OptionsReport{MemtableBytes: 64 << 20, Compression: "snappy", FilterPolicy: "tuned", BitsPerKey: 10, LargeValueBytes: 4 << 10}, Blobs: []admin.PlacedBlob{},
	}, m.Manifest)

	testkit.WriteFile(t, disk, "copy.log.old", testkit.ReadFile(t, disk, log))
	require.Equal(t, l, inspect(t, disk, "copy.log.old"))
}

func TestInspectDamagedFiles(t *testing.T) {
	start, _, log := logged(t)
	for _, path := range liveFiles(t, start) {
		end := usedBytes(t, start, path)
		if path == log {
			end = 300 // damage to its last record is a torn tail
		}
		for at := 0; at < end; at += step() {
			flip(t, start, path, at)
			report := inspect(t, start, path)
			flip(t, start, path, at)
			require.NotEmpty(t, report.Damage, "%s: flip at %d", path, at)
			require.Contains(t, report.Damage[0], path+" at offset ")
			if path == log {
				require.EqualValues(t, 51-min(at/40, 1), report.Log.Records, "flip at %d", at)
			}
		}
	}
	flip(t, start, log, 1000)
	require.EqualValues(t, 1, inspect(t, start, log).Log.MissingWrites)

	table := liveFiles(t, start)[1]
	data := testkit.ReadFile(t, start, table)
	testkit.WriteFile(t, start, table, data[:len(data)-30])
	report := inspect(t, start, table)
	require.Nil(t, report.Table)
	require.EqualValues(t, 50, report.IntactEntries)
}

func TestInspectFails(t *testing.T) {
	disk, _, _ := logged(t)
	_, err := admin.Inspect(t.Context(), disk, filepath.Join(source, "LOCK"), nil)
	require.ErrorIs(t, err, tamis.ErrFormat)
	_, err = admin.Inspect(t.Context(), disk, "000001.sst", nil)
	require.ErrorIs(t, err, fs.ErrNotExist)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, path := range liveFiles(t, disk) {
		_, err = admin.Inspect(t.Context(), faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind == faultfs.Read {
				return testkit.ErrInjected
			}
			return nil
		}), path, nil)
		require.ErrorIs(t, err, testkit.ErrInjected)
		if _, err = admin.Inspect(ctx, disk, path, nil); path != manifestPath {
			require.ErrorIs(t, err, context.Canceled)
		}
	}
}

func TestKeysInJSONStayText(t *testing.T) {
	text, err := json.Marshal(admin.KeyRange{Start: []byte("né à\\\x00\xff\u202e")})
	require.NoError(t, err)
	require.JSONEq(t, `{"start": "né à\\x5c\\x00\\xff\\xe2\\x80\\xae", "end": ""}`, string(text))
}
