package main

import (
	"errors"
	"fmt"

	"github.com/tamisdb/tamis/internal/pagecache"
)

// A long scan reads this part of the store.
const longScanShare = 20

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
		err := t.eachWay(row.lookups, 1, true, func(way string, clients []*client) error { return t.readCold(row, way, clients) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) readCold(row coldRow, way string, clients []*client) error {
	if err := pagecache.DropDir(t.Dir); err != nil {
		return fmt.Errorf("the row %s: %w", t.scenario.rowID(row.time), err)
	}
	duration := 2 * t.Duration
	if row.time == figColdScan {
		duration = 0 // a second one would be warm
	}
	return t.timed([]figure{row.time, row.count}, func() error {
		before, beforeErr := t.procCounter(row.count, "io", row.counter)
		done, err := repeat(clients, duration, row.op)
		after, afterErr := t.procCounter(row.count, "io", row.counter)
		if err := errors.Join(beforeErr, err, afterErr); err != nil {
			return err
		}
		t.record(row.time, way, done.nanosecondsEach()/float64(row.units))
		t.record(row.count, way, (after-before)/float64(done.operations))
		return nil
	})
}
