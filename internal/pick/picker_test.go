package pick

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/version"
)

type (
	levels = version.Levels
	tables = []*version.Table
)

const (
	last = version.LastLevel
	unit = 1000
)

var (
	busy  = Policy{TableBytes: unit, Level0Tables: 4, Level0Urgent: 6}
	quiet = Policy{TableBytes: unit, Level0Tables: 4, Level0Urgent: 6, Quiet: true}
)

// table has one key for each byte. Its span is given as two letters.
func table(id uint64, span string, bytes int64) *version.Table {
	meta := manifest.Table{ID: id, Bytes: bytes}
	meta.Smallest, meta.Largest, meta.Keys = []byte(span[:1]), []byte(span[1:]), uint64(bytes)
	return version.NewTable(meta)
}

func hiding(t *version.Table, bytes int64) *version.Table {
	t.ShadowedBytes = bytes
	return t
}

// level0 returns tables from number 1 on that span all letters.
func level0(count uint64, bytes int64) (all tables) {
	for id := range count {
		all = append(all, table(id+1, "az", bytes))
	}
	return all
}

// halves returns a level's two tables, with the numbers of the level and 1 or 2.
func halves(level uint64, bytes int64) tables {
	return tables{table(10*level+1, "am", bytes), table(10*level+2, "nz", bytes)}
}

// stack fills the levels from top on, each with four times the one above, so that none owes anything.
func stack(l levels, top int, bytes int64) levels {
	for level := top; level <= last; level++ {
		l[level] = halves(uint64(level), bytes)
		bytes *= 4
	}
	return l
}

func claim(span string, top, target int) Claim { return Claim{table(0, span, 0).Span(), top, target} }

func pickerOf(l levels, policy Policy) *Picker {
	return New(version.New(&version.Edit{Added: l}), policy)
}

func next(a *Agenda, p *Picker) *Plan {
	for {
		plan, more := a.Next(p, version.NumLevels)
		if plan != nil || !more {
			return plan
		}
	}
}

func mostUrgent(p *Picker) *Plan {
	var a Agenda
	a.TouchAll()
	return next(&a, p)
}

func describe(plan *Plan) string {
	if plan == nil {
		return "nothing"
	}
	var ids []uint64
	for _, t := range slices.Concat(plan.Inputs[:]...) {
		ids = append(ids, t.ID)
	}
	switch {
	case plan.Move:
		return fmt.Sprintf("move %v to %d", ids, plan.Target)
	case len(plan.Cuts) > 0:
		return fmt.Sprintf("cut %v at %s", ids, plan.Cuts)
	}
	return fmt.Sprintf("merge %v into %d", ids, plan.Target)
}

func TestPlans(t *testing.T) {
	damaged, deleting := table(62, "nz", 100), table(51, "am", unit)
	deleting.Tombstones = 1
	for what, tc := range map[string]struct {
		levels   levels
		policy   Policy
		claims   []Claim
		setAside tables
		want     string
	}{
		"level 0 has room": {levels: levels{0: level0(3, unit), last: halves(6, 50*unit)}, policy: busy, want: "nothing"},
		"level 0 takes a free level": {
			levels: levels{0: level0(4, unit), last: halves(6, 50*unit)}, policy: busy, want: "merge [1 2 3 4] into 5"},
		"level 0 joins a small run": {
			levels: levels{0: level0(4, unit), 5: halves(5, unit), last: halves(6, 50*unit)}, policy: busy, want: "merge [1 2 3 4 51 52] into 5"},
		"level 0 would be too much to hold twice": {
			levels: levels{0: level0(4, unit), last: halves(6, 3*unit)},
			policy: Policy{TableBytes: unit, Level0Tables: 12, Level0Urgent: 18}, want: "merge [1 2 3 4] into 5"},
		"level 0 is urgent before it is full": {
			levels: levels{0: level0(2, unit), last: halves(6, 50*unit)},
			policy: Policy{TableBytes: unit, Level0Tables: 4, Level0Urgent: 2}, want: "merge [1 2] into 5"},
		"level 1 makes room, though it owes nothing": {
			levels: levels{0: level0(6, 5*unit), 1: halves(1, 20*unit), 2: halves(2, 230*unit), 3: halves(3, 9000*unit)},
			policy: busy, claims: []Claim{claim("az", 3, last)}, want: "merge [11 21] into 2"},
		"no job gets in before an urgent level 0": {
			levels: levels{0: level0(6, unit), 1: halves(1, unit)}, policy: busy, claims: []Claim{claim("am", 1, 2)}, want: "nothing"},
		"one may before it is urgent": {
			levels: levels{0: level0(5, unit), 1: halves(1, unit)}, policy: busy, claims: []Claim{claim("am", 1, 2)}, want: "move [12] to 6"},
		"a quiet level 0 takes the cheap leg of a long way": {
			levels: levels{0: level0(4, unit), 5: halves(5, 10*unit), last: halves(6, 200*unit)}, policy: quiet, want: "merge [1 2 3 4] into 4"},
		"runs of equal size stay apart in the last levels": {
			levels: levels{5: halves(5, unit), last: halves(6, unit)}, policy: busy, want: "nothing"},
		"but not in the first": {
			levels: stack(levels{1: halves(1, unit)}, 2, unit), policy: busy, want: "merge [11 12 21 22] into 2"},
		"tombstones do not move into the last level": {
			levels: levels{5: {deleting}}, policy: busy, want: "merge [51] into 6"},
		"a job goes on beside another": {
			levels: levels{5: halves(5, unit), last: halves(6, unit)}, policy: quiet, claims: []Claim{claim("am", 5, last)}, want: "merge [52 62] into 6"},
		"a table that meets too much is cut": {
			levels: levels{5: {table(51, "az", 50*unit)}, last: halves(6, 200*unit)}, policy: quiet, want: "cut [51] at [n]"},
		"so is one that meets damage": {
			levels: levels{5: {table(51, "az", unit)}, last: {table(61, "am", unit), damaged}}, policy: quiet, setAside: tables{damaged}, want: "cut [51] at [n]"},
	} {
		p := pickerOf(tc.levels, tc.policy)
		p.Claims, p.SetAside = tc.claims, tc.setAside
		assert.Equal(t, tc.want, describe(mostUrgent(p)), what)
	}
}

