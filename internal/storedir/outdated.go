package storedir

import (
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
)

// checkCurrent reports damage if someone has put an older manifest back, beside
// which newer files would pass for leftovers. No write is admitted under a
// manifest without a log, so no crash leaves later writes beside one. An older
// manifest with a log gives itself away when that log is missing.
func (d Dir) checkCurrent(m *manifest.Manifest, names []string) error {
	if m.Log != 0 {
		return nil
	}
	for _, name := range names {
		later, err := d.holdsLaterWrites(m, name)
		switch {
		case isLeftoverFault(err):
		case err != nil:
			return err
		case later:
			return d.outdated(m, name)
		}
	}
	return nil
}

// isLeftoverFault reports whether err may come from a file that is half made, or just deleted.
func isLeftoverFault(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrFormat) || errors.Is(err, fs.ErrNotExist)
}

// outdated reports that the named file is newer than m, unless a live writer has moved on since m was read.
func (d Dir) outdated(m *manifest.Manifest, name string) error {
	now, err := d.ReadManifest()
	if err != nil || now.NextID != m.NextID || now.Log != m.Log {
		return err
	}
	return errs.Corrupt(d.Join(ManifestName), 0, "the manifest is out of date: "+name+" has later writes")
}

func (d Dir) holdsLaterWrites(m *manifest.Manifest, name string) (bool, error) {
	if id, ok := FileID(name, TableSuffix); ok && id >= m.NextID {
		return d.tableIsLater(m, id)
	}
	if id, ok := FileID(name, LogSuffix); ok && !m.History.Keeps(id) {
		return d.logIsLater(m, id)
	}
	return false, nil
}

func (d Dir) tableIsLater(m *manifest.Manifest, id uint64) (bool, error) {
	t, err := d.ReadTable(id)
	if err != nil {
		return false, err
	}
	if t.MaxSeq > m.Seq {
		return true, nil
	}
	// A flush that overlaps no table has lost its sequence numbers.
	overlaps := slices.ContainsFunc(m.Tables(), func(other manifest.Table) bool { return other.Overlaps(&t) })
	return t.Entries > t.Tombstones && !overlaps, nil
}

func (d Dir) logIsLater(m *manifest.Manifest, id uint64) (later bool, err error) {
	err = d.withLog(FileName(id, LogSuffix), manifest.LogMark{}, 0, func(r Log) error {
		// The salt counts too, since a checkpoint's manifest has numbers of its own.
		flushed := id < m.NextID && r.Header().Salt == m.LogSalt(id)
		if flushed {
			return nil
		}
		_, err := r.Next()
		later = err == nil
		return err
	})
	return later, err
}
