package main

import (
	"errors"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/tamisdb/tamis/bench/internal/results"
)

// Get never asks the filters of the last level; SeekPrefixGE can.
const pebbleGet, pebbleSeek = "Get", "SeekPrefixGE"

func pebbleEngine() engine {
	return engine{
		Engine: results.Engine{
			Name: "pebble", Title: "Pebble", Version: moduleVersion("github.com/cockroachdb/pebble/v2"),
			Role: results.LSM, Unsynced: results.Buffered,
			Note: "the newest format, and the better of `Get` and `SeekPrefixGE` with `UseL6Filters`. " +
				"It takes its memtables out of its cache, so the cache is larger by two of them. " +
				"Large values go to blob files, with a reference depth of 100 and a target of 30% garbage. " +
				"Its memtable, which starts small, is grown to full size before the rows that write to a reopened store.",
		},
		open: openPebble,
	}
}

type pebbleStore struct {
	db            *pebble.DB
	write         *pebble.WriteOptions
	memtableBytes uint64
}

type quietPebbleLogger struct{ pebble.Logger }

func (quietPebbleLogger) Infof(string, ...any) {}

func openPebble(cfg storeConfig) (store, error) {
	opts := &pebble.Options{
		CacheSize:          cfg.cacheBytes + 2*cfg.memtableBytes,
		MemTableSize:       uint64(cfg.memtableBytes),
		FormatMajorVersion: pebble.FormatNewest,
		Logger:             quietPebbleLogger{pebble.DefaultLogger},

		CompactionConcurrencyRange: func() (int, int) { return 1, runtime.GOMAXPROCS(0) },
	}
	// The other levels inherit the filter. Snappy is the default.
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(filterBitsPerKey)
	if cfg.largeValues {
		opts.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
			return pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: peerLargeValueBytes, MaxBlobReferenceDepth: 100, TargetGarbageRatio: 0.3}
		}
	}
	db, err := pebble.Open(cfg.dir, opts)
	return &pebbleStore{db, &pebble.WriteOptions{Sync: cfg.synced}, opts.MemTableSize}, err
}

func (s *pebbleStore) put(key, value []byte) error { return s.db.Set(key, value, s.write) }

func (s *pebbleStore) putBatch(b *batch) error {
	pb := s.db.NewBatch()
	defer pb.Close() // returns its buffer to a pool
	for i := range b.len() {
		if err := pb.Set(b.key(i), b.value(i), nil); err != nil {
			return err
		}
	}
	return pb.Commit(s.write)
}

func (s *pebbleStore) settle() (time.Time, error) {
	return awaitQuiet(func() (activity, error) {
		m := s.db.Metrics()
		busy := m.Flush.NumInProgress > 0 || m.Compact.NumInProgress > 0
		for _, level := range m.Levels[:len(m.Levels)-1] {
			busy = busy || level.Score > 0
		}
		return activity{busy, m.Flush.Count + m.Compact.Count}, nil
	})
}

// growMemtable gives Pebble the memtable of a store that has run for a while.
// After Open it starts at 256 KiB and doubles, so a short row would search a
// queue of small ones. A batch that fills most of half the size makes the next
// one whole, and its two records cancel in the flush.
func (s *pebbleStore) growMemtable() error {
	if s.db.Metrics().MemTable.Size >= s.memtableBytes {
		return nil
	}
	b, key := s.db.NewBatch(), []byte("filler")
	defer b.Close()
	if err := errors.Join(b.Set(key, make([]byte, s.memtableBytes*3/8), nil), b.SingleDelete(key, nil)); err != nil {
		return err
	}
	if err := b.Commit(pebble.NoSync); err != nil {
		return err
	}
	return s.db.Flush()
}

func (s *pebbleStore) ways() []string { return []string{pebbleGet, pebbleSeek} }

func (s *pebbleStore) close() error { return s.db.Close() }

type pebbleReader struct {
	db   *pebble.DB
	seek bool
	opts pebble.IterOptions
	kept *pebble.Iterator // nil unless frozen
}

func (s *pebbleStore) newReader(way string, frozen bool) (_ reader, err error) {
	r := &pebbleReader{db: s.db, seek: way == pebbleSeek, opts: pebble.IterOptions{UseL6Filters: true}}
	if frozen {
		r.kept, err = s.db.NewIter(&r.opts)
	} else {
		err = s.growMemtable()
	}
	return r, err
}

func (r *pebbleReader) get(dst, key []byte) ([]byte, bool, error) {
	if r.seek {
		return r.getBySeek(dst, key)
	}
	value, closer, err := r.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return dst, false, nil
	} else if err != nil {
		return dst, false, err
	}
	dst = append(dst, value...)
	return dst, true, closer.Close()
}

func (r *pebbleReader) getBySeek(dst, key []byte) (_ []byte, found bool, err error) {
	it := r.kept
	if it == nil {
		if it, err = r.db.NewIter(&r.opts); err != nil {
			return dst, false, err
		}
		defer it.Close()
	}
	// With the default comparer, the prefix is the whole key.
	if found = it.SeekPrefixGE(key); found {
		dst = append(dst, it.Value()...)
	}
	return dst, found, it.Error()
}

func (r *pebbleReader) scan(start []byte, check *scanCheck) (err error) {
	it := r.kept
	if it == nil {
		if it, err = r.db.NewIter(nil); err != nil {
			return err
		}
		defer it.Close()
	}
	for ok := it.SeekGE(start); ok; ok = it.Next() {
		if key, value := it.Key(), it.Value(); !check.skim(key, value) && !check.inspect(key, value) {
			break
		}
	}
	return it.Error()
}

func (r *pebbleReader) close() error {
	if r.kept == nil {
		return nil
	}
	return r.kept.Close()
}
