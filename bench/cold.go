package main

import (
	"errors"
	"fmt"

	"github.com/tamisdb/tamis/internal/pagecache"
)

const (
	longScanShare = 20 // a long scan reads this part of the store
	coldSpells    = 5  // a row's time is cut into so many
)

// A diskTuned store has one more way to read, with options for a real disk.
type diskTuned interface{ diskWay() string }

var coldFigures = []figure{
	figColdAbsent, figColdAbsentReads, figColdPresent, figColdPresentReads, figColdMany, figColdSeek, figColdSeekBytes, figColdScan,
}

// A coldRow is a row that starts with none of the store's files in the page cache.
type coldRow struct {
	time    figure
	count   figure // of counter, if it is wanted
	counter string // in /proc/self/io
	lookups bool
	units   uint64 // keys or entries in one op
	op      operation
}

func (t *trial) coldReads() error {
	if !t.wants(coldFigures...) {
		return nil
	}
	if err := pagecache.Check(t.Dir); err != nil {
		return fmt.Errorf("the cold rows need another -dir: %w", err)
	}
	t.findLastKey()
	if err := t.warmWith((*client).getPresent); err != nil { // for indexes that are cached as they are read
		return err
	}
	longScan := max(t.keys/longScanShare, 1)
	for _, row := range []coldRow{
		{figColdAbsent, figColdAbsentReads, "syscr", true, 1, (*client).getAbsent},
		{figColdPresent, figColdPresentReads, "syscr", true, 1, (*client).getPresent},
		{figColdMany, "", "", true, manyKeys, (*client).getManyPresent},
		{figColdSeek, figColdSeekBytes, "read_bytes", false, 1, (*client).seek50},
		{figColdScan, "", "", false, longScan, func(c *client) error { return c.scanFirst(longScan) }},
	} {
		if !t.wants(row.time, row.count) {
			continue
		}
		for _, way := range t.coldWays(row) {
			err := t.withClients(1, way, true, func(clients []*client) error { return t.readCold(row, way, clients) })
			if err != nil {
				return fmt.Errorf("the row %s: %w", t.scenario.rowID(row.time), err)
			}
		}
	}
	return nil
}

// coldWays returns the engine's ways to do a row.
func (t *trial) coldWays(row coldRow) []string {
	ways := t.waysFor(row.lookups)
	if s, ok := t.store.(diskTuned); ok {
		ways = append(ways, s.diskWay())
	}
	return ways
}

// readCold drops the files again and again, or a fast engine would warm them for itself.
func (t *trial) readCold(row coldRow, way string, clients []*client) error {
	spells, duration := coldSpells, 2*t.Duration/coldSpells
	if row.time == figColdScan {
		spells, duration = 1, 0 // a second one would find its blocks in the engine's cache
	}
	return t.timed([]figure{row.time, row.count}, func() error {
		var all tally
		var counted float64
		for range spells {
			dropErr := pagecache.DropDir(t.Dir)
			before, beforeErr := t.procCounter(row.count, "io", row.counter)
			done, err := repeat(clients, duration, row.op)
			after, afterErr := t.procCounter(row.count, "io", row.counter)
			if err := errors.Join(dropErr, beforeErr, err, afterErr); err != nil {
				return err
			}
			all = tally{all.operations + done.operations, all.elapsed + done.elapsed}
			counted += after - before
		}
		t.record(row.time, way, all.nanosecondsEach()/float64(row.units))
		t.record(row.count, way, counted/float64(all.operations))
		return nil
	})
}
