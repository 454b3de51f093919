package engine

import (
	"errors"
	"time"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/jobs"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
)

// maxRuns is how many runs a lookup has room for without allocating.
const maxRuns = jobs.Level0Stop + version.NumLevels + 3

// Query is the options of one point lookup, and what it found beside the value.
type Query struct {
	At        *Snapshot // nil: the present
	WantValue bool
	Expiry    int64

	trace *Trace
}

// Get appends key's value to dst, if it is wanted. With an error, ErrNotFound
// included, it returns dst at its old length.
func (e *Engine) Get(dst, key []byte, q *Query) ([]byte, error) {
	e.noteUse()
	for {
		if err := e.readable(q.At); err != nil {
			return dst, err
		}
		v, seq := e.viewFor(q.At)
		if v.hasBlobs && q.WantValue {
			return e.getHoldingFiles(dst, key, q)
		}
		out, retired, err := e.getIn(v, seq, dst, key, q)
		if !retired {
			return out, err
		}
		q.trace.restart()
	}
}

// getHoldingFiles never has to start over. A lookup could not, once a reference has been appended: that may have overwritten key.
func (e *Engine) getHoldingFiles(dst, key []byte, q *Query) ([]byte, error) {
	v, seq := e.holdViewFor(q.At)
	defer v.Release()
	if err := e.readable(q.At); err != nil {
		return dst, err
	}
	out, _, err := e.getIn(v, seq, dst, key, q)
	return out, err
}

// getIn is Get in one view. Retired says that a compaction has replaced a table meanwhile.
func (e *Engine) getIn(v *view, seq uint64, dst, key []byte, q *Query) (_ []byte, retired bool, _ error) {
	deletes := v.deletes
	if q.At != nil {
		seq, deletes = q.At.pin.Seq, q.At.pin.Deletes
	}
	deletedBelow := deletes.NewestOver(key) // now, since the value may overwrite key
	counters := e.reads.stripe(q.trace)
	lookup := sstable.Lookup{Hash: bloom.Hash(key), MaxSeq: seq, WantValue: q.WantValue}
	out, err := v.search(dst, key, &lookup, counters, q.trace)
	if err != nil && errors.Is(err, filepool.ErrRetired) {
		return dst, true, err
	}
	counters.countGet(&lookup)
	switch {
	case err != nil:
		return dst, false, err
	case q.At != nil && q.At.closed.Load(): // what it saw may have been dropped since
		return dst, false, errs.ErrClosed
	case !lookup.Found:
		return dst, false, errs.ErrNotFound
	case lookup.Version.Kind == entry.Delete || lookup.Version.Seq < deletedBelow:
		q.trace.conclude(Deleted)
		return dst, false, errs.ErrNotFound
	case lookup.Version.Expiry != 0 && !lookup.Version.Live(q.now()):
		q.trace.conclude(Expired)
		return dst, false, errs.ErrNotFound
	}
	q.Expiry = lookup.Version.Expiry
	if lookup.Version.Kind == entry.Reference && q.WantValue {
		out, err = v.appendLarge(out[:len(dst)], key, out[len(dst):], counters, q.trace)
	}
	return out, false, err
}

func (q *Query) now() int64 {
	if q.At != nil {
		return q.At.pin.Now
	}
	return time.Now().UnixNano()
}

// search finds the newest visible version of key: in the memtables, and then in
// the tables whose filters do not rule it out.
func (v *view) search(dst, key []byte, lookup *sstable.Lookup, counters *stripe, trace *Trace) ([]byte, error) {
	// Start all the loads from memory before waiting for the first.
	for i := range v.layers {
		v.layers[i].Table.Prefetch(lookup.Hash)
	}
	var room [maxRuns]*version.Table
	var oldest *version.Table
	candidates := room[:0]
	for i := range v.runs {
		t := v.runs[i].Find(key)
		candidates = append(candidates, t)
		if t != nil {
			t.Reader.Prefetch(lookup.Hash, nil)
			oldest = t
		}
	}
	if oldest != nil && counters.endedInOldest.Load() { // the last lookup did, so this one may
		oldest.Reader.Prefetch(lookup.Hash, key)
	}

	for i := range v.layers {
		value, newest, found := v.layers[i].Table.Get(key, lookup.Hash, lookup.MaxSeq)
		if trace != nil {
			trace.addMemtable(found)
		}
		if found {
			lookup.Found, lookup.Version = true, newest
			if lookup.WantValue {
				dst = append(dst, value...)
			}
			counters.predict(false)
			return dst, nil
		}
	}
	for i, t := range candidates {
		r, outcome, reads := &v.runs[i], OutOfRange, lookup.Reads
		if t != nil {
			var err error
			dst, outcome, err = searchTable(t, dst, key, lookup)
			if err != nil {
				return dst, err
			}
			if t.AsksFilter {
				counters.countFilter(r.Level, outcome)
			}
		}
		if trace != nil {
			trace.addTable(r, t, outcome, lookup.Reads-reads)
		}
		if lookup.Found {
			counters.predict(t == oldest)
			return dst, nil
		}
	}
	counters.predict(false)
	return dst, nil
}

// searchTable believes the filter's "no", and checks its "maybe".
func searchTable(t *version.Table, dst, key []byte, lookup *sstable.Lookup) ([]byte, Outcome, error) {
	maybe, err := t.Reader.MayContain(lookup.Hash)
	if !maybe || err != nil {
		return dst, FilterSaidNo, err
	}
	dst, err = t.Reader.Get(dst, key, lookup)
	return dst, outcomeIn(t, lookup), err
}

// outcomeIn judges a lookup that has searched a table.
func outcomeIn(t *version.Table, lookup *sstable.Lookup) Outcome {
	switch {
	case lookup.Found:
		return Found
	case t.AsksFilter && lookup.Version.Seq <= lookup.MaxSeq:
		return FalsePositive
	}
	return Absent
}
