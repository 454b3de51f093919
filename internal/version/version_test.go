package version_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/version"
)

// levelsOf lists a version's tables through its runs.
func levelsOf(v *version.Version) (levels version.Levels) {
	for _, run := range v.Runs {
		levels[run.Level] = slices.AppendSeq(levels[run.Level], run.Tables(0, run.Len()))
	}
	return levels
}

func TestApply(t *testing.T) {
	older, newer, fresh := table(1, 0, 50), table(2, 0, 50), table(3, 0, 50)
	left, right, between := table(4, 0, 9), table(5, 20, 29), table(6, 10, 19)
	v := versionOf(version.Levels{0: {newer, older}, last: {left, right}})
	for what, tc := range map[string]struct {
		removed, added, want version.Levels
	}{
		"nothing":              {want: version.Levels{0: {newer, older}, last: {left, right}}},
		"a flush comes first":  {added: version.Levels{0: {fresh}}, want: version.Levels{0: {fresh, newer, older}, last: {left, right}}},
		"a table fills a gap":  {added: version.Levels{last: {between}}, want: version.Levels{0: {newer, older}, last: {left, between, right}}},
		"a table moves":        {version.Levels{0: {older}}, version.Levels{3: {older}}, version.Levels{0: {newer}, 3: {older}, last: {left, right}}},
		"a merge replaces all": {version.Levels{0: {newer, older}, last: {left, right}}, version.Levels{last: {fresh}}, version.Levels{last: {fresh}}},
		"all go":               {removed: version.Levels{0: {newer, older}, last: {left, right}}},
	} {
		edit := &version.Edit{Removed: tc.removed, Added: tc.added}
		require.NoError(t, v.CheckEdit(edit), what)
		next := v.Apply(edit)
		assert.Equal(t, tc.want, levelsOf(next), what)
		assert.Equal(t, tc.want[0], next.Level0, what)
		assert.Equal(t, v.Flushed, next.Flushed, what)
		assert.NoError(t, next.Check(), what)
	}
}

func TestReviseReplacesOnlyTablesThatAreStillThere(t *testing.T) {
	revised := func(t *version.Table) *version.Table {
		c := *t
		c.Dead.Bytes = 100
		return &c
	}
	top, moved, kept, gone, successor := table(1, 0, 50), table(2, 0, 9), table(3, 0, 9), table(4, 20, 29), table(5, 20, 29)
	v := versionOf(version.Levels{0: {top}, 5: {moved}, last: {kept, successor}})
	next := v.Revise(&version.Levels{0: {revised(top), revised(moved)}, 4: {revised(moved)}, last: {revised(kept), revised(gone)}})
	require.Equal(t, version.Levels{0: {revised(top)}, 5: {moved}, last: {revised(kept), successor}}, levelsOf(next))
	require.EqualValues(t, 200, next.Totals.DeadBytes)
	require.NoError(t, next.Check())
	require.Equal(t, version.Levels{0: {top}, 5: {moved}, last: {kept, successor}}, levelsOf(v))
}

func TestManifestListsTheVersion(t *testing.T) {
	a, b, c := table(9, 0, 50), table(2, 0, 50), table(3, 0, 9)
	deletes := setOf(fragment(0, 5, 7))
	m := version.New(&version.Edit{Added: version.Levels{0: {a, b}, 4: {c}}, Flushed: 8, Deletes: deletes}).Manifest()
	require.Equal(t, a.Table, m.Levels[0][0])
	require.Equal(t, b.Table, m.Levels[0][1])
	require.Equal(t, c.Table, m.Levels[4][0])
	require.Len(t, m.Tables(), 3)
	require.EqualValues(t, 10, m.NextID)
	require.EqualValues(t, 8, m.Seq)
	require.Equal(t, deletes, m.Deletes)
}

func TestTotalsOfFilters(t *testing.T) {
	small, _ := written(t, 1, puts(0, 1000, 1))
	large, _ := written(t, 2, puts(1000, 4000, 2))
	filters := versionOf(version.Levels{0: {small}, last: {large, table(3, 5000, 6000)}}).Totals.Filters
	require.Equal(t, small.Filter.Bytes()+large.Filter.Bytes(), filters.Bytes)
	require.Equal(t, small.Filter.SetBits+large.Filter.SetBits, filters.SetBits)
	require.EqualValues(t, 4000, filters.Keys)
	require.EqualValues(t, 4000, filters.Weight, "a table with no filter has no weight")
	require.InDelta(t, 10, filters.WeightedBits/filters.Weight, 0.5)
	require.InDelta(t, 0.01, filters.WeightedRate/filters.Weight, 0.003)
}

