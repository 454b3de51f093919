package source

import (
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

type pebbleV2 struct {
	*pebble.DB
	dir string
}

func openPebbleV2(settings pebbleSettings) (pebbleDB, error) {
	options := &pebble.Options{
		ReadOnly: true,
		FS:       alreadyLockedV2{vfs.Default},
		WALDir:   settings.logDir,
		Logger:   pebbleLog{},
		// The default ends the process. The read returns the error as well.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	// Pebble compares directories by their spelling. Its check stays on for a WALFailover, whose logs would be missed.
	options.Unsafe.AllowMissingWALDirs = !settings.hasFailover
	if settings.customMerger != "" {
		merge := func(key, value []byte) (pebble.ValueMerger, error) {
			settings.onOperand()
			return pebble.DefaultMerger.Merge(key, value) // the result is not used
		}
		options.Merger = &pebble.Merger{Name: settings.customMerger, Merge: merge}
	}
	db, err := pebble.Open(settings.dir, options)
	if err != nil {
		return nil, err
	}
	return pebbleV2{DB: db, dir: settings.dir}, nil
}

func (p pebbleV2) keys() (pebbleIterator, error) { return p.NewIter(nil) }

func (p pebbleV2) rangeKeys(visit func(start []byte)) error {
	it, err := p.NewIter(&pebble.IterOptions{KeyTypes: pebble.IterKeyTypeRangesOnly})
	if err != nil {
		return err
	}
	return visitKeys(it, visit)
}

func (p pebbleV2) manifestPath() (string, error) {
	found, err := pebble.Peek(p.dir, vfs.Default)
	if err != nil {
		return "", err
	}
	return found.ManifestFilename, nil
}

// alreadyLockedV2 skips Pebble's lock, which creates or truncates its file.
type alreadyLockedV2 struct{ vfs.FS }

func (alreadyLockedV2) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
