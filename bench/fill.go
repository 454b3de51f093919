package main

import (
	"time"

	"github.com/tamisdb/tamis/internal/workload"
)

const (
	batchEntries  = 1000
	maxBatchBytes = 16 << 20
)

// fill writes every key and waits until the store has settled.
func (t *trial) fill() error {
	t.findLastKey()
	if t.scenario.filling != byLoad {
		if err := t.open(); err != nil {
			return err
		}
	}
	if t.scenario.filling == byOverwriting {
		if err := t.fillByBatches(); err != nil {
			return err
		}
		if err := t.settle(); err != nil {
			return err
		}
		t.version++
	}
	return t.timed([]figure{figFill, figStall, figWriteAmp, figSpaceAmp, figPeakResident}, func() error {
		write := t.fillByPuts
		if t.scenario.filling == byLoad {
			write = t.fillByLoad
		} else if t.scenario.filling == byBatches || t.engine.fillBatch > 0 {
			write = t.fillByBatches
		}
		start := time.Now()
		if err := write(); err != nil {
			return err
		}
		return t.settleFill(start)
	})
}

// settleFill charges the fill for the time from start until the store has settled.
func (t *trial) settleFill(start time.Time) error {
	settled, err := t.store.settle()
	t.fillTime += settled.Sub(start)
	return err
}

// finishFill follows the reopening. Flushing the last memtable may have made a
// compaction due, and the reads gain from that, so the fill pays for it.
func (t *trial) finishFill() error {
	if err := t.settleFill(time.Now()); err != nil {
		return err
	}
	t.record(figFill, "", float64(t.fillTime)/float64(t.timedWrites()))
	return nil
}

func (t *trial) timedWrites() uint64 {
	if t.scenario.filling == byChurning {
		return churnWritesPerKey * t.keys
	}
	return t.keys
}

func (t *trial) findLastKey() {
	var key []byte
	for i := range t.keys {
		key = t.shape.AppendKey(key[:0], i)
		if digits := workload.DigitsOf(key); t.lastKey.Less(digits) {
			t.lastKey = digits
		}
	}
}

func (t *trial) fillByPuts() error { return t.putEach(t.keys, t.newClient().put) }

// putEach calls put with each number below n. It finds the slowest 1,000 consecutive
// writes, to the nearest 100, so that reading the clock costs next to nothing.
func (t *trial) putEach(n uint64, put func(i uint64) error) error {
	const stride, window = 100, 10
	var marks [window]time.Duration
	var slowest time.Duration
	start := time.Now()
	for done := uint64(1); done <= n; done++ {
		if err := put(done - 1); err != nil {
			return err
		}
		if done%stride == 0 || done == n {
			now, oldest := time.Since(start), &marks[(done-1)/stride%window]
			slowest, *oldest = max(slowest, now-*oldest), now
		}
	}
	t.record(figStall, "", milliseconds(slowest))
	return nil
}

func (t *trial) fillByBatches() error {
	entries := min(max(batchEntries, t.engine.fillBatch), max(maxBatchBytes/t.shape.ValueBytes, 1))
	b := &batch{keyBytes: t.shape.KeyBytes(), valueBytes: t.shape.ValueBytes}
	var slowest time.Duration
	for next := uint64(0); next < t.keys; {
		b.keys, b.values = b.keys[:0], b.values[:0]
		for end := min(next+uint64(entries), t.keys); next < end; next++ {
			b.keys = t.shape.AppendKey(b.keys, next)
			b.values = t.shape.AppendValue(b.values, b.keys[len(b.keys)-b.keyBytes:], t.version)
		}
		start := time.Now()
		if err := t.store.putBatch(b); err != nil {
			return err
		}
		slowest = max(slowest, time.Since(start))
	}
	t.record(figSlowestBatch, "", milliseconds(slowest))
	return nil
}

func (t *trial) fillByLoad() error {
	err := t.engine.load(t.config, func(put func(key, value []byte) error) error {
		c := t.newClient()
		for i := range t.keys {
			if err := put(c.entry(i)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.open()
}

// reopen closes and opens the store. Some engines flush their last memtable in
// Close and others in the next Open, so amplification and the time to open are
// taken on a second round, when all have.
func (t *trial) reopen() error {
	steps := []func() error{t.close, t.open, t.finishFill}
	if t.wants(figOpen, figWriteAmp, figSpaceAmp) {
		steps = append(steps, t.close, t.amplification, t.timedOpen, t.settle)
	}
	return inOrder(steps)
}

func (t *trial) timedOpen() error {
	return t.timed([]figure{figOpen}, func() error {
		start := time.Now()
		if err := t.open(); err != nil {
			return err
		}
		t.record(figOpen, "", milliseconds(time.Since(start)))
		return nil
	})
}

// amplification looks at a closed store, which holds no reserved space.
func (t *trial) amplification() error {
	written, err := t.bytesWritten()
	if err != nil {
		return err
	}
	t.record(figWriteAmp, "", written.since(writeCounters{})/t.dataBytes(t.keys))
	size, err := measureDirectory(t.Dir)
	if err != nil {
		return err
	}
	t.record(figSpaceAmp, "", float64(size.bytes)/t.dataBytes(t.keys))
	return nil
}

// dataBytes returns the uncompressed size of so many entries.
func (t *trial) dataBytes(entries uint64) float64 {
	return float64(entries) * float64(t.shape.KeyBytes()+t.shape.ValueBytes)
}
