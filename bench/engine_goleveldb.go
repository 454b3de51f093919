package main

import (
	"errors"
	"time"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/iterator"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"github.com/tamisdb/tamis/bench/internal/results"
)

func goleveldbEngine() engine {
	return engine{
		Engine: results.Engine{
			Name: "goleveldb", Title: "goleveldb", Version: moduleVersion("github.com/syndtr/goleveldb"),
			Role: results.LSM, Unsynced: results.Written,
			Note: "the compactions that reads would start are turned off.",
		},
		open: openGoleveldb,
	}
}

type goleveldbStore struct {
	oneWay
	db    *leveldb.DB
	dir   string
	opts  *opt.Options
	write *opt.WriteOptions
	batch leveldb.Batch
}

func openGoleveldb(cfg storeConfig) (store, error) {
	opts := &opt.Options{
		BlockCacheCapacity:     int(cfg.cacheBytes),
		WriteBuffer:            int(cfg.memtableBytes),
		Filter:                 filter.NewBloomFilter(filterBitsPerKey),
		Compression:            opt.SnappyCompression,
		OpenFilesCacheCapacity: 1000,
		DisableSeeksCompaction: true,
	}
	db, err := leveldb.OpenFile(cfg.dir, opts)
	return &goleveldbStore{db: db, dir: cfg.dir, opts: opts, write: &opt.WriteOptions{Sync: cfg.synced}}, err
}

func (s *goleveldbStore) put(key, value []byte) error { return s.db.Put(key, value, s.write) }

func (s *goleveldbStore) putBatch(b *batch) error {
	s.batch.Reset()
	for i := range b.len() {
		s.batch.Put(b.key(i), b.value(i))
	}
	return s.db.Write(&s.batch, s.write)
}

// lostFlushAfter is how long a flush may write nothing before it counts as never
// started. goleveldb drops the signal for one if its flusher is not listening just then.
var lostFlushAfter = 5 * time.Second

// settle repeats goleveldb's own test for a compaction. A second log means a flush.
func (s *goleveldbStore) settle() (time.Time, error) {
	var stats leveldb.DBStats
	lastWrite, lost := time.Now(), false
	settled, err := awaitQuiet(func() (activity, error) {
		files, err := countFiles(s.dir)
		if err != nil {
			return activity{}, err
		}
		written := stats.IOWrite
		if err := s.db.Stats(&stats); err != nil {
			return activity{}, err
		}
		if stats.IOWrite != written {
			lastWrite = time.Now()
		}
		flushDue := files[".log"] > 1
		lost = flushDue && time.Since(lastWrite) > lostFlushAfter
		return activity{s.compactionDue(&stats) || flushDue && !lost, int64(stats.IOWrite)}, nil
	})
	if lost {
		return lastWrite, err
	}
	return settled, err
}

func (s *goleveldbStore) compactionDue(stats *leveldb.DBStats) bool {
	for level, tables := range stats.LevelTablesCounts {
		if level == 0 && tables >= s.opts.GetCompactionL0Trigger() ||
			level > 0 && stats.LevelSizes[level] >= s.opts.GetCompactionTotalSize(level) {
			return true
		}
	}
	return false
}

func (s *goleveldbStore) close() error { return s.db.Close() }

type goleveldbReader struct {
	db   *leveldb.DB
	kept iterator.Iterator // nil unless frozen
}

func (s *goleveldbStore) newReader(_ string, frozen bool) (reader, error) {
	r := &goleveldbReader{db: s.db}
	if frozen {
		r.kept = s.db.NewIterator(nil, nil)
	}
	return r, nil
}

func (r *goleveldbReader) get(dst, key []byte) ([]byte, bool, error) {
	value, err := r.db.Get(key, nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		return dst, false, nil
	}
	return append(dst, value...), err == nil, err
}

func (r *goleveldbReader) scan(start []byte, check *scanCheck) error {
	it := r.kept
	if it == nil {
		it = r.db.NewIterator(nil, nil)
		defer it.Release()
	}
	for ok := it.Seek(start); ok; ok = it.Next() {
		if key, value := it.Key(), it.Value(); !check.skim(key, value) && !check.inspect(key, value) {
			break
		}
	}
	return it.Error()
}

func (r *goleveldbReader) close() error {
	if r.kept != nil {
		r.kept.Release()
	}
	return nil
}
