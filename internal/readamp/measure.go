package readamp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/bridge"
	"github.com/tamisdb/tamis/internal/pagecache"
)

// MinMemoryBytes is the least that a store opens with.
const MinMemoryBytes = 64 << 10

// A Pass is one series of lookups.
type Pass struct {
	AbsentShare float64 // from 0 to 1
	MemoryBytes int64
	NoFilters   bool // leave the tables' filters unasked
	Cold        bool // each lookup finds no table in the page cache
}

// Reads is what a Pass cost. Its counts are totals, over all its lookups.
type Reads struct {
	Lookups int64 `json:"lookups"`
	Absent  int64 `json:"absent"` // of the lookups
	// Changed is the lookups with another answer than the survey gave reason to
	// expect. Only a live writer or an expiry excuses them.
	Changed int64 `json:"changed"`

	FilterChecks   int64 `json:"filter_checks"`
	ReadsSaved     int64 `json:"filter_skips"` // checks that said no
	FalsePositives int64 `json:"false_positives"`

	CacheHits  int64 `json:"cache_hits"`  // data blocks found in the cache
	BlockReads int64 `json:"block_reads"` // data blocks read from files
	PageReads  int64 `json:"page_reads"`  // file reads for filters and indexes
	BytesRead  int64 `json:"bytes_read"`

	// Each time includes one reading of the clock.
	Mean time.Duration `json:"mean_ns"`
	P50  time.Duration `json:"p50_ns"`
	P99  time.Duration `json:"p99_ns"`
	P999 time.Duration `json:"p999_ns"`

	// Levels has the store's shape, and this pass's share of the filters' counters.
	Levels []tamis.LevelStats `json:"levels"`
}

// FileReads returns the read calls that reached the file system.
func (r *Reads) FileReads() int64 { return r.BlockReads + r.PageReads }

// Blocks returns the data blocks that were searched, wherever they came from.
func (r *Reads) Blocks() int64 { return r.BlockReads + r.CacheHits }

// Each returns a count for one lookup.
func (r *Reads) Each(count int64) float64 { return float64(count) / float64(r.Lookups) }

// MeasuredRate returns the share of false positives among the checks for keys that a table lacks.
func (r *Reads) MeasuredRate() float64 { return rate(r.FalsePositives, r.ReadsSaved) }

func rate(falsePositives, skips int64) float64 {
	return float64(falsePositives) / float64(max(falsePositives+skips, 1))
}

// Measure opens the store afresh, warms it with as many lookups again, and runs
// the pass. It fails if the store's Stats and the file system disagree.
func (s *Store) Measure(ctx context.Context, pass Pass, progress Progress) (*Reads, error) {
	options := tamis.Options{ReadOnly: true, MemoryBytes: pass.MemoryBytes, Keyring: s.keys}
	files := newCounter(bridge.Get[*tamis.DB, *tamis.Options]().Ring(&options))
	options.FS = files
	if pass.NoFilters {
		options.Filter.Policy = tamis.FilterOff
	}
	db, err := tamis.Open(s.dir, &options)
	if err != nil {
		return nil, err
	}
	defer db.Close()

	half := len(s.sample) / 2
	c := client{db: db, files: files, absentShare: pass.AbsentShare, random: rand.New(rand.NewPCG(3, 0)), progress: progress}
	if _, err := c.lookUp(ctx, "Warming up", s.sample[:half]); err != nil {
		return nil, err
	}
	if pass.Cold {
		files.cold = true
		if err := pagecache.DropDir(s.dir); err != nil {
			return nil, err
		}
	}
	before := db.Stats()
	files.reset()
	r, err := c.lookUp(ctx, "Looking up", s.sample[half:])
	if err != nil {
		return nil, err
	}
	r.BlockReads, r.PageReads, r.BytesRead = files.blocks.Load(), files.pages.Load(), files.bytes.Load()
	return r, r.takeStats(before, db.Stats())
}

func (r *Reads) takeStats(before, after tamis.Stats) error {
	gets, blockReads := int64(after.Gets-before.Gets), int64(after.BlockReads-before.BlockReads)
	if gets != r.Lookups || blockReads != r.BlockReads {
		return fmt.Errorf("the store's Stats has %d lookups and %d block reads, but %d lookups read %d blocks from files",
			gets, blockReads, r.Lookups, r.BlockReads)
	}
	r.CacheHits, r.Levels = int64(after.CacheHits-before.CacheHits), after.Levels
	for i := range r.Levels {
		f, earlier := &r.Levels[i].Filter, before.Levels[i].Filter
		f.Checks -= earlier.Checks
		f.Skips -= earlier.Skips
		f.FalsePositives -= earlier.FalsePositives
		f.MeasuredRate = rate(int64(f.FalsePositives), int64(f.Skips))
		r.FilterChecks += int64(f.Checks)
		r.ReadsSaved += int64(f.Skips)
		r.FalsePositives += int64(f.FalsePositives)
	}
	return nil
}

type client struct {
	db          *tamis.DB
	files       *counter
	absentShare float64
	random      *rand.Rand
	progress    Progress
}

// lookUp times a lookup of each key, or of an absent one beside it.
func (c *client) lookUp(ctx context.Context, stage string, keys [][]byte) (*Reads, error) {
	r := &Reads{Lookups: int64(len(keys))}
	times := make([]time.Duration, len(keys))
	var key, value []byte
	var total time.Duration
	epoch := time.Now()
	for i := range keys {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		c.progress.report(stage, int64(i), r.Lookups)
		key = append(key[:0], keys[i]...)
		absent := c.random.Float64() < c.absentShare
		if absent {
			key = appendAbsent(key, c.random)
			r.Absent++
		}

		var err error
		start := time.Since(epoch) // one clock, where time.Now reads two
		value, err = c.db.AppendValue(value[:0], key)
		times[i] = time.Since(epoch) - start

		total += times[i]
		if err != nil && !errors.Is(err, tamis.ErrNotFound) {
			return nil, err
		}
		if absent != (err != nil) {
			r.Changed++
		}
		if err := c.files.chill(); err != nil {
			return nil, err
		}
	}
	slices.Sort(times)
	at := func(share float64) time.Duration { return times[int(share*float64(len(times)))] }
	r.Mean, r.P50, r.P99, r.P999 = total/time.Duration(len(times)), at(0.5), at(0.99), at(0.999)
	return r, nil
}
