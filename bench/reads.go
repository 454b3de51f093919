package main

import (
	"errors"
	"fmt"
)

// warm fills the cache and verifies the store. Reads start compactions in some
// engines, which replace what was cached, so a second scan follows those.
func (t *trial) warm() error {
	for _, step := range []operation{t.verify, (*client).scanAll} {
		err := t.withClients(1, t.store.ways()[0], true, func(clients []*client) error { return step(clients[0]) })
		if err != nil {
			return fmt.Errorf("warming: %w", err)
		}
		if err := t.settle(); err != nil || t.scenario.cacheDivisor > 0 {
			return err
		}
	}
	return nil
}

// verify inspects all entries, and compares some byte for byte.
func (t *trial) verify(c *client) error {
	if err := c.scanAllSkimming(0); err != nil {
		return err
	}
	_, err := repeat([]*client{c}, t.Duration/2, func(c *client) error {
		return errors.Join(c.getExactly(c.rand.Below(c.keys)), c.getAbsent())
	})
	return err
}

// waysFor returns the engine's ways to look a key up, or just one for work that looks up none.
func (t *trial) waysFor(lookups bool) []string {
	if lookups {
		return t.store.ways()
	}
	return []string{""}
}

// eachWay gives work a settled store and its clients, for each of waysFor.
func (t *trial) eachWay(lookups bool, threads int, frozen bool, work func(way string, clients []*client) error) error {
	for _, way := range t.waysFor(lookups) {
		if !frozen {
			t.version++
		}
		if err := t.withClients(threads, way, frozen, func(clients []*client) error { return work(way, clients) }); err != nil {
			return err
		}
		if err := t.settle(); err != nil {
			return err
		}
	}
	return nil
}

// A readRow is a row that only reads.
type readRow struct {
	time      figure
	fileReads figure // if they are counted
	threads   int
	lookups   bool
	units     uint64 // keys or entries in one op
	op        operation
}

func (t *trial) reads() error {
	for _, row := range []readRow{
		{figAbsent, figAbsentReads, 1, true, 1, (*client).getAbsent},
		{figPresent, figPresentReads, 1, true, 1, (*client).getPresent},
		{figPresent2, "", 2, true, 1, (*client).getPresent},
		{figMany, "", 1, true, manyKeys, (*client).getManyPresent},
		{figScan, "", 1, false, t.keys, (*client).scanAll},
		{figSeek, "", 1, false, 1, (*client).seek50},
	} {
		// Resident memory means little before a store has been read.
		if !t.wants(row.time, row.fileReads) && (row.fileReads == "" || !t.wants(figResident, figPeakResident)) {
			continue
		}
		if err := t.readRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) readRow(row readRow) error {
	return t.eachWay(row.lookups, row.threads, true, func(way string, clients []*client) error {
		return t.read(row, way, clients)
	})
}

func (t *trial) read(row readRow, way string, clients []*client) error {
	if row.units < t.keys { // a full scan has been warmed for already
		if _, err := repeat(clients, t.Duration/4, row.op); err != nil {
			return err
		}
	}
	return t.timed([]figure{row.time, row.fileReads}, func() error {
		before, beforeErr := t.procCounter(row.fileReads, "io", "syscr")
		done, err := repeat(clients, t.Duration, row.op)
		after, afterErr := t.procCounter(row.fileReads, "io", "syscr")
		if err := errors.Join(beforeErr, err, afterErr); err != nil {
			return err
		}
		t.record(row.time, way, done.nanosecondsEach()/float64(row.units))
		t.record(row.fileReads, way, (after-before)/float64(done.operations))
		return nil
	})
}

func (t *trial) readTails() error {
	if err := t.tail(figAbsentTail, true, (*client).getAbsent); err != nil {
		return err
	}
	return t.tail(figPresentTail, true, (*client).getPresent)
}

func (t *trial) putTail() error { return t.tail(figPutTail, false, (*client).overwrite) }

// tail measures percentiles, in a pass apart from the mean's.
func (t *trial) tail(kind figure, reads bool, op operation) error {
	if !t.wants(tails(kind)...) {
		return nil
	}
	return t.eachWay(reads, 1, reads, func(way string, clients []*client) error {
		if _, err := repeat(clients, t.Duration/4, op); err != nil {
			return err
		}
		return t.timed(tails(kind), func() error {
			times, err := latencies(clients[0], t.Duration, op)
			if err != nil {
				return err
			}
			for _, p := range percentiles {
				t.record(kind.at(p), way, float64(times[int(p/100*float64(len(times)))]))
			}
			return nil
		})
	})
}
