package admin

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

var hiddenTable = hidden.Table[*sstable.Writer, *sstable.Reader, sstable.Lookup]()

const wrongTable = "this is not the table that the manifest describes"

// A salvage is the entry.Stream of what is intact in a series of tables. It
// tells the repair which keys it may have passed over.
type salvage struct {
	*repair
	queue []manifest.Table
	err   error

	table   *manifest.Table
	name    string
	bounds  entry.Range
	file    vfs.File
	entries entry.Stream // nil between tables
	count   uint64       // of the entries so far
	next    []byte       // the least key whose newest version may be still to come
	inGap   bool         // entries were passed over since the last one
	hadGap  bool

	renumbered entry.Entry
}

// span returns the keys that a table may hold.
func span(t *manifest.Table) entry.Range {
	if t.Blocks == 0 {
		return entry.Range{}
	}
	return t.Bounds()
}

func (s *salvage) Next() *entry.Entry {
	for s.err == nil && (s.entries != nil || len(s.queue) > 0) {
		if s.entries == nil {
			s.table, s.queue = &s.queue[0], s.queue[1:]
			s.name, s.bounds = s.dir.TablePath(s.table.ID), span(s.table)
			s.err = s.lose(s.bounds, s.open())
			continue
		}
		e := s.entries.Next()
		if e == nil {
			s.err = s.lose(s.bounds, s.finish())
			continue
		}
		if s.count++; s.count%checkPuts == 0 {
			s.err = context.Cause(s.ctx)
		}
		if !s.belongs(e) {
			s.closeFile()
			s.err = s.lose(s.bounds, errs.Corrupt(s.name, 0, wrongTable))
			continue
		}
		if s.inGap { // this key's newer versions may have been in it
			s.endGap(keys.After(e.Key))
		}
		s.next = append(append(s.next[:0], e.Key...), 0)
		if s.err == nil {
			return s.renumber(e)
		}
	}
	return nil
}

func (s *salvage) Err() error { return s.err }

// renumber lifts an entry of a stray table that has lost its sequence number above
// the manifest's range delete over it. A table loses its numbers only where there is no
// range delete, so a lost edit may have retired this one, and the entry be newer.
func (s *salvage) renumber(e *entry.Entry) *entry.Entry {
	if e.Seq != 0 || !s.strays[s.table.ID] {
		return e
	}
	s.renumbered = *e
	s.renumbered.Seq = s.manifest.Deletes.At(e.Key).Seq
	return &s.renumbered
}

// belongs tells the table from another in its place, even if that has lost its summary.
func (s *salvage) belongs(e *entry.Entry) bool {
	t := s.table
	return t.Blocks == 0 || s.bounds.Contains(e.Key) && t.MinSeq <= e.Seq && e.Seq <= t.MaxSeq &&
		(s.count > 1 || s.inGap || bytes.Equal(e.Key, t.Smallest))
}

func (s *salvage) open() error {
	s.closeFile()
	file, err := s.dir.FS.Open(s.name)
	if errors.Is(err, fs.ErrNotExist) {
		return s.dir.Missing(s.manifest, filepath.Base(s.name))
	} else if err != nil {
		return err
	}
	s.file = file
	size, err := file.Size()
	if err != nil {
		return err
	}
	if size != s.table.Bytes {
		s.Damage.note(errs.Corrupt(s.name, min(size, s.table.Bytes), wrongLength))
	}
	r := sstable.NewReader(s.dir.Keyed(file, s.name, s.table.Key), min(size, s.table.Bytes), sstable.ReaderOptions{Name: s.name})
	switch other, err := isOtherTable(r, s.table); {
	case other:
		return errs.Corrupt(s.name, 0, wrongTable)
	case err != nil && !errors.Is(err, errs.ErrCorrupt): // one without its summary may still have entries
		return err
	}
	s.count, s.next, s.inGap, s.hadGap = 0, append(s.next[:0], s.bounds.Start...), false, false
	s.entries = r.Salvage(func(offset, length int64, entries bool) {
		s.Damage.noteSkipped(s.name, offset, length, entries)
		s.inGap = s.inGap || entries
	})
	return nil
}

// isOtherTable reports whether r says of itself that it is not the table wanted.
// A TableReader would do, but its error cannot be told from a damaged summary.
func isOtherTable(r *sstable.Reader, want *manifest.Table) (bool, error) {
	info, err := r.Info()
	if err != nil {
		return false, err
	}
	identity, err := hiddenTable.Stored(r)
	if err != nil {
		return false, err
	}
	return identity != want.Identity || !sameInfo(&info, &want.Info), nil
}

func sameInfo(a, b *sstable.Info) bool {
	x, _ := a.AppendBinary(nil) // never fails
	y, _ := b.AppendBinary(nil)
	return bytes.Equal(x, y)
}

func (s *salvage) endGap(end []byte) {
	if gap := (entry.Range{Start: s.next, End: end}); !keys.Empty(gap) {
		s.doubtful = append(s.doubtful, keys.Clone(gap))
	}
	s.inGap, s.hadGap = false, true
}

func (s *salvage) finish() error {
	defer s.closeFile()
	if s.inGap {
		s.endGap(s.bounds.End)
	}
	if err := s.entries.Err(); err != nil || s.hadGap || s.count == s.table.Entries || s.table.Blocks == 0 {
		return err
	}
	return errs.Corrupt(s.name, 0, wrongTable)
}

func (s *salvage) closeFile() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
	s.file, s.entries = nil, nil
}
