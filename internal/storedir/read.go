package storedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/wal"
)

// Read returns the manifest with its edits applied, and the sorted names of all
// files. It works beside a live writer.
//
// The last writer may have died before its last edit was durable. So the next
// one must write a manifest of its own before it deletes any file.
func (d Dir) Read() (*manifest.Manifest, []string, error) {
	m, err := d.ReadManifest()
	if err != nil {
		return nil, nil, err
	}
	names, err := d.List() // second, so that it has the log that a live writer's manifest names
	if err != nil {
		return nil, nil, err
	}
	return m, names, d.checkCurrent(m, names)
}

// ReadManifest returns the manifest with its edits applied, as it was at some
// moment during the call. If there is none, the error matches fs.ErrNotExist.
func (d Dir) ReadManifest() (*manifest.Manifest, error) {
	snapshot, err := d.ReadSnapshot(ManifestName)
	if err != nil {
		return nil, err
	}
	for {
		m, _, err := d.ApplyEdits(snapshot)
		if !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
		// The edits file is not made yet, or a live writer has replaced the snapshot and deleted it.
		again, err := d.ReadSnapshot(ManifestName)
		if err != nil || again.Edits == snapshot.Edits {
			return again, err
		}
		snapshot = again
	}
}

// ReadSnapshot reads the manifest in the named file, without its edits.
func (d Dir) ReadSnapshot(name string) (m *manifest.Manifest, err error) {
	path := d.Join(name)
	err = d.WithFile(name, func(file io.ReaderAt, size int64) error {
		if size > maxSnapshotBytes {
			return fmt.Errorf("%w: %s is too large for a manifest", errs.ErrFormat, path)
		}
		data := make([]byte, size)
		if err := codec.ReadAt(file, path, data, 0); err != nil {
			return err
		}
		m, err = manifest.Decode(data, path)
		return err
	})
	return m, err
}

// ApplyEdits returns a snapshot with its edits applied, and how many there were.
// If the snapshot names an edits file that is not there, the error matches fs.ErrNotExist.
func (d Dir) ApplyEdits(snapshot *manifest.Manifest) (m *manifest.Manifest, edits int, err error) {
	if snapshot.Edits == 0 {
		return snapshot, 0, nil
	}
	path := d.EditsPath(snapshot.Edits)
	editor := manifest.NewEditor(snapshot)
	err = d.withLog(FileName(snapshot.Edits, EditsSuffix), snapshot.LogSalt(snapshot.Edits), func(r *wal.Reader) error {
		return eachRecord(r, func(record []byte, offset int64) error {
			edit, err := manifest.DecodeEdit(record, path, offset)
			if err != nil {
				return err
			}
			if err := editor.Apply(edit); err != nil {
				return errs.Corrupt(path, offset, "an edit is impossible: "+err.Error())
			}
			edits++
			return nil
		})
	})
	if err != nil {
		return nil, 0, err
	}
	m, err = editor.Result()
	if err != nil {
		return nil, 0, errs.Corrupt(path, 0, "the edits lead to an impossible store: "+err.Error())
	}
	return m, edits, nil
}

// RequireFiles reports damage unless the sorted names have all of m's tables and blob files, and its first log.
func (d Dir) RequireFiles(m *manifest.Manifest, names []string) error {
	required := DataFiles(m)
	if m.Log != 0 {
		required = append(required, FileName(m.Log, LogSuffix))
	}
	for _, name := range required {
		if _, found := slices.BinarySearch(names, name); !found {
			return d.Missing(m, name)
		}
	}
	return nil
}

// Missing reports the damage of a file that m names, and that is not there.
func (d Dir) Missing(m *manifest.Manifest, name string) error {
	cause := "the manifest names this file, but it is missing"
	if m.Edits != 0 {
		cause += fmt.Sprintf("; or else %s, which has the manifest's latest changes, was lost or cut short", FileName(m.Edits, EditsSuffix))
	}
	return errs.Corrupt(d.Join(name), 0, cause)
}