func TestTrickleNeverPaysAndLargeDropAlwaysDoes(t *testing.T) {
	for _, policy := range []Policy{busy, quiet} {
		for _, half := range []int64{unit, 20 * unit, 100 * unit, 1e6 * unit} {
			for _, level := range []int{0, 5} {
				due := func(hiddenBytes int64) bool {
					l := levels{last: halves(6, half)}
					l[level] = tables{hiding(table(1, "az", 10), hiddenBytes)}
					return mostUrgent(pickerOf(l, policy)) != nil
				}
				assert.False(t, due(half/10), "%+v, level %d over %d", policy, level, half)
				assert.True(t, due(half), "%+v, level %d over %d", policy, level, half)
			}
		}
	}
}

func TestRequestGoesAroundDamageThatItDoesNotWant(t *testing.T) {
	p := pickerOf(levels{5: {table(51, "az", unit)}, last: halves(6, unit)}, busy)
	p.SetAside = tables{p.Version().Level(last).At(1)}
	assert.Equal(t, "cut [51] at [n]", describe(p.Requested(5, 0, func(t *version.Table) bool { return t.ID != 62 })))
	assert.Equal(t, "merge [51 61 62] into 6", describe(p.Requested(5, 0, func(*version.Table) bool { return true })))
}

func TestSixLevelsHoldTheStore(t *testing.T) {
	for store := int64(10 * unit); store < 1e9*unit; store *= 10 {
		held := float64(busy.Level0Tables) * unit
		for level := 1.0; level <= last; level++ {
			held *= 1 + busy.rewrites(store)/level
		}
		assert.Greater(t, held, 0.6*float64(store))
		assert.Less(t, held, math.Max(float64(store), 29*unit))
	}
}

func TestArrears(t *testing.T) {
	assert.Empty(t, busy.Arrears(pickerOf(stack(levels{}, 1, 10), busy).Version()))
	owing := pickerOf(levels{0: level0(4, 100), 5: halves(5, 5*unit), last: halves(6, unit/2)}, busy).Version()
	assert.Equal(t, []Arrears{{AllowedBytes: 6 * unit, UpperBytes: 10 * unit, LevelBytes: unit}}, busy.Arrears(owing))
	assert.EqualValues(t, 4*unit+400, busy.PendingBytes(owing))
}

func TestTerabyteIsFewThousandTables(t *testing.T) {
	policy := Policy{TableBytes: 32 << 20}
	assert.EqualValues(t, 4096, 1<<40/policy.TableBytesIn(1<<40))
	assert.EqualValues(t, 32, 512<<20/policy.TableBytesIn(512<<20))
}

func TestAgendaLooksAtFewTablesInOneCall(t *testing.T) {
	var l levels
	for i := range uint64(3 * seedsPerCall) {
		l[last] = append(l[last], table(i, string([]byte{byte(i), byte(i)}), unit))
	}
	l[last][2*seedsPerCall].Dead.Bytes = unit
	var a Agenda
	p := pickerOf(l, busy)
	require.Nil(t, next(&a, p), "it is not on the agenda")
	a.TouchAll()
	for range 2 {
		plan, more := a.Next(p, version.NumLevels)
		require.Nil(t, plan)
		require.True(t, more)
	}
	require.NotNil(t, next(&a, p))
}
