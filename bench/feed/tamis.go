package main

import (
	"context"
	"errors"

	"github.com/tamisdb/tamis"
)

// keptBytes is KeepChangesBytes, wherever history is kept.
const keptBytes = 1 << 30

type tamisStore struct {
	writer *tamis.DB
	// source is what a listener reads: the writer, or a ReadOnly open of its directory.
	source *tamis.DB
	// from is where a listener starts.
	from  tamis.Position
	batch tamis.Batch
}

func openTamisWith(dir string, opts *tamis.Options) (*tamisStore, error) {
	db, err := tamis.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	snapshot := db.Snapshot()
	defer snapshot.Close()
	return &tamisStore{writer: db, source: db, from: snapshot.Position()}, nil
}

func durability(synced bool) tamis.Durability {
	if synced {
		return tamis.Synced
	}
	return tamis.Written
}

func openTamis(dir string, synced bool) (store, error) {
	return openTamisWith(dir, &tamis.Options{Durability: durability(synced)})
}

// openTamisAndReader listens through the files alone, as another process would.
func openTamisAndReader(dir string, synced bool) (store, error) {
	s, err := openTamisWith(dir, &tamis.Options{Durability: durability(synced), KeepChangesBytes: keptBytes})
	if err != nil {
		return nil, err
	}
	s.source, err = tamis.Open(dir, &tamis.Options{ReadOnly: true})
	if err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	return s, nil
}

func (s *tamisStore) commit(entries []entry) error {
	if len(entries) == 1 {
		return s.writer.Put(entries[0].key, entries[0].value)
	}
	s.batch.Reset()
	for _, e := range entries {
		s.batch.Put(e.key, e.value)
	}
	return s.writer.Apply(&s.batch)
}

func (s *tamisStore) listen(ctx context.Context, deliver func(key, value []byte)) error {
	for change, err := range s.source.Changes(ctx, tamis.Range{}, s.from) {
		if err != nil {
			return err
		}
		for op := range change.Batch.All() {
			deliver(op.Key, op.Value)
		}
	}
	return nil
}

func (s *tamisStore) close() error { return errors.Join(s.source.Close(), s.writer.Close()) }
