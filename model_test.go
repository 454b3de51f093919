package tamis_test

import (
	"slices"
	"strings"
	"time"

	"github.com/tamisdb/tamis"
)

// This file is the plain model that random_test.go holds the store to.

// record is one key in the model. Its expiry is in Unix nanoseconds, 0 for
// never, or until its commit's time is known, a negated TTL.
type record struct {
	key, value string
	expiry     int64
}

func (r record) liveAt(now int64) bool { return r.expiry <= 0 || r.expiry > now }

func (r record) expiresAt() time.Time {
	if r.expiry == 0 {
		return time.Time{}
	}
	return time.Unix(0, r.expiry)
}

// sortedMap is records in key order.
type sortedMap []record

func (m sortedMap) search(key string) (int, bool) {
	return slices.BinarySearchFunc(m, key, func(r record, key string) int { return strings.Compare(r.key, key) })
}

func (m sortedMap) get(key string, now int64) (record, bool) {
	if i, ok := m.search(key); ok && m[i].liveAt(now) {
		return m[i], true
	}
	return record{}, false
}

func (m sortedMap) bounds(s span) (from, to int) {
	from, _ = m.search(s.start)
	to = len(m)
	if !s.endless {
		to, _ = m.search(s.end)
	}
	return from, max(from, to)
}

// live returns a copy of what a reader sees of s.
func (m sortedMap) live(s span, now int64) sortedMap {
	from, to := m.bounds(s)
	return slices.DeleteFunc(slices.Clone(m[from:to]), func(r record) bool { return !r.liveAt(now) })
}

func (m sortedMap) apply(w mutation) sortedMap {
	from, to := m.bounds(w.span)
	if w.kind == putKind {
		return slices.Replace(m, from, to, record{w.start, w.value, w.expiry})
	}
	return slices.Delete(m, from, to)
}

// span is the keys in [start, end), or if endless, all from start on.
type span struct {
	start, end string
	endless    bool
}

var everything = span{endless: true}

func pointSpan(key string) span { return span{start: key, end: key + "\x00"} }

func spanOf(r tamis.Range) span { return span{string(r.Start), string(r.End), len(r.End) == 0} }

func (s span) empty() bool { return !s.endless && s.end <= s.start }

func (s span) intersect(other span) span {
	s.start = max(s.start, other.start)
	if s.endless || !other.endless && other.end < s.end {
		s.end, s.endless = other.end, other.endless
	}
	return s
}

func anyOverlap(some, others []span) bool {
	return slices.ContainsFunc(some, func(a span) bool {
		return slices.ContainsFunc(others, func(b span) bool { return !a.intersect(b).empty() })
	})
}

type mutationKind int

const (
	putKind mutationKind = iota
	deleteKind
	deleteRangeKind
)

// mutation is one write.
type mutation struct {
	kind mutationKind
	span
	value  string
	expiry int64 // as in record
}

func mutationOf(op tamis.Op) mutation {
	switch {
	case op.Kind == tamis.OpDeleteRange:
		return mutation{kind: deleteRangeKind, span: spanOf(op.Range)}
	case op.Kind == tamis.OpDelete:
		return mutation{kind: deleteKind, span: pointSpan(string(op.Key))}
	case op.Expiry.IsZero():
		return mutation{putKind, pointSpan(string(op.Key)), string(op.Value), -int64(op.TTL)}
	}
	return mutation{putKind, pointSpan(string(op.Key)), string(op.Value), op.Expiry.UnixNano()}
}

func (w mutation) keyRange() tamis.Range {
	return tamis.Range{Start: []byte(w.start), End: []byte(w.end)}
}

func expiryOptions(expiry int64) []tamis.WriteOption {
	switch {
	case expiry < 0:
		return []tamis.WriteOption{tamis.TTL(time.Duration(-expiry))}
	case expiry > 0:
		return []tamis.WriteOption{tamis.ExpiresAt(time.Unix(0, expiry))}
	}
	return nil
}

// txModel is what decides whether a transaction conflicts.
type txModel struct {
	writes []mutation
	read   []span
	// Others' writes since Begin. Those that changed a value must conflict with a
	// read. Those that did not, such as the delete of an absent key, may.
	touched, changed []span
}

func (m *txModel) noteGet(key string) {
	own := slices.ContainsFunc(m.writes, func(w mutation) bool { return !w.intersect(pointSpan(key)).empty() })
	if !own {
		m.read = append(m.read, pointSpan(key))
	}
}

func (m *txModel) conflicts() (must, may bool) {
	effective := slices.ContainsFunc(m.writes, func(w mutation) bool { return !w.empty() })
	return effective && anyOverlap(m.read, m.changed), len(m.writes) > 0 && anyOverlap(m.read, m.touched)
}

// cursorModel is an iterator. Its position runs from -1 to len(records), which are off the ends.
type cursorModel struct {
	records  sortedMap
	position int
	placed   bool
}

type move int

const (
	moveNext move = iota
	movePrev
	moveSeek
	moveSeekBefore
	moveFirst
	moveLast
)

func (m move) String() string {
	return [...]string{"Next", "Prev", "Seek", "SeekBefore", "First", "Last"}[m]
}

func (m move) on(it *tamis.Iterator, key []byte) bool {
	switch m {
	case moveNext:
		return it.Next()
	case movePrev:
		return it.Prev()
	case moveSeek:
		return it.Seek(key)
	case moveSeekBefore:
		return it.SeekBefore(key)
	case moveFirst:
		return it.First()
	}
	return it.Last()
}

func (c *cursorModel) current() (record, bool) {
	if c.position < 0 || c.position >= len(c.records) {
		return record{}, false
	}
	return c.records[c.position], true
}

// move returns the keys that the move crossed.
func (c *cursorModel) move(m move, key string) span {
	from, last := c.position, len(c.records)-1
	switch {
	case m == moveFirst || m == moveNext && !c.placed:
		from, c.position = -1, 0
	case m == moveLast || m == movePrev && !c.placed:
		from, c.position = last+1, last
	case m == moveNext:
		c.position = min(from+1, last+1)
	case m == movePrev:
		c.position = max(from-1, -1)
	default:
		c.position, _ = c.records.search(key)
		if m == moveSeekBefore {
			c.position--
		}
		from = c.position
	}
	c.placed = true

	crossed := everything
	low, high := min(from, c.position), max(from, c.position)
	if low >= 0 && low <= last {
		crossed.start = c.records[low].key
	}
	if high >= 0 && high <= last {
		crossed.end, crossed.endless = c.records[high].key+"\x00", false
	}
	switch {
	case m == moveSeek:
		crossed.start = key
	case m == moveSeekBefore:
		crossed.end, crossed.endless = key, false
	case low > last || high < 0: // further off the same end
		return span{}
	}
	return crossed
}
