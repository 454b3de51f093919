package rigs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// underWay counts the stores that were caught in the midst of compactions. It
// goes by their files alone, and misses some.
type underWay struct {
	stores     int
	halfLanded int // some steps of a job had landed, and its upper tables were still there
	twoJobs    int // so it was for jobs into two levels
	sideBySide int // two steps had written tables, and neither had landed
}

func (u *underWay) String() string {
	return fmt.Sprintf("of %d stores, %d had a job half landed, %d had two, and %d had steps side by side",
		u.stores, u.halfLanded, u.twoJobs, u.sideBySide)
}

func (u *underWay) covers(wanted underWay) bool {
	return u.halfLanded >= wanted.halfLanded && u.twoJobs >= wanted.twoJobs && u.sideBySide >= wanted.sideBySide
}

// look counts a store that is not open, and returns how many of its jobs are half landed.
func (u *underWay) look(t *testing.T, dir storedir.Dir) (halfLanded int) {
	snapshot, err := dir.ReadSnapshot(storedir.ManifestName)
	require.NoError(t, err)
	r := newEditReplay(snapshot)
	for _, edit := range readEdits(t, dir, snapshot) {
		r.apply(edit)
	}
	u.stores++
	if len(r.unfinished) >= 1 {
		u.halfLanded++
	}
	if len(r.unfinished) >= 2 {
		u.twoJobs++
	}
	if r.unlandedOutputs(t, dir, snapshot.NextID) >= 2 {
		u.sideBySide++
	}
	return len(r.unfinished)
}

func readEdits(t *testing.T, dir storedir.Dir, snapshot *manifest.Manifest) (edits []*manifest.Edit) {
	name := storedir.FileName(snapshot.Edits, storedir.EditsSuffix)
	err := dir.WithFile(name, func(file io.ReaderAt, size int64) error {
		r, err := dir.OpenLog(file, name, size, snapshot.MarkOf(snapshot.Edits))
		require.NoError(t, err)
		for {
			record, err := r.Next()
			if err != nil {
				return err
			}
			edit, err := manifest.DecodeEdit(record, name, 0)
			require.NoError(t, err)
			edits = append(edits, edit)
		}
	})
	if !errors.Is(err, fs.ErrNotExist) {
		require.ErrorIs(t, err, io.EOF)
	}
	return edits
}

// An editReplay tells from the manifest's edits what the compactions were doing.
type editReplay struct {
	flushed    uint64
	keys       map[uint64]uint64 // by table, of all that have landed
	unfinished map[int]bool      // the levels in which a job has landed steps, but given up no upper table
}

func newEditReplay(snapshot *manifest.Manifest) *editReplay {
	r := &editReplay{flushed: snapshot.Seq, keys: map[uint64]uint64{}, unfinished: map[int]bool{}}
	for _, table := range snapshot.Tables() {
		r.keys[table.ID] = table.Keys
	}
	return r
}

func (r *editReplay) apply(edit *manifest.Edit) {
	isFlush := edit.Seq > r.flushed
	r.flushed = edit.Seq
	var addedKeys, removedKeys uint64
	target, top := 0, manifest.NumLevels
	for _, added := range edit.Added {
		r.keys[added.ID] = added.Keys
		addedKeys += added.Keys
		target = added.Level
	}
	for _, removed := range edit.Removed {
		removedKeys += r.keys[removed.ID]
		top, target = min(top, removed.Level), max(target, removed.Level)
	}
	switch {
	case isFlush:
	case top < target:
		delete(r.unfinished, target)
	case addedKeys > removedKeys: // they came from an upper table
		r.unfinished[target] = true
	}
}

// unlandedOutputs counts the whole tables, from a number on, that have only flushed writes and are in no edit.
func (r *editReplay) unlandedOutputs(t *testing.T, dir storedir.Dir, fromID uint64) (n int) {
	names, err := dir.List()
	require.NoError(t, err)
	for _, id := range storedir.FileIDs(names, storedir.TableSuffix) {
		if _, landed := r.keys[id]; landed || id < fromID {
			continue
		}
		if table, err := dir.ReadTable(id); err == nil && table.MaxSeq <= r.flushed {
			n++
		}
	}
	return n
}
