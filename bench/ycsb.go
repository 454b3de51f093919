package main

import "github.com/tamisdb/tamis/internal/workload"

// A ycsbMix is one of YCSB's core workloads, on whole values.
type ycsbMix struct {
	figure       figure
	title        string
	writePercent uint64
	read, write  func(*client, *workload.Zipfian) error
	scans        bool
}

// ycsbMixes run in this order on one store: first the one that changes
// nothing, and last those that add keys.
var ycsbMixes = []ycsbMix{
	{"ycsb-c", "YCSB C (only reads)", 0, readPopular, nil, false},
	{"ycsb-a", "YCSB A (half updates)", 50, readPopular, updatePopular, false},
	{"ycsb-b", "YCSB B (5% updates)", 5, readPopular, updatePopular, false},
	{"ycsb-f", "YCSB F (half read-modify-writes)", 50, readPopular, modifyPopular, false},
	{"ycsb-d", "YCSB D (5% inserts, reads of the latest)", 5, readLatest, insertNew, false},
	{"ycsb-e", "YCSB E (5% inserts, scans of up to 100)", 5, scanPopular, insertNew, true},
}

func (t *trial) ycsb() error {
	const threads = 2
	zipf := workload.NewZipfian(t.keys)
	for _, mix := range ycsbMixes {
		if !t.wants(mix.figure) {
			continue
		}
		op := func(c *client) error {
			if c.rand.Below(100) < mix.writePercent {
				return mix.write(c, zipf)
			}
			return mix.read(c, zipf)
		}
		var err error
		if mix.writePercent > 0 {
			err = t.mixed(mix.figure, !mix.scans, threads, op)
		} else {
			err = t.readRow(readRow{time: mix.figure, threads: threads, lookups: true, units: 1, op: op})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readPopular(c *client, zipf *workload.Zipfian) error { return c.get(zipf.Scrambled(&c.rand)) }

func updatePopular(c *client, zipf *workload.Zipfian) error { return c.put(zipf.Scrambled(&c.rand)) }

func insertNew(c *client, _ *workload.Zipfian) error { return c.insert() }

func modifyPopular(c *client, zipf *workload.Zipfian) error {
	i := zipf.Scrambled(&c.rand)
	if err := c.get(i); err != nil {
		return err
	}
	return c.put(i)
}

// readLatest counts back through the client's own inserts and then through the
// fill, so the threads need not agree on what has been acknowledged.
func readLatest(c *client, zipf *workload.Zipfian) error {
	age := zipf.Rank(&c.rand)
	if age < c.inserted {
		return c.get(c.nextInsert - 1 - age)
	}
	return c.get(c.keys - 1 - (age - c.inserted))
}

func scanPopular(c *client, zipf *workload.Zipfian) error {
	return c.seek(zipf.Scrambled(&c.rand), 1+c.rand.Below(100))
}
