package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
)

func TestParallelWritersAllGetTheirTurn(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "store") // they race to make it, too
	var writers []*process
	for i := range 20 {
		key := fmt.Sprintf("key%02d", i)
		p := newProcess(t, "put", dir, key, "value", "--wait", "5m")
		if i%4 == 0 {
			p = newProcess(t, "import", dir, "-", "--format", "lines", "--wait", "5m")
			p.Stdin = strings.NewReader(key)
		}
		require.NoError(t, p.Start())
		writers = append(writers, p)
	}
	for _, p := range writers {
		assert.Zero(t, p.status(), "%q: %s", p.Args, &p.stderr)
	}
	require.Equal(t, len(writers), strings.Count(output(t, "scan", dir), "\n"))
}

func TestAWaitEndsWithItsTimeOrAtCtrlC(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		_, dir := openTestStore(t, nil)
		ctx, cancel := context.WithCancelCause(t.Context())
		wait := &lockWait{con: new(console), cmd: new(cobra.Command), timeout: 3 * time.Second}
		wait.cmd.SetContext(ctx)
		use := func(*tamis.DB) error { return assert.AnError }

		start := time.Now() // on the bubble's clock
		require.ErrorContains(t, wait.withExisting(dir, use), "is open for writing")
		require.Equal(t, wait.timeout, time.Since(start))

		time.AfterFunc(time.Second, func() { cancel(errInterrupted) })
		require.ErrorIs(t, wait.withExisting(dir, use), errInterrupted)
	})
}

func TestAWaiterKeepsTheOptionsOfTheWriterBeforeIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir, filter := filepath.Join(t.TempDir(), "store"), tamis.FilterOptions{BitsPerKey: 20, PrefixLen: 8}
		go func() {
			assert.NoError(t, tamis.Load(t.Context(), dir, &tamis.Options{Filter: filter},
				func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
					time.Sleep(time.Second)
					return put([]byte("key"), nil)
				}))
		}()
		synctest.Wait()
		wait := &lockWait{con: new(console), cmd: new(cobra.Command), timeout: time.Minute}
		wait.cmd.SetContext(t.Context())
		require.NoError(t, wait.withStore(dir, nil, func(*tamis.DB) error { return nil }))
		require.Equal(t, filter, new(console).optionsOf(dir).Filter)
	})
}

// Just before it is whole, a new store has READERS and no manifest, as a damaged one does.
func TestAStoreThatIsNearlyMadeIsNotCalledDamaged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{storedir.UnfinishedName, storedir.ReadersName} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for _, readOnly := range []bool{false, true} {
		_, err := new(console).openStore(dir, &tamis.Options{ReadOnly: readOnly})
		require.ErrorContains(t, err, "still being made")
		require.True(t, storedir.WorthWaiting(err))
	}
}
