package jobs

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

const (
	// flushCostBytes is what the new files and the syncs of any flush are worth.
	flushCostBytes = 32 << 10
	// freeLogBytes of a log do not count as waste, or a heartbeat would flush a tiny store all the time.
	freeLogBytes = 16 << 10
	// A flush that comes early parts the writes so far from those that follow. That
	// costs this many times the recent ones, so under a steady load it is rare.
	patience = 512
	// earlySamples gives a share to within about 4 points.
	earlySamples = 128
)

// Unflushed is a memtable that still takes writes.
type Unflushed struct {
	// Cursors has its keys. Weighing them takes reads, so with nil only single range deletes count.
	Cursors func() []entry.Cursor
	Deletes tombstone.Set
	// Range deletes up to SeenSeq have been weighed before.
	SeenSeq  uint64
	LogBytes int64
	// HasDead says that some of its own entries are overwritten, deleted or expired.
	HasDead bool
	// Quiet is as in Load.
	Quiet bool
	// RecentBytes is what it has grown by since the last call.
	RecentBytes int64
}

// MergesOnceQuiet reports whether level 0 will be merged as soon as the store falls quiet. A flush
// before that is taken along for little, where one after it may have the same tables written again.
func (s *Scheduler) MergesOnceQuiet() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.load.Quiet || !s.trouble.retryAt.IsZero() {
		return false
	}
	p := s.picker()
	p.Quiet, p.Level0Tables = true, level0TablesForReads
	plan := p.Level0(false)
	return plan != nil && !plan.Move
}

// WorthFlushing reports whether a memtable should be flushed before it is full, for
// the space that this frees. It is the score of any job, and 1 is enough.
func (s *Scheduler) WorthFlushing(u *Unflushed) bool {
	policy := s.config.Policy
	policy.Quiet = u.Quiet
	state := s.config.Catalog.Hold()
	defer state.Release()
	isWorth := func(wasteBytes int64, r entry.Range) bool {
		size := state.SizeWithin(r)
		rewritten := max(size.Bytes+size.ValueBytes-wasteBytes, 0)
		return policy.SpaceScore(wasteBytes, rewritten+flushCostBytes+patience*u.RecentBytes) >= 1
	}

	// One large drop may lie far from all other writes.
	for f := range u.Deletes.NewerWithin(u.SeenSeq, entry.Range{}) {
		covered, err := state.BytesIn(f.Range)
		if err == nil && isWorth(covered, f.Range) {
			return true
		}
	}
	if u.Cursors == nil {
		return false
	}
	shadow := version.Shadow{Keys: u.Cursors(), Deletes: u.Deletes}
	if !shadow.FindBounds() {
		return false
	}
	waste := shadow.HiddenBytes(state.Runs, earlySamples) + shadow.HiddenValueBytes(state.Runs, earlySamples)
	if waste > 0 || u.HasDead {
		waste += max(u.LogBytes-freeLogBytes, 0)
	}
	// The merge that follows frees what is dead already, too. That counts only as far
	// as the memtable matches it, or dead data that cannot go would bring on flush after flush.
	within := state.SizeWithin(shadow.Bounds)
	waste += min(within.DeadBytes+within.DeadValueBytes+state.Blobs.DeadBytes, waste)
	return isWorth(waste, shadow.Bounds)
}
