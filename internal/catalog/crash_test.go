package catalog_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// A workload makes random edits, and knows which states a crash may leave.
type workload struct {
	*store
	rng, cuts *rand.Rand
	// possible is the last state that was acknowledged, and those that were tried since.
	possible []string
	nextLog  uint64 // of the last flush that was tried
}

func newWorkload(t *testing.T, disk *faultfs.Disk, seed int) *workload {
	w := &workload{store: open(t, disk), rng: testkit.Rand(seed), cuts: testkit.Rand(seed)}
	w.possible = []string{describeState(w.Current().Version, w.Current().Log)}
	return w
}

func (w *workload) flush() *catalog.Edit {
	if w.nextLog <= w.Current().Log {
		w.nextLog = w.newFile(storedir.LogSuffix)
	}
	edit, start := &catalog.Edit{SetsLog: true, Log: w.nextLog}, w.rng.IntN(100)
	edit.Flushed = w.Current().Flushed + 1
	edit.Added[0] = tables{w.newTable(start, start+10)}
	if w.rng.IntN(2) == 0 {
		start = w.rng.IntN(100)
		edit.Deletes = edit.Deletes.With(tombstone.Fragment{Range: entry.Range{Start: key(start), End: key(start + 30)}, Seq: edit.Flushed})
	}
	return edit
}

func (w *workload) nextEdit() *catalog.Edit {
	s, edit := w.Current(), new(catalog.Edit)
	switch choice := w.rng.IntN(12); {
	case s.Log == 0:
		return w.newLog()
	case choice == 0 && w.nextLog <= s.Log:
		edit.SetsLog = true
	case choice < 3 && len(s.Level0) > 0 && s.Level(1).Len() == 0:
		edit.Removed[0] = s.Level0[len(s.Level0)-1:]
		edit.Added[1] = edit.Removed[0]
	case choice < 6:
		for _, run := range s.Runs {
			edit.Removed[run.Level] = slices.AppendSeq(edit.Removed[run.Level], run.Tables(0, run.Len()))
		}
		edit.Added[last] = tables{w.newTable(0, 20), w.newTable(70, 90)}
	default:
		return w.flush()
	}
	return edit
}

func (w *workload) try(edit *catalog.Edit) {
	old := w.Current()
	applied := old.Apply(&edit.Edit)
	applied, _ = applied.Retire(old.Deletes, &edit.Edit, 0, applied.Flushed)
	log := old.Log
	if edit.SetsLog {
		log = edit.Log
	}
	want := describeState(applied, log)
	w.possible = append(w.possible, want)
	failures := w.failures
	if err := w.Install(edit); err != nil {
		require.ErrorIs(w.t, err, testkit.ErrInjected)
		require.Same(w.t, old, w.Current())
		require.Equal(w.t, failures+1, w.failures)
		return
	}
	w.possible = []string{want}
	require.Equal(w.t, want, describeState(w.Current().Version, w.Current().Log))
}

func (w *workload) run(edits int) {
	for range edits {
		w.try(w.nextEdit())
		if w.rng.IntN(2) == 0 {
			w.Sweep()
		}
	}
}

func (w *workload) requireSurvivesCrash() {
	for _, disk := range []*faultfs.Disk{w.disk.PowerCutKeeping(nil, 0), w.disk.PowerCutKeeping(w.cuts, 0.5), w.disk.Kill()} {
		m, _, err := readWhole(disk)
		require.NoError(w.t, err)
		require.Contains(w.t, w.possible, describe(m))
	}
}

func TestACrashAtAnyCallKeepsEveryAcknowledgedEdit(t *testing.T) {
	for seed := range testkit.Scaled(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorkload(t, newDisk(t), seed)
			w.hook = func(faultfs.Op) error {
				w.requireSurvivesCrash()
				return nil
			}
			w.run(40)
			w.Close()
			w.requireSurvivesCrash()
			w.requireTidy()
		})
	}
}

func TestFailedCallsLoseNothingAndLeaveNothing(t *testing.T) {
	const watchedCalls = 20 // enough for the snapshot that follows, and its deletions
	for what, tc := range map[string]struct {
		err   error
		calls int
	}{
		"one call, or half a write": {errors.Join(testkit.ErrInjected, io.ErrShortWrite), 1},
		"several calls":             {testkit.ErrInjected, 4},
	} {
		t.Run(what, func(t *testing.T) {
			for first, calls := 1, 1; first <= calls; first++ {
				w := newWorkload(t, newDisk(t), tc.calls)
				calls = 0
				w.hook = func(faultfs.Op) error {
					calls++
					if first < calls && calls < first+watchedCalls {
						w.requireSurvivesCrash()
					}
					if first <= calls && calls < first+tc.calls {
						return tc.err
					}
					return nil
				}
				w.run(testkit.Scaled(16))
				w.hook = working
				require.NoError(t, w.Settle())
				w.requireDurable()
				w.requireTidy()
			}
		})
	}
}

// The next writer may read an edit that is not durable yet, and must not delete anything on its strength.
func TestAPowerCutAfterAKillLosesNothing(t *testing.T) {
	first := newWorkload(t, newDisk(t), 1)
	first.hook = func(faultfs.Op) error {
		second := newWorkload(t, first.disk.Kill(), 2)
		second.possible = slices.Clone(first.possible)
		second.hook = func(faultfs.Op) error {
			second.requireSurvivesCrash()
			return nil
		}
		second.Sweep()
		require.NoError(t, second.Settle())
		second.requireTidy()
		second.run(1)
		return nil
	}
	first.run(testkit.Scaled(24))
}

// Damage to the last record passes for a torn write, so that record must not be an edit whose files are gone.
func TestNothingIsDeletedBeforeItsEditIsVouchedFor(t *testing.T) {
	w := newWorkload(t, newDisk(t), 1)
	var refusals int
	w.hook = func(op faultfs.Op) error {
		if op.Kind != faultfs.Remove {
			return nil
		}
		disk := w.disk.PowerCutKeeping(nil, 0)
		for _, path := range testkit.Files(t, disk, w.dir.Path, storedir.EditsSuffix) {
			data := testkit.ReadFile(t, disk, path)
			for offset := len(strings.TrimRight(string(data), "\x00")) - 1; offset >= 0; offset -= 29 {
				data[offset] ^= 1
				testkit.WriteFile(t, disk, path, data)
				m, _, err := dirOn(disk).Read()
				if err != nil {
					require.True(t, errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrFormat), err)
					refusals++
				} else {
					require.Equal(t, w.possible, []string{describe(m)}, "damage at %d", offset)
				}
				data[offset] ^= 1
			}
			testkit.WriteFile(t, disk, path, data)
		}
		return nil
	}
	w.run(40)
	require.Positive(t, refusals)
}

func TestAnEditThatDoesNotApplyNeverReachesTheDisk(t *testing.T) {
	s := start(t)
	stale := s.put(1)
	present := s.put(1)
	for what, edit := range map[string]*catalog.Edit{
		"a table leaves twice": replacing(tables{stale}),
		"a table comes twice":  replacing(nil, present),
		"tables overlap":       replacing(nil, s.newTable(0, 5)),
		"a stale move":         {Edit: version.Edit{Removed: version.Levels{5: {present}}, Added: version.Levels{4: {present}}}},
	} {
		before := s.Current()
		require.Error(t, s.Install(edit), what)
		require.Same(t, before, s.Current(), what)
		s.put(7)
		s.Sweep()
		s.requireDurable()
	}
}
