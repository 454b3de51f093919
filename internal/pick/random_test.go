package pick

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/version"
)

const (
	worldKeys  = 3000
	entryBytes = unit / 8
	tombstone  = 0
)

// contents maps keys to the numbers of their writes, or to tombstone.
type contents map[uint16]uint64

// A world carries out plans on tables that are maps, several at once, and ends them in any order.
type world struct {
	*testing.T
	random   *rand.Rand
	version  *version.Version
	agenda   Agenda
	running  []*Plan
	setAside tables
	tables   map[uint64]contents
	want     contents
	writes   uint64
}

func keyOf(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

// get finds a key as a reader does, in the first run that has it.
func (w *world) get(runs []version.Run, key uint16) uint64 {
	for _, run := range runs {
		t := run.Find(keyOf(key))
		if t == nil {
			continue
		}
		if write, found := w.tables[t.ID][key]; found {
			return write
		}
	}
	return tombstone
}

func (w *world) write(from contents, keys []uint16, beneath []version.Run) *version.Table {
	meta := manifest.Table{ID: uint64(len(w.tables) + 1), Bytes: int64(len(keys)) * entryBytes}
	meta.Smallest, meta.Largest, meta.Keys = keyOf(keys[0]), keyOf(keys[len(keys)-1]), uint64(len(keys))
	t, own := version.NewTable(meta), contents{}
	for _, key := range keys {
		own[key] = from[key]
		if from[key] == tombstone {
			t.Dead.Bytes += entryBytes
		}
		if w.get(beneath, key) != tombstone {
			t.ShadowedBytes += entryBytes
		}
	}
	w.tables[t.ID] = own
	return t
}

// flush writes to a narrow or a wide range.
func (w *world) flush() {
	width := 1 + w.random.IntN([]int{20, worldKeys, worldKeys}[w.random.IntN(3)])
	start, written := w.random.IntN(worldKeys-width+1), contents{}
	for range 1 + w.random.IntN(16) {
		w.writes++
		key := uint16(start + w.random.IntN(width))
		written[key] = w.writes
		if w.random.IntN(5) == 0 {
			written[key] = tombstone
		}
	}
	maps.Copy(w.want, written)
	t := w.write(written, slices.Sorted(maps.Keys(written)), w.version.Runs)
	w.version = w.version.Apply(&version.Edit{Added: levels{0: {t}}})
}

func (w *world) picker(policy Policy) *Picker {
	p := New(w.version, policy)
	p.SetAside = w.setAside
	for _, plan := range w.running {
		p.Claims = append(p.Claims, plan.Claim)
	}
	return p
}

// start reports whether a job was due.
func (w *world) start(policy Policy) bool {
	plan := next(&w.agenda, w.picker(policy))
	if plan == nil {
		return false
	}
	require.GreaterOrEqual(w, plan.Score, 1.0)
	inputs := slices.Concat(plan.Inputs[:]...)
	for _, other := range w.running {
		require.False(w, other.Conflicts(Claim{plan.Span, plan.Target, plan.Target}), "two jobs write to one place")
		require.False(w, sharesTable(inputs, slices.Concat(other.Inputs[:]...)), "two jobs read one table")
	}
	require.True(w, plan.Move || !sharesTable(inputs, w.setAside), "it reads a table that is set aside")
	if len(w.setAside) == 0 { // or level 0 may have no other way
		require.LessOrEqual(w, plan.Size().Bytes, policy.jobBytes(plan.Top, plan.Target)+plan.TableBytes)
	}
	w.running = append(w.running, plan)
	return true
}

func sharesTable(a, b tables) bool {
	return slices.ContainsFunc(a, func(t *version.Table) bool { return slices.Contains(b, t) })
}

// finish ends any one of the running jobs.
func (w *world) finish() {
	i := w.random.IntN(len(w.running))
	plan := w.running[i]
	w.running = slices.Delete(w.running, i, i+1)
	edit := version.Edit{Removed: plan.Inputs}
	edit.Added[plan.Target] = plan.Inputs[plan.Top]
	if !plan.Move {
		edit.Added[plan.Target] = w.merge(plan)
	}
	w.version = w.version.Apply(&edit)
	w.agenda.ClaimEnded(plan.Claim)
}

func (w *world) merge(plan *Plan) (outputs tables) {
	merged := contents{}
	for _, t := range slices.Backward(slices.Concat(plan.Inputs[:]...)) {
		maps.Copy(merged, w.tables[t.ID])
	}
	if plan.Bottom {
		for key := range merged {
			if w.get(w.version.Beneath(plan.Target), key) != tombstone {
				w.Fatalf("key %d lies beneath the bottom", key)
			}
		}
		maps.DeleteFunc(merged, func(_ uint16, write uint64) bool { return write == tombstone })
	}
	keys := slices.Sorted(maps.Keys(merged))
	for len(keys) > 0 {
		count := min(len(keys), int(plan.TableBytes/entryBytes)+1)
		for _, cut := range plan.Cuts {
			if before, _ := slices.BinarySearch(keys, binary.BigEndian.Uint16(cut)); before > 0 {
				count = min(count, before)
			}
		}
		outputs = append(outputs, w.write(merged, keys[:count], w.version.Beneath(plan.Target)))
		keys = keys[count:]
	}
	return outputs
}

func (w *world) check() {
	require.NoError(w, w.version.Check())
	for key, want := range w.want {
		if got := w.get(w.version.Runs, key); got != want {
			w.Fatalf("key %d has write %d, and not %d", key, got, want)
		}
	}
}

// drain runs jobs until none is due.
func (w *world) drain(policy Policy) {
	for range 20_000 {
		if w.start(policy) {
			continue
		}
		if len(w.running) == 0 {
			w.check()
			require.Equal(w, "nothing", describe(mostUrgent(w.picker(policy))), "the agenda has missed a job")
			return
		}
		w.finish()
	}
	w.Fatal("the jobs do not end")
}

func TestRandomJobsKeepEveryKeyAndEnd(t *testing.T) {
	seeds := uint64(12)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{
				T: t, random: rand.New(rand.NewPCG(seed, 0)), version: version.New(new(version.Edit)),
				tables: map[uint64]contents{}, want: contents{},
			}
			for n := range 600 {
				w.flush()
				for range w.random.IntN(6) {
					if len(w.running) < 4 {
						w.start(busy)
					}
					if len(w.running) > 0 && w.random.IntN(2) == 0 {
						w.finish()
					}
				}
				if n%50 == 0 {
					w.check()
				}
				if n == 400 && seed%3 == 2 {
					w.drain(quiet)
					run := w.version.Runs[w.random.IntN(len(w.version.Runs))]
					w.setAside = tables{run.At(w.random.IntN(run.Len()))}
				}
			}
			w.drain(quiet)
			if w.setAside == nil {
				require.Less(t, len(w.version.Level0), quiet.Level0Tables)
				require.Less(t, w.version.Totals.DeadBytes, w.version.Totals.Bytes/6)
			}
		})
	}
}
