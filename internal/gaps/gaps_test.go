package gaps_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/gaps"
)

func between(start, end string) entry.Range {
	return entry.Range{Start: []byte(start), End: []byte(end)}
}

func holds(parts iter.Seq[entry.Range], key string) bool {
	return slices.ContainsFunc(slices.Collect(parts), func(r entry.Range) bool { return r.Contains([]byte(key)) })
}

func TestGapsJoinAndAreCut(t *testing.T) {
	s := gaps.New(1<<20).With(between("b", "d"), 5).With(between("f", "h"), 7).With(between("c", "g"), 6)
	around, isGap := s.Around([]byte("e"))
	require.True(t, isGap)
	require.Equal(t, between("b", "h"), around)
	require.Same(t, s, s.Cut([]byte("h")))
	require.Equal(t, []entry.Range{between("a", "b"), between("e", "e\x00"), between("h", "z")}, slices.Collect(s.Cut([]byte("e")).Outside(between("a", "z"))))
	require.Same(t, s, s.For(7))
	require.True(t, holds(s.For(6).Outside(entry.Range{}), "e"), "the clock was set back")
}

func TestAKeyThatWasPutMayHaveChangedThoughItsGapHasClosed(t *testing.T) {
	then := gaps.New(1<<20).With(between("b", "h"), 0)
	grown := then.With(between("g", "m"), 0)
	require.Equal(t, []entry.Range{between("h", "m")}, slices.Collect(grown.MayHaveChanged(then, between("b", "m"))))
	for _, later := range []*gaps.Set{then.Cut([]byte("e")), then.Aged().Aged()} {
		require.True(t, holds(later.MayHaveChanged(then, entry.Range{}), "e"))
		require.True(t, holds(later.With(between("a", "z"), 0).MayHaveChanged(then, entry.Range{}), "e"))
	}
	require.False(t, holds(then.Cut([]byte("e")).MayHaveChanged(then, entry.Range{}), "f"))
}

func TestOnlyGapsThatGrowAreKept(t *testing.T) {
	const limitBytes = 10_000
	s := gaps.New(limitBytes)
	for i := range 5000 {
		key := fmt.Sprintf("%05d", i)
		s = s.With(between("queue", "queue"+key), 0).With(between(key, key+"z"), 0).Cut([]byte(key + "m"))
	}
	require.Less(t, len(slices.Collect(s.Outside(entry.Range{}))), 2*limitBytes/90)
	require.False(t, holds(s.Outside(entry.Range{}), "queue00001"))
}
