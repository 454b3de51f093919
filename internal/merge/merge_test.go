package merge_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/merge"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/memtable"
)

const now = 50

// scene is some writes spread over sources, and a reader of them.
type scene struct {
	shape   testkit.Shape
	all     []entry.Entry
	cursors []*testkit.Cursor
	sources []merge.Source
	deletes tombstone.Stack
	bounds  entry.Range
	seq     uint64
}

func randomScene(r *rand.Rand, shape testkit.Shape) *scene {
	s := &scene{shape: shape, seq: 40 + r.Uint64N(40)}
	if r.IntN(2) == 0 {
		s.bounds = entry.Range{Start: shape.Probe(r), End: shape.Probe(r)}
	}
	for writes := range slices.Chunk(testkit.Writes(r, shape, 80), 8+r.IntN(80)) {
		var deletes tombstone.Set
		c := new(testkit.Cursor)
		for _, e := range writes {
			if over := (entry.Range{Start: e.Key, End: shape.Probe(r)}); r.IntN(25) == 0 && e.Seq <= s.seq && !keys.Empty(over) {
				deletes = deletes.With(tombstone.Fragment{Range: over, Seq: e.Seq})
			} else {
				c.Entries = append(c.Entries, e)
			}
		}
		c.Entries = testkit.Sorted(c.Entries)
		s.all, s.cursors = append(s.all, c.Entries...), append(s.cursors, c)
		s.sources = append(s.sources, merge.Source{Cursor: merge.Visible(c, s.seq), MaxSeq: writes[len(writes)-1].Seq})
		s.deletes = tombstone.Stack{}.Over(deletes).Over(s.deletes...)
	}
	r.Shuffle(len(s.sources), func(i, j int) { s.sources[i], s.sources[j] = s.sources[j], s.sources[i] })
	s.all = testkit.Sorted(s.all)
	return s
}

func eachScene(t *testing.T, check func(*testing.T, *rand.Rand, *scene)) {
	for _, name := range []string{"short", "nested prefixes", "trailing zeros", "trailing ones"} {
		for seed := range 100 {
			r := testkit.Rand(seed)
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { check(t, r, randomScene(r, testkit.Shapes[name])) })
		}
	}
}

func (s *scene) iterator() *merge.Iterator {
	return &merge.Iterator{Sources: s.sources, Bounds: s.bounds, Deletes: tombstone.Walker{Stack: s.deletes}, Now: now, Gaps: gaps.New(1 << 20)}
}

func (s *scene) visible() []entry.Entry {
	return slices.DeleteFunc(testkit.Newest(s.all, s.seq), func(e entry.Entry) bool {
		return !e.Live(now) || !s.bounds.Contains(e.Key) || s.deletes.NewestOver(e.Key) > e.Seq
	})
}

func (s *scene) failSomewhere(r *rand.Rand) *testkit.Cursor {
	c := s.cursors[r.IntN(len(s.cursors))]
	c.FailAt = 1 + r.IntN(2*len(c.Entries)+1)
	return c
}

// walk makes random moves, and checks each. Once failing has failed, none may yield anything.
func (s *scene) walk(t *testing.T, r *rand.Rand, failing *testkit.Cursor) {
	it, want := s.iterator(), s.visible()
	var got *entry.Entry
	at := 0 // from -1 to len(want)
	for step := range 150 {
		key, unplaced := s.shape.Probe(r), step == 0
		if got != nil && r.IntN(3) == 0 {
			key = got.Key // which the move overwrites
		}
		position := testkit.Position(want, key)
		require.Equal(t, unplaced, it.Unplaced())
		switch move := r.IntN(20); {
		case move < 2:
			at, got = position, it.Seek(key)
		case move < 4:
			at, got = position-1, it.SeekBefore(key)
		case move == 4:
			at, got = len(want)-1, it.Last()
		case unplaced && move < 13:
			at, got = 0, it.Next()
		case unplaced:
			at, got = len(want)-1, it.Prev()
		case move < 13:
			at, got = min(at+1, len(want)), it.Next()
		default:
			at, got = max(at-1, -1), it.Prev()
		}
		require.Equal(t, failing.Err(), it.Err())
		var expected *entry.Entry
		if it.Err() == nil && at >= 0 && at < len(want) {
			expected = &want[at]
		}
		testkit.RequireSame(t, expected, got, "step %d", step)
	}
	it.Close()
	require.False(t, slices.ContainsFunc(s.cursors, func(c *testkit.Cursor) bool { return !c.Closed }))
}

func TestIteratorMatchesASortedList(t *testing.T) {
	eachScene(t, func(t *testing.T, r *rand.Rand, s *scene) { s.walk(t, r, new(testkit.Cursor)) })
}

func TestIteratorStopsWhenASourceFails(t *testing.T) {
	eachScene(t, func(t *testing.T, r *rand.Rand, s *scene) { s.walk(t, r, s.failSomewhere(r)) })
}

