package engine

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/vfs"
)

// The end of a resume can come between the two halves of fail, and take the refusal back.
func TestAFailureWhoseRefusalWasTakenBackRefusesWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, err := Open(Config{
			Dir: "store", FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler),
			MemoryBytes: 16 << 20, Options: manifest.Options{MemtableBytes: 1 << 20}, MaxOpenFiles: 100,
		})
		require.NoError(t, err)
		defer func() { require.NoError(t, e.Close()) }()
		put := func() error { return e.Commits.Commit(&commit.Write{Op: batch.Op{Kind: batch.Put}}) }

		failure := errors.New("the manifest could not be written")
		e.noteFailure(failure)
		synctest.Wait()
		require.ErrorIs(t, put(), failure)
		time.Sleep(maxResumeTime)
		require.NoError(t, put())
	})
}
