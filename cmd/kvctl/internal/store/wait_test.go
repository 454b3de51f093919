package store

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/interrupt"
	"github.com/tamisdb/tamis/internal/storedir"
)

func TestAWaitEndsWithItsTimeOrAtCtrlC(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		db, err := tamis.Open(dir, nil)
		require.NoError(t, err)
		defer db.Close()
		ctx, cancel := context.WithCancelCause(t.Context())
		wait := &LockWait{con: new(console.Console), cmd: new(cobra.Command), timeout: 3 * time.Second}
		wait.cmd.SetContext(ctx)
		use := func(*tamis.DB) error { return assert.AnError }

		start := time.Now() // on the bubble's clock
		require.ErrorContains(t, wait.WithExisting(dir, use), "is open for writing")
		require.Equal(t, wait.timeout, time.Since(start))

		time.AfterFunc(time.Second, func() { cancel(interrupt.Err) })
		require.ErrorIs(t, wait.WithExisting(dir, use), interrupt.Err)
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
		wait := &LockWait{con: new(console.Console), cmd: new(cobra.Command), timeout: time.Minute}
		wait.cmd.SetContext(t.Context())
		require.NoError(t, wait.WithStore(dir, nil, func(*tamis.DB) error { return nil }))
		require.Equal(t, filter, OptionsOf(new(console.Console), dir).Filter)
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
		_, err := Open(new(console.Console), dir, &tamis.Options{ReadOnly: readOnly})
		require.ErrorContains(t, err, "still being made")
		require.True(t, storedir.WorthWaiting(err))
	}
}
