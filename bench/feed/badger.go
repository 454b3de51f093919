package main

import (
	"bytes"
	"context"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
)

type badgerStore struct{ db *badger.DB }

// openBadger turns off the work that the load does not need. Its memtables are as large as Tamis's by default.
func openBadger(dir string, synced bool) (store, error) {
	db, err := badger.Open(badger.DefaultOptions(dir).
		WithSyncWrites(synced).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLoggingLevel(badger.ERROR))
	return badgerStore{db}, err
}

// commit copies the values, because Badger reads them for its subscribers after the commit has returned.
func (s badgerStore) commit(entries []entry) error {
	if len(entries) == 1 {
		value := bytes.Clone(entries[0].value)
		return s.db.Update(func(txn *badger.Txn) error { return txn.Set(entries[0].key, value) })
	}
	batch := s.db.NewWriteBatch()
	defer batch.Cancel()
	values := make([]byte, 0, len(entries)*shape.ValueBytes)
	for _, e := range entries {
		start := len(values)
		values = append(values, e.value...)
		if err := batch.Set(e.key, values[start:]); err != nil {
			return err
		}
	}
	return batch.Flush()
}

func (s badgerStore) listen(ctx context.Context, deliver func(key, value []byte)) error {
	everything := []pb.Match{{}}
	return s.db.Subscribe(ctx, func(list *badger.KVList) error {
		for _, kv := range list.Kv {
			deliver(kv.Key, kv.Value)
		}
		return nil
	}, everything)
}

func (s badgerStore) close() error { return s.db.Close() }
