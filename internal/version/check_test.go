package version_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

func TestCheckRejectsEachBrokenInvariant(t *testing.T) {
	for _, tc := range []struct {
		want  string
		spoil func(v *version.Version)
	}{
		{"listed twice", func(v *version.Version) { v.Level0[0].ID = 1 }},
		{"ends before it starts", func(v *version.Version) { v.Level0[0].Smallest = key(99) }},
		{"overlap in level 6", func(v *version.Version) { v.Level(last).At(1).Smallest = key(4) }},
		{"misses table 2", func(v *version.Version) { v.Level(last).At(1).Largest = key(15) }},
		{"table 9 has write", func(v *version.Version) { v.Level0[0].MaxSeq = v.Flushed + 1 }},
		{"level 6 sums up", func(v *version.Version) { v.Level(last).At(0).Dead.Bytes++ }},
		{"the version sums up", func(v *version.Version) { v.Totals.Keys++ }},
		{"is empty", func(v *version.Version) { v.Deletes = tombstone.Set{}.With(fragment(5, 5, 1)) }},
		{"is write 1000001", func(v *version.Version) { v.Deletes = setOf(fragment(0, 5, v.Flushed+1)) }},
		{"overlaps another", func(v *version.Version) {
			first := fragment(0, 5, 1)
			v.Deletes = setOf(first, fragment(6, 9, 2))
			copy(first.End, key(7))
		}},
	} {
		v := versionOf(version.Levels{0: {table(9, 0, 50)}, last: row(3)})
		require.NoError(t, v.Check())
		tc.spoil(v)
		assert.ErrorContains(t, v.Check(), tc.want)
	}
}

func TestCheckEditRejectsWhatDoesNotApply(t *testing.T) {
	all := row(3)
	v := versionOf(version.Levels{0: {table(9, 0, 50)}, last: all})
	for what, tc := range map[string]struct {
		removed, added version.Levels
		want           string
	}{
		"gone from level 0":  {removed: version.Levels{0: {table(8, 0, 50)}}, want: "is not there"},
		"replaced meanwhile": {removed: version.Levels{last: {table(8, 0, 4)}}, want: "is not there"},
		"in another level":   {removed: version.Levels{5: {all[0]}}, want: "is not there"},
		"removed twice":      {removed: version.Levels{last: {all[0], all[0]}}, want: "out of order"},
		"removed backwards":  {removed: version.Levels{last: {all[2], all[1]}}, want: "out of order"},
		"new ones that meet": {added: version.Levels{3: {table(7, 0, 5), table(8, 5, 9)}}, want: "out of order"},
		"meets one that stays": {
			version.Levels{last: {all[0]}}, version.Levels{last: {table(8, 0, 10)}}, "table 8 would overlap table 2"},
	} {
		assert.ErrorContains(t, v.CheckEdit(&version.Edit{Removed: tc.removed, Added: tc.added}), tc.want, what)
	}
}
