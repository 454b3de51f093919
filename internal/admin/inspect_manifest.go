package admin

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// ManifestReport is what a manifest says, with its edits applied. If they are
// damaged, it is the snapshot alone.
type ManifestReport struct {
	Seq          uint64         `json:"seq"`           // the last write that needs no log
	Log          string         `json:"log,omitempty"` // the first live one
	Tables       []PlacedTable  `json:"tables"`
	RangeDeletes []KeyRange     `json:"range_deletes"`
	Format       int            `json:"format"`
	EditsFile    string         `json:"edits_file,omitempty"` // which is made only at the first edit
	Edits        int            `json:"edits"`                // that were applied
	Options      *OptionsReport `json:"options,omitempty"`    // nil if the store has recorded none
	Blobs        []PlacedBlob   `json:"blob_files"`
}

// PlacedBlob is a blob file in a manifest.
type PlacedBlob struct {
	Name        string `json:"name"`
	Bytes       int64  `json:"bytes"`
	LiveBytes   int64  `json:"live_bytes"` // what tables refer to
	Values      uint64 `json:"values"`     // live or dead
	Compression string `json:"compression"`
}

// PlacedTable is a table in a manifest.
type PlacedTable struct {
	Name  string `json:"name"`
	Level int    `json:"level"`
	Bytes int64  `json:"bytes"`
	TableReport
	ValueBytes int64 `json:"value_bytes"` // what it refers to in blob files
	Zstd       bool  `json:"zstd"`
}

// OptionsReport is a store's recorded options, in the words of kvctl's flags.
type OptionsReport struct {
	MemtableBytes int64   `json:"memtable_bytes"`
	Compression   string  `json:"compression"`   // "snappy", "zstd" or "none"
	FilterPolicy  string  `json:"filter_policy"` // "tuned", "uniform" or "off"
	BitsPerKey    float64 `json:"bits_per_key"`
	PrefixLen     int     `json:"prefix_len"`
	// LargeValueBytes is 0 if no value is kept apart.
	LargeValueBytes  int   `json:"large_value_bytes"`
	KeepChangesBytes int64 `json:"keep_changes_bytes"`
}

// EditsReport counts what the intact edits in a file do.
type EditsReport struct {
	Edits         int `json:"edits"`
	TablesAdded   int `json:"tables_added"`
	TablesMoved   int `json:"tables_moved"`
	TablesRemoved int `json:"tables_removed"`
	RangeDeletes  int `json:"range_deletes"`
	RetiredRanges int `json:"retired_ranges"`
	// As in a ManifestReport, after the last edit.
	Seq uint64 `json:"seq"`
	Log string `json:"log,omitempty"`

	BlobsAdded int `json:"blob_files_added"`
}

// readManifest takes the edits from the file beside the manifest.
func (r *FileReport) readManifest(dir storedir.Dir, name string) error {
	snapshot, err := dir.ReadSnapshot(name)
	if err != nil {
		return ownDamage(err, dir.Join(name))
	}
	m, edits, err := dir.ApplyEdits(snapshot)
	if err != nil {
		m = snapshot
	}
	r.Manifest = describeManifest(m)
	r.Manifest.Edits = edits
	if errors.Is(err, fs.ErrNotExist) { // there has been no edit
		return nil
	}
	return err
}

func describeManifest(m *manifest.Manifest) *ManifestReport {
	r := &ManifestReport{
		Seq: m.Seq, Log: nameOrNone(m.Log, storedir.LogSuffix), Tables: []PlacedTable{}, RangeDeletes: []KeyRange{},
		Format: 2, EditsFile: nameOrNone(m.Edits, storedir.EditsSuffix), Blobs: describeBlobs(m),
	}
	if m.Format1 {
		r.Format = 1
	}
	if m.Options != nil {
		r.Options = describeOptions(m.Options)
	}
	for level, tables := range m.Levels {
		for _, t := range tables {
			r.Tables = append(r.Tables, PlacedTable{storedir.FileName(t.ID, storedir.TableSuffix), level, t.Bytes, describe(&t.Info), t.Values.Bytes(), t.Zstd})
		}
	}
	for f := range m.Deletes.All() {
		r.RangeDeletes = append(r.RangeDeletes, KeyRange{f.Start, f.End})
	}
	return r
}

func describeBlobs(m *manifest.Manifest) []PlacedBlob {
	used := map[uint64]int64{}
	for _, t := range m.Tables() {
		for _, use := range t.Values.Uses {
			used[use.File] += use.Bytes
		}
	}
	blobs := []PlacedBlob{}
	for _, b := range m.Blobs {
		blobs = append(blobs, PlacedBlob{storedir.FileName(b.ID, storedir.BlobSuffix), b.Bytes, min(used[b.ID], b.RecordBytes()), b.Values, b.Codec.String()})
	}
	return blobs
}

func describeOptions(o *manifest.Options) *OptionsReport {
	r := &OptionsReport{
		MemtableBytes: o.MemtableBytes, Compression: o.Codec.String(), BitsPerKey: o.BitsPerKey, PrefixLen: o.PrefixLen, LargeValueBytes: o.LargeValueBytes,
		KeepChangesBytes: o.KeepChangesBytes,
	}
	switch {
	case o.BitsPerKey == 0:
		r.FilterPolicy = "off"
	case o.RibbonFilters:
		r.FilterPolicy = "ribbon"
	case o.TunedFilters:
		r.FilterPolicy = "tuned"
	default:
		r.FilterPolicy = "uniform"
	}
	return r
}

func nameOrNone(id uint64, suffix string) string {
	if id == 0 {
		return ""
	}
	return storedir.FileName(id, suffix)
}

func (r *FileReport) readEdits(ctx context.Context, dir storedir.Dir, name string) error {
	r.Edits = new(EditsReport)
	return salvageEdits(ctx, dir, name, markOf(dir, name, storedir.EditsSuffix), &r.Damage, r.Edits.count)
}

func (r *EditsReport) count(edit *manifest.Edit) {
	removed := map[uint64]bool{}
	for _, table := range edit.Removed {
		removed[table.ID] = true
	}
	moved := 0
	for i := range edit.Added {
		if removed[edit.Added[i].ID] {
			moved++
		}
	}
	r.Edits++
	r.BlobsAdded += len(edit.Blobs)
	r.TablesAdded += len(edit.Added) - moved
	r.TablesMoved += moved
	r.TablesRemoved += len(edit.Removed) - moved
	r.RangeDeletes += len(edit.Deletes)
	r.RetiredRanges += len(edit.Retired)
	r.Seq, r.Log = edit.Seq, nameOrNone(edit.Log, storedir.LogSuffix)
}
