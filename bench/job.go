package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/bench/internal/results"
	"github.com/tamisdb/tamis/internal/workload"
)

// jobVariable holds a job, as JSON, in the environment of a child process.
const jobVariable = "TAMIS_BENCH_JOB"

// settings are the same for all jobs.
type settings struct {
	Dir                   string
	Keys                  uint64
	CacheMiB, MemtableMiB int64
	Duration              time.Duration
	CPUProfile            string
}

func (s settings) storeConfig() storeConfig {
	return storeConfig{dir: s.Dir, cacheBytes: s.CacheMiB << 20, memtableBytes: s.MemtableMiB << 20}
}

// A job is one engine's turn at one scenario.
type job struct {
	settings
	Engine, Scenario string
	Figures          []figure
}

func serveJob(encoded string, output io.Writer) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	e, err := engineNamed(j.Engine)
	if err != nil {
		return err
	}
	samples, err := j.run(e, os.Stderr)
	if err != nil {
		return err
	}
	return json.NewEncoder(output).Encode(samples)
}

// A trial is a job in progress.
type trial struct {
	job
	engine   engine
	scenario scenario
	config   storeConfig
	progress io.Writer

	store   store           // nil while it is closed
	shape   *workload.Shape // of the entries
	keys    uint64          // the fill writes the key numbers below this
	lastKey workload.Digits // the greatest of those keys
	version uint64          // of the values that are written now
	clients uint64          // made so far; each has its own seed
	samples []results.Sample

	fillTime time.Duration
}

func (j job) run(e engine, progress io.Writer) (_ []results.Sample, err error) {
	s, err := named("scenario", j.Scenario, scenarios(), func(s scenario) string { return s.name })
	if err != nil {
		return nil, err
	}
	t := &trial{job: j, engine: e, scenario: s, config: j.storeConfig(), progress: progress, shape: &s.shape, keys: s.keys(j.Keys)}
	t.config.synced, t.config.largeValues, t.config.encrypted = s.synced, s.largeValues, s.encrypted
	t.config.cacheBytes /= max(s.cacheDivisor, 1)
	if s.smallMemtables {
		t.config.memtableBytes = max(t.config.memtableBytes/s.cacheDivisor, 1<<20)
	}
	if t.wants(figManifest) {
		t.config.manifestBytes = new(atomic.Int64)
	}
	defer func() { err = errors.Join(err, t.close()) }()

	// The steps that write come after all those that need the store as it was filled.
	steps := []func() error{t.fill, t.reopen, t.warm, t.reads, t.readTails, t.memory, t.ycsb, t.putTail, t.busyReads}
	switch {
	case s.synced:
		steps = []func() error{t.fill, t.syncedPuts}
	case s.filling == byChurning:
		steps = []func() error{t.churn}
	case s.longLived:
		steps = []func() error{t.hugeFill, t.warmFilters, t.reads, t.coldReads}
	}
	if err := inOrder(steps); err != nil {
		return nil, err
	}
	return t.samples, nil
}

// inOrder runs the steps until one fails.
func inOrder(steps []func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) open() error {
	s, err := t.engine.open(t.config)
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	t.store = s
	return nil
}

func (t *trial) close() error {
	s := t.store
	if s == nil {
		return nil
	}
	t.store = nil
	return s.close()
}

func (t *trial) settle() error {
	_, err := t.store.settle()
	return err
}

func (t *trial) wants(figures ...figure) bool {
	return slices.ContainsFunc(figures, func(f figure) bool { return slices.Contains(t.Figures, f) })
}

// record keeps a figure, if it was asked for.
func (t *trial) record(f figure, way string, value float64) {
	if t.wants(f) {
		id := t.scenario.rowID(f)
		t.samples = append(t.samples, results.Sample{Row: id, Engine: t.Engine, Way: way, Value: value})
		fmt.Fprintf(t.progress, "  %-28s %12.3f %s %s\n", id, value, descriptions()[f].Unit, way)
	}
}

// timed runs the part of a row that counts: with no garbage left from the
// rows before, and under the profiler if this is the row to profile.
func (t *trial) timed(figures []figure, work func() error) (err error) {
	runtime.GC()
	if t.CPUProfile != "" && t.wants(figures...) {
		file, createErr := os.Create(t.CPUProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := work(); err != nil {
		return fmt.Errorf("%s: %w", t.scenario.rowID(figures[0]), err)
	}
	return nil
}
