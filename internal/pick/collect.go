package pick

import (
	"cmp"
	"slices"

	"github.com/tamisdb/tamis/internal/version"
)

// A collection frees blob files: it rewrites the tables that refer to them, and moves the live
// values to new files on the way. Its score is that of any job, the dead bytes at their price over
// the bytes written. But a blob file only gets deader, and the deader it is, the less there is to
// move. So the price holds only once the store's waste nears its bound, and the deadest files go first.
const (
	// quietWaste is that bound in a quiet store, as MaxWaste is in a busy one.
	quietWaste = 0.25
	// bargainPrice is for a dead byte in a quiet store that is within the bound.
	bargainPrice = 1.0 / 3

	// A merge gathers the values of files under this part of a flush, once it refers to many more of those than it has tables.
	smallFileShare = 64
	manySmallFiles = 32
)

// A Collection is blob files whose live values are to move.
type Collection struct {
	Files                map[uint64]bool
	LiveBytes, DeadBytes int64
	// TableBytes is at most what the tables take that refer to them.
	TableBytes int64
}

// RefersTo reports whether a table has a value in one of the files.
func (c *Collection) RefersTo(t *version.Table) bool {
	for _, use := range t.Values.Uses {
		if c.Files[use.File] {
			return true
		}
	}
	return false
}

// Collection returns the blob files that are best to free now, of those that may be, and at most that many. Any
// merge should move their values. Due says that rewriting tables for the sake of all such files pays too.
func (p *Policy) Collection(v *version.Version, may func(version.HeldBlob) bool, maxFiles int) (c Collection, due bool) {
	price, maxWaste := p.deadPrice(), MaxWaste
	if p.Quiet {
		maxWaste = quietWaste
	}
	pays := func(deadBytes, writtenBytes int64) bool {
		return deadBytes > 0 && price*float64(deadBytes) >= float64(writtenBytes)
	}
	blobs := v.Blobs
	switch {
	case blobs.DeadBytes <= v.Totals.DeadValueBytes:
		return c, false // merges go first, or most of what would be moved is dead too
	case roomForWaste(v, maxWaste) <= leastMovedBytes(v, v.Totals.ReferringBytes):
	case p.Quiet:
		price = bargainPrice
	default:
		return c, false
	}
	var ripe []version.HeldBlob
	var all Collection
	for _, b := range blobs.All {
		if pays(b.DeadBytes(), b.LiveBytes()) && may(b) {
			ripe = append(ripe, b)
			all.count(v, b)
		}
	}
	return Deadest(v, ripe, maxFiles), pays(all.DeadBytes, all.LiveBytes+all.TableBytes)
}

func (c *Collection) count(v *version.Version, b version.HeldBlob) {
	c.LiveBytes += b.LiveBytes()
	c.DeadBytes += b.DeadBytes()
	c.TableBytes = min(c.TableBytes+b.TableBytes, v.Totals.ReferringBytes)
}

// Deadest returns as many of some blob files as one collection takes. It sorts them.
func Deadest(v *version.Version, files []version.HeldBlob, maxFiles int) Collection {
	liveShare := func(b version.HeldBlob) float64 { return float64(b.LiveBytes()) / float64(b.RecordBytes()) }
	slices.SortStableFunc(files, func(a, b version.HeldBlob) int { return cmp.Compare(liveShare(a), liveShare(b)) })
	c := Collection{Files: map[uint64]bool{}}
	for _, b := range files[:min(len(files), maxFiles)] {
		if len(c.Files) > 0 && c.LiveBytes+b.LiveBytes() > maxMovedBytes(v, c.TableBytes) {
			break
		}
		c.Files[b.ID] = true
		c.count(v, b)
	}
	return c
}

// roomForWaste returns how much more may be dead, or be held twice, before that is a share of the live data.
func roomForWaste(v *version.Version, share float64) int64 {
	dead := v.Blobs.DeadBytes + v.Totals.DeadValueBytes + v.Totals.DeadBytes
	return int64(share*float64(v.Blobs.Bytes+v.Totals.Bytes-dead)) - dead
}

// leastMovedBytes is what a collection that rewrites so many bytes of tables may always move.
func leastMovedBytes(v *version.Version, tableBytes int64) int64 {
	return min(v.Blobs.LiveBytes/16+tableBytes/3, v.Blobs.LiveBytes)
}

// maxMovedBytes bounds such a collection, since its values are there twice until it ends. To
// make the rewrite cheap beside the values, it may take what room is left for waste.
func maxMovedBytes(v *version.Version, tableBytes int64) int64 {
	return max(leastMovedBytes(v, tableBytes), min(4*tableBytes, roomForWaste(v, MaxWaste)))
}

// InPlace returns a job that rewrites the table at a position in a level from 1 on, with
// the wanted ones after it, and leaves them in that level. It returns nil if another job is in the way.
func (p *Picker) InPlace(level, position int, wanted func(*version.Table) bool) *Plan {
	run := p.version.Level(level)
	m := &merge{top: level, target: level, span: run.At(position).Span(), score: 1}
	for t := range run.Tables(position, run.Len()) {
		span, size := m.span.Join(t.Span()), m.upper.Plus(t.Size())
		if !wanted(t) || p.IsSetAside(t) || p.isClaimed(level, span) || len(m.seeds) > 0 && size.Bytes > p.jobBytes(level, level) {
			break
		}
		m.seeds, m.span, m.upper = append(m.seeds, t), span, size
	}
	if len(m.seeds) == 0 {
		return nil
	}
	return p.plan(m, false)
}

// AddMoves has a plan move the values of a collection's files, and of small files that may be gathered.
func (p *Picker) AddMoves(plan *Plan, c *Collection, may func(version.HeldBlob) bool) {
	size := plan.Size()
	if plan.Move || size.ValueBytes == 0 {
		return
	}
	used := map[uint64]int64{}
	for _, t := range slices.Concat(plan.Inputs[:]...) {
		for _, use := range t.Values.Uses {
			used[use.File] += use.Bytes
		}
	}
	var moved, small []uint64
	for id := range used {
		switch b, _ := p.version.Blobs.Find(id); {
		case c.Files[id]:
			moved = append(moved, id)
		case b.Bytes < p.TableBytes/smallFileShare && may(b):
			small = append(small, id)
		}
	}
	if len(small) > manySmallFiles+2*size.Tables {
		moved = append(moved, small...)
	}
	plan.Moves = map[uint64]bool{}
	for _, id := range moved {
		plan.Moves[id] = true
		plan.MovedBytes += used[id]
	}
}

// BlobBytesIn returns the size of a blob file in a store with that many bytes of them.
// It grows as a table's does, from a size that nearly any flush stays under.
func (p *Policy) BlobBytesIn(blobBytes int64) int64 {
	return max(p.TableBytesIn(blobBytes), 2*p.TableBytes)
}
