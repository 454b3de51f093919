package version_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/version"
)

// thousands returns four tables, with the keys up to 4,000.
func thousands(t *testing.T) (all tables, files []*file) {
	for i := range 4 {
		table, f := written(t, uint64(i+1), puts(1000*i, 1000*(i+1), 1))
		all, files = append(all, table), append(files, f)
	}
	return all, files
}

func shadowOf(entries []entry.Entry, deletes ...entry.Range) *version.Shadow {
	s := &version.Shadow{Keys: []entry.Cursor{&testkit.Cursor{Entries: entries}}}
	for _, r := range deletes {
		f := fragment(0, 0, 9)
		f.Range = r
		s.Deletes = s.Deletes.With(f)
	}
	return s
}

func TestBytesIn(t *testing.T) {
	all, _ := thousands(t)
	v := versionOf(version.Levels{last: all})
	for what, tc := range map[string]struct {
		r     entry.Range
		share float64
	}{
		"everything":       {entry.Range{}, 1},
		"one table":        {keyRange(1000, 2000), 0.25},
		"inside a table":   {keyRange(1200, 1600), 0.1},
		"across tables":    {keyRange(500, 2500), 0.5},
		"to the end":       {entry.Range{Start: key(3600)}, 0.1},
		"beyond all":       {keyRange(5000, 6000), 0},
		"an empty range":   {keyRange(1500, 1500), 0},
		"a reversed range": {keyRange(1900, 1100), 0},
	} {
		size, err := v.BytesIn(tc.r)
		require.NoError(t, err, what)
		assert.InDelta(t, tc.share, float64(size)/float64(v.Totals.Bytes), 0.01, what)
	}
}

func TestFindBounds(t *testing.T) {
	require.False(t, shadowOf(nil).FindBounds())
	for what, tc := range map[string]struct {
		shadow *version.Shadow
		want   entry.Range
	}{
		"keys":           {shadowOf(puts(5, 10, 9)), entry.Range{Start: key(5), End: append(key(9), 0)}},
		"range deletes":  {shadowOf(nil, keyRange(1, 2), keyRange(7, 8)), keyRange(1, 8)},
		"both":           {shadowOf(puts(5, 10, 9), keyRange(7, 20)), keyRange(5, 20)},
		"an endless one": {shadowOf(puts(5, 10, 9), entry.Range{Start: key(1)}), entry.Range{Start: key(1)}},
	} {
		require.True(t, tc.shadow.FindBounds(), what)
		assert.Equal(t, tc.want, tc.shadow.Bounds, what)
	}
}

func hiddenBytes(t *testing.T, s *version.Shadow, v *version.Version) float64 {
	require.True(t, s.FindBounds())
	return float64(s.HiddenBytes(v.Runs, 256))
}

func TestHiddenBytes(t *testing.T) {
	all, _ := thousands(t)
	v := versionOf(version.Levels{last: all})
	var everyOther, between []entry.Entry
	for _, e := range puts(0, 4000, 9) {
		if e.Key[len(e.Key)-1]%2 == 0 {
			everyOther = append(everyOther, e)
		}
		e.Key = append(slices.Clone(e.Key), '+')
		between = append(between, e)
	}
	for what, tc := range map[string]struct {
		shadow *version.Shadow
		share  float64
	}{
		"all keys":              {shadowOf(puts(0, 4000, 9)), 1},
		"a stretch":             {shadowOf(puts(500, 1500, 9)), 0.25},
		"every other key":       {shadowOf(everyOther), 0.5},
		"keys between the old":  {shadowOf(between), 0},
		"keys beyond them":      {shadowOf(puts(5000, 6000, 9)), 0},
		"range deletes":         {shadowOf(nil, keyRange(0, 1000), entry.Range{Start: key(3000)}), 0.5},
		"keys under such a one": {shadowOf(puts(0, 2000, 9), keyRange(1000, 3000)), 0.75},
	} {
		assert.InDelta(t, tc.share, hiddenBytes(t, tc.shadow, v)/float64(v.Totals.Bytes), 0.06, what)
	}
}

func TestWhatIsHiddenAlreadyDoesNotCountAgain(t *testing.T) {
	all, _ := thousands(t)
	upper, _ := written(t, 9, puts(0, 4000, 2))
	v := versionOf(version.Levels{0: {upper}, last: all})
	require.InEpsilon(t, upper.Bytes, hiddenBytes(t, shadowOf(puts(0, 4000, 9)), v), 0.05)
}

func TestWhatCannotBeReadIsNotHidden(t *testing.T) {
	all, files := thousands(t)
	files[1].broken = true
	v := versionOf(version.Levels{last: all})
	require.InDelta(t, 0.75, hiddenBytes(t, shadowOf(puts(0, 4000, 9)), v)/float64(v.Totals.Bytes), 0.03)
	_, err := v.BytesIn(keyRange(1500, 2500))
	require.ErrorIs(t, err, testkit.ErrInjected)
}

func TestAThinShadowReadsFewBlocks(t *testing.T) {
	table, f := written(t, 1, puts(0, 4000, 1))
	hiddenBytes(t, shadowOf(slices.Concat(puts(0, 1, 9), puts(3999, 4000, 9))), versionOf(version.Levels{last: {table}}))
	require.Less(t, f.reads, 10)
}
