package engine

import (
	"log/slog"
	"runtime"
	"time"

	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/ledger"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// otherFiles is how many descriptors the directory, the locks, the logs, the manifest and a flush may take.
const otherFiles = 13

// DefaultLargeValueBytes is the length from which values are kept apart, unless the options say otherwise.
const DefaultLargeValueBytes = 4 << 10

// Config is the store's options, checked and with the defaults filled in.
type Config struct {
	// Options is those that shape the store's files.
	manifest.Options
	Dir          string
	FS           vfs.FS
	Keys         *seal.Ring // or nil
	Logger       *slog.Logger
	MemoryBytes  int64
	MaxOpenFiles int
	ReadOnly     bool
	MustExist    bool
	LockTimeout  time.Duration
	// Report returns what a writer leaves in the directory for other processes to read.
	Report func(Stats) ([]byte, error)
}

// Directory returns the store's.
func (c *Config) Directory() storedir.Dir { return storedir.Dir{FS: c.FS, Path: c.Dir, Keys: c.Keys} }

// Policy returns the sizes and filters of the store's tables.
func (c *Config) Policy() pick.Policy {
	return pick.Policy{TableBytes: c.TableBytes(), BitsPerKey: c.BitsPerKey, Tuned: c.TunedFilters}
}

// TableBytes returns the unit of the tables' sizes, which is about what a flush writes.
func (c *Config) TableBytes() int64 { return c.MemtableBytes / 2 }

// BuildOptions returns how a store with this configuration writes tables into dir.
func (c *Config) BuildOptions(dir storedir.Dir, newID func() uint64, bitsPerKey float64) build.Options {
	return build.Options{
		FS: dir.FS, Dir: dir.Path, Keys: c.Keys, NewID: newID,
		Table:  sstable.WriterOptions{Compress: c.Codec != compress.None, BitsPerKey: bitsPerKey, PrefixLen: c.PrefixLen},
		Values: build.ValueOptions{LargeBytes: c.LargeValueBytes, Codec: c.Codec, Key: c.Keys.First()},
	}
}

// Recorded returns a copy of the options that go into the store's manifest.
func (c *Config) Recorded() *manifest.Options { return new(c.Options) }

func (c *Config) budget() ledger.Budget {
	budget := ledger.Budget{Bytes: c.MemoryBytes}
	if !c.ReadOnly {
		budget.MemtableBytes = c.MemtableBytes
	}
	if c.Codec == compress.Zstd {
		budget.Bytes -= min(int64(runtime.GOMAXPROCS(0))*compress.DecoderBytes, c.MemoryBytes/8)
	}
	return budget
}

// workers returns how many steps of compactions may run at once. Each has a table and a blob file open.
func (c *Config) workers() int { return min(runtime.GOMAXPROCS(0), max(c.MaxOpenFiles/8, 2)) }

func (c *Config) openTables() int {
	return max(c.MaxOpenFiles-otherFiles-2*max(c.workers(), 2), min(c.MaxOpenFiles, 3))
}
