package main

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/internal/workload"
)

// newKeys is so many keys that a writer never overwrites one.
const newKeys = math.MaxInt64

// A tally sums up entries, in any order: Badger does not keep that of a batch.
type tally struct{ entries, stamps uint64 }

func (t *tally) add(key []byte) {
	t.entries++
	t.stamps += workload.Stamp(key)
}

// A writer goes round a set of scattered keys.
type writer struct {
	store   store
	keys    uint64
	entries []entry
	written tally
}

func newWriter(s store, keys uint64, size commitSize) *writer {
	return &writer{store: s, keys: keys, entries: make([]entry, size)}
}

func (w *writer) commit() error {
	for i := range w.entries {
		n := w.written.entries
		w.entries[i].set(n%w.keys, n)
		w.written.add(w.entries[i].key)
	}
	return w.store.commit(w.entries)
}

// flatOut commits at least once, and until the time is over.
func (w *writer) flatOut(d time.Duration) error {
	var over atomic.Bool // cheaper than a look at the clock
	time.AfterFunc(d, func() { over.Store(true) })
	for {
		if err := w.commit(); err != nil {
			return err
		}
		if over.Load() {
			return nil
		}
	}
}

// paced makes so many commits, one in each interval at most, and returns when each of them returned.
func (w *writer) paced(commits int, interval time.Duration) ([]time.Time, error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	returned := make([]time.Time, commits)
	for i := range returned {
		<-ticker.C
		if err := w.commit(); err != nil {
			return nil, err
		}
		returned[i] = time.Now()
	}
	return returned, nil
}
