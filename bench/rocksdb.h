//go:build rocksdb

// The loops and call sequences that would otherwise cross from Go to C many
// times for one operation. An error is a string that the caller frees.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rocksdb/c.h>

typedef struct {
  char* err;
  size_t size;
  unsigned char found;
} bench_got;

// bench_get pins the value and copies it once, if it fits.
static bench_got bench_get(rocksdb_t* db, const rocksdb_readoptions_t* opts, const char* key, size_t key_size,
                           char* buffer, size_t buffer_size) {
  bench_got got = {0};
  rocksdb_get_into_buffer(db, opts, key, key_size, buffer, buffer_size, &got.size, &got.found, &got.err);
  return got;
}

// bench_get_many is the batched MultiGet. It copies each value that fits to its own room, and gives others size 0.
static char* bench_get_many(rocksdb_t* db, const rocksdb_readoptions_t* opts, size_t count, const char* keys,
                            size_t key_size, char* rooms, size_t room_size, size_t* sizes) {
  rocksdb_slice_t slices[count];
  rocksdb_pinnableslice_t* values[count];
  char* errs[count];
  char* err = NULL;
  for (size_t i = 0; i < count; i++) {
    slices[i] = (rocksdb_slice_t){keys + i * key_size, key_size};
  }
  rocksdb_column_family_handle_t* family = rocksdb_get_default_column_family_handle(db);
  rocksdb_batched_multi_get_cf_slice(db, opts, family, count, slices, values, errs, 0);
  rocksdb_column_family_handle_destroy(family);
  for (size_t i = 0; i < count; i++) {
    sizes[i] = 0;
    if (values[i]) {
      const char* value = rocksdb_pinnableslice_value(values[i], &sizes[i]);
      if (sizes[i] > room_size) sizes[i] = 0;
      memcpy(rooms + i * room_size, value, sizes[i]);
      rocksdb_pinnableslice_destroy(values[i]);
    }
    if (errs[i]) {
      free(err);
      err = errs[i];
    }
  }
  return err;
}

static char* bench_put(rocksdb_t* db, const rocksdb_writeoptions_t* opts, const char* key, size_t key_size,
                       const char* value, size_t value_size) {
  char* err = NULL;
  rocksdb_put(db, opts, key, key_size, value, value_size, &err);
  return err;
}

static char* bench_put_batch(rocksdb_t* db, const rocksdb_writeoptions_t* opts, rocksdb_writebatch_t* batch,
                             size_t count, const char* keys, size_t key_size, const char* values, size_t value_size) {
  char* err = NULL;
  rocksdb_writebatch_clear(batch);
  for (size_t i = 0; i < count; i++) {
    rocksdb_writebatch_put(batch, keys + i * key_size, key_size, values + i * value_size, value_size);
  }
  rocksdb_write(db, opts, batch, &err);
  return err;
}

// bench_entry holds the bytes of an entry that a scan's check looks at.
typedef struct {
  size_t key_size, value_size;
  unsigned char digits[16], head[8], tail[8];
} bench_entry;

typedef struct {
  char* err;
  size_t count;
} bench_scanned;

// bench_scan reads up to limit entries: from start on, or after the last one
// read if start is NULL.
static bench_scanned bench_scan(rocksdb_iterator_t* it, int refresh, const char* start, size_t start_size,
                                bench_entry* entries, size_t limit) {
  bench_scanned scanned = {0};
  if (start && refresh) {
    rocksdb_iter_refresh(it, &scanned.err);
    if (scanned.err) return scanned;
  }
  for (; scanned.count < limit; scanned.count++) {
    if (start && scanned.count == 0) {
      rocksdb_iter_seek(it, start, start_size);
    } else {
      rocksdb_iter_next(it);
    }
    if (!rocksdb_iter_valid(it)) {
      rocksdb_iter_get_error(it, &scanned.err);
      break;
    }
    rocksdb_slice_t key = rocksdb_iter_key_slice(it), value = rocksdb_iter_value_slice(it);
    bench_entry* entry = &entries[scanned.count];
    entry->key_size = key.size;
    entry->value_size = value.size;
    if (key.size >= 16 && value.size >= 8) {
      memcpy(entry->digits, key.data + key.size - 16, 16);
      memcpy(entry->head, value.data, 8);
      memcpy(entry->tail, value.data + value.size - 8, 8);
    }
  }
  return scanned;
}
