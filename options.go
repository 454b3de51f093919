package tamis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/vfs"
)

// Options configures a store. The zero value of each field is its default, and
// any of them may differ from one Open to the next. One that is out of its range
// gives ErrInvalid.
type Options struct {
	// MemoryBytes is the budget for memtables, filters, indexes and the block
	// cache together. The default is 256 MiB, and the least 64 KiB. Below 4 MiB,
	// buffers may take up to 1 MiB more. It does not cover the caller's batches,
	// or the one memtable that an oversized batch needs.
	MemoryBytes int64
	// MemtableBytes is the size at which a memtable is flushed, from which the
	// sizes of tables and levels follow. The default is a quarter of MemoryBytes,
	// up to 64 MiB. It may be from 1 KiB to 1 GiB, and at most half of MemoryBytes.
	// Memtables shrink, by up to half, while tables and iterators crowd the budget.
	MemtableBytes int64
	// Durability is for the writes that name none. The default is Synced.
	Durability Durability
	// Filter says how the tables' filters are built.
	Filter FilterOptions
	// Compression is for new tables and blob files, and for large log records.
	// The default is Snappy.
	Compression Compression
	// MaxOpenFiles bounds the store's file descriptors. The default is 500. Below
	// 16, the store may take up to 16 for a moment.
	MaxOpenFiles int
	// ReadOnly opens the store as it is at Open or at the last [DB.Refresh], and changes no file.
	// It works beside a live writer, which puts off deleting the files that this DB uses.
	ReadOnly bool
	// MustExist makes Open return an error that matches fs.ErrNotExist, instead
	// of creating a store. ReadOnly implies it.
	MustExist bool
	// FS is the file system. The default is the operating system's, and
	// [vfs.NewMem] gives a store in memory.
	FS vfs.FS
	// Logger hears of background errors, and of recovery from them. The default
	// is silent. Its handler must not call the store, and a slow one can hold up writers.
	Logger *slog.Logger
	// LockTimeout is how long Open waits for another writer to close the store, before
	// it gives ErrLocked. By default it does not wait. Waiters get in in no fixed order.
	LockTimeout time.Duration
	// LargeValueBytes is the length from which a value is kept apart from its key, in a blob
	// file. Compactions then leave it where it is, and only a read of the value itself
	// touches it. The default is 4 KiB. Below 0, all values stay with their keys.
	LargeValueBytes int
	// KeepChangesBytes is how much history [DB.Changes] can resume from, also across restarts and in
	// other processes. It counts the logs' records as they are on disk, and may be passed by one log. At
	// most 10,000 logs are kept, and each Open that writes begins one. With it, each write is synced within
	// 100 ms. By default none is kept, and Open drops what there was.
	KeepChangesBytes int64
	// Keyring encrypts and authenticates all that the store writes, backups and archives included.
	// From then on the store opens only with its keys, and else gives ErrKey. What was written
	// plain, or under a key that is no longer the first, follows as it is rewritten, or at once with Compact.
	Keyring *Keyring
}

// FilterOptions configures the filters. A change applies to each table as it is next rewritten.
type FilterOptions struct {
	// BitsPerKey is the average over the whole store, up to 64. The default is 10,
	// at which a filter lets about 1% of absent keys through.
	BitsPerKey float64
	// Policy says how the bits are shared out. The default is FilterTuned.
	Policy FilterPolicy
	// PrefixLen, if above 0, puts the keys' prefixes of that many bytes into the
	// filters too, each for as many bits as a key. A scan within one such prefix
	// then skips the tables that lack it. In a [Bucket] they count after the name.
	PrefixLen int
}

// FilterPolicy says how filter bits are shared among tables.
type FilterPolicy int

const (
	// FilterTuned gives small levels more bits a key than large ones, which wastes
	// fewer reads for the same memory. The average stays within 5% of BitsPerKey.
	FilterTuned FilterPolicy = iota
	// FilterUniform gives every table BitsPerKey.
	FilterUniform
	// FilterOff builds no filters, and asks none that tables already have.
	FilterOff
	// FilterRibbon is FilterTuned with Ribbon filters in the last level, which holds most keys.
	// At 10 bits a key they let about a fifth as many absent keys through. They take longer to build,
	// and a little longer to ask. A table for which one would be no better keeps a Bloom filter.
	FilterRibbon
)

// Compression says how blocks are stored.
type Compression int

const (
	// Snappy compresses each block, unless that saves little.
	Snappy Compression = iota
	// NoCompression stores blocks as they are.
	NoCompression
	// Zstd is for the last level, which holds most data, and for large values. The rest keeps
	// Snappy. It takes about 30% less space than Snappy, and several times as long to
	// compress and decode. Reads from the cache decode nothing.
	Zstd
)

var codecs = map[Compression]compress.Codec{Snappy: compress.Snappy, NoCompression: compress.None, Zstd: compress.Zstd}

