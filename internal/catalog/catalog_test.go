package catalog_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

func TestManifestBytesGrowLinearlyWithEdits(t *testing.T) {
	s, edits := start(t), testkit.Scaled(400)
	var written int64
	s.hook = func(op faultfs.Op) error {
		if op.Kind == faultfs.Write {
			written += int64(op.Length)
		}
		return nil
	}
	for n := range edits {
		s.put(n)
	}
	counted, all := s.ManifestBytes(), written
	for n := range 3 * edits {
		s.put(edits + n)
	}
	t.Logf("%d edits: %d bytes, or %d with zeros; %d edits: %d, or %d", edits, counted, all, 4*edits, s.ManifestBytes(), written)
	require.Less(t, s.ManifestBytes(), 6*counted)
	require.Less(t, written, 6*all)
	s.requireDurable()
}

func TestEditsDoNotPileUpForOpenToRead(t *testing.T) {
	s := start(t)
	for range 200 {
		s.put(1)
		s.Sweep()
		snapshot, err := s.dir.ReadSnapshot(storedir.ManifestName)
		require.NoError(t, err)
		if _, edits, err := s.dir.ApplyEdits(snapshot); err == nil {
			require.Less(t, edits, 20)
		}
	}
	s.install(&catalog.Edit{SetsLog: true})
	s.Close()
	require.Empty(t, testkit.Files(t, s.disk, s.dir.Path, storedir.EditsSuffix), "a closed store's manifest is one file")
}

func TestAnEditKeepsTheOrderOfLevel0(t *testing.T) {
	s := start(t)
	for range 2 {
		s.install(&catalog.Edit{Edit: version.Edit{Added: version.Levels{{s.newTable(0, 9), s.newTable(0, 9)}}}})
		s.requireDurable()
	}
}

func TestAFlushOfNoTableMakesItsNextLogDurable(t *testing.T) {
	s := start(t)
	s.put(1)
	s.install(s.newLog())
	s.requireDurable()
}

func TestNewManifestsKeepTheStoresIdentityAndOptions(t *testing.T) {
	disk := newDisk(t)
	before, _, err := readWhole(disk)
	require.NoError(t, err)
	before.Options = &manifest.Options{MemtableBytes: 4096, BitsPerKey: 7}
	_, err = dirOn(disk).WriteManifest(before)
	require.NoError(t, err)

	s := open(t, disk)
	s.install(s.newLog())
	after, _, err := readWhole(disk)
	require.NoError(t, err)
	require.Equal(t, before.LogSalt(7), after.LogSalt(7))
	require.Equal(t, before.LogSalt(7), s.LogSalt(7))
	require.Equal(t, before.Options, after.Options)
	require.Equal(t, before.Options, s.Current().CopyManifest().Options)
}

func TestARangeDeleteIsSparedForAnOlderTransaction(t *testing.T) {
	s := start(t)
	s.oldestTransaction = 4
	deletes := tombstone.Set{}.With(tombstone.Fragment{Range: entry.Range{Start: key(1), End: key(2)}, Seq: 5})
	s.install(&catalog.Edit{Edit: version.Edit{Flushed: 5, Deletes: deletes}})
	manifestBytes := s.ManifestBytes()
	require.NoError(t, s.RetireDeletes())
	require.True(t, s.SparesDeletes())
	require.Equal(t, manifestBytes, s.ManifestBytes(), "there is nothing to record")
	s.requireDurable()

	s.oldestTransaction = 5
	require.NoError(t, s.RetireDeletes())
	require.False(t, s.SparesDeletes())
	require.True(t, s.Current().Deletes.Empty())
	s.requireDurable()
}

func TestConcurrentInstallsHoldsAndSweeps(t *testing.T) {
	const writers = 4
	s, edits := start(t), testkit.Scaled(200)
	ctx, cancel := context.WithCancel(t.Context())
	var background, workers sync.WaitGroup
	background.Go(func() { s.SweepUntil(ctx) })
	for n := range writers {
		workers.Go(func() {
			for range edits {
				held := s.Hold()
				revised := *s.put(n)
				s.Revise(&version.Levels{last: {&revised}})
				s.Sweep()
				run := held.Level(last)
				for table := range run.Tables(0, run.Len()) {
					assert.True(t, s.exists(table), "table %d is held", table.ID)
				}
				held.Release()
			}
		})
	}
	workers.Wait()
	cancel()
	background.Wait()

	require.Len(t, s.published, 1+2*writers*edits)
	require.Same(t, s.Current(), s.published[len(s.published)-1])
	require.Equal(t, writers, s.Current().Totals.Tables)
	require.True(t, s.Sweep())
	s.requireDurable()
	s.requireTidy()
}
