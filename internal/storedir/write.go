package storedir

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/wal"
)

// maxSnapshotBytes is the most that a manifest's snapshot may take.
const maxSnapshotBytes = math.MaxInt32

// WriteManifest durably replaces the manifest by a snapshot of m, and returns its
// size. It first syncs the directory, so that the files which m names are there
// after a power cut. After an error the directory holds the old manifest or the new one.
//
// Unless m.Edits is 0, it must be a number that no file or earlier manifest has had.
func (d Dir) WriteManifest(m *manifest.Manifest) (bytes int64, err error) {
	// Or else a new manifest would hide that someone has emptied the directory.
	if _, shared := d.FS.(*tenantFS); shared {
		if err := d.RequireDataFiles(m); err != nil {
			return 0, err
		}
	}
	return d.writeManifestVia(m, ManifestTemporaryName)
}

// CreateStore is WriteManifest for a new store, by way of a temporary file of that name. It
// gives m a new StoreID, a history that starts with that epoch, and no log or edits file.
func (d Dir) CreateStore(m *manifest.Manifest, epoch uint64, temporaryName string) error {
	if err := d.MakeReaderLocks(nil); err != nil {
		return err
	}
	m.StoreID, m.Log, m.Edits = rand.Uint64(), 0, 0
	m.History = manifest.History{Epochs: manifest.Epochs{{ID: epoch}}}
	if d.Keys != nil {
		m.SealedFrom = m.NextID
	}
	_, err := d.writeManifestVia(m, temporaryName)
	return err
}

// MakeReaderLocks makes those of ReaderLocks that are not among the names.
func (d Dir) MakeReaderLocks(names []string) error {
	for _, name := range ReaderLocks {
		if slices.Contains(names, name) {
			continue
		}
		if err := d.WriteFile(name, nil, false); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) writeManifestVia(m *manifest.Manifest, temporaryName string) (bytes int64, err error) {
	data := m.Encode(d.Keys)
	if len(data) > maxSnapshotBytes { // no reader would take it, and the old one would be gone
		return 0, fmt.Errorf("%w: a manifest of %d bytes; the limit is %d", errs.ErrTooLarge, len(data), maxSnapshotBytes)
	}
	if err := d.replaceManifest(data, temporaryName); err != nil {
		return 0, fmt.Errorf("replace the manifest: %w", err)
	}
	return int64(len(data)), nil
}

func (d Dir) replaceManifest(data []byte, temporaryName string) error {
	if err := d.WriteFile(temporaryName, data, true); err != nil {
		return err
	}
	if err := d.Sync(); err != nil {
		return err
	}
	if err := d.FS.Rename(d.Join(temporaryName), d.Join(ManifestName)); err != nil {
		return err
	}
	return d.Sync()
}

// CreateEdits starts the edits file that m names. It uses only m.StoreID and
// m.Edits. Neither the file nor its directory entry is synced yet.
func (d Dir) CreateEdits(m *manifest.Manifest) (*wal.Writer, error) {
	if m.Edits == 0 {
		return nil, fmt.Errorf("%w: the manifest names no edits file", errs.ErrInvalid)
	}
	return wal.Create(d.Keys.With(d.FS), d.EditsPath(m.Edits), wal.Header{Salt: m.LogSalt(m.Edits)}, wal.Options{Compress: true})
}

// CreateLog starts a log. Neither the file nor its directory entry is synced yet.
func (d Dir) CreateLog(id uint64, header wal.Header) (*wal.Writer, error) {
	return wal.Create(d.Keys.With(d.FS), d.LogPath(id), header, wal.Options{})
}
