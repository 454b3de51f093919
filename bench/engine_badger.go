package main

import (
	"errors"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/tamisdb/tamis/bench/internal/results"
)

// Badger takes ceil(-log2(rate)) bits a key, so its default of 0.01 gives only 7.
const badgerTenBitRate = 0.001

func badgerEngine() engine {
	return engine{
		Engine: results.Engine{
			Name: "badger", Title: "Badger", Version: moduleVersion("github.com/dgraph-io/badger/v4"),
			Role: results.LSM, Unsynced: results.Written, Mapped: true,
			Note: "no conflict detection or metrics, values above 1 KiB in its value log, and, by its default, no block checksums verified. " +
				"With large values its value log has files of two memtables, and its collector is called ten times a second, and until it has nothing to do.",
		},
		open: openBadger,
	}
}

type badgerStore struct {
	oneWay
	db *badger.DB
	// stopCollecting is nil unless values are large.
	stopCollecting func()
	collecting     sync.Mutex
}

func openBadger(cfg storeConfig) (store, error) {
	opts := badger.DefaultOptions(cfg.dir)
	if cfg.largeValues { // the collector takes only whole files, which are of 1 GiB by default
		opts.ValueLogFileSize = 2 * cfg.memtableBytes
	}
	if cfg.encrypted { // it needs a cache for the indexes then, and gets that on top
		opts = opts.WithEncryptionKey(benchKey).WithIndexCacheSize(256 << 20)
	}
	db, err := badger.Open(opts.
		WithBlockCacheSize(cfg.cacheBytes).
		WithMemTableSize(cfg.memtableBytes).
		WithBloomFalsePositive(badgerTenBitRate).
		WithCompression(options.Snappy).
		WithSyncWrites(cfg.synced).
		WithValueThreshold(peerLargeValueBytes).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLoggingLevel(badger.ERROR))
	s := &badgerStore{db: db}
	if err == nil && cfg.largeValues {
		s.startCollecting()
	}
	return s, err
}

func (s *badgerStore) startCollecting() {
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(100 * time.Millisecond):
				_ = s.collect() // settle meets a lasting error too
			}
		}
	})
	s.stopCollecting = func() {
		close(stop)
		running.Wait()
	}
}

// collect rewrites the files of the value log that are half dead, as Badger's manual advises.
func (s *badgerStore) collect() error {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	for {
		err := s.db.RunValueLogGC(0.5)
		if errors.Is(err, badger.ErrNoRewrite) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *badgerStore) put(key, value []byte) error {
	return s.db.Update(func(txn *badger.Txn) error { return txn.Set(key, value) })
}

func (s *badgerStore) putBatch(b *batch) error {
	wb := s.db.NewWriteBatch()
	defer wb.Cancel()
	for i := range b.len() {
		if err := wb.Set(b.key(i), b.value(i)); err != nil {
			return err
		}
	}
	return wb.Flush()
}

// settle repeats the test of Badger's compactors. A second memtable file means
// a flush, and a table file that is in no level means a running compaction.
func (s *badgerStore) settle() (time.Time, error) {
	if s.stopCollecting != nil {
		if err := s.collect(); err != nil {
			return time.Time{}, err
		}
	}
	dir := s.db.Opts().Dir
	return awaitQuiet(func() (activity, error) {
		files, err := countFiles(dir)
		now, tables := activity{busy: files[".mem"] > 1}, 0
		for _, level := range s.db.Levels() {
			now.busy = now.busy || level.Score >= 1 && (level.Level == 0 || level.Adjusted >= 1)
			now.progress += level.Size
			tables += level.NumTables
		}
		now.busy = now.busy || files[".sst"] != tables
		return now, err
	})
}

func (s *badgerStore) close() error {
	if s.stopCollecting != nil {
		s.stopCollecting()
	}
	return s.db.Close()
}

type badgerReader struct {
	db *badger.DB
	// Both are nil unless frozen.
	txn  *badger.Txn
	kept *badger.Iterator
}

func (s *badgerStore) newReader(_ string, frozen bool) (reader, error) {
	r := &badgerReader{db: s.db}
	if frozen {
		r.txn = s.db.NewTransaction(false)
		r.kept = newBadgerIterator(r.txn)
	}
	return r, nil
}

// newBadgerIterator does not prefetch values, which would cost a goroutine each.
func newBadgerIterator(txn *badger.Txn) *badger.Iterator {
	return txn.NewIterator(badger.IteratorOptions{PrefetchValues: false})
}

func (r *badgerReader) get(dst, key []byte) ([]byte, bool, error) {
	txn := r.txn
	if txn == nil {
		txn = r.db.NewTransaction(false)
		defer txn.Discard()
	}
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return dst, false, nil
	} else if err != nil {
		return dst, false, err
	}
	err = item.Value(func(value []byte) error {
		dst = append(dst, value...)
		return nil
	})
	return dst, true, err
}

func (r *badgerReader) scan(start []byte, check *scanCheck) error {
	it := r.kept
	if it == nil {
		txn := r.db.NewTransaction(false)
		defer txn.Discard()
		it = newBadgerIterator(txn)
		defer it.Close()
	}
	for it.Seek(start); it.Valid(); it.Next() {
		item, more := it.Item(), false
		err := item.Value(func(value []byte) error {
			more = check.skim(item.Key(), value) || check.inspect(item.Key(), value)
			return nil
		})
		if err != nil || !more {
			return err
		}
	}
	return nil
}

func (r *badgerReader) close() error {
	if r.txn != nil {
		r.kept.Close()
		r.txn.Discard()
	}
	return nil
}
