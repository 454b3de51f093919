package tombstone_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
)

var allKeys = testkit.ShortKeys()

// model is the number of the newest delete over each of allKeys.
type model []uint64

func (m model) with(f tombstone.Fragment) model {
	m = slices.Clone(m)
	for i, key := range allKeys {
		if f.Contains(key) {
			m[i] = f.Seq
		}
	}
	return m
}

// holds reports whether f is the answer for all keys in its range.
func (m model) holds(f tombstone.Fragment) bool { return slices.Equal(m, m.with(f)) }

// randomRange is never empty, and is mostly narrow.
func randomRange(r *rand.Rand) entry.Range {
	start := r.IntN(len(allKeys))
	if end := start + 1 + r.IntN(1+r.IntN(25)); end < len(allKeys) {
		return entry.Range{Start: allKeys[start], End: allKeys[end]}
	}
	return entry.Range{Start: allKeys[start]}
}

func TestSetsMatchAListAndNeverChange(t *testing.T) {
	for seed := range 30 {
		r := testkit.Rand(seed)
		sets, models := []tombstone.Set{{}}, []model{make(model, len(allKeys))}
		for i := range 25 {
			f := tombstone.Fragment{Range: randomRange(r), Seq: uint64(i + 1)}
			sets, models = append(sets, sets[i].With(f)), append(models, models[i].with(f))
		}
		for n, set := range sets {
			require.Equal(t, n == 0, set.Empty())
			within := randomRange(r)
			var overlapping []tombstone.Fragment
			for i, key := range allKeys {
				f := set.At(key)
				if f.Seq != models[n][i] || !f.Contains(key) || i%5 == 0 && !models[n].holds(f) {
					t.Fatalf("seed %d, set %d: %q lies in %q at %d", seed, n, key, f.Range, f.Seq)
				}
				if f.Seq != 0 && within.Contains(key) {
					overlapping = append(overlapping, f)
				}
			}
			overlapping = slices.CompactFunc(overlapping, func(a, b tombstone.Fragment) bool { return slices.Equal(a.Start, b.Start) })
			require.Equal(t, overlapping, slices.Collect(set.Within(within)), "seed %d, set %d", seed, n)
		}
	}
}

func TestStacksMatchAList(t *testing.T) {
	for seed := range 100 {
		r, m, seq := testkit.Rand(seed), make(model, len(allKeys)), uint64(0)
		sets := make([]tombstone.Set, 4)
		for i := range slices.Backward(sets) {
			for range r.IntN(4) {
				seq++
				f := tombstone.Fragment{Range: randomRange(r), Seq: seq}
				sets[i], m = sets[i].With(f), m.with(f)
			}
		}
		walker := tombstone.Walker{Stack: tombstone.Stack{}.Over(sets...)}
		require.NotContains(t, walker.Stack, tombstone.Set{})
		within, newestWithin := randomRange(r), uint64(0)
		for step := range 2 * len(allKeys) { // forward, then back
			i := min(step, 2*len(allKeys)-1-step)
			key := allKeys[i]
			if f := walker.At(key); f.Seq != m[i] || !f.Contains(key) || i%5 == 0 && !m.holds(*f) || walker.Stack.NewestOver(key) != m[i] {
				t.Fatalf("seed %d: wrong at %q", seed, key)
			}
			if within.Contains(key) {
				newestWithin = max(newestWithin, m[i])
			}
		}
		for version := range seq + 1 {
			require.Equal(t, newestWithin > version, walker.Stack.NewerThan(version, within), "seed %d", seed)
		}
	}
}

func TestOverLeavesItsStackAlone(t *testing.T) {
	a, b := tombstone.Set{}.With(tombstone.Fragment{Seq: 1}), tombstone.Set{}.With(tombstone.Fragment{Seq: 2})
	base := make(tombstone.Stack, 0, 4)
	first, _ := base.Over(a), base.Over(b)
	require.Equal(t, tombstone.Stack{a}, first)
}

func TestAscendingDeletesKeepTheSetShallow(t *testing.T) {
	var set tombstone.Set
	n := 0
	add := func() {
		n++
		key := fmt.Appendf(nil, "%06d", n)
		set = set.With(tombstone.Fragment{Range: entry.Range{Start: key, End: keys.After(key)}, Seq: uint64(n)})
	}
	require.Less(t, testing.AllocsPerRun(5000, add), 200.0, "With copies one path, not a list")
}

func TestWithoutClearsExactlyItsRange(t *testing.T) {
	for seed := range 30 {
		r, m := testkit.Rand(seed), make(model, len(allKeys))
		var set tombstone.Set
		for i := range 40 {
			f := tombstone.Fragment{Range: randomRange(r), Seq: uint64(i + 1)}
			if r.IntN(3) == 0 {
				f.Seq = 0
				set = set.Without(f.Range)
			} else {
				set = set.With(f)
			}
			m = m.with(f)
			for k, key := range allKeys {
				if set.At(key).Seq != m[k] {
					t.Fatalf("seed %d, step %d: wrong at %q", seed, i, key)
				}
			}
			all := slices.Collect(set.All())
			require.Equal(t, len(all), set.Len())
			newer := slices.DeleteFunc(all, func(f tombstone.Fragment) bool { return f.Seq <= uint64(i/2) })
			require.ElementsMatch(t, newer, slices.Collect(set.NewerWithin(uint64(i/2), entry.Range{})))
		}
	}
}
