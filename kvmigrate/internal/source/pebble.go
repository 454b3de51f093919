package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

type pebbleScanner struct {
	db *pebble.DB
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
	options := &pebble.Options{
		ReadOnly: true,
		FS:       alreadyLocked{vfs.Default},
		WALDir:   logDir,
		Logger:   pebbleLog{},
		// The default ends the process. The read returns the error as well.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	// Pebble compares directories by their spelling. Its check stays on for a WALFailover, whose logs would be missed.
	options.Unsafe.AllowMissingWALDirs = recorded["secondary_dir"] == ""
	if name := recorded["merger"]; name != "" && name != pebble.DefaultMerger.Name {
		options.Merger = &pebble.Merger{Name: name, Merge: p.noteOperand}
	}
	p.db, err = pebble.Open(s.path, options)
	if err != nil && strings.Contains(err.Error(), "no longer supported") {
		return nil, fmt.Errorf("%w; open a copy once with Pebble v1.1 and FormatMajorVersion: pebble.FormatNewest, and migrate that", err)
	}
	if err != nil {
		return nil, err
	}
	s.hold(p.db)
	return p, s.checkPebbleManifest()
}

// checkPebbleManifest notes a record that is not whole. Pebble takes it for the end, and ignores all later tables.
func (s *Store) checkPebbleManifest() error {
	found, err := pebble.Peek(s.path, vfs.Default)
	if err != nil {
		return err
	}
	file, err := os.Open(found.ManifestFilename)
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
			s.damaged = append(s.damaged, filepath.Base(found.ManifestFilename))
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

func (p *pebbleScanner) noteOperand(key, value []byte) (pebble.ValueMerger, error) {
	p.metOperand = true
	return pebble.DefaultMerger.Merge(key, value) // the result is not used
}

func (p *pebbleScanner) scan(losses *loss.Tally, visit func(Record) error) error {
	if err := p.countRangeKeys(losses); err != nil {
		return err
	}
	it, err := p.db.NewIter(nil)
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

func (p *pebbleScanner) countRangeKeys(losses *loss.Tally) error {
	it, err := p.db.NewIter(&pebble.IterOptions{KeyTypes: pebble.IterKeyTypeRangesOnly})
	if err != nil {
		return err
	}
	for it.First(); it.Valid(); it.Next() {
		losses.Add(loss.RangeKeys, it.Key())
	}
	return it.Close()
}

// alreadyLocked skips Pebble's lock, which creates or truncates its file.
type alreadyLocked struct{ vfs.FS }

func (alreadyLocked) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

type pebbleLog struct{}

func (pebbleLog) Infof(string, ...any)  {}
func (pebbleLog) Errorf(string, ...any) {}

// Fatalf must not return. The panic ends in guard.
func (pebbleLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
