// Command codecs measures Snappy and Zstd on real records, in Tamis and in Pebble, turn about.
// The records are made from the source of the installed Go. The cold rows need Linux.
//
//	go run ./codecs
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/pagecache"
)

const (
	// With smallCacheBytes, nearly every get reads and decodes. With largeCacheBytes none does.
	smallCacheBytes = 4 << 20
	largeCacheBytes = 512 << 20
	coldSpells      = 5
)

type config struct {
	dir          string
	sourceBytes  int
	rounds, gets int
}

func main() {
	var c config
	flag.StringVar(&c.dir, "dir", os.TempDir(), "directory on the disk to measure")
	flag.IntVar(&c.sourceBytes, "bytes", 50<<20, "how much source to read")
	flag.IntVar(&c.rounds, "rounds", 3, "timings behind each median")
	flag.IntVar(&c.gets, "gets", 20_000, "lookups in one timing; a cold one has a twentieth")
	flag.Parse()
	if err := run(os.Stdout, c); err != nil {
		fmt.Fprintln(os.Stderr, "codecs:", err)
		os.Exit(2)
	}
}

func run(w io.Writer, c config) error {
	if c.sourceBytes < 1 || c.rounds < 1 || c.gets < 1 {
		return errors.New("-bytes, -rounds and -gets must be above 0")
	}
	files, err := readSource(c.sourceBytes)
	if err != nil {
		return err
	}
	fmt.Fprint(w, "| Records | Store | MiB | Cached get, ns | From the page cache, ns | From the disk, ns |\n| --- | --- | ---: | ---: | ---: | ---: |\n")
	for _, set := range recordSets {
		if err := compare(w, c, set.name, set.make(files)); err != nil {
			return fmt.Errorf("%s: %w", set.name, err)
		}
	}
	return nil
}

func compare(w io.Writer, c config, name string, records []record) (err error) {
	top, err := os.MkdirTemp(c.dir, "codecs-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(top)) }()
	trials := make([]trial, len(subjects))
	for i, s := range subjects {
		trials[i] = trial{subject: s, dir: filepath.Join(top, fmt.Sprint(i)), records: records}
		if err := s.fill(trials[i].dir, records); err != nil {
			return err
		}
	}
	for round := range c.rounds {
		for turn := range trials {
			if err := trials[(round+turn)%len(trials)].timeGets(c.gets, pagecache.Check(top) == nil); err != nil {
				return err
			}
		}
	}
	for _, t := range trials {
		size, err := dataBytes(t.dir)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "| %s | %s | %.2f | %s | %s | %s |\n", name, t.name, float64(size)/(1<<20), median(t.cached), median(t.warm), median(t.cold))
	}
	return nil
}

// A trial is one store of some records, and the times of its gets.
type trial struct {
	subject
	dir                string
	records            []record
	cached, warm, cold []time.Duration
}

func (t *trial) timeGets(gets int, onDisk bool) error {
	err := t.read(t.dir, largeCacheBytes, func(get getter) error {
		_, fillErr := t.lookUp(get, gets, 1)
		took, err := t.lookUp(get, gets, 1)
		t.cached = append(t.cached, took)
		return errors.Join(fillErr, err)
	})
	if err != nil {
		return err
	}
	return t.read(t.dir, smallCacheBytes, func(get getter) error {
		_, fillErr := t.lookUp(get, gets, 2)
		took, err := t.lookUp(get, gets, 3)
		t.warm = append(t.warm, took)
		if err := errors.Join(fillErr, err); err != nil || !onDisk {
			return err
		}
		return t.timeColdGets(get, max(gets/20/coldSpells, 1))
	})
}

// timeColdGets drops the files again and again, since they are small and soon warm.
func (t *trial) timeColdGets(get getter, gets int) error {
	var total time.Duration
	for spell := range uint64(coldSpells) {
		if err := pagecache.DropDir(t.dir); err != nil {
			return err
		}
		took, err := t.lookUp(get, gets, 4+spell)
		if err != nil {
			return err
		}
		total += took
	}
	t.cold = append(t.cold, total/coldSpells)
	return nil
}

// lookUp returns the time of one get, of those that a seed picks. It checks each value.
func (t *trial) lookUp(get getter, gets int, seed uint64) (time.Duration, error) {
	random, start := rand.New(rand.NewPCG(seed, 0)), time.Now()
	var value []byte
	for range gets {
		r := &t.records[random.IntN(len(t.records))]
		var err error
		value, err = get(value[:0], r.key)
		if err != nil || !bytes.Equal(value, r.value) {
			return 0, errors.Join(fmt.Errorf("%s has a wrong value for %q", t.name, r.key), err)
		}
	}
	return time.Since(start) / time.Duration(gets), nil
}

func median(times []time.Duration) string {
	if len(times) == 0 {
		return "-"
	}
	slices.Sort(times)
	return fmt.Sprint(times[len(times)/2].Nanoseconds())
}

// dataBytes sums up a store's tables and blob files.
func dataBytes(dir string) (total int64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); extension == ".sst" || extension == ".blob" {
			info, err := entry.Info()
			if err != nil {
				return 0, err
			}
			total += info.Size()
		}
	}
	return total, err
}
