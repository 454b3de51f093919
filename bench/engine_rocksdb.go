//go:build rocksdb

package main

/*
#cgo LDFLAGS: -lrocksdb
#cgo noescape bench_get
#cgo nocallback bench_get
#cgo noescape bench_put
#cgo nocallback bench_put
#cgo noescape bench_scan
#cgo nocallback bench_scan
#include "rocksdb.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/tamisdb/tamis/bench/internal/results"
)

const (
	rocksDBScanChunk      = 256
	rocksDBManyValueBytes = 128 // the most that a batched lookup can return
)

func rocksDBEngines() []engine {
	return []engine{{
		Engine: results.Engine{
			Name: "rocksdb", Title: "RocksDB", Role: results.LSM, Unsynced: results.Written,
			Note: fmt.Sprintf("HyperClockCache, a hash index in each block, recycled logs, a subcompaction for each processor, and filters and indexes outside the cache. "+
				"Large values go to blob files, with Snappy, the block cache, and collection at its default age. "+
				"On a cold disk, the better of its default reads and those with `async_io` and a `readahead_size` of 2 MiB. "+
				"Its times include one cgo call, some tens of nanoseconds, for each get, put, batch or %d entries scanned.", rocksDBScanChunk),
		},
		open:        openRocksDB,
		findVersion: rocksDBVersion,
	}}
}

// rocksDBVersion reads the log of a new store, since the C API does not tell.
func rocksDBVersion(cfg storeConfig) (string, error) {
	s, err := openRocksDB(cfg)
	if err != nil {
		return "", err
	}
	if err := s.close(); err != nil {
		return "", err
	}
	log, err := os.ReadFile(filepath.Join(cfg.dir, "LOG"))
	_, rest, _ := strings.Cut(string(log), "RocksDB version: ")
	version, _, _ := strings.Cut(rest, "\n")
	return "v" + version, err
}

// rocksDBError frees the message.
func rocksDBError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.rocksdb_free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

type rocksDBStore struct {
	oneWay
	db        *C.rocksdb_t
	read      *C.rocksdb_readoptions_t
	readAhead *C.rocksdb_readoptions_t
	write     *C.rocksdb_writeoptions_t
	batch     *C.rocksdb_writebatch_t
}

func rocksDBOptions(cfg storeConfig) *C.rocksdb_options_t {
	// The options share the cache and own the filter policy.
	cache := C.rocksdb_cache_create_hyper_clock(C.size_t(cfg.cacheBytes), 0)
	defer C.rocksdb_cache_destroy(cache)
	table := C.rocksdb_block_based_options_create()
	defer C.rocksdb_block_based_options_destroy(table)
	C.rocksdb_block_based_options_set_block_cache(table, cache)
	C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_bloom_full(filterBitsPerKey))
	C.rocksdb_block_based_options_set_data_block_index_type(table, C.rocksdb_block_based_table_data_block_index_type_binary_search_and_hash)

	opts := C.rocksdb_options_create()
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	C.rocksdb_options_set_create_if_missing(opts, 1)
	C.rocksdb_options_set_write_buffer_size(opts, C.size_t(cfg.memtableBytes))
	C.rocksdb_options_set_compression(opts, C.rocksdb_snappy_compression)
	C.rocksdb_options_set_recycle_log_file_num(opts, 2)
	C.rocksdb_options_set_max_subcompactions(opts, C.uint32_t(runtime.GOMAXPROCS(0))) // Tamis splits a compaction too
	if cfg.largeValues {
		C.rocksdb_options_set_enable_blob_files(opts, 1)
		C.rocksdb_options_set_min_blob_size(opts, peerLargeValueBytes)
		C.rocksdb_options_set_blob_compression_type(opts, C.rocksdb_snappy_compression)
		C.rocksdb_options_set_enable_blob_gc(opts, 1)
		C.rocksdb_options_set_blob_cache(opts, cache)
	}
	return opts
}

func openRocksDB(cfg storeConfig) (store, error) {
	opts := rocksDBOptions(cfg)
	defer C.rocksdb_options_destroy(opts)
	dir := C.CString(cfg.dir)
	defer C.free(unsafe.Pointer(dir))
	var message *C.char
	db := C.rocksdb_open(opts, dir, &message)
	if err := rocksDBError(message); err != nil {
		return nil, err
	}
	s := &rocksDBStore{
		db:    db,
		read:  C.rocksdb_readoptions_create(),
		write: C.rocksdb_writeoptions_create(),
		batch: C.rocksdb_writebatch_create(),
	}
	s.readAhead = C.rocksdb_readoptions_create()
	C.rocksdb_readoptions_set_readahead_size(s.readAhead, 2<<20)
	C.rocksdb_readoptions_set_async_io(s.readAhead, 1)
	if cfg.synced {
		C.rocksdb_writeoptions_set_sync(s.write, 1)
	}
	return s, nil
}

func (s *rocksDBStore) put(key, value []byte) error {
	return rocksDBError(C.bench_put(s.db, s.write, chars(key), C.size_t(len(key)), chars(value), C.size_t(len(value))))
}

func (s *rocksDBStore) putBatch(b *batch) error {
	return rocksDBError(C.bench_put_batch(s.db, s.write, s.batch, C.size_t(b.len()),
		chars(b.keys), C.size_t(b.keyBytes), chars(b.values), C.size_t(b.valueBytes)))
}

func (s *rocksDBStore) settle() (time.Time, error) {
	opts := C.rocksdb_wait_for_compact_options_create()
	defer C.rocksdb_wait_for_compact_options_destroy(opts)
	var message *C.char
	C.rocksdb_wait_for_compact(s.db, opts, &message)
	return time.Now(), rocksDBError(message)
}

func (s *rocksDBStore) close() error {
	C.rocksdb_close(s.db)
	C.rocksdb_readoptions_destroy(s.read)
	C.rocksdb_readoptions_destroy(s.readAhead)
	C.rocksdb_writeoptions_destroy(s.write)
	C.rocksdb_writebatch_destroy(s.batch)
	return nil
}

type rocksDBReader struct {
	*rocksDBStore
	options    *C.rocksdb_readoptions_t
	it         *C.rocksdb_iterator_t // made by the first scan
	refresh    C.int
	entries    [rocksDBScanChunk]C.bench_entry
	key, value []byte
	manyValues []byte
	manySizes  []C.size_t
}

func (*rocksDBStore) diskWay() string { return "readahead_size and async_io" }

func (s *rocksDBStore) newReader(way string, frozen bool) (reader, error) {
	r := &rocksDBReader{rocksDBStore: s, manyValues: make([]byte, manyKeys*rocksDBManyValueBytes), manySizes: make([]C.size_t, manyKeys)}
	r.options = s.read
	if way == s.diskWay() {
		r.options = s.readAhead
	}
	if !frozen {
		r.refresh = 1
	}
	return r, nil
}

func (r *rocksDBReader) get(dst, key []byte) ([]byte, bool, error) {
	room := dst[len(dst):cap(dst)]
	got := C.bench_get(r.db, r.options, chars(key), C.size_t(len(key)), chars(room), C.size_t(len(room)))
	if got.err != nil || got.found == 0 {
		return dst, false, rocksDBError(got.err)
	}
	if int(got.size) > len(room) {
		return r.get(slices.Grow(dst, int(got.size)), key)
	}
	return dst[:len(dst)+int(got.size)], true, nil
}

func (r *rocksDBReader) getMany(keys *batch, check func(i int, value []byte)) error {
	message := C.bench_get_many(r.db, r.options, C.size_t(keys.len()), chars(keys.keys), C.size_t(keys.keyBytes),
		chars(r.manyValues), rocksDBManyValueBytes, &r.manySizes[0])
	for i := range keys.len() {
		check(i, r.manyValues[i*rocksDBManyValueBytes:][:r.manySizes[i]])
	}
	return rocksDBError(message)
}

func (r *rocksDBReader) scan(start []byte, check *scanCheck) error {
	if r.it == nil {
		r.it = C.rocksdb_create_iterator(r.db, r.options)
	}
	for ; ; start = nil {
		limit := C.size_t(min(check.wanted(), rocksDBScanChunk))
		scanned := C.bench_scan(r.it, r.refresh, chars(start), C.size_t(len(start)), &r.entries[0], limit)
		for i := range scanned.count {
			if key, value := r.rebuild(&r.entries[i]); !check.skim(key, value) && !check.inspect(key, value) {
				return rocksDBError(scanned.err)
			}
		}
		if scanned.count < limit {
			return rocksDBError(scanned.err)
		}
	}
}

// rebuild returns an entry that is right in its sizes and in the bytes that are
// checked. RocksDB so copies no whole values, as the others do not.
func (r *rocksDBReader) rebuild(e *C.bench_entry) (key, value []byte) {
	if len(r.key) != int(e.key_size) || len(r.value) != int(e.value_size) {
		r.key, r.value = make([]byte, e.key_size), make([]byte, e.value_size)
	}
	if key, value = r.key, r.value; len(key) >= 16 && len(value) >= 8 {
		*(*[16]byte)(key[len(key)-16:]) = *(*[16]byte)(unsafe.Pointer(&e.digits))
		*(*[8]byte)(value) = *(*[8]byte)(unsafe.Pointer(&e.head))
		*(*[8]byte)(value[len(value)-8:]) = *(*[8]byte)(unsafe.Pointer(&e.tail))
	}
	return key, value
}

func (r *rocksDBReader) close() error {
	if r.it != nil {
		C.rocksdb_iter_destroy(r.it)
	}
	return nil
}
