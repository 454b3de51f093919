package readamp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sort"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/pagecache"
	"github.com/tamisdb/tamis/internal/ribbon"
)

// A Sweep names the setting that a benchmark varies.
type Sweep string

// The sweeps. Those that are not about filters have a point with and a point without them.
const (
	SweepNone   Sweep = "" // all keys absent, and all present
	SweepBits   Sweep = "bits"
	SweepPolicy Sweep = "policy"
	SweepAbsent Sweep = "absent"
	SweepSize   Sweep = "size"
	SweepCache  Sweep = "cache"
)

// The values of Point.Filters.
const (
	Off     = "off"
	Uniform = "uniform"
	Tuned   = "tuned"
	Ribbon  = "ribbon"
	Own     = "own" // whatever the user's store has
)

// maxSweptMemoryBytes ends the sweep of the cache on a store that is larger still.
const maxSweptMemoryBytes = 1 << 30

// A Benchmark is the settings that a sweep holds fixed.
type Benchmark struct {
	Dir         string         // the user's store; if empty, Recipe makes one
	Keyring     *tamis.Keyring // that opens it
	Recipe      Recipe
	Lookups     int // in each pass; 0: as Survey chooses
	AbsentShare float64
	MemoryBytes int64 // 0: the store's TightMemory
	Cold        bool  // as in Pass
	Progress    Progress
}

// A Point is one pass over one store.
type Point struct {
	Keys        int64   `json:"keys"`
	Runs        int     `json:"runs"`
	DiskBytes   int64   `json:"disk_bytes"`
	Filters     string  `json:"filter_policy"`
	BitsPerKey  float64 `json:"bits_per_key"` // as built
	FilterBytes int64   `json:"filter_bytes"`
	// ExpectedRate is the mean of the runs' false-positive rates, by formula.
	ExpectedRate float64 `json:"expected_rate"`
	MemoryBytes  int64   `json:"memory_bytes"`
	AbsentShare  float64 `json:"absent_share"`
	Cold         bool    `json:"cold"`
	Reads
}

// Run measures the points of a sweep. It leaves no file behind.
func (b Benchmark) Run(ctx context.Context, sweep Sweep) ([]Point, error) {
	stores, passes, err := b.plan(sweep)
	if err != nil {
		return nil, err
	}
	if b.Cold {
		if err := pagecache.Check(cmp.Or(b.Dir, os.TempDir())); err != nil {
			return nil, fmt.Errorf("no cold reads: %w", err)
		}
	}
	if b.Dir != "" {
		if len(stores) > 1 {
			return nil, fmt.Errorf("the sweep of %s builds stores of its own, so it cannot run on %s", sweep, b.Dir)
		}
		return b.measure(ctx, b.Dir, Own, passes)
	}
	var points []Point
	for i, recipe := range stores {
		step := b
		if b.Progress != nil && len(stores) > 1 {
			step.Progress = func(stage string, done, total int64) {
				b.Progress(fmt.Sprintf("Store %d of %d: %s", i+1, len(stores), stage), done, total)
			}
		}
		measured, err := step.generateAndMeasure(ctx, recipe, passes)
		if err != nil {
			return nil, err
		}
		points = append(points, measured...)
	}
	return points, nil
}

// passList returns the passes for a store.
type passList func(*Store) []Pass

// plan returns the stores that a sweep needs, and what to do on each.
func (b Benchmark) plan(sweep Sweep) (stores []Recipe, passes passList, err error) {
	shares := func(shares ...float64) passList {
		return func(s *Store) (all []Pass) {
			for _, share := range shares {
				all = append(all, offAndOn(share, cmp.Or(b.MemoryBytes, s.TightMemory()))...)
			}
			return all
		}
	}
	asBuilt := func(s *Store) []Pass { return shares(b.AbsentShare)(s)[1:] }
	filtered := func(policy tamis.FilterPolicy, bitsPerKey float64) Recipe {
		r := b.Recipe
		r.Filter = tamis.FilterOptions{Policy: policy, BitsPerKey: bitsPerKey}
		return r
	}

	switch filter := b.Recipe.Filter; sweep {
	case SweepNone:
		return []Recipe{b.Recipe}, shares(1, 0), nil
	case SweepAbsent:
		return []Recipe{b.Recipe}, shares(0, 0.25, 0.5, 0.75, 1), nil
	case SweepCache:
		return []Recipe{b.Recipe}, b.risingMemory, nil
	case SweepPolicy:
		for _, policy := range []tamis.FilterPolicy{tamis.FilterOff, tamis.FilterUniform, tamis.FilterTuned, tamis.FilterRibbon} {
			stores = append(stores, filtered(policy, filter.BitsPerKey))
		}
		return append(stores, filtered(tamis.FilterRibbon, ribbonBitsLike(filter.BitsPerKey))), asBuilt, nil
	case SweepBits:
		stores = append(stores, filtered(tamis.FilterOff, 0))
		for bitsPerKey := 2.0; bitsPerKey <= 20; bitsPerKey += 2 {
			stores = append(stores, filtered(filter.Policy, bitsPerKey))
		}
		return stores, asBuilt, nil
	case SweepSize:
		for _, divisor := range []int64{100, 30, 10, 3, 1} {
			stores = append(stores, b.Recipe.resized(max(b.Recipe.Keys/divisor, 1)))
		}
		return stores, shares(b.AbsentShare), nil
	}
	return nil, nil, fmt.Errorf("there is no sweep of %q: choose bits, policy, absent, size or cache", sweep)
}

