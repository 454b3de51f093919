package compaction

import (
	"bytes"
	"sort"

	"github.com/tamisdb/tamis/entry"
)

// Reader is someone whose view a merge must leave as it is.
type Reader struct {
	Seq uint64 // it sees entries up to this number
	// DeletedBelow returns the number of the newest range delete that it sees over
	// key, or 0. It is asked about ascending keys. Nil means that it sees none.
	DeletedBelow func(key []byte) uint64
}

// Rules says what a merge may drop.
type Rules struct {
	// Readers ascend by Seq. The last one sees every entry.
	Readers []Reader
	// Now is a time, in Unix nanoseconds, that no reader's clock is before.
	Now int64
	// Bottom is as in Plan.
	Bottom bool
	// ZeroSeq lets the oldest version that all readers see lose its number, which
	// saves space. It needs Bottom, and that nobody holds a range delete over the keys.
	ZeroSeq bool
}

// Survivors yields the entries of in that some reader needs.
func Survivors(in entry.Stream, rules Rules) entry.Stream {
	return &survivors{Stream: in, Rules: rules, lastReader: -1}
}

type survivors struct {
	entry.Stream
	Rules
	lastKey    []byte
	lastReader int // the first to see the last entry
	changed    entry.Entry
}

func (s *survivors) Next() *entry.Entry {
	for {
		e := s.Stream.Next()
		if e == nil {
			return nil
		}
		reader := s.firstToSee(e.Seq)
		if reader == s.lastReader && bytes.Equal(e.Key, s.lastKey) {
			continue // a newer version hides it from all who could see it
		}
		s.lastKey, s.lastReader = append(s.lastKey[:0], e.Key...), reader
		if reader < len(s.Readers) {
			// Later readers see this reader's range deletes too.
			if deleted := s.Readers[reader].DeletedBelow; deleted != nil && deleted(e.Key) > e.Seq {
				continue
			}
		}
		oldest := s.Bottom && reader == 0
		switch live := e.Live(s.Now); {
		case !live && oldest:
			continue
		case !live: // an expired entry goes on hiding older ones
			s.changed = entry.Entry{Key: e.Key, Version: entry.Version{Seq: e.Seq, Kind: entry.Delete}}
			return &s.changed
		case oldest && s.ZeroSeq && e.Seq != 0:
			s.changed.Key, s.changed.Value, s.changed.Version = e.Key, e.Value, entry.Version{Expiry: e.Expiry, Kind: e.Kind}
			return &s.changed
		}
		return e
	}
}

func (s *survivors) firstToSee(seq uint64) int {
	if len(s.Readers) > 0 && seq <= s.Readers[0].Seq {
		return 0
	}
	return sort.Search(len(s.Readers), func(i int) bool { return s.Readers[i].Seq >= seq })
}
