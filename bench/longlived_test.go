package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/vfs"
)

func TestWhoRunsTheLongLivedSuites(t *testing.T) {
	for _, c := range []struct{ flags, want []string }{
		{nil, []string{"huge/tamis-written", "huge/pebble", "churn/tamis", "churn/tamis-written", "churn/pebble"}},
		{[]string{"-engines", "tamis,badger,bbolt"}, []string{"huge/badger", "churn/tamis", "churn/badger"}},
	} {
		o, err := parseFlags(append(c.flags, "-suites", "huge,churn"))
		require.NoError(t, err)
		o.Dir = filepath.Join(t.TempDir(), "store")
		_, jobs, err := schedule(o)
		require.NoError(t, err)
		var got []string
		for _, j := range jobs {
			if j.Engine != "rocksdb" { // only some builds have it
				got = append(got, j.Scenario+"/"+j.Engine)
			}
		}
		assert.Equal(t, c.want, got)
	}
}

// A lossyStore counts the entries that it is given, and drops those after a limit.
type lossyStore struct {
	store
	entries *int
	limit   int
}

func (s lossyStore) put(key, value []byte) error {
	*s.entries++
	if *s.entries > s.limit {
		return nil
	}
	return s.store.put(key, value)
}

func (s lossyStore) putBatch(b *batch) error {
	*s.entries += b.len()
	if *s.entries > s.limit {
		return nil
	}
	return s.store.putBatch(b)
}

func TestLongLivedSuitesWriteInProportionAndCatchLostWrites(t *testing.T) {
	for scenario, c := range map[string]struct{ entries, limit int }{
		"huge":  {50 * 400, 49 * 400},
		"churn": {(4 + 12) * 400, 5 * 400},
	} {
		e, entries := tamisEngines()[1], 0
		open := e.open
		e.open = func(cfg storeConfig) (store, error) {
			s, err := open(cfg)
			return lossyStore{s, &entries, c.limit}, err
		}
		_, err := tinyJob(t, e, scenario, []figure{figFill}).run(e, io.Discard)
		assert.ErrorIs(t, err, errWrongResult, scenario)
		assert.Equal(t, c.entries, entries, scenario)
	}
}

func TestEachPeakIsKept(t *testing.T) {
	dir := t.TempDir()
	table := filepath.Join(dir, "1.sst")
	require.NoError(t, os.WriteFile(table, make([]byte, 300), 0o600))
	peak, err := peakDuring(dir, func() error {
		assert.NoError(t, os.Remove(table))
		return os.WriteFile(filepath.Join(dir, "2.log"), make([]byte, 500), 0o600)
	})
	require.NoError(t, err)
	assert.Equal(t, directorySize{files: 1, bytes: 500, tableBytes: 300}, peak)

	_, err = peakDuring(dir, func() error { return errWrongResult })
	assert.ErrorIs(t, err, errWrongResult)
}

func TestOnlyTheManifestIsWrappedAndCounted(t *testing.T) {
	dir, counter := t.TempDir(), manifestCounter{vfs.OS(), new(atomic.Int64)}
	manifests := []string{"MANIFEST", "MANIFEST.tmp", "000007.edits"}
	for _, name := range append(manifests, "000008.sst", "000009.log") {
		file, err := counter.Create(filepath.Join(dir, name))
		require.NoError(t, err)
		_, wrapped := file.(countedFile)
		assert.Equal(t, slices.Contains(manifests, name), wrapped, name)
		_, err = file.WriteAt(make([]byte, 10), 0)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	assert.EqualValues(t, 30, counter.bytes.Load())
}
