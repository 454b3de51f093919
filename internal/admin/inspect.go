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
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// FileReport describes one file. The part for its kind is nil if damage hides it.
type FileReport struct {
	Kind   string `json:"kind"` // "table", "log" or "manifest"
	Bytes  int64  `json:"bytes"`
	Damage Damage `json:"damage"`

	Table *TableReport `json:"table,omitempty"`
	// IntactEntries is how many of a table's entries can be read.
	IntactEntries uint64          `json:"intact_entries,omitempty"`
	Log           *LogReport      `json:"log,omitempty"`
	Manifest      *ManifestReport `json:"manifest,omitempty"`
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

// ManifestReport is what a manifest says.
type ManifestReport struct {
	Seq          uint64        `json:"seq"`           // the last write that needs no log
	Log          string        `json:"log,omitempty"` // the first live one
	Tables       []PlacedTable `json:"tables"`
	RangeDeletes []KeyRange    `json:"range_deletes"`
}

// PlacedTable is a table in a manifest.
type PlacedTable struct {
	Name  string `json:"name"`
	Level int    `json:"level"`
	Bytes int64  `json:"bytes"`
	TableReport
}

// Inspect reads all of a table, log or manifest, which it tells apart by name.
// Damage is no error, but a failed read and a later format are.
func Inspect(ctx context.Context, files vfs.FS, path string) (*FileReport, error) {
	r := &FileReport{Damage: Damage{}}
	dir, name := storedir.Dir{FS: files, Path: filepath.Dir(path)}, filepath.Base(path)
	err := dir.WithFile(name, func(file io.ReaderAt, size int64) error {
		r.Bytes = size
		switch {
		case strings.Contains(name, storedir.TableSuffix):
			r.Kind = "table"
			return r.readTable(ctx, sstable.NewReader(file, size, sstable.ReaderOptions{Name: path}), path)
		case strings.Contains(name, storedir.LogSuffix):
			r.Kind = "log"
			return r.readLog(ctx, dir, name)
		case strings.Contains(name, storedir.ManifestName):
			r.Kind = "manifest"
			return r.readManifest(dir, name)
		}
		return fmt.Errorf("%w: %s is not named like a table (%s), a log (%s) or a %s",
			errs.ErrFormat, path, storedir.TableSuffix, storedir.LogSuffix, storedir.ManifestName)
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
			Probes: f.Probes, FillRatio: float64(f.SetBits) / bits, PrefixLen: f.PrefixLen,
		}
	}
	return t
}

func (r *FileReport) readLog(ctx context.Context, dir storedir.Dir, name string) error {
	var salt uint64 // a manifest beside the log makes up for a damaged header
	if id, ok := storedir.FileID(name, storedir.LogSuffix); ok {
		if m, err := dir.ReadSnapshot(storedir.ManifestName); err == nil {
			salt = m.LogSalt(id)
		}
	}
	l := new(LogReport)
	r.Log = l
	return salvageLog(ctx, dir, name, salt, &r.Damage, func(next record) {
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

func (r *FileReport) readManifest(dir storedir.Dir, name string) error {
	m, err := dir.ReadSnapshot(name)
	if err != nil {
		return ownDamage(err, dir.Join(name))
	}
	r.Manifest = &ManifestReport{Seq: m.Seq, Tables: []PlacedTable{}, RangeDeletes: []KeyRange{}}
	if m.Log != 0 {
		r.Manifest.Log = storedir.FileName(m.Log, storedir.LogSuffix)
	}
	for level, tables := range m.Levels {
		for _, t := range tables {
			r.Manifest.Tables = append(r.Manifest.Tables, PlacedTable{storedir.FileName(t.ID, storedir.TableSuffix), level, t.Bytes, describe(&t.Info)})
		}
	}
	for f := range m.Deletes.All() {
		r.Manifest.RangeDeletes = append(r.Manifest.RangeDeletes, KeyRange{f.Start, f.End})
	}
	return nil
}
