package source

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	badgeroptions "github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// badgerV3Format is the number in the manifests of Badger v3 and v4.
const badgerV3Format = 8

// checkBadger refuses an encrypted or damaged store, and fits the options to its manifest.
//
// Badger's iterator takes a damaged block for the end of its table, and its Open panics on
// a damaged index, in a goroutine of its own. So each table is verified here first.
func (s *Store) checkBadger(ctx context.Context, options *badger.Options) error {
	manifest, err := s.readBadgerManifest(options)
	if err != nil {
		return err
	}
	options.MaxLevels = max(options.MaxLevels, len(manifest.Levels))
	registry, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: options.Dir, ReadOnly: true})
	if errors.Is(err, badger.ErrEncryptionKeyMismatch) {
		return errors.New("it is encrypted; with Badger and its key, back it up and load that into a plain store first")
	}
	if err != nil {
		return err
	}
	_ = registry.Close() // it was only read
	for id, entry := range manifest.Tables {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		path := table.NewFilename(id, options.Dir)
		tableOptions := table.Options{Compression: entry.Compression, BlockSize: options.BlockSize, ChkMode: badgeroptions.OnTableRead}
		if err := guard(func() error { return checkBadgerTable(path, tableOptions) }); err != nil {
			return fmt.Errorf("table %s: %w", filepath.Base(path), err)
		}
	}
	return nil
}

// readBadgerManifest also takes over the number with which a program may mark its stores.
func (s *Store) readBadgerManifest(options *badger.Options) (badger.Manifest, error) {
	file, err := os.Open(filepath.Join(options.Dir, badger.ManifestFilename))
	if err != nil {
		return badger.Manifest{}, err
	}
	defer file.Close()
	var header [4]byte // the mark, then the format
	if _, err := file.ReadAt(header[:], int64(len(badgerMagic))); err != nil {
		return badger.Manifest{}, fmt.Errorf("read the manifest: %w", err)
	}
	if format := binary.BigEndian.Uint16(header[2:]); format < badgerV3Format {
		return badger.Manifest{}, fmt.Errorf("it has format %d, of Badger v1 or v2; "+
			"call Backup on it with that version, Load the backup into a new store with Badger v4, and migrate that", format)
	}
	options.ExternalMagicVersion = binary.BigEndian.Uint16(header[:2])
	manifest, end, err := badger.ReplayManifestFile(file, options.ExternalMagicVersion, *options)
	if err != nil {
		return badger.Manifest{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return badger.Manifest{}, err
	}
	names, err := listNames(options.Dir)
	if err != nil {
		return badger.Manifest{}, err
	}
	if end < info.Size() || lacksTables(manifest, names) {
		s.damaged = append(s.damaged, badger.ManifestFilename)
	}
	return manifest, nil
}

// lacksTables reports whether a store has tables that its manifest does not name, and
// that Badger would ignore, although no memtable's log tells of a crash that could leave them.
func lacksTables(manifest badger.Manifest, names []string) bool {
	files := map[string]int{}
	for _, name := range names {
		files[filepath.Ext(name)]++
	}
	return files[".mem"] == 0 && files[".sst"] > len(manifest.Tables)
}

func checkBadgerTable(path string, options table.Options) error {
	file, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	if _, err := table.OpenTable(file, options); err != nil {
		return err // OpenTable closes the file on some errors, so it cannot be closed here
	}
	const keepSize = -1
	return file.Close(keepSize)
}
