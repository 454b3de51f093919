package release

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// releases are the directories in testdata, oldest first, each with the SHA-256 of its SHA256SUMS. No entry ever changes.
var releases = []struct{ name, digest string }{
	{"first", "b5ca5f1c9019a891e363bce855143201952b6cef6359865397c26219564679ff"},
	{"second", "052b4a20baa4c219320e24899fb67263b9387f953d1b8f7ec3163153337ee0ad"},
}

func TestReleasedFilesAreUnchanged(t *testing.T) {
	for _, release := range releases {
		sums := readText(t, path.Join("testdata", release.name, "SHA256SUMS"))
		require.Equal(t, release.digest, digest([]byte(sums)), "the %s release's list of files has changed", release.name)
		require.Empty(t, fileBreaks(os.DirFS(repository), sums), release.name)
	}
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// fileBreaks compares root with sums, which is in the format of sha256sum.
// A store is its whole directory, so one more file in it is a change too.
func fileBreaks(root fs.FS, sums string) (breaks []string) {
	var names, stores []string
	for _, line := range linesOf(sums) {
		want, name, _ := strings.Cut(line, "  ")
		names = append(names, name)
		data, err := fs.ReadFile(root, name)
		if err != nil {
			breaks = append(breaks, err.Error())
		} else if digest(data) != want {
			breaks = append(breaks, "changed: "+name)
		}
		if path.Base(name) == "MANIFEST" {
			stores = append(stores, path.Dir(name))
		}
	}
	for _, store := range stores {
		files, err := fs.ReadDir(root, store)
		if err != nil {
			breaks = append(breaks, err.Error())
		}
		for _, file := range files {
			name := path.Join(store, file.Name())
			if !slices.Contains(names, name) {
				breaks = append(breaks, "added to a store: "+name)
			}
		}
	}
	return breaks
}

func TestFileCheckTellsGrowthFromChange(t *testing.T) {
	sums := digest([]byte("a")) + "  v1.wal\n" + digest([]byte("b")) + "  store/MANIFEST\n"
	a, b := &fstest.MapFile{Data: []byte("a")}, &fstest.MapFile{Data: []byte("b")}
	require.Empty(t, fileBreaks(fstest.MapFS{"v1.wal": a, "v2.wal": b, "store/MANIFEST": b}, sums))
	for want, root := range map[string]fstest.MapFS{
		"changed: v1.wal":                  {"v1.wal": b, "store/MANIFEST": b},
		"open v1.wal: file does not exist": {"store/MANIFEST": b},
		"added to a store: store/1.log":    {"v1.wal": a, "store/MANIFEST": b, "store/1.log": a},
	} {
		require.Equal(t, []string{want}, fileBreaks(root, sums))
	}
}
