package engine

import (
	"sync"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
)

var hiddenTable = hidden.Table[*sstable.Writer, *sstable.Reader, sstable.Lookup]()

type request = hidden.Request[*sstable.Reader, sstable.Lookup]

// groupKeys lookups go side by side.
const groupKeys = hidden.MaxRequests

// A seeker is one key on its way down the runs.
type seeker struct {
	request
	run   int            // the next to ask; past the last once the search is over
	table *version.Table // of that run
}

// A group is the memory of a GetMany.
type group struct {
	seekers  [groupKeys]seeker
	asking   [groupKeys]*seeker
	requests [groupKeys]*request
}

var groups = sync.Pool{New: func() any { return new(group) }}

// GetMany gives each key's value, or nil, as of one moment: that of at, unless it is nil.
func (e *Engine) GetMany(keys [][]byte, at *Snapshot) ([][]byte, error) {
	e.noteUse()
	// Unlike a Get it holds its files, since a long one might have to start over for ever.
	v, seq := e.holdViewFor(at)
	defer v.Release()
	if err := e.readable(at); err != nil {
		return nil, err
	}
	q, deletes := Query{At: at}, v.deletes
	if at != nil {
		seq, deletes = at.pin.Seq, at.pin.Deletes
	}
	now, counters := q.now(), e.reads.stripe(nil)

	g := groups.Get().(*group)
	defer g.recycle(len(keys))
	values := make([][]byte, len(keys))
	for first := 0; first < len(keys); first += groupKeys {
		seekers := g.seekers[:min(len(keys)-first, groupKeys)]
		v.searchLayers(seekers, keys[first:], seq)
		err := v.searchRuns(g, seekers, counters)
		counters.countGets(seekers)
		if err == nil {
			err = e.readable(at) // what a closed snapshot saw may have been dropped since
		}
		if err != nil {
			return nil, err
		}
		for i := range seekers {
			s := &seekers[i]
			if found := s.Lookup.Version; s.Lookup.Found && found.Live(now) && found.Seq >= deletes.NewestOver(s.Key) {
				values[first+i] = s.Value
			}
		}
		if v.hasBlobs {
			if err := v.readLarge(seekers, values[first:], counters); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

func (g *group) recycle(keys int) {
	clear(g.seekers[:min(keys, groupKeys)])
	groups.Put(g)
}

// searchLayers starts each seeker on its key, and ends the search of those that a memtable has.
func (v *view) searchLayers(seekers []seeker, keys [][]byte, seq uint64) {
	for i := range seekers {
		s := &seekers[i]
		s.Key, s.Value, s.run = keys[i], []byte{}, 0
		s.Lookup = sstable.Lookup{Hash: bloom.Hash(s.Key), MaxSeq: seq, WantValue: true}
		for l := range v.layers {
			v.layers[l].Table.Prefetch(s.Lookup.Hash)
		}
	}
	for i := range seekers {
		s := &seekers[i]
		for l := 0; l < len(v.layers) && !s.Lookup.Found; l++ {
			var value []byte
			value, s.Lookup.Version, s.Lookup.Found = v.layers[l].Table.Get(s.Key, s.Lookup.Hash, seq)
			if s.Lookup.Found {
				s.Value, s.run = append(s.Value, value...), len(v.runs)
			}
		}
	}
}

// searchRuns takes each seeker to its first "maybe", checks all of those together, and goes on with the false ones.
func (v *view) searchRuns(g *group, seekers []seeker, counters *stripe) error {
	for {
		asking, requests := g.asking[:0], g.requests[:0]
		for run := range v.runs {
			if err := v.askFilters(run, seekers, counters); err != nil {
				return err
			}
		}
		for i := range seekers {
			if s := &seekers[i]; s.run < len(v.runs) {
				s.Reader = s.table.Reader
				asking, requests = append(asking, s), append(requests, &s.request)
			}
		}
		if len(asking) == 0 {
			return nil
		}
		hiddenTable.GetMany(requests)
		for _, s := range asking {
			if s.Err != nil {
				return s.Err
			}
			if s.table.AsksFilter {
				counters.countFilter(v.runs[s.run].Level, outcomeIn(s.table, &s.Lookup))
			}
			s.run++
			if s.Lookup.Found {
				s.run = len(v.runs)
			}
		}
	}
}

// askFilters moves the seekers at a run on to the next, unless it may have their key.
func (v *view) askFilters(run int, seekers []seeker, counters *stripe) error {
	r := &v.runs[run]
	for i := range seekers {
		if s := &seekers[i]; s.run == run {
			s.table = r.Find(s.Key)
			if s.table == nil {
				s.run++
			} else {
				s.table.Reader.Prefetch(s.Lookup.Hash, nil)
			}
		}
	}
	var skips uint64
	for i := range seekers {
		if s := &seekers[i]; s.run == run {
			maybe, err := s.table.Reader.MayContain(s.Lookup.Hash)
			if err != nil {
				return err
			}
			if !maybe {
				s.run++
				skips++
			}
		}
	}
	counters.filters[r.Level].skips.Add(skips)
	return nil
}
