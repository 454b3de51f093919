package main

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/internal/workload"
)

// syncedPuts times new, scattered keys with ordinary values.
func (t *trial) syncedPuts() error {
	t.shape = &workload.Shape{ValueBytes: 100}
	for _, row := range []struct {
		figure  figure
		writers int
	}{{figSynced1, 1}, {figSynced32, 32}} {
		if !t.wants(row.figure) {
			continue
		}
		if s, ok := t.store.(interface{ expectWriters(int) }); ok {
			s.expectWriters(row.writers)
		}
		if err := t.mixed(row.figure, false, row.writers, (*client).insert); err != nil {
			return err
		}
	}
	return nil
}

// mixed times a row that writes. Work that the store leaves for later than the
// row's end is not counted; the fills count it.
func (t *trial) mixed(f figure, lookups bool, threads int, op operation) error {
	return t.eachWay(lookups, threads, false, func(way string, clients []*client) error {
		if _, err := repeat(clients, t.Duration/4, op); err != nil {
			return err
		}
		return t.timed([]figure{f}, func() error {
			done, err := repeat(clients, t.Duration, op)
			if err == nil {
				t.record(f, way, done.nanosecondsEach())
			}
			return err
		})
	})
}

// pacedPutTime gives a writer 20,000 puts a second, which the slowest engine can about keep up.
const pacedPutTime = 50 * time.Microsecond

// busyReads times a reader beside a thread that overwrites. Beside lookups that goes as fast as
// it can, and since a slow writer is an easy neighbor, its time is a row too. Beside scans it is paced.
func (t *trial) busyReads() error {
	for _, row := range []struct {
		reader, writer figure
		lookups        bool
		units          uint64 // keys or entries in one op
		putTime        time.Duration
		op             operation
	}{
		{figBusyAbsent, "", true, 1, 0, (*client).getAbsent},
		{figBusyPresent, figBusyPut, true, 1, 0, (*client).getPresent},
		{figBusyScan, figPacedPut, false, t.keys, pacedPutTime, (*client).scanAll},
	} {
		if !t.wants(row.reader, row.writer) {
			continue
		}
		err := t.eachWay(row.lookups, 2, false, func(way string, clients []*client) error {
			return t.timed([]figure{row.reader, row.writer}, func() error {
				stop := startWriter(clients[1], row.putTime)
				read, readErr := repeat(clients[:1], t.Duration, row.op)
				written, writeErr := stop()
				if err := errors.Join(readErr, writeErr); err != nil {
					return err
				}
				t.record(row.reader, way, read.nanosecondsEach()/float64(row.units))
				t.record(row.writer, way, written.nanosecondsEach())
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startWriter overwrites random keys, at least one, until stop is called. It takes at least putTime for each.
func startWriter(c *client, putTime time.Duration) (stop func() (tally, error)) {
	var (
		stopped atomic.Bool
		running sync.WaitGroup
		done    tally
		err     error
	)
	running.Go(func() {
		start, count := time.Now(), uint64(0)
		for ; err == nil && (count == 0 || !stopped.Load()); count++ {
			err = c.overwrite()
			if putTime > 0 {
				time.Sleep(time.Until(start.Add(time.Duration(count) * putTime)))
			}
		}
		done = tally{count, time.Since(start)}
	})
	return func() (tally, error) {
		stopped.Store(true)
		running.Wait()
		return done, err
	}
}
