package version

import (
	"bytes"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/sstable"
)

const (
	// deadSamples gives a share to within about 4 points.
	deadSamples = 128
	// fragmentBytes is what it is worth to be rid of a range delete that waits to be applied.
	fragmentBytes = 256
)

// Dead estimates what a merge into the last level would now drop of a table's own
// entries. It counts nothing that a reader keeps, or the same merge would come up for ever.
type Dead struct {
	Bytes int64
	// ValueBytes is what those entries refer to in blob files.
	ValueBytes int64
	// Whole says that one range delete covers the table for all readers, so it can go unread.
	Whole bool
	// NextExpiry is when time alone next changes the estimate; 0 is never.
	NextExpiry int64

	basis      basis
	valuesHeld bool // a reader keeps a value that is dead to the present
}

// A basis is all that an estimate depends on, and costs no read to work out.
type basis struct {
	expired      int    // how many of the table's expiry times have passed
	newestDelete uint64 // of the range deletes that may free some of it
	freeDeletes  int    // how many range deletes a rewrite would be done with
	holders      int    // how many readers may keep something that is dead to the present
	failed       bool   // a read did, so the estimate is to be made again
}

// Assess returns t's dead bytes under a version's range deletes. It reads some of
// the table only if its summary cannot tell, and if something has changed since t.Dead.
func (t *Table) Assess(deletes tombstone.Set, h *Horizon) (Dead, error) {
	if f := deletes.At(t.Smallest); t.MaxSeq < f.Seq && t.Span().Inside(f.Range) && !h.Between(t.MinSeq, f.Seq) {
		return Dead{Bytes: t.Bytes, ValueBytes: t.ValueBytes, Whole: true, basis: basis{newestDelete: f.Seq}}, nil
	}
	dead, err := t.assessEntries(deletes, h)
	if err == nil && t.ValueBytes > 0 {
		err = t.assessValues(&dead, deletes, h)
	}
	dead.basis.failed = err != nil
	return dead, err
}

func (t *Table) assessEntries(deletes tombstone.Set, h *Horizon) (Dead, error) {
	dead := Dead{basis: t.basis(deletes, h)}
	b := &dead.basis
	if b.expired < len(t.Expiries) {
		dead.NextExpiry = t.Expiries[b.expired]
	}
	bySummary := t.StaleBytes
	if b.expired > 0 {
		bySummary += t.ExpiringBytes * int64(b.expired) / int64(len(t.Expiries))
	}
	s := deadSampler{table: t, deletes: deletes, horizon: h}
	var err error
	switch {
	case bySummary == 0 && b.newestDelete == 0:
	case *b == t.Dead.basis && *b != basis{}:
		dead.Bytes = t.Dead.Bytes
		return dead, nil
	case b.holders > 0:
		dead.Bytes, err = s.sample(s.isDead)
	case b.newestDelete > 0:
		dead.Bytes, err = s.sample(s.isCovered)
		dead.Bytes += t.fileBytes(bySummary)
	default:
		dead.Bytes = t.fileBytes(bySummary)
	}
	dead.Bytes = min(dead.Bytes+int64(b.freeDeletes)*fragmentBytes, t.Bytes)
	return dead, err
}

// fileBytes adds their share of the index and filter to some bytes of data.
func (t *Table) fileBytes(dataBytes int64) int64 {
	return int64(float64(dataBytes) * float64(t.Bytes) / float64(max(t.DataBytes, 1)))
}

func (t *Table) basis(deletes tombstone.Set, h *Horizon) (b basis) {
	b.expired = sort.Search(len(t.Expiries), func(i int) bool { return t.Expiries[i] > h.Now })

	// Snapshots before this write may see entries that the present does not.
	var lastKill uint64
	if t.StaleBytes > 0 {
		lastKill = t.MaxSeq
	}
	for f := range deletes.NewerWithin(t.coveredAbove(), t.Bounds()) {
		lastKill = max(lastKill, f.Seq)
		if !h.Between(t.MaxSeq, f.Seq) {
			b.newestDelete = max(b.newestDelete, f.Seq)
		}
		if !h.Between(t.MinSeq, f.Seq) {
			b.freeDeletes++
		}
	}
	for _, s := range h.seeing(t.MinSeq) {
		if s.Seq < lastKill || b.expired > 0 && s.Now < t.Expiries[b.expired-1] {
			b.holders++
		}
	}
	if t.Tombstones > 0 && h.OldestTransaction < t.MaxSeq {
		b.holders++
	}
	return b
}

// A deadSampler looks at what lies at evenly spread offsets of a table.
type deadSampler struct {
	table   *Table
	deletes tombstone.Set
	horizon *Horizon
	cursor  sstable.Cursor
}

// sample returns the bytes of the table at whose offsets dead holds.
func (s *deadSampler) sample(dead func(offset int64) (bool, error)) (int64, error) {
	s.cursor.Reset(s.table.Reader, false)
	defer s.cursor.Close()
	var count int64
	for offset := range spread(s.table.DataBytes, deadSamples) {
		isDead, err := dead(offset)
		if err != nil {
			return 0, err
		}
		if isDead {
			count++
		}
	}
	return s.table.Bytes * count / deadSamples, nil
}

// isCovered reads the entry only if the index does not settle the matter. No snapshot may hold the table.
func (s *deadSampler) isCovered(offset int64) (bool, error) {
	block, err := s.table.Reader.KeysAt(offset)
	if err != nil {
		return false, err
	}
	block = keys.Intersect(block, s.table.Bounds())
	for f := range s.deletes.NewerWithin(s.table.coveredAbove(), block) {
		coversBlock := f.Contains(block.Start) && (len(f.End) == 0 || bytes.Compare(block.End, f.End) <= 0)
		if coversBlock && s.table.MaxSeq < f.Seq {
			return true, nil
		}
		e := s.cursor.SeekOffset(offset)
		return e != nil && s.covers(e), s.cursor.Err()
	}
	return false, nil
}

func (s *deadSampler) covers(e *entry.Entry) bool {
	deleted := s.deletes.At(e.Key).Seq
	return deleted > e.Seq && !s.horizon.Between(e.Seq, deleted)
}

// isDead reports whether no reader needs the entry at an offset.
func (s *deadSampler) isDead(offset int64) (bool, error) {
	e := s.cursor.SeekOffset(offset)
	if e == nil {
		return false, s.cursor.Err()
	}
	h := s.horizon
	switch {
	case s.covers(e) || h.Expired(e.Version):
		return true, nil
	case e.Kind == entry.Delete && !h.Between(s.table.MinSeq, e.Seq) && e.Seq <= h.OldestTransaction:
		return true, nil
	}
	seq := e.Seq
	replacedBy := s.replacedBy(bytes.Clone(e.Key), seq)
	return replacedBy > 0 && !h.Between(seq, replacedBy), s.cursor.Err()
}

// replacedBy returns the number of the version that follows one of a key in the table, or 0.
func (s *deadSampler) replacedBy(key []byte, seq uint64) (next uint64) {
	for newer := s.cursor.Seek(key); newer != nil && newer.Seq > seq; newer = s.cursor.Next() {
		next = newer.Seq
	}
	return next
}
