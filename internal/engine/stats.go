package engine

import (
	"time"

	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/version"
)

// Stats is the raw figures from which the public ones are worked out.
type Stats struct {
	Gets, BlockReads, CacheHits, PrefixSkips uint64
	Levels                                   [version.NumLevels]LevelStats
	RangeDeletes                             int
	Blobs                                    *version.Blobs
	// HiddenValueBytes estimates how much of their live bytes no reader can see.
	HiddenValueBytes int64

	commit.Totals
	jobs.Stats
	ManifestBytes int64
	HistoryBytes  int64
	Encryption    Encryption
	LastError     error
	LastErrorTime time.Time

	MemtableBytes, ResidentBytes, CacheBytes int64

	Snapshots, Iterators int
	OldestReader         time.Duration
	PinnedMemtableBytes  int64
	ObsoleteBytes        int64
}

// LevelStats is one level's part of Stats.
type LevelStats struct {
	Runs                                 []*version.Totals
	Skips, FalsePositives, TruePositives uint64
}

// Stats visits no table, unless the store has keys. It may be called after Close too.
func (e *Engine) Stats() Stats {
	v := e.view.Load()
	s := Stats{
		Totals: e.Commits.Totals(), Stats: e.jobs.Stats(), MemtableBytes: v.memtableBytes(),
		ManifestBytes: e.catalog.ManifestBytes(), ObsoleteBytes: e.catalog.ObsoleteBytes(),
		Blobs: v.Blobs, HiddenValueBytes: min(v.Totals.DeadValueBytes, v.Blobs.LiveBytes),
	}
	s.Blocked = s.Blocked && !e.Config.ReadOnly
	s.CacheBytes, s.ResidentBytes = e.cache.Usage()
	for _, l := range v.layers {
		s.LiveLogBytes += l.replayedBytes
	}
	for _, l := range v.History.Logs {
		s.HistoryBytes += l.Bytes
	}
	for _, run := range v.runs {
		s.Levels[run.Level].Runs = append(s.Levels[run.Level].Runs, run.Totals())
	}
	for _, set := range v.deletes {
		s.RangeDeletes += set.Len()
	}
	s.Encryption = e.encryptionOf(v)
	e.reads.addTo(&s)
	e.addReaders(&s, v)

	e.health.mu.Lock()
	defer e.health.mu.Unlock()
	s.LastError, s.LastErrorTime = e.health.lastError, e.health.lastErrorTime
	return s
}

func (c *readCounters) addTo(s *Stats) {
	for i := range c {
		stripe := &c[i]
		s.Gets += stripe.gets.Load()
		s.BlockReads += stripe.blockReads.Load()
		s.CacheHits += stripe.cacheHits.Load()
		s.PrefixSkips += stripe.prefixSkips.Load()
		for level := range stripe.filters {
			f, l := &stripe.filters[level], &s.Levels[level]
			l.Skips += f.skips.Load()
			l.FalsePositives += f.falsePositives.Load()
			l.TruePositives += f.truePositives.Load()
		}
	}
}

func (e *Engine) addReaders(s *Stats, current *view) {
	s.PinnedMemtableBytes = e.pinnedMemtableBytes(current)
	e.pins.each(func(p *pin) {
		s.OldestReader = max(s.OldestReader, time.Since(time.Unix(0, p.Now)))
		if p.kind == filesPin {
			s.Iterators++
		} else {
			s.Snapshots++
		}
	})
}
