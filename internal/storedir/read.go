package storedir

import (
	"fmt"
	"io"
	"slices"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
)

// Read returns the manifest with its edits applied, and the sorted names of all
// files. It works beside a live writer.
//
// The last writer may have died before its last edit was durable. So the next
// one must write a manifest of its own before it deletes any file.
func (d Dir) Read() (*manifest.Manifest, []string, error) { return d.Tail().Read() }

// ReadManifest returns the manifest with its edits applied, as it was at some
// moment during the call. If there is none, the error matches fs.ErrNotExist.
func (d Dir) ReadManifest() (*manifest.Manifest, error) { return d.Tail().Manifest() }

// ReadSnapshot reads the manifest in the named file, without its edits.
func (d Dir) ReadSnapshot(name string) (m *manifest.Manifest, err error) {
	err = d.WithFile(name, func(file io.ReaderAt, size int64) error {
		m, err = d.decodeSnapshot(file, name, size)
		return err
	})
	return m, err
}

func (d Dir) decodeSnapshot(file io.ReaderAt, name string, size int64) (*manifest.Manifest, error) {
	path := d.Join(name)
	if size > maxSnapshotBytes {
		return nil, fmt.Errorf("%w: %s is too large for a manifest", errs.ErrFormat, path)
	}
	data := make([]byte, size)
	if err := codec.ReadAt(file, path, data, 0); err != nil {
		return nil, err
	}
	return manifest.Decode(data, path, d.Keys)
}

// ApplyEdits returns a snapshot with its edits applied, and how many there were.
// If the snapshot names an edits file that is not there, the error matches fs.ErrNotExist.
func (d Dir) ApplyEdits(snapshot *manifest.Manifest) (m *manifest.Manifest, edits int, err error) {
	t := Tail{dir: d, manifest: snapshot}
	edits, err = t.readEdits()
	if err != nil {
		return nil, 0, err
	}
	return t.manifest, edits, nil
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

// RequireKeys returns an error unless the keys can read each of m's tables and blob files.
func (d Dir) RequireKeys(m *manifest.Manifest) error {
	if m.SealedFrom == 0 {
		return nil // and it lists no sealed file
	}
	for _, tables := range m.Levels {
		for i := range tables {
			if err := d.Keys.Require(tables[i].Key.KeyID(), d.TablePath(tables[i].ID)); err != nil {
				return err
			}
		}
	}
	for i := range m.Blobs {
		if err := d.Keys.Require(m.Blobs[i].Key.KeyID(), d.BlobPath(m.Blobs[i].ID)); err != nil {
			return err
		}
	}
	return nil
}

// RequireStillSealed reports damage if m is plain, and an earlier manifest of the store was sealed.
func (d Dir) RequireStillSealed(m, earlier *manifest.Manifest) error {
	if m.SealedFrom == 0 && earlier.SealedFrom != 0 {
		return errs.Corrupt(d.Join(ManifestName), 0, NoKey)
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
