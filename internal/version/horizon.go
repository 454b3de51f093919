package version

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// A Moment is a state of the store, as one reader sees it.
type Moment struct {
	Seq     uint64
	Now     int64 // for expiry, in Unix nanoseconds
	Deletes tombstone.Stack
}

// A Horizon is the readers that must go on seeing what they see. Those that
// come later see no more of the flushed writes than the present does.
type Horizon struct {
	// Snapshots ascends. Each one's Now is the earliest of its own, the later ones' and the present's.
	Snapshots []Moment
	Now       int64
	// OldestTransaction is the last write that every transaction sees, or entry.MaxSeq.
	// Later deletes must stay, even with nothing under them, for it to conflict with.
	OldestTransaction uint64
}

// NewHorizon takes the snapshots in any order. Those of transactions are among them.
func NewHorizon(snapshots []Moment, oldestTransaction uint64, now int64) Horizon {
	slices.SortFunc(snapshots, func(a, b Moment) int { return cmp.Compare(a.Seq, b.Seq) })
	earliest := now
	for i := range slices.Backward(snapshots) {
		earliest = min(earliest, snapshots[i].Now)
		snapshots[i].Now = earliest
	}
	return Horizon{snapshots, now, oldestTransaction}
}

// seeing returns the snapshots that were taken after a write.
func (h *Horizon) seeing(seq uint64) []Moment {
	return h.Snapshots[sort.Search(len(h.Snapshots), func(i int) bool { return h.Snapshots[i].Seq >= seq }):]
}

// FirstToSee returns the number of the oldest snapshot taken after a write, or entry.MaxSeq.
func (h *Horizon) FirstToSee(seq uint64) uint64 {
	if seeing := h.seeing(seq); len(seeing) > 0 {
		return seeing[0].Seq
	}
	return entry.MaxSeq
}

// Between reports whether a snapshot sees one write and not a later one.
func (h *Horizon) Between(older, newer uint64) bool { return h.FirstToSee(older) < newer }

// Expired reports whether a version has expired for all who can see it.
func (h *Horizon) Expired(v entry.Version) bool {
	if v.Expiry == 0 || v.Expiry > h.Now {
		return false
	}
	seeing := h.seeing(v.Seq)
	return len(seeing) == 0 || v.Expiry <= seeing[0].Now
}
