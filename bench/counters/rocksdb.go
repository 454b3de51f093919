//go:build rocksdb

package main

/*
#cgo LDFLAGS: -lrocksdb
#include <stdint.h>
#include <stdlib.h>
#include <rocksdb/c.h>

typedef struct {
  char* err;
  uint64_t count;
} counted;

static counted add_one(rocksdb_t* db, const rocksdb_writeoptions_t* write, const rocksdb_readoptions_t* read,
                       const char* key, size_t key_size) {
  counted c = {0};
  uint64_t one = 1;
  size_t size;
  unsigned char found;
  rocksdb_merge(db, write, key, key_size, (const char*)&one, sizeof one, &c.err);
  if (!c.err) rocksdb_get_into_buffer(db, read, key, key_size, (char*)&c.count, sizeof c.count, &size, &found, &c.err);
  return c;
}
*/
import "C"

import (
	"errors"
	"unsafe"
)

var rocksDB = []subject{{"RocksDB", openRocksDB}}

type rocksDBStore struct {
	db    *C.rocksdb_t
	write *C.rocksdb_writeoptions_t
	read  *C.rocksdb_readoptions_t
}

func failure(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.rocksdb_free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(&b[0])) }

func openRocksDB(dir string, synced bool) (store, error) {
	cache := C.rocksdb_cache_create_hyper_clock(cacheBytes, 0)
	defer C.rocksdb_cache_destroy(cache)
	table := C.rocksdb_block_based_options_create()
	defer C.rocksdb_block_based_options_destroy(table)
	C.rocksdb_block_based_options_set_block_cache(table, cache)
	C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_bloom_full(10))
	opts := C.rocksdb_options_create()
	defer C.rocksdb_options_destroy(opts)
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	C.rocksdb_options_set_create_if_missing(opts, 1)
	C.rocksdb_options_set_write_buffer_size(opts, memtableBytes)
	C.rocksdb_options_set_recycle_log_file_num(opts, 2)
	C.rocksdb_options_set_uint64add_merge_operator(opts)
	C.rocksdb_options_set_max_successive_merges(opts, 8) // or each read of a hot key sums up all its merges
	name := C.CString(dir)
	defer C.free(unsafe.Pointer(name))
	var message *C.char
	db := C.rocksdb_open(opts, name, &message)
	if err := failure(message); err != nil {
		return nil, err
	}
	s := rocksDBStore{db, C.rocksdb_writeoptions_create(), C.rocksdb_readoptions_create()}
	if synced {
		C.rocksdb_writeoptions_set_sync(s.write, 1)
	}
	return s, nil
}

func (s rocksDBStore) fill(keys int) error {
	b, flush := C.rocksdb_writebatch_create(), C.rocksdb_flushoptions_create()
	defer C.rocksdb_writebatch_destroy(b)
	defer C.rocksdb_flushoptions_destroy(flush)
	for n := range keys {
		key := appendKey(nil, n)
		C.rocksdb_writebatch_put(b, chars(key), C.size_t(len(key)), chars(zero), C.size_t(len(zero)))
	}
	var message *C.char
	C.rocksdb_write(s.db, s.write, b, &message)
	if message == nil {
		C.rocksdb_flush(s.db, flush, &message)
	}
	return failure(message)
}

func (s rocksDBStore) add(key []byte) (int64, error) {
	c := C.add_one(s.db, s.write, s.read, chars(key), C.size_t(len(key)))
	return int64(c.count), failure(c.err)
}

func (s rocksDBStore) close() error {
	C.rocksdb_close(s.db)
	C.rocksdb_writeoptions_destroy(s.write)
	C.rocksdb_readoptions_destroy(s.read)
	return nil
}
