package admin_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/vfs"
)

func requireDamageIn(t *testing.T, path string, err error, msgAndArgs ...any) {
	t.Helper()
	require.ErrorIs(t, err, tamis.ErrCorrupt, msgAndArgs...)
	require.ErrorContains(t, err, path+" at offset ", msgAndArgs...)
}

func TestCheckSeesEveryByteOfAnOpenStore(t *testing.T) {
	files, random := vfs.NewMem(), testkit.Rand(1)
	db := open(t, source, &tamis.Options{FS: files, Durability: tamis.Written})
	churn(t, db, random, 20)
	require.NoError(t, db.Flush())
	churn(t, db, random, 10)
	require.NoError(t, db.Put([]byte("last"), []byte("!")))
	scan(t, db) // so that the cache could hide the damage
	require.NoError(t, db.Check(t.Context()))
	paths := liveFiles(t, files)
	require.Len(t, paths, 3)
	for _, path := range paths {
		for at, end := 0, usedBytes(t, files, path); at < end; at += step() {
			flip(t, files, path, at)
			requireDamageIn(t, path, db.Check(t.Context()), "flip at %d", at)
			flip(t, files, path, at)
		}
	}
	require.NoError(t, db.Check(t.Context()))
}

func TestCheckNamesEachFileThatIsWrong(t *testing.T) {
	disk, _ := crashed(t, 1, 3000)
	db, paths := openReadOnly(t, disk, source), liveFiles(t, disk)
	require.Greater(t, len(paths), 7)
	require.NoError(t, disk.Remove(paths[1]))
	testkit.WriteFile(t, disk, paths[2], testkit.ReadFile(t, disk, paths[5]))
	testkit.WriteFile(t, disk, paths[3], append(testkit.ReadFile(t, disk, paths[3]), 0))
	flip(t, disk, paths[4], 100)
	require.NoError(t, disk.Remove(paths[len(paths)-1])) // the log
	err := db.Check(t.Context())
	for _, path := range slices.Concat(paths[1:5], paths[len(paths)-1:]) {
		requireDamageIn(t, path, err)
	}
	require.Len(t, strings.Split(err.Error(), "\n"), 5)
	// The open store has seen its tables. Without it, lost edits might explain a missing one.
	const hint = `; or else \d+\.edits, .*`
	unopened := admin.CheckUnopened(t.Context(), dirAt(guarded(t, disk), source))
	require.Regexp(t, regexp.QuoteMeta(paths[1])+".*"+hint, unopened)
	withoutHints := func(err error) string { return regexp.MustCompile(hint).ReplaceAllString(err.Error(), "") }
	require.Equal(t, withoutHints(err), withoutHints(unopened))
	require.NoError(t, disk.Remove(manifestPath))
	requireDamageIn(t, manifestPath, admin.CheckUnopened(t.Context(), dirAt(disk, source)))
	requireDamageIn(t, manifestPath, db.Check(t.Context()))
}

func TestCheckHoldsTablesToTheManifest(t *testing.T) {
	start, _ := crashed(t, 1, 1000)
	for cause, change := range map[string]func(*manifest.Manifest){
		"not the table":           func(m *manifest.Manifest) { m.Levels[0][0].Smallest = m.Levels[0][0].Largest },
		"newer than the manifest": func(m *manifest.Manifest) { m.Seq, m.Log, m.Deletes = 0, 0, tombstone.Set{} },
	} {
		disk := start.Kill()
		m := manifestOf(t, disk, source)
		change(m)
		m.Edits, m.NextID = m.NextID, m.NextID+1 // m has the edits so far
		_, err := storedir.Dir{FS: disk, Path: source}.WriteManifest(m)
		require.NoError(t, err)
		err = openReadOnly(t, disk, source).Check(t.Context())
		requireDamageIn(t, tablePath(&m.Levels[0][0]), err)
		require.ErrorContains(t, err, cause)
	}
}

func TestCheckTellsFailureFromDamage(t *testing.T) {
	disk, _ := crashed(t, 1, 1000)
	var left atomic.Int64
	var failed faultfs.Kind
	db := openReadOnly(t, faultfs.Wrap(guarded(t, disk), func(op faultfs.Op) error {
		if op.Kind != faultfs.Close && left.Add(-1) == 0 {
			failed = op.Kind
			return testkit.ErrInjected
		}
		return nil
	}), source)
	for n := int64(1); ; n++ {
		left.Store(n)
		err := db.Check(t.Context())
		if left.Swap(0) > 0 {
			require.NoError(t, err)
			break
		}
		require.ErrorIs(t, err, testkit.ErrInjected, "call %d, a %v", n, failed)
		require.NotErrorIs(t, err, tamis.ErrCorrupt)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, db.Check(ctx), context.Canceled)
}
