package archive_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/testkit"
)

func TestDir(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "new", "archive"), t.Context()
	s := archive.Dir(path)
	requireNames := func(want ...string) {
		t.Helper()
		names, err := s.List(ctx)
		require.NoError(t, err)
		require.Equal(t, want, names)
	}
	requireNames()
	require.NoError(t, s.Put(ctx, "a", strings.NewReader("bytes")))
	cut := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(testkit.ErrInjected))
	require.ErrorIs(t, s.Put(ctx, "b", cut), testkit.ErrInjected)
	for _, name := range []string{"", ".", "..", "../b", "x/b"} {
		require.ErrorIs(t, s.Put(ctx, name, strings.NewReader("")), tamis.ErrInvalid, name)
	}
	requireNames("a")
	r, err := s.Get(ctx, "a")
	require.NoError(t, err)
	require.NoError(t, iotest.TestReader(struct{ io.Reader }{r}, []byte("bytes")))
	require.NoError(t, r.Close())
	if info, err := os.Stat(filepath.Join(path, "a")); runtime.GOOS != "windows" {
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(0o600), info.Mode())
	}
	for range 2 {
		require.NoError(t, s.Delete(ctx, "a"))
	}
	_, err = s.Get(ctx, "a")
	require.ErrorIs(t, err, fs.ErrNotExist)

	// What a crash has left is never listed, and goes once it is old.
	old, recent := filepath.Join(path, ".tamis-put-old"), filepath.Join(path, ".tamis-put-recent")
	require.NoError(t, os.WriteFile(old, nil, 0o600))
	require.NoError(t, os.WriteFile(recent, nil, 0o600))
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))
	require.NoError(t, archive.Dir(path).Put(ctx, "c", strings.NewReader("")))
	requireNames("c")
	require.NoFileExists(t, old)
	require.FileExists(t, recent)
}
