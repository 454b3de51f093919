package jobs

import (
	"path/filepath"
	"slices"
	"time"
)

// Counters is what background work has done, and what it has cost writers.
type Counters struct {
	Flushes, Compactions Work
	// BlobBytes is the part of their bytes that went to blob files.
	BlobBytes int64

	MemtableSlowdowns, MemtableStops     Stall
	CompactionSlowdowns, CompactionStops Stall
}

// Work sums up flushes or compactions.
type Work struct {
	Count uint64
	Bytes int64
	Time  time.Duration
}

func (w *Work) add(bytes int64, took time.Duration) {
	*w = Work{w.Count + 1, w.Bytes + bytes, w.Time + took}
}

// Stall sums up the waits of writers for one cause.
type Stall struct {
	Count uint64
	Time  time.Duration
}

func (s *Stall) add(waited time.Duration) { *s = Stall{s.Count + 1, s.Time + waited} }

// Stats is the counters, and the state of the work.
type Stats struct {
	Counters
	PendingBytes int64
	// Damaged names the tables and blob files that compaction has set aside for good.
	Damaged []string
	// Blocked says that writes will fail until a compaction succeeds, or the store has resumed.
	Blocked bool
}

// Stats may be called at any time.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	policy, v := s.policy(), s.config.Catalog.Current().Version
	_, err := s.stop()
	stats := Stats{Counters: s.counters, PendingBytes: policy.PendingBytes(v), Blocked: err != nil}
	for _, a := range s.trouble.setAside {
		if a.damaged && holds(v, a.table) {
			stats.Damaged = append(stats.Damaged, filepath.Base(a.table.File.Name()))
		}
	}
	for id := range s.collector.damaged {
		if b, found := v.Blobs.Find(id); found {
			stats.Damaged = append(stats.Damaged, filepath.Base(b.File.Name()))
		}
	}
	slices.Sort(stats.Damaged)
	return stats
}
