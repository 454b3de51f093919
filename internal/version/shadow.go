package version

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/sstable"
)

// spread yields that many ascending offsets below size, one in each equal part.
func spread(size int64, count int) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for n := range count {
			_, jitter := math.Modf(float64(n) * math.Phi) // so that no pattern in the data keeps in step
			if !yield(min(int64((float64(n)+jitter)*float64(size)/float64(count)), size-1)) {
				return
			}
		}
	}
}

// A stretch is a part of a run, by offsets into its tables as if they were one file.
type stretch struct {
	run        Run
	start, end int64
}

func lengthOf(stretches []stretch) (total int64) {
	for _, s := range stretches {
		total += s.end - s.start
	}
	return total
}

// spreadOver yields that many places in the stretches, if they are not empty: which one each is in, and its offset in that one's run.
func spreadOver(stretches []stretch, count int) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		total := lengthOf(stretches)
		if total == 0 {
			return
		}
		i, passed := 0, int64(0)
		for offset := range spread(total, count) {
			for offset-passed >= stretches[i].end-stretches[i].start {
				passed += stretches[i].end - stretches[i].start
				i++
			}
			if !yield(i, stretches[i].start+offset-passed) {
				return
			}
		}
	}
}

// stretch returns where the keys in r lie, from the indexes of at most two tables.
// With wholeBlocks it takes in the block in which r ends, and else it leaves that out.
func (r Run) stretch(bounds entry.Range, wholeBlocks bool) (stretch, error) {
	from, to := r.Within(bounds)
	s := stretch{r, r.sizeBefore(from).Bytes, r.sizeBefore(to).Bytes}
	if from == to {
		return s, nil
	}
	if first := r.At(from); bytes.Compare(bounds.Start, first.Smallest) > 0 {
		offset, _, err := first.Reader.Span(bounds.Start)
		if err != nil {
			return s, err
		}
		s.start += first.fileBytes(offset)
	}
	if last := r.At(to - 1); !bounds.EndsAfter(last.Largest) {
		offset, blockEnd, err := last.Reader.Span(bounds.End)
		if err != nil {
			return s, err
		}
		if wholeBlocks {
			offset = blockEnd
		}
		s.end -= last.Bytes - last.fileBytes(offset)
	}
	return s, nil
}

// BytesIn estimates how much of the tables holds keys in r, with the values that those refer to. It reads no data block.
func (v *Version) BytesIn(r entry.Range) (total int64, err error) {
	for _, run := range v.Runs {
		s, err := run.stretch(r, false)
		if err != nil {
			return 0, err
		}
		values, err := run.valueBytesIn(r)
		if err != nil {
			return 0, err
		}
		total += max(s.end-s.start, 0) + values
	}
	return total, nil
}

// A Shadow is newer writes, which may hide what lies in some runs.
type Shadow struct {
	Bounds  entry.Range
	Keys    []entry.Cursor
	Deletes tombstone.Set
}

// FindBounds sets Bounds to the least range that holds the shadow, and reports false if that is empty.
func (s *Shadow) FindBounds() (found bool) {
	widen := func(r entry.Range) {
		if !found || bytes.Compare(r.Start, s.Bounds.Start) < 0 {
			s.Bounds.Start = r.Start
		}
		if !found || len(s.Bounds.End) > 0 && r.EndsAfter(s.Bounds.End) {
			s.Bounds.End = r.End
		}
		found = true
	}
	for _, c := range s.Keys {
		if first := c.Seek(nil); first != nil {
			start := bytes.Clone(first.Key)
			widen(entry.Range{Start: start, End: keys.After(c.SeekBefore(nil).Key)})
		}
	}
	if !s.Deletes.Empty() {
		widen(s.Deletes.Bounds())
	}
	return found
}

// A sample is one place in a table.
type sample struct {
	run    int
	table  *Table
	offset int64
	keys   entry.Range // holds the key there
}

// HiddenBytes estimates how much of some runs, newest first, the shadow is the first
// to hide. It samples bytes there, not keys here, so a few large values among many
// small ones count for what they take. What cannot be read counts for nothing.
//
// A block may be as large as a value, so it is read only if the shadow reaches into its range.
func (s *Shadow) HiddenBytes(runs []Run, count int) int64 {
	samples, sampledBytes := s.sampleBlocks(runs, count)
	return sampledBytes * s.firstToHide(runs, narrowToKeys(s.reaching(samples))) / int64(count)
}

// firstToHide counts the samples, each of one key, that the shadow hides and no run above theirs does.
func (s *Shadow) firstToHide(runs []Run, samples []sample) (hidden int64) {
	for _, sample := range s.reaching(samples) {
		if !anyHolds(runs[:sample.run], sample.keys.Start) {
			hidden++
		}
	}
	return hidden
}

// sampleBlocks spreads samples over all that lies in the shadow's bounds, and returns how much that is.
func (s *Shadow) sampleBlocks(runs []Run, count int) (samples []sample, total int64) {
	stretches := make([]stretch, len(runs))
	for i, run := range runs {
		if within, err := run.stretch(s.Bounds, true); err == nil {
			stretches[i] = within
		}
	}
	for i, offset := range spreadOver(stretches, count) {
		t, inFile := runs[i].atOffset(offset, bytesOf)
		inData := min(int64(float64(inFile)*float64(t.DataBytes)/float64(t.Bytes)), t.DataBytes-1)
		if block, err := t.Reader.KeysAt(inData); err == nil {
			samples = append(samples, sample{i, t, inData, keys.Intersect(block, entry.Range{Start: t.Smallest})})
		}
	}
	return samples, lengthOf(stretches)
}

// narrowToKeys reads the entry of each sample.
func narrowToKeys(samples []sample) (narrowed []sample) {
	slices.SortStableFunc(samples, func(a, b sample) int { return a.run - b.run })
	var c sstable.Cursor
	defer c.Close()
	var open *Table
	for _, s := range samples {
		if s.table != open {
			open = s.table
			c.Reset(open.Reader, false)
		}
		if e := c.SeekOffset(s.offset); e != nil {
			end := keys.After(e.Key)
			s.keys = entry.Range{Start: end[:len(e.Key)], End: end}
			narrowed = append(narrowed, s)
		}
	}
	return narrowed
}

// reaching returns the samples in whose range the shadow has a key or a range delete, by one pass over it.
func (s *Shadow) reaching(samples []sample) (reached []sample) {
	slices.SortStableFunc(samples, func(a, b sample) int { return bytes.Compare(a.keys.Start, b.keys.Start) })
	next := make([]*entry.Entry, len(s.Keys))
	for n, sample := range samples {
		hit := tombstone.Stack{s.Deletes}.NewerThan(0, sample.keys)
		for i, c := range s.Keys {
			if n == 0 || next[i] != nil && bytes.Compare(next[i].Key, sample.keys.Start) < 0 {
				next[i] = c.Seek(sample.keys.Start)
			}
			hit = hit || next[i] != nil && sample.keys.EndsAfter(next[i].Key)
		}
		if hit {
			reached = append(reached, sample)
		}
	}
	return reached
}

func anyHolds(runs []Run, key []byte) bool {
	lookup := sstable.Lookup{Hash: bloom.Hash(key), MaxSeq: entry.MaxSeq}
	for _, run := range runs {
		t := run.Find(key)
		if t == nil {
			continue
		}
		if maybe, err := t.Reader.MayContain(lookup.Hash); !maybe || err != nil {
			continue
		}
		if _, err := t.Reader.Get(nil, key, &lookup); lookup.Found && err == nil {
			return true
		}
	}
	return false
}
