package jobs

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

// The collector frees blob files, one pick.Collection at a time. It writes no key again: it only
// rewrites tables, as any job does, so it cannot bring back a value that was deleted meanwhile.
// It is under Scheduler.mu.
type collector struct {
	chosen pick.Collection
	due    bool
	basis  collectorBasis
	sweep  *request // of the collection under way, or nil
	yields bool     // the agenda goes before the next one

	// stuck has the files that a sweep could not free, with the live bytes that it left. Another is tried once those change.
	stuck   map[uint64]int64
	damaged map[uint64]bool
}

// A collectorBasis is what a choice depends on.
type collectorBasis struct {
	version *version.Version
	quiet   bool
	// cautious says that the last job has failed, perhaps for lack of space, so no more than one file is taken on.
	cautious bool
}

// passing returns the files whose values other jobs move as they pass.
func (c *collector) passing() *pick.Collection {
	if c.basis.cautious {
		return new(pick.Collection)
	}
	return &c.chosen
}

func (c *collector) mayMove(b version.HeldBlob) bool {
	left, stuck := c.stuck[b.ID]
	return !stuck || left != b.LiveBytes()
}

// retry forgets why files are stuck, unless that is damage.
func (c *collector) retry() {
	maps.DeleteFunc(c.stuck, func(id uint64, _ int64) bool { return !c.damaged[id] })
	c.basis = collectorBasis{}
}

// noteStuck returns whether any file of a collection that has been swept is still there.
func (c *collector) noteStuck(swept *pick.Collection, blobs *version.Blobs) (some bool) {
	gone := func(id uint64) bool { _, found := blobs.Find(id); return !found }
	maps.DeleteFunc(c.stuck, func(id uint64, _ int64) bool { return gone(id) })
	maps.DeleteFunc(c.damaged, func(id uint64, _ bool) bool { return gone(id) })
	for id := range swept.Files {
		if b, found := blobs.Find(id); found {
			c.stuck[id], some = b.LiveBytes(), true
		}
	}
	c.basis = collectorBasis{}
	return some
}

// reviewCollection ends a sweep that is over, and chooses anew if there is none and something has changed.
func (s *Scheduler) reviewCollection(p *pick.Picker) {
	c := &s.collector
	if c.sweep != nil && c.sweep.ended() {
		if c.sweep.err == nil {
			c.noteStuck(c.sweep.collection, p.Version().Blobs)
		}
		c.sweep, c.yields = nil, true
	}
	basis := collectorBasis{p.Version(), p.Quiet, s.trouble.delay > 0}
	if c.sweep != nil || basis == c.basis {
		return
	}
	maxFiles := math.MaxInt
	if basis.cautious {
		maxFiles = 1
	}
	c.basis = basis
	c.chosen, c.due = p.Collection(p.Version(), c.mayMove, maxFiles)
}

// startCollecting is startJob for the collector.
func (s *Scheduler) startCollecting(p *pick.Picker, _ int) (started *job, more bool) {
	c := &s.collector
	if c.sweep == nil && c.due && len(s.requests) == 0 {
		c.sweep = &request{ctx: s.life, collection: new(c.chosen)}
	}
	if c.sweep == nil {
		return nil, false
	}
	started, more = s.startFor(c.sweep, p)
	return started, more || c.sweep.ended()
}

// noteMoved follows a step that has landed. It is called under mu.
func (s *Scheduler) noteMoved(j *job, output *Output) {
	if j.request != nil {
		j.request.movedBytes += output.blobBytes()
	}
	for id, err := range output.Unread {
		j.leftValues = true
		s.noteUnreadValue(id, err)
	}
}

// collectAll frees the blob files that may hold a value of a key in r, if they also hold a dead one, or
// were written with other options. It goes on past one that it cannot free, and then returns why.
func (s *Scheduler) collectAll(ctx context.Context, r entry.Range) (unfreed error) {
	var wanted []uint64
	for _, b := range s.config.Catalog.Current().Blobs.All {
		if r.Touches(b.Smallest, b.Largest) && (b.MayHoldDead() || s.config.Values.Outdates(&b.Blob.Blob)) {
			wanted = append(wanted, b.ID)
		}
	}
	for {
		v := s.config.Catalog.Current().Version
		var left []version.HeldBlob
		for _, id := range wanted {
			if b, found := v.Blobs.Find(id); found {
				left = append(left, b)
			}
		}
		if len(left) == 0 {
			return unfreed
		}
		batch := pick.Deadest(v, left, math.MaxInt)
		wanted = slices.DeleteFunc(wanted, func(id uint64) bool { return batch.Files[id] })
		if err := s.carryOut(&request{ctx: ctx, collection: &batch}); err != nil {
			return err
		}
		s.mu.Update(func() {
			if s.collector.noteStuck(&batch, s.config.Catalog.Current().Blobs) {
				unfreed = s.trouble.last
			}
		})
	}
}