// A model is a version as plain lists, with the means to change it at random.
type model struct {
	levels version.Levels
	rng    *rand.Rand
	lastID uint64
}

const keySpace = 200_000

func (m *model) newTable(smallest, largest int) *version.Table {
	m.lastID++
	t := table(m.lastID, smallest, largest)
	t.Bytes, t.MaxSeq, t.ShadowedBytes = 1+m.rng.Int64N(1000), m.rng.Uint64N(1_000_000), m.rng.Int64N(10)
	t.Dead.Bytes = m.rng.Int64N(10)
	if m.rng.IntN(100) == 0 {
		t.Dead.NextExpiry = 1 + m.rng.Int64N(1000)
		t.Entries++
	}
	return t
}

// edit changes some levels, in stretches from a few keys to all of them.
func (m *model) edit() *version.Edit {
	edit := new(version.Edit)
	if m.rng.IntN(3) == 0 {
		start := m.rng.IntN(keySpace)
		edit.Added[0] = tables{m.newTable(start, start+m.rng.IntN(keySpace))}
	}
	edit.Removed[0] = slices.DeleteFunc(slices.Clone(m.levels[0]), func(*version.Table) bool { return m.rng.IntN(8) > 0 })
	for _, level := range []int{1 + m.rng.IntN(last-1), last} {
		width := keySpace >> m.rng.IntN(14)
		start := m.rng.IntN(keySpace - width + 1)
		span := version.Span{Smallest: key(start), Largest: key(start + width)}
		thinsOut := m.rng.IntN(4) == 0
		for _, t := range m.levels[level] {
			if t.Span().Overlaps(span) && (!thinsOut || m.rng.IntN(10) > 0) {
				edit.Removed[level] = append(edit.Removed[level], t)
			}
		}
		if thinsOut || m.rng.IntN(5) == 0 {
			continue
		}
		step := 10 << (2 * (last - level))
		for at := start; at+step < start+width; at += step + 1 + m.rng.IntN(3*step) {
			edit.Added[level] = append(edit.Added[level], m.newTable(at, at+step*m.rng.IntN(2)))
		}
	}
	return edit
}

func (m *model) apply(edit *version.Edit) {
	for level, old := range m.levels {
		removed := map[*version.Table]bool{}
		for _, t := range edit.Removed[level] {
			removed[t] = true
		}
		m.levels[level] = slices.DeleteFunc(slices.Concat(edit.Added[level], old), func(t *version.Table) bool { return removed[t] })
		if level > 0 {
			slices.SortFunc(m.levels[level], func(a, b *version.Table) int { return bytes.Compare(a.Smallest, b.Smallest) })
		}
	}
}

func where(all tables, wanted func(*version.Table) bool) (found tables) {
	for _, t := range all {
		if wanted(t) {
			found = append(found, t)
		}
	}
	return found
}

func requireSameTables(t *testing.T, want, got tables, what string) {
	t.Helper()
	require.True(t, slices.Equal(want, got), "%s: %d tables are wanted, and these are %d others", what, len(want), len(got))
}

// probe returns a random key, which is often at a table's edge.
func probe(rng *rand.Rand, all tables) []byte {
	if len(all) == 0 || rng.IntN(3) == 0 {
		return key(rng.IntN(keySpace))
	}
	t := all[rng.IntN(len(all))]
	return [][]byte{t.Smallest, t.Largest, t.Bounds().End}[rng.IntN(3)]
}

func requireRunAnswers(t *testing.T, rng *rand.Rand, run version.Run, all tables) {
	t.Helper()
	requireSameTables(t, all, slices.Collect(run.Tables(0, run.Len())), "Tables")
	expiring := run.Where(func(t *version.Totals) bool { return t.NextExpiry != 0 })
	requireSameTables(t, where(all, func(t *version.Table) bool { return t.Dead.NextExpiry != 0 }), slices.Collect(expiring), "Where")
	for range 4 {
		low, high := probe(rng, all), probe(rng, all)
		if bytes.Compare(low, high) > 0 {
			low, high = high, low
		}
		holders := where(all, func(t *version.Table) bool { return t.Bounds().Contains(low) })
		require.Same(t, append(holders, nil)[0], run.Find(low))

		span := version.Span{Smallest: low, Largest: high}
		overlapping := where(all, func(t *version.Table) bool { return t.Span().Overlaps(span) })
		requireSameTables(t, overlapping, slices.Collect(run.Tables(run.Overlap(span))), "Overlap")
		require.Equal(t, version.SizeOf(overlapping), run.Size(run.Overlap(span)))

		r := []entry.Range{{Start: low, End: high}, {Start: low}, {End: high}}[rng.IntN(3)]
		within := where(all, func(t *version.Table) bool { return r.Touches(t.Smallest, t.Largest) })
		requireSameTables(t, within, slices.Collect(run.Tables(run.Within(r))), "Within")
	}
}

