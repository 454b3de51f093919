package compaction_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/compaction"
)

type (
	levels = compaction.Levels
	tables = []compaction.Table
)

const last = len(levels{}) - 1

var uniform = compaction.Limits{TableBytes: 1000, Level0Tables: 4, Level0Urgent: 6, BitsPerKey: 10}

// table has one key for each byte. Its span is given as two letters.
func table(id uint64, span string, bytes int64) compaction.Table {
	return compaction.Table{ID: id, Smallest: []byte(span[:1]), Largest: []byte(span[1:]), Bytes: bytes, Keys: uint64(bytes), BitsPerKey: 10}
}

func level0(n uint64) (all tables) {
	for id := range n {
		all = append(all, table(id+1, "be", 500))
	}
	return all
}

func dead(t compaction.Table, bytes int64) compaction.Table {
	t.DeadBytes = bytes
	return t
}

func requested(t compaction.Table) compaction.Table {
	t.Requested = true
	return t
}

// outline is a plan with only its inputs' numbers.
type outline struct {
	Inputs       []uint64
	Target       int
	Bottom, Move bool
}

func outlineOf(p compaction.Plan, due bool) *outline {
	if !due {
		return nil
	}
	o := &outline{Target: p.Target, Bottom: p.Bottom, Move: p.Move}
	for _, t := range slices.Concat(p.Inputs[:]...) {
		o.Inputs = append(o.Inputs, t.ID)
	}
	return o
}

func TestPick(t *testing.T) {
	small := tables{table(61, "ab", 1000), table(62, "ef", 1000), table(63, "xz", 1000)}
	large := tables{table(61, "am", 30_000), table(62, "nz", 10_000)}
	tiny := tables{table(61, "ab", 200), table(62, "ef", 200), table(63, "xz", 1000)}
	uneven := tables{table(61, "am", 60_000), table(62, "nz", 1000)}
	overfull := tables{table(51, "ab", 5000), table(52, "no", 5000)}
	unfiltered := table(51, "no", 5000)
	unfiltered.BitsPerKey = 0
	fewKeys := table(1, "be", 5000)
	fewKeys.Keys = 2
	for what, tc := range map[string]struct {
		levels levels
		quiet  bool
		want   *outline
	}{
		"an empty store":      {levels{}, true, nil},
		"level 0 is not full": {levels{0: level0(3), last: small}, false, nil},
		"level 0 goes straight to a small last level": {
			levels{0: level0(4), last: tiny}, false, &outline{[]uint64{1, 2, 3, 4, 61, 62}, last, true, false}},
		"level 0 stops above a large one": {
			levels{0: level0(4), last: large}, false, &outline{[]uint64{1, 2, 3, 4}, 5, false, false}},
		"a full level gives up the table that overlaps least": {
			levels{5: overfull, last: uneven}, false, &outline{[]uint64{52, 62}, last, true, false}},
		"a table that overlaps nothing moves": {
			levels{5: overfull[1:], last: large[:1]}, false, &outline{[]uint64{52}, last, true, true}},
		"but not with the wrong filter": {
			levels{5: {unfiltered}, last: large[:1]}, false, &outline{[]uint64{51}, last, true, false}},
		"a quiet store tidies level 0": {
			levels{0: level0(1), last: small}, true, &outline{[]uint64{1, 61, 62}, last, true, false}},
		"but not for a few large entries":      {levels{0: {fewKeys}, last: {table(61, "ab", 5000)}}, true, nil},
		"some dead data waits in a busy store": {levels{last: {small[0], dead(small[1], 200)}}, false, nil},
		"and goes in a quiet one": {
			levels{last: {small[0], dead(small[1], 200)}}, true, &outline{[]uint64{62}, last, true, false}},
		"tombstones go down to what they hide": {
			levels{5: {dead(table(51, "no", 300), 9000)}, last: large}, false, &outline{[]uint64{51, 62}, last, true, false}},
		"a small result takes in small neighbours": {
			levels{last: {table(61, "ab", 50), dead(table(62, "cd", 100), 90), small[2]}}, false, &outline{[]uint64{61, 62}, last, true, false}},
	} {
		limits := uniform
		limits.Quiet = tc.quiet
		assert.Equal(t, tc.want, outlineOf(compaction.Pick(&tc.levels, limits)), what)
	}
}

