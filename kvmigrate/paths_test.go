package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

// linkedDir makes real/work and a link to it in a new directory. So link/.. is real, although it reads as the root.
func linkedDir(t *testing.T) (root string) {
	root = t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "real", "work"), 0o700))
	require.NoError(t, os.Symlink(filepath.Join("real", "work"), filepath.Join(root, "link")))
	return root
}

func TestDotsAfterALinkMeanWhatTheyDoToTheSystem(t *testing.T) {
	for engine, write := range engines {
		for _, tc := range []struct{ workDir, old, newDir string }{{"link", "../old", "../new/"}, {".", "link/../old", "link/../new"}} {
			t.Run(engine+" from "+tc.workDir, func(t *testing.T) {
				root := linkedDir(t)
				require.NoError(t, write(t, filepath.Join(root, "real", "old"), contents{"a": "right"}).Close())
				require.NoError(t, write(t, filepath.Join(root, "old"), contents{"a": "wrong"}).Close())
				t.Chdir(filepath.Join(root, tc.workDir))
				require.NoError(t, run(t.Context(), []string{tc.old, tc.newDir}, io.Discard, io.Discard))
				db, err := tamis.Open(filepath.Join(root, "real", "new"), &tamis.Options{ReadOnly: true})
				require.NoError(t, err)
				defer db.Close()
				require.Equal(t, contents{"a": "right"}, dataOf(t, engine, db))
			})
		}
	}
}

func TestDotsAfterALinkDoNotLeadIntoTheOldStore(t *testing.T) {
	root := linkedDir(t)
	old := filepath.Join(root, "real", "old")
	require.NoError(t, writePebble(t, old, numbered(0, 10)).Close())
	t.Chdir(filepath.Join(root, "link"))
	require.ErrorContains(t, run(t.Context(), []string{"../old", "../old/new"}, io.Discard, io.Discard), "must lie outside")
}
