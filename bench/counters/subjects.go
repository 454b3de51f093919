package main

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/tamisdb/tamis"
)

const cacheBytes, memtableBytes = 512 << 20, 64 << 20

type store interface {
	// fill gives so many counters the count 0, and flushes.
	fill(keys int) error
	// add returns the count after it has added 1.
	add(key []byte) (int64, error)
	close() error
}

type subject struct {
	name string
	open func(dir string, synced bool) (store, error)
}

// Each peer follows the Tamis that promises as much for an unsynced write.
var subjects = append([]subject{
	{"Tamis, `Buffered`", openTamis(tamis.Buffered)}, {"Pebble", openPebble}, {"Tamis, `Written`", openTamis(tamis.Written)},
}, rocksDB...)

var zero = make([]byte, 8)

type tamisStore struct{ db *tamis.DB }

func openTamis(unsynced tamis.Durability) func(string, bool) (store, error) {
	return func(dir string, synced bool) (store, error) {
		opts := &tamis.Options{MemoryBytes: cacheBytes + 2*memtableBytes, MemtableBytes: memtableBytes, Durability: unsynced}
		if synced {
			opts.Durability = tamis.Synced
		}
		db, err := tamis.Open(dir, opts)
		return tamisStore{db}, err
	}
}

func (s tamisStore) fill(keys int) error {
	var b tamis.Batch
	for n := range keys {
		b.Put(appendKey(nil, n), zero)
	}
	return errors.Join(s.db.Apply(&b), s.db.Flush())
}

func (s tamisStore) add(key []byte) (int64, error) { return s.db.Add(key, 1) }

func (s tamisStore) close() error { return s.db.Close() }

type pebbleStore struct {
	db    *pebble.DB
	write *pebble.WriteOptions
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

// A sum is Pebble's merge operator for counts.
type sum uint64

func (s *sum) MergeNewer(value []byte) error {
	*s += sum(binary.LittleEndian.Uint64(value))
	return nil
}

func (s *sum) MergeOlder(value []byte) error { return s.MergeNewer(value) }

func (s *sum) Finish(bool) ([]byte, io.Closer, error) {
	return binary.LittleEndian.AppendUint64(nil, uint64(*s)), nil, nil
}

func openPebble(dir string, synced bool) (store, error) {
	opts := &pebble.Options{
		CacheSize: cacheBytes + 2*memtableBytes, MemTableSize: memtableBytes,
		FormatMajorVersion: pebble.FormatNewest, Logger: quietLogger{pebble.DefaultLogger},
		Merger: &pebble.Merger{Name: "sum", Merge: func(_, value []byte) (pebble.ValueMerger, error) {
			return new(sum(binary.LittleEndian.Uint64(value))), nil
		}},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, opts)
	return pebbleStore{db, &pebble.WriteOptions{Sync: synced}}, err
}

func (s pebbleStore) fill(keys int) error {
	b := s.db.NewBatch()
	defer b.Close()
	for n := range keys {
		if err := b.Set(appendKey(nil, n), zero, nil); err != nil {
			return err
		}
	}
	return errors.Join(b.Commit(s.write), s.db.Flush())
}

var one = binary.LittleEndian.AppendUint64(nil, 1)

func (s pebbleStore) add(key []byte) (int64, error) {
	if err := s.db.Merge(key, one, s.write); err != nil {
		return 0, err
	}
	value, closer, err := s.db.Get(key)
	if err != nil {
		return 0, err
	}
	count := int64(binary.LittleEndian.Uint64(value))
	return count, closer.Close()
}

func (s pebbleStore) close() error { return s.db.Close() }
