package commit

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
)

// One generation of gaps may take a share of a layer's size, or the least.
const (
	gapShare      = 8
	leastGapBytes = 16 << 10
)

// Gaps returns the latest gaps. They are cut at every key that has been put, visible yet or not.
func (p *Pipeline) Gaps() *gaps.Set { return p.gaps.Load() }

// AddGap adds a range in which a reader at seq and now found only dead keys, unless the pipeline is
// busy. If there have been writes since, written is asked about parts of it, while no write is added.
func (p *Pipeline) AddGap(r entry.Range, seq uint64, now int64, written func(entry.Range) bool) {
	if !p.mu.TryLock() {
		return
	}
	defer p.mu.Unlock()
	if p.addingLong {
		return
	}
	known := p.Gaps()
	if p.active.Seq != seq {
		for part := range known.Outside(r) {
			if written(part) {
				return
			}
		}
	}
	p.gaps.Store(known.With(r, now))
}
