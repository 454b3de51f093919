package source

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"

	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

type leveldbScanner struct{ db *leveldb.DB }

func (s *Store) openLevelDB() (scanner, error) {
	if err := s.lock(filepath.Join(s.path, "LOCK")); err != nil {
		return nil, err
	}
	files, err := s.shadowLevelDB()
	if err != nil {
		return nil, err
	}
	joined, err := joinJournals(files)
	if err != nil && strings.Contains(err.Error(), "field 'comparer'): mismatch") {
		return nil, fmt.Errorf("%w: %w", errCustomOrder, err)
	}
	if err != nil {
		return nil, err
	}
	// The joined journal has only whole records. Without StrictJournal, goleveldb would skip any that it cannot apply.
	options := &opt.Options{ReadOnly: true, Strict: opt.DefaultStrict | opt.StrictJournal}
	db, err := leveldb.Open(joined, options)
	if err != nil {
		return nil, err
	}
	s.hold(db)
	s.damaged = joined.damaged
	return &leveldbScanner{db: db}, nil
}

func (s *Store) shadowLevelDB() (storage.Storage, error) {
	dir, err := s.newShadow()
	if err != nil {
		return nil, err
	}
	names, err := listNames(s.path)
	for _, name := range names {
		if name != "LOCK" {
			err = errors.Join(err, dir.link(s.path, name))
		}
	}
	if err != nil {
		return nil, err
	}
	const readOnly = true
	files, err := storage.OpenFile(string(dir), readOnly)
	if err != nil {
		return nil, err
	}
	s.hold(files)
	return files, nil
}

func (l *leveldbScanner) scan(_ *loss.Tally, visit func(Record) error) error {
	it := l.db.NewIterator(nil, &opt.ReadOptions{DontFillCache: true})
	defer it.Release()
	for it.Next() {
		if err := visit(Record{Key: it.Key(), Value: it.Value()}); err != nil {
			return err
		}
	}
	return it.Error()
}
