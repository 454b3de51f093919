// Package measure has the commands demo and bench, which measure what filters save.
package measure

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/readamp"
)

const (
	maxBenchKeys    = 1_000_000_000
	maxBenchLookups = 10_000_000
	coldLookups     = 20_000
)

// BenchReport is what bench prints as JSON.
type BenchReport struct {
	Sweep  readamp.Sweep   `json:"sweep,omitempty"`
	Points []readamp.Point `json:"points"`
}

// benchFlags is the flags that need translating before they are part of a readamp.Benchmark.
type benchFlags struct {
	readamp.Benchmark
	sweep         readamp.Sweep
	policy        string
	keys, lookups cmdline.Quantity
	memory        cmdline.ByteSize
}

// NewBench returns the command bench.
func NewBench(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench [DIR]",
		Short: "Count the reads that a lookup costs, and that filters save",
		Long: `Count the reads that a lookup costs, and that filters save.

It looks up present keys, and absent ones that fall between them, with filters
and without. With no DIR it generates a store in a temporary folder. DIR itself
is scanned once and never changed. Reads are counted at the file system, and
checked against the store's own statistics.

--sweep varies one setting: bits (0 to 20 a key), policy (off, uniform, tuned,
then ribbon at the same memory and at the same rate), absent (the share of
absent keys), size (up to --keys) or cache (the memory). Only absent and cache
can run on DIR.

--cold needs Linux, and a store on a disk: DIR, or else $TMPDIR. It drops the
store's files from the page cache after each lookup, which slows down any
program that is using DIR.`,
		Example: `  kvctl bench
  kvctl bench --sweep policy --keys 1000000
  kvctl bench --cold --filter-policy ribbon
  kvctl bench store --sweep cache --json`,
		Args: cmdline.ArgsOfUse,
	}
	f := benchFlags{policy: readamp.Tuned, keys: 300_000}
	f.Recipe.Level0 = 3
	flags := cmd.Flags()
	cmdline.ChoiceFlag(cmd, &f.sweep, "sweep", "the setting to vary",
		readamp.SweepBits, readamp.SweepPolicy, readamp.SweepAbsent, readamp.SweepSize, readamp.SweepCache)
	flags.Var(&f.lookups, "lookups", "lookups in each pass, after as many to warm up (default: 200,000, or fewer for large values)")
	flags.Float64Var(&f.AbsentShare, "absent", 1, "the `SHARE` of absent keys in a sweep, from 0 to 1")
	flags.Var(&f.memory, "memory", "for filters, indexes and cache, as in 64MiB (default: about a tenth of the data)")
	flags.BoolVar(&f.Cold, "cold", false, "read from the disk, not the page cache; 20,000 lookups by default")
	flags.Var(&f.keys, "keys", "keys to generate, each with a value of 100 bytes")
	flags.Float64Var(&f.Recipe.Filter.BitsPerKey, "bits-per-key", store.DefaultBitsPerKey, "their filters get `N` bits a key")
	cmdline.ChoiceFlag(cmd, &f.policy, "filter-policy", "how those are shared out", readamp.Tuned, readamp.Uniform, readamp.Ribbon)
	flags.BoolVar(&f.Recipe.Ordered, "ordered", false, "generate the keys in key order, instead of at random")
	flags.Var(cmdline.UpTo(&f.Recipe.Level0, readamp.MaxLevel0), "level0", "leave `N` tables of random updates on top of the generated store")
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.resolve(cmd, args); err != nil {
			return cmdline.UsageError(cmd, "%w", err)
		}
		bars := stageBars{con: con}
		f.Progress, f.Keyring = bars.report, con.Keyring
		points, err := f.Run(cmd.Context(), f.sweep)
		bars.stop()
		if err != nil {
			return store.Advise(f.Dir, err)
		}
		warnOfChanges(con, points)
		report := BenchReport{f.sweep, points}
		if *asJSON {
			return con.PrintJSON(report)
		}
		printBench(con, report)
		return nil
	}
	return cmd
}

// resolve checks the flags, and completes the Benchmark from them.
func (f *benchFlags) resolve(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	if len(args) > 0 {
		if f.Dir = args[0]; f.Dir == "" {
			return errors.New("DIR is empty")
		}
		for _, name := range []string{"keys", "bits-per-key", "filter-policy", "ordered", "level0"} {
			if given(name) {
				return fmt.Errorf("--%s is for a generated store, so it cannot go with DIR", name)
			}
		}
	}
	varied := map[readamp.Sweep]string{
		readamp.SweepBits: "bits-per-key", readamp.SweepPolicy: "filter-policy",
		readamp.SweepAbsent: "absent", readamp.SweepCache: "memory",
	}[f.sweep]
	f.MemoryBytes, f.Lookups = int64(f.memory), int(f.lookups)
	if f.Cold {
		f.Lookups = cmp.Or(f.Lookups, coldLookups)
	}
	f.Recipe.Keys, f.Recipe.Filter.Policy = int64(f.keys), store.Policies[f.policy]
	switch r := &f.Recipe; {
	case given(varied):
		return fmt.Errorf("--sweep %s sets --%s itself", f.sweep, varied)
	case given("absent") && f.sweep == readamp.SweepNone:
		return errors.New("--absent needs --sweep; without it, absent and present keys are measured apart")
	case !(f.AbsentShare >= 0 && f.AbsentShare <= 1):
		return errors.New("--absent must be from 0 to 1")
	case f.lookups > maxBenchLookups:
		return fmt.Errorf("--lookups must be at most %s", render.Count(maxBenchLookups))
	case given("memory") && f.memory < readamp.MinMemoryBytes:
		return fmt.Errorf("--memory must be at least %s", render.Bytes(readamp.MinMemoryBytes))
	case r.Keys > maxBenchKeys:
		return fmt.Errorf("--keys must be at most %s", render.Count(maxBenchKeys))
	case !(r.Filter.BitsPerKey > 0 && r.Filter.BitsPerKey <= store.MaxBitsPerKey):
		return fmt.Errorf("--bits-per-key must be above 0 and at most %d", store.MaxBitsPerKey)
	}
	return nil
}

func warnOfChanges(con *console.Console, points []readamp.Point) {
	var changed int64
	for _, p := range points {
		changed += p.Changed
	}
	if changed > 0 {
		con.Warnf("%s met a key that was deleted or had expired since the scan", render.Counted(changed, "lookup"))
	}
}

// stageBars shows a progress bar for each stage in turn.
type stageBars struct {
	con *console.Console
	bar *console.Progress
}

func (s *stageBars) report(stage string, done, total int64) {
	if s.bar == nil || s.bar.Label != stage || done < s.bar.Done.Load() {
		s.stop()
		s.bar = s.con.StartProgress(stage, total, render.Count)
	}
	s.bar.Done.Store(done)
}

func (s *stageBars) stop() {
	if s.bar != nil {
		s.bar.Stop()
	}
}
