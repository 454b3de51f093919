package readamp

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/workload"
	"github.com/tamisdb/tamis/vfs"
)

const (
	// A store of this many memtables has three or four levels.
	memtablesInStore = 300
	minMemtableBytes = 4 << 10
	maxMemtableBytes = 64 << 20
	flushesInRound   = 4
	// Each filter is rounded to whole lines. In smaller tables that would blur its bits a key.
	minRecipeMemtableBytes = 256 << 10

	// MaxLevel0 keeps a Recipe's last tables from starting a compaction.
	MaxLevel0 = 8

	valueBytes = 100
	entryBytes = workload.DigitBytes + valueBytes
)

// MemtableFor returns a memtable so small that this much data takes the shape
// of a large store, with several levels.
func MemtableFor(dataBytes int64) int64 {
	return min(max(2*dataBytes/memtablesInStore, minMemtableBytes), maxMemtableBytes)
}

// A Writer fills a store, and waits for compaction every few flushes. So the
// shape follows from the data and not from the speed of the machine, and two
// filter settings can be compared on like stores.
type Writer struct {
	db         *tamis.DB
	batch      tamis.Batch
	batchBytes int
	flushes    int
}

// NewWriter opens or creates the store in dir, which will not survive a power cut.
func NewWriter(dir string, keys *tamis.Keyring, memtableBytes int64, filter tamis.FilterOptions) (*Writer, error) {
	db, err := tamis.Open(dir, &tamis.Options{
		MemtableBytes: memtableBytes, Filter: filter, Durability: tamis.Buffered, FS: scratch{vfs.OS()}, Keyring: keys,
	})
	if err != nil {
		return nil, err
	}
	return &Writer{db: db, batchBytes: int(memtableBytes / 2)}, nil // half, so that a batch is one table
}

// Put adds an entry.
func (w *Writer) Put(ctx context.Context, key, value []byte) error {
	if w.batch.Put(key, value); w.batch.Size() < w.batchBytes {
		return nil
	}
	if err := w.flush(ctx); err != nil || w.flushes%flushesInRound > 0 {
		return err
	}
	return w.db.WaitIdle(ctx)
}

func (w *Writer) flush(ctx context.Context) error {
	if err := errors.Join(context.Cause(ctx), w.db.Apply(&w.batch)); err != nil {
		return err
	}
	w.batch.Reset()
	w.flushes++
	return w.db.Flush()
}

// Settle writes what is left, and waits until no compaction is due.
func (w *Writer) Settle(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	return w.db.WaitIdle(ctx)
}

// Close releases the store. It drops entries that were put since Settle.
func (w *Writer) Close() error { return w.db.Close() }

// scratch is a file system that never syncs. A store that is made to be read
// once and removed has hundreds of tiny tables, and no need to wait for each.
type scratch struct{ vfs.FS }

type scratchFile struct{ vfs.File }

func (scratch) SyncDir(string) error { return nil }
func (scratchFile) Sync() error      { return nil }

func (s scratch) Create(name string) (vfs.File, error) {
	file, err := s.FS.Create(name)
	if err != nil {
		return nil, err
	}
	return scratchFile{file}, nil
}

// A Recipe describes a generated store.
type Recipe struct {
	Keys    int64
	Ordered bool // filled in key order
	// Level0 is how many tables of updates to random keys are left on top of the
	// settled store, as one in use has them.
	Level0 int
	Filter tamis.FilterOptions

	memtableBytes int64 // 0: the one for its size
}

// resized returns the recipe for the same store at another point in its growth.
func (r Recipe) resized(keys int64) Recipe {
	r.Keys, r.memtableBytes = keys, cmp.Or(r.memtableBytes, max(MemtableFor(r.Keys*entryBytes), minRecipeMemtableBytes))
	return r
}

// Generate makes the store in dir.
func (r Recipe) Generate(ctx context.Context, dir string, progress Progress) error {
	r = r.resized(r.Keys)
	shape := workload.Shape{Ordered: r.Ordered, ValueBytes: valueBytes}
	var key, value []byte
	entry := func(number int64, version uint64) ([]byte, []byte) {
		key = shape.AppendKey(key[:0], uint64(number))
		value = shape.AppendValue(value[:0], key, version)
		return key, value
	}
	err := r.write(dir, func(w *Writer) error {
		for number := range r.Keys {
			key, value := entry(number, 0)
			if err := w.Put(ctx, key, value); err != nil {
				return err
			}
			progress.report("Filling", number, r.Keys)
		}
		return w.Settle(ctx)
	})
	if err != nil {
		return err
	}
	// A store that was just opened does not count as quiet, so it leaves level 0 alone.
	return r.write(dir, func(w *Writer) error {
		random := rand.New(rand.NewPCG(1, 0))
		for range r.Level0 {
			for w.batch.Size() < w.batchBytes {
				w.batch.Put(entry(random.Int64N(r.Keys), 1))
			}
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r Recipe) write(dir string, fill func(*Writer) error) error {
	w, err := NewWriter(dir, nil, r.memtableBytes, r.Filter)
	if err != nil {
		return err
	}
	return errors.Join(fill(w), w.Close())
}

// syncFiles makes up for scratch, since only what is on the disk can leave the page cache.
func syncFiles(dir string) error {
	fs := vfs.OS()
	names, err := fs.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		file, err := fs.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
