package source

import (
	"errors"
	"io"
	"strings"

	"github.com/cockroachdb/pebble"
	"github.com/cockroachdb/pebble/vfs"
)

var errZstdNeedsPureGo = errors.New("it has Zstandard tables in a format of Pebble v1, which kvmigrate reads only if built without cgo: " +
	"CGO_ENABLED=0 go install github.com/tamisdb/tamis/kvmigrate@latest")

type pebbleV1 struct {
	*pebble.DB
	dir string
}

func openPebbleV1(settings pebbleSettings) (pebbleDB, error) {
	// Range keys need a Split, which v1's default comparer lacks. This one gives no key a suffix, as v2's default does.
	comparer := *pebble.DefaultComparer
	comparer.Split = func(key []byte) int { return len(key) }
	options := &pebble.Options{
		ReadOnly: true,
		FS:       alreadyLockedV1{vfs.Default},
		WALDir:   settings.logDir,
		Logger:   pebbleLog{},
		Comparer: &comparer,
	}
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
	return pebbleV1{DB: db, dir: settings.dir}, nil
}

func (p pebbleV1) keys() (pebbleIterator, error) { return p.NewIter(nil) }

func (p pebbleV1) rangeKeys(visit func(start []byte)) error {
	if p.FormatMajorVersion() < pebble.FormatRangeKeys {
		return nil // it can hold none, and to ask for them panics
	}
	it, err := p.NewIter(&pebble.IterOptions{KeyTypes: pebble.IterKeyTypeRangesOnly})
	if err != nil {
		return err
	}
	return visitKeys(it, visit)
}

func (p pebbleV1) manifestPath() (string, error) {
	found, err := pebble.Peek(p.dir, vfs.Default)
	if err != nil {
		return "", err
	}
	return found.ManifestFilename, nil
}

// explainPebbleV1 replaces a false report of damage, and returns other errors as they are.
// Pebble v1 rejects the buffer that its cgo Zstandard library returns, in the versions of that library which v2 needs.
func explainPebbleV1(err error) error {
	if strings.Contains(err.Error(), "decompressed into unexpected buffer") {
		return errZstdNeedsPureGo
	}
	return err
}

// alreadyLockedV1 skips Pebble's lock, which creates or truncates its file.
type alreadyLockedV1 struct{ vfs.FS }

func (alreadyLockedV1) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
