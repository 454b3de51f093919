package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
)

func TestDuDiffAndDryRunSeeALiveWritersLogAndChangeNothing(t *testing.T) {
	t.Parallel()
	first, firstDir := openTestStore(t, nil)
	second, secondDir := openTestStore(t, nil)
	require.NoError(t, first.Put([]byte("key"), []byte("1")))
	require.NoError(t, first.Flush())
	require.NoError(t, second.Put([]byte("key"), []byte("1")))
	before := filesIn(t, secondDir)

	require.Empty(t, output(t, "diff", firstDir, secondDir))
	require.Contains(t, output(t, "du", secondDir, "--json"), `"bytes": 4`)
	require.Equal(t, "key\n", output(t, "delete", secondDir, "--all", "--dry-run"))
	require.Equal(t, "key\n", output(t, "delete", secondDir, "key", "--dry-run"))
	require.Equal(t, before, filesIn(t, secondDir))
}

func TestDiffIntoAClosedPipeStillSaysThatTheStoresDiffer(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, nil)
	_, emptyDir := openTestStore(t, nil)
	var b tamis.Batch
	for i := range 50_000 {
		b.Put(fmt.Appendf(nil, "key %020d", i), nil)
	}
	require.NoError(t, db.Apply(&b))

	p := newProcess(t, "diff", dir, emptyDir)
	_, pipe := p.stalled(t)
	require.NoError(t, pipe.Close())
	require.Equal(t, exit.Differ, p.status())
	require.Empty(t, p.stderr.String())
}
