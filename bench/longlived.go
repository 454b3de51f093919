package main

import "time"

const (
	churnWritesPerKey = 3
	sampledKeys       = 10_000
)

func (t *trial) hugeFill() error {
	if err := t.open(); err != nil {
		return err
	}
	if _, err := t.measureWrites(t.fillByBatches); err != nil {
		return err
	}
	return t.verifySample(func(i uint64) uint64 { return i })
}

func (t *trial) churn() error {
	// After a reopening every engine has flushed, so the tables hold all the data.
	if err := inOrder([]func() error{t.open, t.fillByBatches, t.settle, t.close, t.open, t.settle, t.close}); err != nil {
		return err
	}
	live, err := measureDirectory(t.Dir)
	if err != nil {
		return err
	}
	if err := t.open(); err != nil {
		return err
	}
	t.version++
	c := t.newClient()
	replay := c.rand
	peak, err := t.measureWrites(func() error {
		return t.putEach(t.timedWrites(), func(uint64) error { return c.overwrite() })
	})
	if err != nil {
		return err
	}
	t.record(figPeakTables, "", float64(peak.tableBytes)/float64(live.tableBytes))
	return t.verifySample(func(uint64) uint64 { return replay.Below(t.keys) })
}

// measureWrites runs write on the open store, times it as a fill, and records
// what it costs the disk. It leaves the store open again, and settled.
func (t *trial) measureWrites(write func() error) (peak directorySize, err error) {
	if t.wants(figManifest) {
		t.config.manifestBytes.Store(0)
	}
	before, err := t.bytesWritten()
	if err != nil {
		return peak, err
	}
	writeAndSettle := func() error {
		start := time.Now()
		if err := write(); err != nil {
			return err
		}
		return t.settleFill(start)
	}
	figures := []figure{figFill, figStall, figSlowestBatch, figWriteAmp, figPeakDirectory, figPeakTables, figManifest}
	peak, err = peakDuring(t.Dir, func() error {
		return t.timed(figures, func() error { return inOrder([]func() error{writeAndSettle, t.close, t.open, t.finishFill}) })
	})
	if err != nil {
		return peak, err
	}
	after, err := t.bytesWritten()
	if err != nil {
		return peak, err
	}
	written := after.since(before)
	t.record(figWriteAmp, "", written/t.dataBytes(t.timedWrites()))
	t.record(figPeakDirectory, "", float64(peak.bytes)/t.dataBytes(t.keys))
	if t.wants(figManifest) {
		t.record(figManifest, "", 100*float64(t.config.manifestBytes.Load())/written)
	}
	return peak, nil
}

// verifySample compares evenly spaced writes byte for byte, the last among them.
// keyOf is asked for the key number of every timed write, in order.
func (t *trial) verifySample(keyOf func(write uint64) uint64) error {
	writes := t.timedWrites()
	stride := max(writes/sampledKeys, 1)
	return t.withClients(1, t.store.ways()[0], true, func(clients []*client) error {
		for write := range writes {
			key := keyOf(write)
			if (writes-1-write)%stride != 0 {
				continue
			}
			if err := clients[0].getExactly(key); err != nil {
				return err
			}
		}
		return nil
	})
}

// warmFilters stands in for warm, whose scans of a huge store would take minutes.
func (t *trial) warmFilters() error {
	if !t.wants(figAbsentReads) && !t.wants(coldFigures...) {
		return nil
	}
	return t.warmWith((*client).getAbsent)
}

func (t *trial) warmWith(lookup operation) error {
	return t.eachWay(true, 1, true, func(_ string, clients []*client) error {
		_, err := repeat(clients, 6*t.Duration, lookup)
		return err
	})
}