func requireAnswers(t *testing.T, rng *rand.Rand, v *version.Version, levels *version.Levels) {
	t.Helper()
	requireSameTables(t, levels[0], v.Level0, "level 0")
	for level := 1; level <= last; level++ {
		requireRunAnswers(t, rng, v.Level(level), levels[level])
	}
	all := slices.Concat(levels[:]...)
	var want version.Totals
	for _, t := range all {
		want.MaxSeq = max(want.MaxSeq, t.MaxSeq)
		want.ManyVersions = want.ManyVersions || t.Entries > t.Keys
		if expiry := t.Dead.NextExpiry; expiry != 0 && (want.NextExpiry == 0 || expiry < want.NextExpiry) {
			want.NextExpiry = expiry
		}
	}
	want.Size, want.MemoryBytes = version.SizeOf(all), v.Totals.MemoryBytes
	require.Equal(t, want, v.Totals)

	start, level := rng.IntN(keySpace), rng.IntN(last+2)-1
	span := version.Span{Smallest: key(start), Largest: key(start + 1000)}
	overlaps := func(t *version.Table) bool { return t.Span().Overlaps(span) }
	require.Equal(t, version.SizeOf(where(slices.Concat(levels[level+1:]...), overlaps)), v.SizeBeneath(level, span))
	require.Equal(t, version.SizeOf(where(all, overlaps)), v.SizeWithin(span.Range()))
	require.NoError(t, v.Check())
}

func TestRandomEditsMatchAModelAndChangeNoOlderVersion(t *testing.T) {
	for seed := range 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{rng: testkit.Rand(seed)}
			for at := 0; at < keySpace; at += 40 { // enough for a tree of three tiers
				m.levels[last] = append(m.levels[last], m.newTable(at, at+10))
			}
			v := versionOf(m.levels)
			older := map[*version.Version]version.Levels{}
			for n := range testkit.Scaled(48) {
				if n%10 == 0 {
					older[v] = m.levels
				}
				edit := m.edit()
				require.NoError(t, v.CheckEdit(edit))
				v = v.Apply(edit)
				m.apply(edit)
				requireAnswers(t, m.rng, v, &m.levels)
			}
			for v, levels := range older {
				requireAnswers(t, testkit.Rand(seed), v, &levels)
			}
		})
	}
}

func TestALevelGrowsAndShrinksOneTableAtATime(t *testing.T) {
	all, rng := row(300), testkit.Rand(1)
	m, v := new(model), versionOf(version.Levels{})
	step := func(edit *version.Edit) {
		v = v.Apply(edit)
		m.apply(edit)
		requireRunAnswers(t, rng, v.Level(last), m.levels[last])
	}
	for _, i := range rng.Perm(len(all)) {
		step(&version.Edit{Added: version.Levels{last: {all[i]}}})
	}
	for _, i := range rng.Perm(len(all)) {
		step(&version.Edit{Removed: version.Levels{last: {all[i]}}})
	}
	require.Empty(t, v.Runs)
}

// bytesPerEdit returns what it allocates to replace one table among that many.
func bytesPerEdit(count int) uint64 {
	const edits = 100
	all, rng := row(count), testkit.Rand(1)
	v := versionOf(version.Levels{last: all})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range edits {
		one := version.Levels{last: {all[rng.IntN(count)]}}
		edit := &version.Edit{Removed: one, Added: one}
		v, _ = v.Apply(edit).Retire(v.Deletes, edit, 0, v.Flushed)
	}
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) / edits
}

func TestAnEditCostsAboutTheSameInALargeStore(t *testing.T) {
	small, large := bytesPerEdit(1000), bytesPerEdit(50_000)
	t.Logf("an edit allocates %d bytes among 1,000 tables, and %d among 50,000", small, large)
	require.Less(t, large, 3*small)
}
