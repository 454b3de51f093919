package engine

import (
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/sstable"
)

// readCounters is striped, so that readers on different cores share no cache line.
type readCounters [cpu.Stripes]stripe

type stripe struct {
	gets, blockReads, cacheHits, prefixSkips atomic.Uint64
	filters                                  [manifest.NumLevels]struct{ skips, falsePositives, truePositives atomic.Uint64 }
	endedInOldest                            atomic.Bool // the last lookup found its key in the oldest table that it might
	_                                        [52]byte
}

func (c *readCounters) stripe(trace *Trace) *stripe {
	if trace != nil {
		return &trace.scratch
	}
	return &c[cpu.Stripe()]
}

func (s *stripe) predict(endedInOldest bool) {
	if s.endedInOldest.Load() != endedInOldest {
		s.endedInOldest.Store(endedInOldest)
	}
}

func (s *stripe) countGet(lookup *sstable.Lookup) {
	s.gets.Add(1)
	if lookup.Reads > 0 {
		s.blockReads.Add(uint64(lookup.Reads))
	}
	if lookup.Hits > 0 {
		s.cacheHits.Add(uint64(lookup.Hits))
	}
}

func (s *stripe) countGets(seekers []seeker) {
	var reads, hits uint64
	for i := range seekers {
		reads += uint64(seekers[i].Lookup.Reads)
		hits += uint64(seekers[i].Lookup.Hits)
	}
	s.gets.Add(uint64(len(seekers)))
	s.blockReads.Add(reads)
	s.cacheHits.Add(hits)
}

func (s *stripe) countFilter(level int, outcome Outcome) {
	f := &s.filters[level]
	switch outcome {
	case FilterSaidNo:
		f.skips.Add(1)
	case FalsePositive:
		f.falsePositives.Add(1)
	default:
		f.truePositives.Add(1)
	}
}
