package rigs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tamisdb/tamis"
)

// The workload has up to this many concurrent writers. Each has a lane: the keys
// with its prefix, which nobody else writes.
const lanes = 3

func lanePrefix(lane int) string { return fmt.Sprintf("%c/", 'a'+lane) }

// contents is the live keys of one lane. It is never changed once it is shared.
type contents map[string]item

type item struct {
	value  string
	expiry int64 // in Unix nanoseconds, 0 for never, or byTTL
}

// counts has a number of commits for each lane.
type counts [lanes]int

func (c *counts) raise(to counts) {
	for lane := range c {
		c[lane] = max(c[lane], to[lane])
	}
}

// A version is what a lane holds if some commit is its last.
type version struct {
	contents contents
	acked    int    // how many of the lane's acknowledged commits it includes
	after    counts // what had been acknowledged when the commit began
}

// A history records all commits since an Open, and what was promised of them.
type history struct {
	mu       sync.Mutex
	versions [lanes][]version // also of the commits that failed, or have not returned
	current  [lanes]contents
	acked    counts
	written  counts // these must survive the death of the process
	synced   counts // and these a power cut
	last     checkpoint
	heard    counts // the versions that a listener has seen, which must survive a power cut too
	replica  *replica
}

// A checkpoint must hold these commits once it is done, and until then may be absent.
type checkpoint struct {
	dir   string
	holds counts
	done  bool
}

func newHistory(start [lanes]contents) *history {
	h := &history{current: start}
	for lane := range start {
		h.versions[lane] = []version{{contents: start[lane]}}
	}
	return h
}

// begin comes before a step. The result records the step's success.
func (h *history) begin(lane int, s step) (succeeded func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	covered := h.acked
	if len(s.ops) > 0 {
		h.versions[lane] = append(h.versions[lane], version{s.applyTo(h.current[lane]), covered[lane], covered})
	}
	if s.kind == checkpointStep {
		h.last = checkpoint{dir: s.dir, holds: covered}
	}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if len(s.ops) > 0 {
			v := &h.versions[lane][len(h.versions[lane])-1]
			v.acked++
			h.acked[lane], covered[lane], h.current[lane] = v.acked, v.acked, v.contents
		}
		if s.kind == checkpointStep && h.last.dir == s.dir {
			h.last.done = true
		}
		if s.durability != tamis.Buffered {
			h.written.raise(covered)
		}
		if s.durability == tamis.Synced {
			h.synced.raise(covered)
		}
	}
}

// A promise is what a history says at one moment.
type promise struct {
	history         *history
	begun           counts // of versions
	written, synced counts
	checkpoint      checkpoint
	heard           counts
	replica         *replica // nil if nobody has listened
	resumable       bool     // all history since the replica has been kept
}

// promise is called under mu, or when the writers have ended.
func (h *history) promise() promise {
	p := promise{history: h, written: h.written, synced: h.synced, checkpoint: h.last, heard: h.heard, replica: h.replica}
	for lane := range h.versions {
		p.begun[lane] = len(h.versions[lane])
	}
	return p
}

// keptBy returns an error unless found is the result of a prefix of the commits,
// each whole, that includes the written ones. The writers must have ended.
func (p promise) keptBy(found [lanes]contents) error {
	// Several versions may look alike. Each doubt goes in the store's favour.
	var oldest, newest [lanes]*version
	for lane := range found {
		versions := p.history.versions[lane][:p.begun[lane]]
		heard := false
		for i := range versions {
			if v := &versions[i]; maps.Equal(v.contents, found[lane]) {
				heard = i >= p.heard[lane]
				if newest[lane] = v; oldest[lane] == nil {
					oldest[lane] = v
				}
			}
		}
		if newest[lane] == nil {
			return fmt.Errorf("lane %d holds what no prefix of its commits gives; against the last: %s", lane, difference(versions[len(versions)-1].contents, found[lane]))
		}
		if !heard {
			return fmt.Errorf("lane %d lacks a commit that a listener has seen", lane)
		}
		if newest[lane].acked < p.written[lane] {
			return fmt.Errorf("lane %d holds %d commits, and %d were promised", lane, newest[lane].acked, p.written[lane])
		}
	}
	for lane := range found {
		for other, earlier := range oldest[lane].after {
			if newest[other].acked < earlier {
				return fmt.Errorf("not a prefix: lane %d holds a commit that began after commit %d of lane %d, which is lost", lane, earlier, other)
			}
		}
	}
	return nil
}

func difference(want, got contents) string {
	all := contents{}
	maps.Copy(all, want)
	maps.Copy(all, got)
	describe := func(c contents, key string) string {
		if it, ok := c[key]; ok {
			return fmt.Sprintf("%.12q (%d bytes, expiry %d)", it.value, len(it.value), it.expiry)
		}
		return "absent"
	}
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if want[key] != got[key] || describe(want, key) != describe(got, key) {
			fmt.Fprintf(&lines, "\n%s is %s, not %s", key, describe(got, key), describe(want, key))
		}
	}
	return lines.String()
}
