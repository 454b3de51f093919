package version

import (
	"bytes"
	"slices"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// A table's bytes say nothing of the values that it refers to. Its manifest.Samples do, for each estimate here.

// assessValues adds to an estimate what a rewrite would let go of in blob files.
func (t *Table) assessValues(dead *Dead, deletes tombstone.Set, h *Horizon) error {
	s := deadSampler{table: t, deletes: deletes, horizon: h}
	s.cursor.Reset(t.Reader, false)
	defer s.cursor.Close()
	for _, sample := range t.Values.Samples {
		e := entry.Entry{Key: sample.Key, Version: entry.Version{Seq: sample.Seq, Expiry: sample.Expiry}}
		var replacedBy uint64
		if t.Entries != t.Keys {
			replacedBy = s.replacedBy(e.Key, e.Seq)
		}
		expired := e.Expiry != 0 && e.Expiry <= h.Now
		switch {
		case s.covers(&e) || h.Expired(e.Version) || replacedBy > 0 && !h.Between(e.Seq, replacedBy):
			dead.ValueBytes += sample.Bytes
		case expired || replacedBy > 0 || deletes.At(e.Key).Seq > e.Seq:
			dead.valuesHeld = true
		case e.Expiry != 0:
			dead.NextExpiry = earlier(dead.NextExpiry, e.Expiry)
		}
	}
	return s.cursor.Err()
}

// earlier takes 0 for never.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// HiddenValueBytes is HiddenBytes for the values that the runs refer to.
func (s *Shadow) HiddenValueBytes(runs []Run, count int) int64 {
	stretches := make([]stretch, len(runs))
	for i, run := range runs {
		from, to := run.Within(s.Bounds)
		stretches[i] = stretch{run, run.sizeBefore(from).ValueBytes, run.sizeBefore(to).ValueBytes}
	}
	var samples []sample
	for i, offset := range spreadOver(stretches, count) {
		t, inTable := runs[i].atOffset(offset, valueBytesOf)
		key := t.sampleAt(inTable).Key
		samples = append(samples, sample{run: i, keys: entry.Range{Start: key, End: keys.After(key)}})
	}
	return lengthOf(stretches) * s.firstToHide(runs, samples) / int64(count)
}

// sampleAt returns the sample that stands for an offset into the table's values.
func (t *Table) sampleAt(offset int64) *manifest.Sample {
	samples := t.Values.Samples
	for len(samples) > 1 && offset >= samples[0].Bytes {
		offset -= samples[0].Bytes
		samples = samples[1:]
	}
	return &samples[0]
}

// valueBytesIn estimates the values of the keys in a range, from the indexes of at most two tables.
func (r Run) valueBytesIn(bounds entry.Range) (int64, error) {
	from, to := r.Within(bounds)
	total := r.Size(from, to).ValueBytes
	if total == 0 {
		return 0, nil
	}
	before, err := r.At(from).valueBytesBefore(bounds.Start)
	if err != nil || len(bounds.End) == 0 {
		return total - before, err
	}
	last := r.At(to - 1)
	upToEnd, err := last.valueBytesBefore(bounds.End)
	return max(total-before-(last.ValueBytes-upToEnd), 0), err
}

// valueBytesBefore is exact at the keys of samples. Between two, it spreads the values evenly over the table's blocks.
func (t *Table) valueBytesBefore(key []byte) (int64, error) {
	switch {
	case t.ValueBytes == 0 || bytes.Compare(key, t.Smallest) <= 0:
		return 0, nil
	case bytes.Compare(key, t.Largest) > 0:
		return t.ValueBytes, nil
	}
	low, high := valueMark{t.Smallest, 0}, valueMark{t.Largest, t.ValueBytes}
	samples := t.Values.Samples
	next := sort.Search(len(samples), func(i int) bool { return bytes.Compare(samples[i].Key, key) >= 0 })
	var passed int64
	for _, s := range samples[:next] {
		low = valueMark{s.Key, passed + s.Before + s.Own}
		passed += s.Bytes
	}
	if next < len(samples) {
		high = valueMark{samples[next].Key, passed + samples[next].Before}
	}
	if low.bytes == high.bytes {
		return low.bytes, nil
	}
	share, err := t.shareBefore(key, low.key, high.key)
	return low.bytes + int64(share*float64(high.bytes-low.bytes)), err
}

// A valueMark is a key, and how much of a table's values lies before a place right beside it.
type valueMark struct {
	key   []byte
	bytes int64
}

// shareBefore returns how far key lies on the way from low to high, by the blocks between them. Within one block it says a half.
func (t *Table) shareBefore(key, low, high []byte) (float64, error) {
	var middles []int64
	for _, k := range [][]byte{low, key, high} {
		start, end, err := t.Reader.Span(k)
		if err != nil {
			return 0, err
		}
		middles = append(middles, (start+end)/2)
	}
	if slices.Min(middles) == slices.Max(middles) {
		return 0.5, nil
	}
	return float64(middles[1]-middles[0]) / float64(middles[2]-middles[0]), nil
}