const (
	defaultMemoryBytes   = 256 << 20
	minMemoryBytes       = 64 << 10
	defaultMemtableBytes = 64 << 20
	minMemtableBytes     = 1 << 10
	maxMemtableBytes     = 1 << 30
	defaultOpenFiles     = 500
	defaultBitsPerKey    = 10
	maxBitsPerKey        = 64
)

// config checks the options, which may be nil, and fills in the defaults.
func (opts *Options) config(dir string) (c engine.Config, err error) {
	o := *cmp.Or(opts, &Options{})
	o.MemoryBytes = cmp.Or(o.MemoryBytes, defaultMemoryBytes)
	o.MemtableBytes = cmp.Or(o.MemtableBytes, min(o.MemoryBytes/4, defaultMemtableBytes))
	o.MaxOpenFiles = cmp.Or(o.MaxOpenFiles, defaultOpenFiles)
	o.Filter.BitsPerKey = cmp.Or(o.Filter.BitsPerKey, defaultBitsPerKey)
	o.LargeValueBytes = cmp.Or(o.LargeValueBytes, engine.DefaultLargeValueBytes)
	fault := o.fault()
	if fault != "" {
		return c, fmt.Errorf("%w: Options.%s", ErrInvalid, fault)
	}
	if dir == "" {
		return c, fmt.Errorf("%w: the directory's name is empty", ErrInvalid)
	}
	if o.FS == nil {
		o.FS = vfs.OS()
		dir, err = filepath.Abs(dir)
		if err != nil { // the program may change directory later
			return c, err
		}
	}
	if o.Filter.Policy == FilterOff {
		o.Filter.BitsPerKey = 0
	}
	if o.LargeValueBytes < 0 || o.LargeValueBytes > batch.MaxValueBytes {
		o.LargeValueBytes = 0
	}
	ribbon := o.Filter.Policy == FilterRibbon
	return engine.Config{
		Options: manifest.Options{
			MemtableBytes: o.MemtableBytes, Codec: codecs[o.Compression], LargeValueBytes: o.LargeValueBytes, KeepChangesBytes: o.KeepChangesBytes,
			BitsPerKey: o.Filter.BitsPerKey, PrefixLen: o.Filter.PrefixLen,
			TunedFilters: o.Filter.Policy == FilterTuned || ribbon, RibbonFilters: ribbon,
		},
		Dir: filepath.Clean(dir), FS: o.FS, Keys: o.Keyring.keys(), Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		MemoryBytes: o.MemoryBytes, MaxOpenFiles: o.MaxOpenFiles,
		ReadOnly: o.ReadOnly, MustExist: o.MustExist, LockTimeout: o.LockTimeout,
		Report: func(raw engine.Stats) ([]byte, error) { return json.Marshal(statsOf(&raw)) },
	}, nil
}

// fault describes the first field that is out of range, if any.
func (o *Options) fault() string {
	f := o.Filter
	switch {
	case o.MemoryBytes < minMemoryBytes:
		return fmt.Sprintf("MemoryBytes is %d; it must be at least %d", o.MemoryBytes, minMemoryBytes)
	case o.MemtableBytes < minMemtableBytes || o.MemtableBytes > maxMemtableBytes:
		return fmt.Sprintf("MemtableBytes is %d; it must be from %d to %d", o.MemtableBytes, minMemtableBytes, maxMemtableBytes)
	case o.MemtableBytes > o.MemoryBytes/2:
		return fmt.Sprintf("MemtableBytes is %d; two memtables must fit in MemoryBytes, which is %d", o.MemtableBytes, o.MemoryBytes)
	case o.LockTimeout < 0:
		return fmt.Sprintf("LockTimeout is %v; it must not be negative", o.LockTimeout)
	case o.KeepChangesBytes < 0:
		return fmt.Sprintf("KeepChangesBytes is %d; it must not be negative", o.KeepChangesBytes)
	case o.Keyring != nil && o.Keyring.ring == nil:
		return "Keyring has no key; make it with NewKeyring"
	case !o.Durability.valid():
		return fmt.Sprintf("Durability is %d; it must be Synced, Written or Buffered", o.Durability)
	case o.Compression < Snappy || o.Compression > Zstd:
		return fmt.Sprintf("Compression is %d; it must be Snappy, NoCompression or Zstd", o.Compression)
	case o.MaxOpenFiles < 0:
		return fmt.Sprintf("MaxOpenFiles is %d; it must not be negative", o.MaxOpenFiles)
	case !(f.BitsPerKey > 0 && f.BitsPerKey <= maxBitsPerKey):
		return fmt.Sprintf("Filter.BitsPerKey is %v; it must be above 0 and at most %d", f.BitsPerKey, maxBitsPerKey)
	case f.Policy < FilterTuned || f.Policy > FilterRibbon:
		return fmt.Sprintf("Filter.Policy is %d; it must be FilterTuned, FilterUniform, FilterOff or FilterRibbon", f.Policy)
	case f.PrefixLen < 0 || f.PrefixLen > batch.MaxKeyBytes:
		return fmt.Sprintf("Filter.PrefixLen is %d; it must be from 0 to %d", f.PrefixLen, batch.MaxKeyBytes)
	}
	return ""
}
