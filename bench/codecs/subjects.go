package main

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable/block"

	"github.com/tamisdb/tamis"
)

// A getter appends a key's value to dst.
type getter func(dst, key []byte) ([]byte, error)

// A subject is an engine with one codec, and filters of 10 bits a key.
type subject struct {
	name string
	// fill makes a store, and compacts all of it.
	fill func(dir string, records []record) error
	read func(dir string, cacheBytes int64, use func(getter) error) error
}

var subjects = []subject{
	tamisWith("Tamis, Snappy", tamis.Snappy), tamisWith("Tamis, Zstd", tamis.Zstd),
	pebbleWith("Pebble, Snappy", block.SnappyCompression), pebbleWith("Pebble, Zstd", block.ZstdCompression),
}

func tamisWith(name string, c tamis.Compression) subject {
	fill := func(dir string, records []record) error {
		db, err := tamis.Open(dir, &tamis.Options{Compression: c, Durability: tamis.Buffered})
		if err != nil {
			return err
		}
		for i := 0; i < len(records) && err == nil; i++ {
			err = db.Put(records[i].key, records[i].value)
		}
		return errors.Join(err, db.Compact(context.Background(), tamis.Range{}), db.Close())
	}
	read := func(dir string, cacheBytes int64, use func(getter) error) error {
		db, err := tamis.Open(dir, &tamis.Options{ReadOnly: true, MemoryBytes: cacheBytes})
		if err != nil {
			return err
		}
		return errors.Join(use(db.AppendValue), db.Close())
	}
	return subject{name, fill, read}
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func pebbleWith(name string, profile *block.CompressionProfile) subject {
	options := func() *pebble.Options {
		opts := &pebble.Options{FormatMajorVersion: pebble.FormatNewest, Logger: quietLogger{pebble.DefaultLogger}}
		opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
		opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.UniformDBCompressionSettings(profile) })
		return opts
	}
	fill := func(dir string, records []record) error {
		opts := options()
		opts.MemTableSize = 64 << 20
		db, err := pebble.Open(dir, opts)
		if err != nil {
			return err
		}
		for i := 0; i < len(records) && err == nil; i++ {
			err = db.Set(records[i].key, records[i].value, pebble.NoSync)
		}
		return errors.Join(err, db.Compact(context.Background(), nil, []byte{0xff}, false), db.Close())
	}
	read := func(dir string, cacheBytes int64, use func(getter) error) error {
		opts := options()
		opts.ReadOnly, opts.CacheSize, opts.MemTableSize = true, cacheBytes, 256<<10 // its memtable comes out of its cache
		db, err := pebble.Open(dir, opts)
		if err != nil {
			return err
		}
		return errors.Join(use(func(dst, key []byte) ([]byte, error) {
			value, closer, err := db.Get(key)
			if err != nil {
				return dst, err
			}
			dst = append(dst, value...)
			return dst, closer.Close()
		}), db.Close())
	}
	return subject{name, fill, read}
}
