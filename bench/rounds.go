package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tamisdb/tamis/bench/internal/results"
)

// measure runs the rounds. Within each, the engines take turns on each scenario.
func measure(ctx context.Context, o request, progress io.Writer) (*results.Run, error) {
	dir, err := os.MkdirTemp(o.dir, "tamis-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	o.Dir = filepath.Join(dir, "store")

	run, jobs, err := schedule(o)
	if err != nil {
		return nil, err
	}
	for round := 1; round <= o.rounds; round++ {
		for i, j := range jobs {
			fmt.Fprintf(progress, "round %d/%d, store %d/%d: %s\n", round, o.rounds, i+1, len(jobs), j.Engine)
			start := time.Now()
			samples, err := j.runInChild(ctx, progress)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", j.Engine, err)
			}
			fmt.Fprintf(progress, "  took %.1f s\n", time.Since(start).Seconds())
			for _, sample := range samples {
				sample.Round = round
				run.Samples = append(run.Samples, sample)
			}
			// Saving as we go keeps what a run that is cut short has measured.
			if o.save != "" {
				if err := run.Save(o.save); err != nil {
					return nil, err
				}
			}
		}
		slices.Reverse(jobs) // so that no engine always inherits the disk from the same one
	}
	return run, nil
}

// schedule returns a run without samples, and the jobs of one round.
func schedule(o request) (*results.Run, []job, error) {
	suites, err := chooseSuites(o)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := chooseEngines(o)
	if err != nil {
		return nil, nil, err
	}
	run := &results.Run{Method: method(o), Comparisons: comparisons}
	var jobs []job
	for _, s := range scenarios() {
		figures := s.choose(suites, o.rows)
		for _, f := range figures {
			row := s.row(f)
			row.Section = s.title
			if !s.synced {
				row.Section += ": " + humanize.Comma(int64(s.keys(o.Keys))) + " keys"
			}
			run.Rows = append(run.Rows, row)
		}
		for _, e := range chosen {
			if s.usualEngines != nil && o.engines == nil && !slices.Contains(s.usualEngines, e.Name) {
				continue
			}
			if share := s.share(e, figures); len(share) > 0 {
				jobs = append(jobs, job{o.settings, e.Name, s.name, share})
			}
		}
	}
	for _, e := range chosen {
		if slices.ContainsFunc(jobs, func(j job) bool { return j.Engine == e.Name }) {
			run.Engines = append(run.Engines, e.Engine)
		}
	}
	switch {
	case len(jobs) == 0:
		return nil, nil, errors.New("none of these engines runs any of these rows")
	case o.CPUProfile != "" && (len(jobs) > 1 || len(run.Rows) > 1):
		return nil, nil, errors.New("-cpuprofile needs one engine and one row: see -engines and -rows")
	}
	return run, jobs, nil
}

// chooseSuites also makes sure that each pattern of -rows matches.
func chooseSuites(o request) ([]string, error) {
	suites := o.suites
	if slices.Contains(suites, "all") || suites == nil && o.rows != nil {
		suites = suiteNames
	} else if suites == nil {
		suites = []string{"main"}
	}
	for _, suite := range suites {
		if _, err := named("suite", suite, suiteNames, func(name string) string { return name }); err != nil {
			return nil, err
		}
	}
	for _, pattern := range o.rows {
		if !slices.ContainsFunc(scenarios(), func(s scenario) bool { return s.choose(suites, []string{pattern}) != nil }) {
			return nil, fmt.Errorf("no row matches %q: see -list", pattern)
		}
	}
	return suites, nil
}

func chooseEngines(o request) ([]engine, error) {
	for _, name := range o.engines {
		if _, err := engineNamed(name); err != nil {
			return nil, err
		}
	}
	var chosen []engine
	for _, e := range engines() {
		if o.engines != nil && !slices.Contains(o.engines, e.Name) {
			continue
		}
		if e.findVersion != nil {
			var err error
			e.Version, err = e.findVersion(o.storeConfig())
			if err := errors.Join(err, os.RemoveAll(o.Dir)); err != nil {
				return nil, fmt.Errorf("%s: %w", e.Name, err)
			}
		}
		chosen = append(chosen, e)
	}
	return chosen, nil
}

func method(o request) string {
	return fmt.Sprintf("Measured on %s with %s on %s/%s, %d processors. Rounds: %d, of which the median is given. "+
		"Rows other than fills are timed for %v of wall clock, which leaves out the work that their writes cause later. "+
		"Each LSM engine has a %d MiB cache, %d MiB memtables, %d filter bits a key and Snappy. "+
		"Options that are not named are at their defaults.",
		time.Now().Format(time.DateOnly), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0),
		o.rounds, o.Duration, o.CacheMiB, o.MemtableMiB, filterBitsPerKey)
}

// runInChild gives the job a fresh heap and its own counters of I/O and memory.
func (j job) runInChild(ctx context.Context, progress io.Writer) ([]results.Sample, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self)
	child.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	child.Stderr = progress
	output, err := child.Output()
	if err := errors.Join(err, os.RemoveAll(j.Dir)); err != nil {
		return nil, err
	}
	var samples []results.Sample
	err = json.Unmarshal(output, &samples)
	return samples, err
}
