package engine

import (
	"log/slog"
	"runtime"
	"time"

	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/ledger"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// otherFiles is how many descriptors the directory, the locks, the logs, the manifest and a flush may take.
const otherFiles = 12

// Config is the store's options, checked and with the defaults filled in.
type Config struct {
	Dir           string
	FS            vfs.FS
	Logger        *slog.Logger
	MemoryBytes   int64
	MemtableBytes int64
	MaxOpenFiles  int
	Compress      bool
	BitsPerKey    float64 // 0: build no filter, and ask none
	TunedFilters  bool
	RibbonFilters bool
	PrefixLen     int
	ReadOnly      bool
	MustExist     bool
	LockTimeout   time.Duration
	// Report returns what a writer leaves in the directory for other processes to read.
	Report func(Stats) ([]byte, error)
}

// Policy returns the sizes and filters of the store's tables.
func (c *Config) Policy() pick.Policy {
	return pick.Policy{TableBytes: c.TableBytes(), BitsPerKey: c.BitsPerKey, Tuned: c.TunedFilters}
}

// TableBytes returns the unit of the tables' sizes, which is about what a flush writes.
func (c *Config) TableBytes() int64 { return c.MemtableBytes / 2 }

// BuildOptions returns how a store with this configuration writes tables into dir.
func (c *Config) BuildOptions(dir storedir.Dir, newID func() uint64, bitsPerKey float64) build.Options {
	return build.Options{
		FS: dir.FS, Dir: dir.Path, NewID: newID,
		Table: sstable.WriterOptions{Compress: c.Compress, BitsPerKey: bitsPerKey, PrefixLen: c.PrefixLen},
	}
}

// Recorded returns the options that shape the store's files, for its manifest.
func (c *Config) Recorded() *manifest.Options {
	return &manifest.Options{
		MemtableBytes: c.MemtableBytes,
		Compress:      c.Compress,
		BitsPerKey:    c.BitsPerKey,
		TunedFilters:  c.TunedFilters,
		RibbonFilters: c.RibbonFilters,
		PrefixLen:     c.PrefixLen,
	}
}

func (c *Config) budget() ledger.Budget {
	if c.ReadOnly {
		return ledger.Budget{Bytes: c.MemoryBytes}
	}
	return ledger.Budget{Bytes: c.MemoryBytes, MemtableBytes: c.MemtableBytes}
}

// workers returns how many steps of compactions may run at once. Each has a file open.
func (c *Config) workers() int { return min(runtime.GOMAXPROCS(0), max(c.MaxOpenFiles/8, 2)) }

func (c *Config) openTables() int {
	return max(c.MaxOpenFiles-otherFiles-max(c.workers(), 2), min(c.MaxOpenFiles, 4))
}
