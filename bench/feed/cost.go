package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"github.com/tamisdb/tamis"
)

// A cost is what one timing of a busy writer found.
type cost struct {
	putNanoseconds float64
	coresBusy      float64
	// What the archive gained, from the start of the warm-up to Follow's end.
	points, bases int
}

// A busyWriter overwrites the keys of a filled store.
type busyWriter struct {
	*writer
	db         *tamis.DB
	archiveDir string
	config     config
}

// A feature is something that may slow a writer.
type feature struct {
	title     string
	keptBytes int64
	measure   func(busyWriter) (cost, error)
}

func (f feature) String() string { return f.title }

// The first is what the others are compared with.
var features = []feature{
	{"Nothing", 0, busyWriter.alone},
	{"`KeepChangesBytes`", keptBytes, busyWriter.alone},
	{"A listener", 0, busyWriter.besideListener},
	{"`archive.Follow`", 0, busyWriter.besideArchive},
}

var busyDurabilities = []struct {
	title string
	level tamis.Durability
}{{"`Written`", tamis.Written}, {"`Buffered`", tamis.Buffered}}

func printCosts(w io.Writer, c config) error {
	fmt.Fprintf(w, "What a feature costs one writer that overwrites a filled store flat out, for %v after %v of warm-up.\n", c.busy, c.warmUp)
	fmt.Fprintf(w, "Cores busy is the process's processor time over the time that passed, of %d. ", runtime.GOMAXPROCS(0))
	fmt.Fprint(w, "Points and bases are what the archive gained.\n\n")
	fmt.Fprint(w, "| Keys | Writes | With | ns a put | Ratio | Cores busy | Points | Of them bases |\n")
	fmt.Fprint(w, "| ---: | --- | --- | ---: | ---: | ---: | ---: | ---: |\n")
	for _, keys := range []int{c.keys, c.fewKeys} {
		for _, d := range busyDurabilities {
			costs, err := turnAbout(c, features, func(f feature, dir string) (cost, error) {
				return measureCost(c, f, dir, uint64(keys), d.level)
			})
			if err != nil {
				return err
			}
			plain := medianCost(costs[0])
			for i, f := range features {
				m := medianCost(costs[i])
				fmt.Fprintf(w, "| %d | %s | %s | %.0f | %.2f | %.2f | %d | %d |\n",
					keys, d.title, f, m.putNanoseconds, m.putNanoseconds/plain.putNanoseconds, m.coresBusy, m.points, m.bases)
			}
		}
	}
	return nil
}

func medianCost(costs []cost) cost {
	return cost{
		putNanoseconds: medianOf(costs, func(c cost) float64 { return c.putNanoseconds }),
		coresBusy:      medianOf(costs, func(c cost) float64 { return c.coresBusy }),
		points:         medianOf(costs, func(c cost) int { return c.points }),
		bases:          medianOf(costs, func(c cost) int { return c.bases }),
	}
}

func measureCost(c config, f feature, dir string, keys uint64, level tamis.Durability) (_ cost, err error) {
	storeDir := filepath.Join(dir, "store")
	if err := fill(storeDir, keys); err != nil {
		return cost{}, err
	}
	st, err := openTamisWith(storeDir, &tamis.Options{Durability: level, KeepChangesBytes: f.keptBytes})
	if err != nil {
		return cost{}, err
	}
	defer func() { err = errors.Join(err, st.close()) }()
	return f.measure(busyWriter{newWriter(st, keys, 1), st.writer, filepath.Join(dir, "archive"), c})
}

func fill(dir string, keys uint64) error {
	return tamis.Load(context.Background(), dir, nil, func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
		var e entry
		for n := range keys {
			e.set(n, 0)
			if err := put(e.key, e.value); err != nil {
				return err
			}
		}
		return nil
	})
}

// alone times the writer. Without the warm-up, the archive would have nothing to do in the first second.
func (b busyWriter) alone() (cost, error) {
	if err := b.flatOut(b.config.warmUp); err != nil {
		return cost{}, err
	}
	putsBefore := b.written.entries
	cpuBefore, err := processorTime()
	if err != nil {
		return cost{}, err
	}
	start := time.Now()
	if err := b.flatOut(b.config.busy); err != nil {
		return cost{}, err
	}
	took := time.Since(start)
	cpuAfter, err := processorTime()
	if err != nil {
		return cost{}, err
	}
	return cost{
		putNanoseconds: float64(took) / float64(b.written.entries-putsBefore),
		coresBusy:      float64(cpuAfter-cpuBefore) / float64(took),
	}, nil
}

func (b busyWriter) besideListener() (cost, error) {
	var found cost
	_, err := whileListening(b.writer, nil, func() (err error) {
		found, err = b.alone()
		return err
	})
	return found, err
}
