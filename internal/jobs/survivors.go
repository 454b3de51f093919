package jobs

import (
	"bytes"
	"slices"

	"github.com/tamisdb/tamis/compaction"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// survivors yields the entries that some reader needs, of a stream within bounds that
// has no write after flushed. Only flushed range deletes may drop entries: a crash could take others back.
func survivors(in entry.Stream, h *version.Horizon, flushed uint64, flushedDeletes tombstone.Stack, bounds entry.Range, bottom bool) entry.Stream {
	rules := compaction.Rules{Now: h.Now, Bottom: bottom, ZeroSeq: bottom}
	present := version.Moment{Seq: entry.MaxSeq, Now: h.Now, Deletes: flushedDeletes}
	for _, m := range append(slices.Clip(h.Snapshots), present) {
		reader := compaction.Reader{Seq: m.Seq}
		if m.Deletes.NewerThan(0, bounds) {
			walker := &tombstone.Walker{Stack: m.Deletes}
			reader.DeletedBelow = func(key []byte) uint64 { return walker.At(key).Seq }
			rules.ZeroSeq = false
		}
		if m.Seq < flushed || m.Seq == entry.MaxSeq {
			rules.Readers = append(rules.Readers, reader)
		}
		rules.Now = min(rules.Now, m.Now)
	}
	if len(rules.Readers) == 1 {
		return compaction.Survivors(in, rules)
	}
	// Some snapshot is older than some entries, and must not keep those.
	out := compaction.Survivors(&expiring{Stream: in, horizon: h}, rules)
	if bottom {
		out = &unburied{Stream: out, oldestTransaction: h.OldestTransaction}
	}
	return out
}

// expiring turns an entry into a tombstone once it has expired for all who can see it.
type expiring struct {
	entry.Stream
	horizon   *version.Horizon
	tombstone entry.Entry
}

func (s *expiring) Next() *entry.Entry {
	e := s.Stream.Next()
	if e == nil || !s.horizon.Expired(e.Version) {
		return e
	}
	s.tombstone = entry.Entry{Key: e.Key, Version: entry.Version{Seq: e.Seq, Kind: entry.Delete}}
	return &s.tombstone
}

// unburied drops the tombstones that have no older entry of their key after them.
// Nothing lies beneath the stream, so they hide nothing.
type unburied struct {
	entry.Stream
	oldestTransaction uint64

	// Tombstones of one key that were read ahead, and the entry after them.
	tombstone entry.Entry
	seqs      []uint64
	after     *entry.Entry
}

func (s *unburied) Next() *entry.Entry {
	if s.after == nil {
		s.readAhead()
	}
	if len(s.seqs) > 0 {
		s.tombstone.Version = entry.Version{Seq: s.seqs[0], Kind: entry.Delete}
		s.seqs = s.seqs[1:]
		return &s.tombstone
	}
	e := s.after
	s.after = nil
	return e
}

// readAhead goes to the next entry that stays for its own sake, and keeps the tombstones that hide it.
func (s *unburied) readAhead() {
	for {
		e := s.Stream.Next()
		if e == nil || !bytes.Equal(e.Key, s.tombstone.Key) {
			s.seqs = s.seqs[:0]
		}
		if e == nil || e.Kind != entry.Delete || e.Seq > s.oldestTransaction {
			s.after = e
			return
		}
		s.tombstone.Key = append(s.tombstone.Key[:0], e.Key...)
		s.seqs = append(s.seqs, e.Seq)
	}
}
