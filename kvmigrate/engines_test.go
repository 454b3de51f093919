package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"
	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"
	bolt "go.etcd.io/bbolt"

	"github.com/tamisdb/tamis"
)

// engines has, for each library, a function that adds data to a store and leaves that open.
var engines = map[string]func(t *testing.T, path string, data contents) io.Closer{
	"Badger":    writeBadger,
	"Pebble":    writePebble,
	"Pebble v1": writePebbleV1,
	"goleveldb": writeLevelDB,
	"bbolt":     writeBolt,
}

// libraryOf returns an engine's name as kvmigrate prints it.
func libraryOf(engine string) string { return strings.TrimSuffix(engine, " v1") }

func closedStore(t *testing.T, engine string, data contents) string {
	path := filepath.Join(t.TempDir(), "old")
	require.NoError(t, engines[engine](t, path, data).Close())
	return path
}

// dataOf reads what one of the engines' functions wrote, from the new store.
func dataOf(t *testing.T, engine string, db *tamis.DB) contents {
	if engine == "bbolt" {
		return read(t, db.Bucket("data"))
	}
	return read(t, db)
}

func badgerOptions(dir string) badger.Options {
	return badger.DefaultOptions(dir).WithLogger(nil).WithMemTableSize(2 << 20).
		WithValueThreshold(1 << 10).WithValueLogFileSize(1 << 20).WithBlockCacheSize(1 << 20)
}

func openBadger(t *testing.T, options badger.Options) *badger.DB {
	db, err := badger.Open(options)
	require.NoError(t, err)
	return db
}

func setBadger(t *testing.T, db *badger.DB, entry *badger.Entry) {
	require.NoError(t, db.Update(func(tx *badger.Txn) error { return tx.SetEntry(entry) }))
}

func fillBadger(t *testing.T, options badger.Options, data contents) io.Closer {
	db := openBadger(t, options)
	for key, value := range data {
		setBadger(t, db, badger.NewEntry([]byte(key), []byte(value)))
	}
	return db
}

func writeBadger(t *testing.T, dir string, data contents) io.Closer {
	return fillBadger(t, badgerOptions(dir), data)
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

func openPebble(t *testing.T, dir string, options *pebble.Options) *pebble.DB {
	options.Logger = quietPebble{pebble.DefaultLogger}
	db, err := pebble.Open(dir, options)
	require.NoError(t, err)
	return db
}

// writePebble leaves half of the data in a table, and half in the log.
func writePebble(t *testing.T, dir string, data contents) io.Closer {
	db := openPebble(t, dir, &pebble.Options{FormatMajorVersion: pebble.FormatNewest})
	written := 0
	for key, value := range data {
		require.NoError(t, db.Set([]byte(key), []byte(value), pebble.NoSync))
		written++
		if written == len(data)/2 {
			require.NoError(t, db.Flush())
		}
	}
	require.NoError(t, db.LogData(nil, pebble.Sync))
	return db
}

func fillLevelDB(t *testing.T, dir string, options *opt.Options, data contents) *leveldb.DB {
	db, err := leveldb.OpenFile(dir, options)
	require.NoError(t, err)
	for key, value := range data {
		require.NoError(t, db.Put([]byte(key), []byte(value), nil))
	}
	return db
}

func writeLevelDB(t *testing.T, dir string, data contents) io.Closer {
	return fillLevelDB(t, dir, &opt.Options{WriteBuffer: 32 << 10}, data)
}

func updateBolt(t *testing.T, path string, update func(*bolt.Tx)) io.Closer {
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bolt.Tx) error {
		update(tx)
		return nil
	}))
	return db
}

func fillBucket(t *testing.T, tx *bolt.Tx, data contents, names ...string) *bolt.Bucket {
	b, err := tx.CreateBucketIfNotExists([]byte(names[0]))
	require.NoError(t, err)
	for _, name := range names[1:] {
		b, err = b.CreateBucketIfNotExists([]byte(name))
		require.NoError(t, err)
	}
	for key, value := range data {
		require.NoError(t, b.Put([]byte(key), []byte(value)))
	}
	return b
}

func writeBolt(t *testing.T, path string, data contents) io.Closer {
	return updateBolt(t, path, func(tx *bolt.Tx) { fillBucket(t, tx, data, "data") })
}