func TestStreamYieldsEveryVersionUntilASourceFails(t *testing.T) {
	eachScene(t, func(t *testing.T, r *rand.Rand, s *scene) {
		var cursors []entry.Cursor
		for _, c := range s.cursors {
			cursors = append(cursors, c)
		}
		failing, stream := s.failSomewhere(r), merge.NewStream(cursors, s.bounds)
		want := slices.DeleteFunc(s.all, func(e entry.Entry) bool { return !s.bounds.Contains(e.Key) })
		got := testkit.Collect(stream.Next(), stream.Next)
		require.Equal(t, failing.Err(), stream.Err())
		require.True(t, stream.Err() != nil || len(got) == len(want))
		for i := range got {
			testkit.RequireSame(t, &want[i], &got[i])
		}
		stream.Close()
		require.True(t, failing.Closed)
	})
}

func TestVisibleYieldsOneVersionOfEachKey(t *testing.T) {
	r := testkit.Rand(1)
	writes, table := testkit.Writes(r, testkit.ShortKey, 400), memtable.New(0, 0)
	for _, e := range writes {
		table.Add(&e, bloom.Hash(e.Key))
	}
	table.Bounds() // leaves one cursor
	all := testkit.Sorted(writes)
	for _, seq := range []uint64{0, 30, 200, entry.MaxSeq} {
		var want []entry.Entry
		for _, newest := range testkit.Newest(all, entry.MaxSeq) {
			visible := testkit.Lookup(all, newest.Key, seq)
			want = append(want, *cmp.Or(visible, &entry.Entry{Key: newest.Key, Version: entry.Version{Kind: entry.Delete}}))
		}
		testkit.CheckCursor(t, r, merge.Visible(&testkit.Cursor{Entries: all}, seq), want, testkit.ShortKey, false)
		testkit.CheckCursor(t, r, merge.VisibleIn(table, seq)[0], want, testkit.ShortKey, false)
	}
}

func TestALaterKeyHidesNoEntryThatHasLostItsNumber(t *testing.T) {
	old, later := entry.Entry{Key: []byte("k")}, entry.Entry{Key: []byte("k"), Version: entry.Version{Seq: 9}}
	for _, order := range [][]entry.Entry{{old, later}, {later, old}} {
		s := new(scene)
		for _, e := range order {
			s.sources = append(s.sources, merge.Source{Cursor: merge.Visible(&testkit.Cursor{Entries: []entry.Entry{e}}, 5)})
		}
		testkit.RequireSame(t, &old, s.iterator().Seek(nil))
		testkit.RequireSame(t, &old, s.iterator().Last())
	}
}

type selfTaught struct{ *merge.Iterator }

func (it selfTaught) Learn(gap entry.Range) { it.Gaps = it.Gaps.With(gap, now) }

func TestEveryMoveLeapsOverAGapThatItHasWalked(t *testing.T) {
	puts, deletes := new(testkit.Cursor), new(testkit.Cursor)
	for i := range 1000 {
		key := fmt.Appendf(nil, "%03d", i)
		puts.Entries = append(puts.Entries, entry.Entry{Key: key, Version: entry.Version{Seq: 1}})
		if i%999 != 0 {
			deletes.Entries = append(deletes.Entries, entry.Entry{Key: key, Version: entry.Version{Seq: 2, Kind: entry.Delete}})
		}
	}
	it := (&scene{sources: []merge.Source{{Cursor: puts}, {Cursor: deletes}}}).iterator()
	it.Learner = selfTaught{it}
	require.Len(t, testkit.Collect(it.Seek(nil), it.Next), 2)
	require.Greater(t, puts.Moves, 1000)
	puts.Moves = 0
	require.Len(t, testkit.Collect(it.Seek(nil), it.Next), 2)
	require.Len(t, testkit.Collect(it.Last(), it.Prev), 2)
	require.Equal(t, "999", string(it.Seek([]byte("500")).Key))
	require.Equal(t, "000", string(it.SeekBefore([]byte("500")).Key))
	require.Less(t, puts.Moves, 60)
}

func TestIteratorLeapsOverARangeDelete(t *testing.T) {
	c := new(testkit.Cursor)
	for i := range 1000 {
		c.Entries = append(c.Entries, entry.Entry{Key: fmt.Appendf(nil, "%03d", i), Version: entry.Version{Seq: 1}})
	}
	deletes := tombstone.Set{}.With(tombstone.Fragment{Range: entry.Range{Start: []byte("001"), End: []byte("999")}, Seq: 2})
	it := (&scene{sources: []merge.Source{{Cursor: c, MaxSeq: 1}}, deletes: tombstone.Stack{deletes}}).iterator()
	require.Len(t, testkit.Collect(it.Seek(nil), it.Next), 2)
	require.Len(t, testkit.Collect(it.Last(), it.Prev), 2)
	require.Less(t, c.Moves, 12)
}
