package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// FileReport describes one file. The part for its kind is nil if damage hides it.
type FileReport struct {
	Kind   string `json:"kind"` // "table", "blob", "log", "manifest" or "edits"
	Bytes  int64  `json:"bytes"`
	Damage Damage `json:"damage"`

	Table *TableReport `json:"table,omitempty"`
	// IntactEntries is how many of a table's entries can be read.
	IntactEntries uint64          `json:"intact_entries,omitempty"`
	Log           *LogReport      `json:"log,omitempty"`
	Manifest      *ManifestReport `json:"manifest,omitempty"`
	Edits         *EditsReport    `json:"edits,omitempty"`
	Blob          *BlobReport     `json:"blob,omitempty"`
}

// BlobReport counts a blob file's values, live or dead, up to the first damage.
type BlobReport struct {
	Values   uint64 `json:"values"`
	RawBytes int64  `json:"raw_bytes"` // before compression
}

// TableReport is a table's summary.
type TableReport struct {
	Smallest      Key           `json:"smallest"`
	Largest       Key           `json:"largest"`
	MinSeq        uint64        `json:"min_seq"`
	MaxSeq        uint64        `json:"max_seq"`
	Entries       uint64        `json:"entries"` // versions, tombstones included
	Keys          uint64        `json:"keys"`
	Tombstones    uint64        `json:"tombstones"`
	Blocks        uint64        `json:"blocks"`
	DataBytes     int64         `json:"data_bytes"` // as stored
	RawBytes      int64         `json:"raw_bytes"`  // before compression
	ExpiringBytes int64         `json:"expiring_bytes"`
	Filter        *FilterReport `json:"filter,omitempty"` // nil if there is none that this release can ask
}

// FilterReport describes a table's filter.
type FilterReport struct {
	Bytes      int64   `json:"bytes"`
	Keys       uint64  `json:"keys"` // and prefixes
	BitsPerKey float64 `json:"bits_per_key"`
	Probes     int     `json:"probes"`
	FillRatio  float64 `json:"fill_ratio"`
	PrefixLen  int     `json:"prefix_len"`
	Ribbon     bool    `json:"ribbon"` // and not Bloom; it has no probes
}

// LogReport counts a log's intact records.
type LogReport struct {
	Records      uint64 `json:"records"`
	Puts         uint64 `json:"puts"`
	Deletes      uint64 `json:"deletes"`
	RangeDeletes uint64 `json:"range_deletes"`
	FirstSeq     uint64 `json:"first_seq"`
	LastSeq      uint64 `json:"last_seq"`
	// MissingWrites is how many between the first and the last are in no intact record.
	MissingWrites uint64 `json:"missing_writes"`
}

// Inspect reads all of a table, a manifest, or a blob, log or edits file, which it tells apart by name.
// Damage is no error, but a failed read and a later format are.
func Inspect(ctx context.Context, files vfs.FS, path string, keys *seal.Ring) (*FileReport, error) {
	r := &FileReport{Damage: Damage{}}
	dir, name := storedir.Dir{FS: files, Path: filepath.Dir(path), Keys: keys}, filepath.Base(path)
	err := dir.WithFile(name, func(file io.ReaderAt, size int64) error {
		r.Bytes = size
		switch {
		case strings.Contains(name, storedir.TableSuffix):
			r.Kind = "table"
			key, err := seal.FindKey(file, path, size)
			if err != nil {
				return err
			}
			return r.readTable(ctx, sstable.NewReader(dir.Keyed(file, path, key), size, sstable.ReaderOptions{Name: path}), path)
		case strings.Contains(name, storedir.BlobSuffix):
			r.Kind = "blob"
			key, err := blob.FindKey(file, path, size)
			if err != nil {
				return err
			}
			summary, err := blob.NewReader(dir.Keyed(file, path, key), path, size, blob.NewShared(nil)).Verify(ctx)
			r.Blob = &BlobReport{summary.Values, summary.ValueBytes}
			return err
		case strings.Contains(name, storedir.LogSuffix):
			r.Kind = "log"
			return r.readLog(ctx, dir, name)
		case strings.Contains(name, storedir.EditsSuffix):
			r.Kind = "edits"
			return r.readEdits(ctx, dir, name)
		case strings.Contains(name, storedir.ManifestName):
			r.Kind = "manifest"
			return r.readManifest(dir, name)
		}
		return fmt.Errorf("%w: %s is not named like a table (%s), a blob file (%s), a log (%s), an edits file (%s) or a %s",
			errs.ErrFormat, path, storedir.TableSuffix, storedir.BlobSuffix, storedir.LogSuffix, storedir.EditsSuffix, storedir.ManifestName)
	})
	if err != nil && !r.Damage.note(err) {
		return nil, err
	}
	return r, nil
}

func (r *FileReport) readTable(ctx context.Context, table *sstable.Reader, path string) error {
	info, fault := table.Info()
	if fault == nil {
		r.Table, fault = new(describe(&info)), table.Verify(ctx)
	}
	if !errors.Is(fault, errs.ErrCorrupt) {
		r.IntactEntries = info.Entries
		return fault
	}
	r.Damage.note(fault)
	entries := table.Salvage(func(offset, length int64, entries bool) { r.Damage.noteSkipped(path, offset, length, entries) })
	for ctx.Err() == nil && entries.Next() != nil {
		r.IntactEntries++
	}
	return cmp.Or(context.Cause(ctx), entries.Err())
}

func describe(i *sstable.Info) TableReport {
	t := TableReport{
		Smallest: i.Smallest, Largest: i.Largest, MinSeq: i.MinSeq, MaxSeq: i.MaxSeq,
		Entries: i.Entries, Keys: i.Keys, Tombstones: i.Tombstones, Blocks: i.Blocks,
		DataBytes: i.DataBytes, RawBytes: i.RawBytes, ExpiringBytes: i.ExpiringBytes,
	}
	if f := i.Filter; f.Usable() {
		bits := float64(8 * f.Bytes())
		t.Filter = &FilterReport{
			Bytes: f.Bytes(), Keys: f.Keys, BitsPerKey: bits / float64(max(f.Keys, 1)),
			Probes: f.Probes, FillRatio: float64(f.SetBits) / bits, PrefixLen: f.PrefixLen, Ribbon: f.IsRibbon(),
		}
	}
	return t
}

// markOf returns that of a log or edits file by the manifest beside it, which
// makes up for a damaged header. It returns none if there is no manifest.
func markOf(dir storedir.Dir, name, suffix string) manifest.LogMark {
	id, ok := storedir.FileID(name, suffix)
	if !ok {
		return manifest.LogMark{}
	}
	m, err := dir.ReadSnapshot(storedir.ManifestName)
	if err != nil {
		return manifest.LogMark{}
	}
	return m.MarkOf(id)
}

func (r *FileReport) readLog(ctx context.Context, dir storedir.Dir, name string) error {
	l := new(LogReport)
	r.Log = l
	return salvageLog(ctx, dir, name, markOf(dir, name, storedir.LogSuffix), &r.Damage, func(next record) {
		if l.Records++; l.Records == 1 {
			l.FirstSeq = next.first
		} else {
			l.MissingWrites += next.first - l.LastSeq - 1
		}
		l.LastSeq = next.last
		l.Puts += next.kinds[batch.Put]
		l.Deletes += next.kinds[batch.Delete]
		l.RangeDeletes += next.kinds[batch.DeleteRange]
	})
}
