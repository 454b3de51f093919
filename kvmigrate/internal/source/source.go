// Package source reads the stores of other libraries, and changes nothing in them.
//
// Read-only modes are not enough for that: Badger's removes stray tables, and Pebble's and goleveldb's make a lock file.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

// An Engine is a library whose stores can be read.
type Engine string

const (
	badgerEngine  Engine = "Badger"
	pebbleEngine  Engine = "Pebble"
	leveldbEngine Engine = "goleveldb"
	boltEngine    Engine = "bbolt"
)

var (
	errInUse       = errors.New("another process has it open; stop that one first")
	errCustomOrder = errors.New("its keys have a custom order, which only the program that defines it can read, and Tamis sorts keys as bytes")
)

// A Record is a live key. Its slices are valid only during the visit.
type Record struct {
	Key      []byte // as the new store has it, with the prefix of its bucket
	Value    []byte
	Expiry   time.Time // zero is never
	InBucket bool
}

// A scanner gives records in the order of their keys' bytes, and counts what no record can carry.
type scanner interface {
	scan(losses *loss.Tally, visit func(Record) error) error
}

// A Store is an open store of another library. Until Close, that library's writers are locked out.
type Store struct {
	Engine Engine

	path    string
	logDir  string
	scanner scanner
	damaged []string    // the logs and manifests of which the library passes over a part
	held    []io.Closer // closed last to first
}

// Open opens the store at path. LogDir, unless empty, is Badger's ValueDir or Pebble's WALDir.
func Open(ctx context.Context, path, logDir string) (*Store, error) {
	engine, err := detect(path)
	if err != nil {
		return nil, err
	}
	if logDir != "" && engine != badgerEngine && engine != pebbleEngine {
		return nil, fmt.Errorf("%s is a %s store, which has no use for --log-dir", path, engine)
	}
	s := &Store{Engine: engine, path: path, logDir: logDir}
	if err := guard(func() error { return s.open(ctx) }); err != nil {
		s.Close()
		return nil, cmp.Or(context.Cause(ctx), s.describe(err))
	}
	return s, nil
}

func (s *Store) open(ctx context.Context) (err error) {
	switch s.Engine {
	case badgerEngine:
		s.scanner, err = s.openBadger(ctx)
	case pebbleEngine:
		s.scanner, err = s.openPebble()
	case leveldbEngine:
		s.scanner, err = s.openLevelDB()
	case boltEngine:
		s.scanner, err = s.openBolt()
	}
	return err
}

// Scan visits each record in the order of the keys' bytes, and counts what no record can carry.
// It ends at the first error of visit, and returns that as it is.
func (s *Store) Scan(losses *loss.Tally, visit func(Record) error) error {
	for _, name := range s.damaged {
		losses.Add(loss.DamagedLog, []byte(name))
	}
	var visitErr error
	err := guard(func() error {
		return s.scanner.scan(losses, func(record Record) error {
			visitErr = visit(record)
			return visitErr
		})
	})
	if err != nil && visitErr == nil {
		return s.describe(err)
	}
	return visitErr
}

// Close lets go of the store. Nothing was written, so no failure here can lose anything.
func (s *Store) Close() {
	for _, held := range slices.Backward(s.held) {
		_ = guard(held.Close)
	}
}

func (s *Store) hold(c io.Closer) { s.held = append(s.held, c) }

func (s *Store) describe(err error) error {
	return fmt.Errorf("cannot read the %s store %s: %w", s.Engine, s.path, explainPebbleV1(err))
}

// guard turns a panic into an error. The libraries meet damage with panics, and with faults in their mapped files.
func guard(call func() error) (err error) {
	before := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(before)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it seems to be damaged: %.200s", fmt.Sprint(cause))
		}
	}()
	return call()
}