func TestUrgentLevel0GoesFirst(t *testing.T) {
	for what, beneath := range map[string]levels{
		"a level in debt":   {5: {table(51, "no", 50_000)}, last: {table(61, "am", 30_000), table(62, "nz", 1000)}},
		"a free move":       {5: {table(51, "no", 5000)}, last: {table(61, "am", 30_000)}},
		"a table that died": {last: {table(61, "am", 30_000), dead(table(62, "nz", 10_000), 10_000)}},
	} {
		_, due := compaction.Pick(&beneath, uniform)
		require.True(t, due, what)
		beneath[0] = level0(uint64(uniform.Level0Urgent))
		plan, _ := compaction.Pick(&beneath, uniform)
		assert.Equal(t, beneath[0], plan.Inputs[0], what)
	}
}

func TestPickRequested(t *testing.T) {
	l := levels{
		4:    {table(41, "ab", 1000), table(42, "de", 1000)},
		5:    {table(51, "ek", 1000)},
		last: {table(61, "ac", 1000), table(62, "km", 1000), table(63, "xz", 1000)},
	}
	require.Nil(t, outlineOf(compaction.PickRequested(&l, uniform)))
	l[4][1].Requested = true
	require.Equal(t, &outline{[]uint64{42, 51, 62}, last, true, false}, outlineOf(compaction.PickRequested(&l, uniform)))

	l = levels{5: {requested(table(51, "ab", 1000))}}
	require.Equal(t, &outline{[]uint64{51}, last, true, false}, outlineOf(compaction.PickRequested(&l, uniform)), "it rewrites, and never moves")
	l = levels{last: {requested(table(61, "ab", 200_000)), requested(table(62, "cd", 200_000))}}
	require.Equal(t, []uint64{61}, outlineOf(compaction.PickRequested(&l, uniform)).Inputs, "a large job goes in steps")
}

func TestPlaceFlush(t *testing.T) {
	l := levels{0: {table(1, "de", 1000)}, 5: {table(51, "gh", 1000)}, last: {table(61, "ab", 1000)}}
	for what, tc := range map[string]struct {
		table compaction.Table
		want  outline
	}{
		"overlaps nothing":     {table(0, "xz", 1000), outline{Target: last, Bottom: true}},
		"is small":             {table(0, "xz", 10), outline{Bottom: true}},
		"touches level 0":      {table(0, "cd", 1000), outline{}},
		"touches a middle one": {table(0, "hi", 1000), outline{}},
		"touches the last one": {table(0, "bc", 1000), outline{}},
	} {
		assert.Equal(t, &tc.want, outlineOf(compaction.PlaceFlush(&l, tc.table, uniform), true), what)
	}
}

func TestOnlyTunedFiltersFavourSmallRuns(t *testing.T) {
	l, flush := levels{last: {table(61, "az", 1_000_000)}}, table(0, "az", 10_000)
	require.Equal(t, 10.0, compaction.PlaceFlush(&l, flush, uniform).BitsPerKey)
	tuned := uniform
	tuned.Tuned = true
	// A run a hundredth the size gets a hundredth the rate: ln 100 / ln² 2 bits more.
	require.InDelta(t, 10+9.5, compaction.PlaceFlush(&l, flush, tuned).BitsPerKey, 0.1)
	require.Equal(t, 10.0, compaction.PlaceFlush(&levels{}, flush, tuned).BitsPerKey)
	tuned.BitsPerKey = 0
	require.Zero(t, compaction.PlaceFlush(&l, flush, tuned).BitsPerKey)
}

func TestPendingBytes(t *testing.T) {
	l := levels{0: level0(3), 5: {table(51, "az", 900)}, last: {table(61, "az", 10_000)}}
	require.Zero(t, compaction.PendingBytes(&l, uniform))
	l[0] = level0(4)
	require.EqualValues(t, 4*500, compaction.PendingBytes(&l, uniform), "a full level 0 counts whole")

	l[0], l[5][0].Bytes = nil, 50_000
	pending := compaction.PendingBytes(&l, uniform)
	require.Positive(t, pending)
	require.Less(t, pending, l[5][0].Bytes, "another level counts with its excess")
	_, due := compaction.Pick(&l, uniform)
	require.True(t, due)
	l[5][0].Bytes += 300
	require.GreaterOrEqual(t, compaction.PendingBytes(&l, uniform), pending+300)
}
