package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bench/internal/results"
	"github.com/tamisdb/tamis/vfs"
)

func tamisEngines() []engine {
	return []engine{{
		Engine: results.Engine{
			Name: "tamis", Title: "Tamis", Role: results.Ours, Unsynced: results.Buffered,
			Note: "`MemoryBytes` is the cache and two memtables. Like Pebble, and unlike the others, it keeps filters and indexes in that " +
				"and lends the cache what the memtables do not use. Its filter bits are an average over the levels. " +
				"It compresses the large records of its log, which holds down its bytes written with `Buffered`; RocksDB can do so with Zstd, which is off, as by default. " +
				"`Written` is compared only with peers that promise as much.",
		},
		open: func(cfg storeConfig) (store, error) { return openTamis(cfg, tamisOptions(cfg, tamis.Buffered)) },
		load: loadTamis,
	}, {
		Engine: results.Engine{Name: "tamis-written", Title: "Tamis", Role: results.Ours, Unsynced: results.Written},
		open:   func(cfg storeConfig) (store, error) { return openTamis(cfg, tamisOptions(cfg, tamis.Written)) },
	}, {
		Engine: results.Engine{Name: "tamis-ribbon", Title: "Tamis", Variant: "`FilterRibbon`", Role: results.Ours, Unsynced: results.Written},
		open: func(cfg storeConfig) (store, error) {
			opts := tamisOptions(cfg, tamis.Written)
			opts.Filter.Policy = tamis.FilterRibbon
			return openTamis(cfg, opts)
		},
		matters: func(_ *scenario, figures []figure) bool {
			return slices.ContainsFunc(figures, func(f figure) bool { return slices.Contains(coldFigures, f) })
		},
	}, {
		Engine: results.Engine{Name: "tamis-inline", Title: "Tamis", Variant: "values in the tables", Role: results.Ours, Unsynced: results.Written},
		open: func(cfg storeConfig) (store, error) {
			opts := tamisOptions(cfg, tamis.Written)
			opts.LargeValueBytes = -1
			return openTamis(cfg, opts)
		},
		matters: func(s *scenario, _ []figure) bool { return s.largeValues },
	}, {
		Engine: results.Engine{Name: "tamis-encrypted", Title: "Tamis", Variant: "encrypted", Role: results.Ours, Unsynced: results.Written},
		open: func(cfg storeConfig) (_ store, err error) {
			opts := tamisOptions(cfg, tamis.Written)
			opts.Keyring, err = tamis.NewKeyring(benchKey)
			if err != nil {
				return nil, err
			}
			return openTamis(cfg, opts)
		},
		matters: func(s *scenario, _ []figure) bool { return s.encrypted },
	}}
}

func tamisOptions(cfg storeConfig, durability tamis.Durability) *tamis.Options {
	if cfg.synced {
		durability = tamis.Synced
	}
	opts := &tamis.Options{
		MemoryBytes:   cfg.cacheBytes + 2*cfg.memtableBytes,
		MemtableBytes: cfg.memtableBytes,
		Durability:    durability,
		Filter:        tamis.FilterOptions{BitsPerKey: filterBitsPerKey},
	}
	if cfg.manifestBytes != nil {
		opts.FS = manifestCounter{vfs.OS(), cfg.manifestBytes}
	}
	return opts
}

func loadTamis(cfg storeConfig, entries func(put func(key, value []byte) error) error) error {
	return tamis.Load(context.Background(), cfg.dir, tamisOptions(cfg, tamis.Buffered),
		func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
			return entries(func(key, value []byte) error { return put(key, value) })
		})
}

type tamisStore struct {
	oneWay
	db    *tamis.DB
	batch tamis.Batch
}

func openTamis(cfg storeConfig, opts *tamis.Options) (store, error) {
	db, err := tamis.Open(cfg.dir, opts)
	return &tamisStore{db: db}, err
}

func (s *tamisStore) put(key, value []byte) error { return s.db.Put(key, value) }

func (s *tamisStore) putBatch(b *batch) error {
	s.batch.Reset()
	for i := range b.len() {
		s.batch.Put(b.key(i), b.value(i))
	}
	return s.db.Apply(&s.batch)
}

func (s *tamisStore) settle() (time.Time, error) {
	err := s.db.WaitIdle(context.Background())
	return time.Now(), err
}

func (s *tamisStore) close() error { return s.db.Close() }

type tamisReader struct {
	db   *tamis.DB
	kept *tamis.Iterator // nil unless frozen
	keys [][]byte
}

func (s *tamisStore) newReader(_ string, frozen bool) (reader, error) {
	r := &tamisReader{db: s.db}
	if frozen {
		r.kept = s.db.Iter(tamis.Range{})
	}
	return r, nil
}

func (r *tamisReader) get(dst, key []byte) ([]byte, bool, error) {
	value, err := r.db.AppendValue(dst, key)
	if err != nil && errors.Is(err, tamis.ErrNotFound) {
		return dst, false, nil
	}
	return value, err == nil, err
}

func (r *tamisReader) getMany(keys *batch, check func(i int, value []byte)) error {
	r.keys = r.keys[:0]
	for i := range keys.len() {
		r.keys = append(r.keys, keys.key(i))
	}
	values, err := r.db.GetMany(r.keys)
	for i, value := range values {
		check(i, value)
	}
	return err
}

func (r *tamisReader) scan(start []byte, check *scanCheck) error {
	it := r.kept
	if it == nil {
		it = r.db.Iter(tamis.Range{})
		defer it.Close()
	}
	for ok := it.Seek(start); ok; ok = it.Next() {
		if key, value := it.Key(), it.Value(); !check.skim(key, value) && !check.inspect(key, value) {
			break
		}
	}
	return it.Err()
}

func (r *tamisReader) close() error {
	if r.kept == nil {
		return nil
	}
	return r.kept.Close()
}
