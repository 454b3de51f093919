package version_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

type fragments = []tombstone.Fragment

func aged(t *version.Table, minSeq, appliedSeq uint64) *version.Table {
	t.MinSeq, t.MaxSeq, t.AppliedSeq = minSeq, minSeq, appliedSeq
	return t
}

func TestRetire(t *testing.T) {
	old, needed := aged(table(1, 10, 19), 1, 0), fragment(0, 50, 5)
	v := version.New(&version.Edit{Added: version.Levels{last: {old}}, Flushed: 5, Deletes: setOf(needed)})
	rewrite := func(t *version.Table) version.Edit {
		return version.Edit{Removed: version.Levels{last: {old}}, Added: version.Levels{last: {t}}}
	}
	flush := func(f tombstone.Fragment) version.Edit { return version.Edit{Flushed: f.Seq, Deletes: setOf(f)} }
	for what, tc := range map[string]struct {
		edit  version.Edit
		limit uint64
		want  fragments
	}{
		"its table is dropped":          {version.Edit{Removed: version.Levels{last: {old}}}, 5, nil},
		"its table is rewritten":        {rewrite(aged(table(2, 10, 19), 1, 5)), 5, nil},
		"only newer entries are left":   {rewrite(aged(table(2, 10, 19), 6, 0)), 5, nil},
		"a snapshot kept some entries":  {rewrite(aged(table(2, 10, 19), 1, 4)), 5, fragments{needed}},
		"a new one covers nothing":      {flush(fragment(60, 70, 9)), 9, fragments{needed}},
		"but a transaction must see it": {flush(fragment(60, 70, 9)), 8, fragments{needed, fragment(60, 70, 9)}},
		"a new one leaves idle ends":    {flush(fragment(10, 20, 9)), 9, fragments{fragment(10, 20, 9)}},
		"one end is still needed":       {flush(fragment(5, 19, 9)), 9, fragments{fragment(5, 19, 9), fragment(19, 50, 5)}},
	} {
		next, _ := v.Apply(&tc.edit).Retire(v.Deletes, &tc.edit, 5, tc.limit)
		assert.Equal(t, tc.want, slices.Collect(next.Deletes.All()), what)
	}
}

// Retire looks only at what an edit touches. It must find all that a look at everything would.
func TestRetireMatchesAFullSearch(t *testing.T) {
	for seed := range 20 {
		rng := testkit.Rand(seed)
		v := version.New(new(version.Edit))
		var examined uint64
		for id := range uint64(200) {
			edit := &version.Edit{Flushed: v.Flushed}
			for range rng.IntN(3) {
				edit.Flushed++
				start := rng.IntN(100)
				f := fragment(start, start+1+rng.IntN(30), edit.Flushed)
				switch rng.IntN(20) {
				case 0:
					f.Start = nil
				case 1:
					f.End = nil
				}
				edit.Deletes = edit.Deletes.With(f)
			}
			start := rng.IntN(100)
			edit.Added[0] = tables{aged(table(id, start, start+rng.IntN(10)), rng.Uint64N(edit.Flushed+1), rng.Uint64N(edit.Flushed+1))}
			edit.Removed[0] = where(v.Level0, func(*version.Table) bool { return rng.IntN(6) == 0 })
			limit := examined + rng.Uint64N(edit.Flushed-examined+1)

			applied := v.Apply(edit)
			want := slices.DeleteFunc(slices.Collect(applied.Deletes.All()), func(f tombstone.Fragment) bool {
				return f.Seq <= limit && !slices.ContainsFunc(applied.Level0, func(t *version.Table) bool {
					return f.Touches(t.Smallest, t.Largest) && f.Seq > t.MinSeq && f.Seq > t.AppliedSeq
				})
			})
			next, retired := applied.Retire(v.Deletes, edit, examined, limit)
			require.ElementsMatch(t, want, slices.Collect(next.Deletes.All()), "seed %d, edit %d", seed, id)
			replayed := applied.Deletes
			for _, r := range retired {
				replayed = replayed.Without(r)
			}
			require.ElementsMatch(t, want, slices.Collect(replayed.All()), "seed %d, edit %d", seed, id)
			v, examined = next, limit
		}
	}
}
