// Command counters measures Add beside a merge followed by a read, in Pebble and,
// with the tag rocksdb, in RocksDB, turn about.
//
//	go run ./counters
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

type config struct {
	dir          string
	keys, rounds int
	duration     time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.dir, "dir", os.TempDir(), "directory on the disk to measure")
	flag.IntVar(&c.keys, "keys", 1_000_000, "counters in the rows that have many")
	flag.IntVar(&c.rounds, "rounds", 3, "timings behind each median")
	flag.DurationVar(&c.duration, "duration", 500*time.Millisecond, "length of one timing")
	flag.Parse()
	if err := run(os.Stdout, c); err != nil {
		fmt.Fprintln(os.Stderr, "counters:", err)
		os.Exit(2)
	}
}

type load struct {
	title   string
	synced  bool
	writers int
}

var loads = []load{{"Unsynced, one writer", false, 1}, {"Unsynced, 32 writers", false, 32}, {"Synced, one writer", true, 1}, {"Synced, 32 writers", true, 32}}

func run(w io.Writer, c config) error {
	if c.keys < 1 || c.rounds < 1 || c.duration <= 0 {
		return errors.New("-keys, -rounds and -duration must be above 0")
	}
	header, rule := "| Counters | Work, in ns |", "| ---: | --- |"
	for _, s := range subjects {
		header, rule = header+" "+s.name+" |", rule+" ---: |"
	}
	fmt.Fprintf(w, "%s\n%s\n", header, rule)
	for _, keys := range []int{1, c.keys} {
		for _, l := range loads {
			if err := compare(w, c, keys, l); err != nil {
				return err
			}
		}
	}
	return nil
}

func compare(w io.Writer, c config, keys int, l load) error {
	times := make([][]time.Duration, len(subjects))
	for round := range c.rounds {
		for turn := range subjects {
			i := (round + turn) % len(subjects)
			took, err := measure(c, subjects[i], keys, l)
			if err != nil {
				return fmt.Errorf("%s: %w", subjects[i].name, err)
			}
			times[i] = append(times[i], took)
		}
	}
	fmt.Fprintf(w, "| %d | %s |", keys, l.title)
	for _, own := range times {
		slices.Sort(own)
		fmt.Fprintf(w, " %d |", own[len(own)/2].Nanoseconds())
	}
	fmt.Fprintln(w)
	return nil
}

func appendKey(dst []byte, n int) []byte { return fmt.Appendf(dst, "%08d", n) }

// measure returns the time of one addition in a new store, whose counters are in tables at the start.
func measure(c config, s subject, keys int, l load) (_ time.Duration, err error) {
	dir, err := os.MkdirTemp(c.dir, "counters-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	st, err := s.open(dir, l.synced)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, st.close()) }()
	if err := st.fill(keys); err != nil {
		return 0, err
	}

	counts, failures := make([]atomic.Int64, keys), make([]error, l.writers)
	var running sync.WaitGroup
	var stopped atomic.Bool
	start := time.Now()
	time.AfterFunc(c.duration, func() { stopped.Store(true) })
	for writer := range l.writers {
		running.Go(func() { failures[writer] = increment(st, counts, writer, &stopped) })
	}
	running.Wait()
	took, total := time.Since(start), int64(0)
	for i := range counts {
		total += counts[i].Load()
	}
	if last, err := st.add(appendKey(nil, 0)); err != nil || last != counts[0].Load()+1 {
		failures = append(failures, fmt.Errorf("the first count is %d after %d additions", last, counts[0].Load()+1), err)
	}
	return took / time.Duration(max(total, 1)), errors.Join(failures...)
}

func increment(st store, counts []atomic.Int64, writer int, stopped *atomic.Bool) error {
	random := rand.New(rand.NewPCG(uint64(writer), 0))
	var key []byte
	for !stopped.Load() {
		n := random.IntN(len(counts))
		key = appendKey(key[:0], n)
		before := counts[n].Load()
		sum, err := st.add(key)
		if err != nil || sum <= before {
			return errors.Join(fmt.Errorf("a count is %d after more than %d additions", sum, before), err)
		}
		counts[n].Add(1)
	}
	return nil
}