// ribbonBitsLike returns the bits a key at which a Ribbon filter has the rate of a Bloom filter with these.
func ribbonBitsLike(bloomBits float64) float64 {
	const keys, usualBits = 1 << 20, 10
	bloom := lines.For(keys, cmp.Or(bloomBits, usualBits))
	rate := bloom.ExpectedRate(keys)
	count := 1 + sort.Search(int(bloom.Count)-1, func(i int) bool { return ribbon.ExpectedRate(uint64(i+1), keys) <= rate })
	return float64(count) * lines.Bits / keys
}

func offAndOn(absentShare float64, memoryBytes int64) []Pass {
	return []Pass{
		{AbsentShare: absentShare, MemoryBytes: memoryBytes, NoFilters: true},
		{AbsentShare: absentShare, MemoryBytes: memoryBytes},
	}
}

// risingMemory goes from the least memory to enough for the whole store.
func (b Benchmark) risingMemory(s *Store) (passes []Pass) {
	for memory := int64(MinMemoryBytes); ; memory *= 4 {
		passes = append(passes, offAndOn(b.AbsentShare, memory)...)
		if memory >= min(2*s.DataBytes, maxSweptMemoryBytes) {
			return passes
		}
	}
}

func (b Benchmark) generateAndMeasure(ctx context.Context, recipe Recipe, passes passList) (_ []Point, err error) {
	dir, err := os.MkdirTemp("", "tamis-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := recipe.Generate(ctx, dir, b.Progress); err != nil {
		return nil, err
	}
	if b.Cold {
		if err := syncFiles(dir); err != nil {
			return nil, err
		}
	}
	names := map[tamis.FilterPolicy]string{tamis.FilterOff: Off, tamis.FilterUniform: Uniform, tamis.FilterTuned: Tuned, tamis.FilterRibbon: Ribbon}
	points, err := b.measure(ctx, dir, names[recipe.Filter.Policy], passes)
	if err != nil {
		return nil, err
	}
	return points, Verify(points, recipe.Keys)
}

// Verify checks the points of a store that was given that many keys, and that nobody changed.
func Verify(points []Point, keys int64) error {
	for _, p := range points {
		if p.Keys != keys || p.Changed > 0 {
			return fmt.Errorf("the store has %d of its %d keys, and gave %d wrong answers", p.Keys, keys, p.Changed)
		}
	}
	return nil
}

func (b Benchmark) measure(ctx context.Context, dir, filters string, passes passList) (points []Point, err error) {
	s, err := Survey(ctx, dir, b.Keyring, b.Lookups, b.Progress)
	if err != nil {
		return nil, err
	}
	for _, pass := range passes(s) {
		pass.Cold = b.Cold
		reads, err := s.Measure(ctx, pass, b.Progress)
		if err != nil {
			return nil, err
		}
		p := Point{
			Keys: s.Keys, Runs: s.Runs(), DiskBytes: s.Stats.DiskBytes, Filters: Off,
			MemoryBytes: pass.MemoryBytes, AbsentShare: pass.AbsentShare, Cold: pass.Cold, Reads: *reads,
		}
		if f := s.Stats.Filter; !pass.NoFilters {
			p.Filters, p.BitsPerKey, p.FilterBytes, p.ExpectedRate = filters, f.BitsPerKey, f.Bytes, f.ExpectedRate
		}
		points = append(points, p)
	}
	return points, nil
}
