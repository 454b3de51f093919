package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

// A pebbleDB is a store that one major version of Pebble has open. Neither version reads all formats.
type pebbleDB interface {
	io.Closer
	keys() (pebbleIterator, error)
	rangeKeys(visit func(start []byte)) error
	manifestPath() (string, error)
}

// A pebbleIterator is what the iterators of both versions have in common.
type pebbleIterator interface {
	io.Closer
	First() bool
	Next() bool
	Valid() bool
	Key() []byte
	ValueAndErr() ([]byte, error)
	Error() error
}

// pebbleSettings say how to open a store, with either version.
type pebbleSettings struct {
	dir, logDir  string
	hasFailover  bool
	customMerger string // its name, or "" for the default one
	onOperand    func() // stands in for the custom merger
}

type pebbleScanner struct {
	db pebbleDB
	// metOperand is set when the iterator asks for a merge function that only the store's own program has.
	metOperand bool
}

func (s *Store) openPebble() (scanner, error) {
	if err := s.lock(filepath.Join(s.path, "LOCK")); err != nil {
		return nil, err
	}
	recorded, err := readPebbleOptions(s.path)
	if err != nil {
		return nil, err
	}
	if name := recorded["comparer"]; name != "" && name != pebble.DefaultComparer.Name {
		return nil, fmt.Errorf("%w: the comparer is %q", errCustomOrder, name)
	}
	logDir, err := s.findPebbleLogs(recorded)
	if err != nil {
		return nil, err
	}
	p := &pebbleScanner{}
	settings := pebbleSettings{
		dir:         s.path,
		logDir:      logDir,
		hasFailover: recorded["secondary_dir"] != "",
		onOperand:   func() { p.metOperand = true },
	}
	if name := recorded["merger"]; name != pebble.DefaultMerger.Name {
		settings.customMerger = name
	}
	p.db, err = openPebbleByFormat(settings)
	if err != nil {
		return nil, err
	}
	s.hold(p.db)
	return p, s.checkPebbleManifest(p.db)
}

// openPebbleByFormat uses v1 only for the formats that v2 has dropped.
func openPebbleByFormat(settings pebbleSettings) (pebbleDB, error) {
	marker, err := atomicfs.ReadMarker(vfs.Default, settings.dir, "format-version")
	if err != nil {
		return nil, err
	}
	if marker == "" { // v1's default format is older than the marker
		return openPebbleV1(settings)
	}
	format, err := strconv.ParseUint(marker, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("read its marker.format-version file: %w", err)
	}
	if pebble.FormatMajorVersion(format) < pebble.FormatMinSupported {
		return openPebbleV1(settings)
	}
	return openPebbleV2(settings)
}

// checkPebbleManifest notes a record that is not whole. Pebble takes it for the end, and ignores all later tables.
func (s *Store) checkPebbleManifest(db pebbleDB) error {
	path, err := db.manifestPath()
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	records := record.NewReader(file, 0)
	for {
		next, err := records.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, next)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case record.IsInvalidRecord(err):
			s.damaged = append(s.damaged, filepath.Base(path))
			return nil
		case err != nil:
			return err
		}
	}
}

// readPebbleOptions returns the settings that the store has recorded, by name.
func readPebbleOptions(dir string) (map[string]string, error) {
	names, err := listNames(dir)
	if err != nil {
		return nil, err
	}
	newest := newestOptions(names)
	if newest == "" {
		return nil, errors.New("it has no OPTIONS file, so its merge function and the place of its logs are not known")
	}
	text, err := os.ReadFile(filepath.Join(dir, newest))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[name] = value
	}
	return settings, nil
}

func (p *pebbleScanner) scan(losses *loss.Tally, visit func(Record) error) error {
	err := p.db.rangeKeys(func(start []byte) { losses.Add(loss.RangeKeys, start) })
	if err != nil {
		return err
	}
	it, err := p.db.keys()
	if err != nil {
		return err
	}
	defer it.Close()
	for it.First(); it.Valid(); it.Next() {
		if p.metOperand {
			p.metOperand = false
			losses.Add(loss.MergeOperands, it.Key())
			continue
		}
		value, err := it.ValueAndErr()
		if err != nil {
			return err
		}
		if err := visit(Record{Key: it.Key(), Value: value}); err != nil {
			return err
		}
	}
	return it.Error()
}

// visitKeys also closes the iterator.
func visitKeys(it pebbleIterator, visit func(key []byte)) error {
	for it.First(); it.Valid(); it.Next() {
		visit(it.Key())
	}
	return it.Close()
}

type pebbleLog struct{}

func (pebbleLog) Infof(string, ...any)  {}
func (pebbleLog) Errorf(string, ...any) {}

// Fatalf must not return. The panic ends in guard.
func (pebbleLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
