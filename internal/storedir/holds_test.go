package storedir_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// plainFS has none of the optional abilities.
type plainFS struct{ vfs.FS }

func TestHolds(t *testing.T) {
	five := &manifest.Manifest{NextID: 5}
	holdAll := func(d storedir.Dir) (io.Closer, error) { return d.HoldFiles() }
	holdFive := func(d storedir.Dir) (io.Closer, error) { return d.HoldVersion(five) }
	holdLater := func(d storedir.Dir) (io.Closer, error) { return d.HoldLater(five) }
	holdFormat1 := func(d storedir.Dir) (io.Closer, error) {
		return d.HoldVersion(&manifest.Manifest{NextID: 5, Format1: true})
	}
	// Data files in versions [2, 5), [2, 6), [5, 6) and [6, 9), and logs given up by versions 5 and 6.
	type held [6]bool
	all := held{true, true, true, true, true, true}
	for name, tc := range map[string]struct {
		hold                     func(storedir.Dir) (io.Closer, error)
		plainReader, plainWriter bool
		want                     held
	}{
		"all":                          {hold: holdAll, want: all},
		"one version":                  {hold: holdFive, want: held{1: true, 2: true}},
		"later versions":               {hold: holdLater, want: held{1: true, 2: true, 3: true, 5: true}},
		"format 1":                     {hold: holdFormat1, want: all},
		"the reader lacks range locks": {hold: holdFive, plainReader: true, want: all},
		"the writer lacks range locks": {hold: holdFive, plainWriter: true, want: all},
	} {
		for place, d := range map[string]storedir.Dir{"memory": {FS: vfs.NewMem(), Path: "store"}, "disk": {FS: vfs.OS(), Path: t.TempDir()}} {
			t.Run(name+" in "+place, func(t *testing.T) {
				on := func(plain bool) storedir.Dir {
					if plain {
						return storedir.Dir{FS: plainFS{d.FS}, Path: d.Path}
					}
					return d
				}
				writer, err := on(tc.plainWriter).OpenWriter(false, 0)
				require.NoError(t, err)
				defer writer.Close()
				look := func() (found held) {
					holds, err := writer.Holds()
					require.NoError(t, err)
					if holds.All {
						return all
					}
					for i, versions := range [][2]uint64{{2, 5}, {2, 6}, {5, 6}, {6, 9}} {
						found[i], err = holds.Data(versions[0], versions[1])
						require.NoError(t, err)
					}
					for i, died := range []uint64{5, 6} {
						found[4+i], err = holds.Log(died)
						require.NoError(t, err)
					}
					return found
				}
				reader, err := on(tc.plainReader).OpenReader()
				require.NoError(t, err)
				defer reader.Close()
				require.Zero(t, look())
				hold, err := tc.hold(reader.Dir)
				require.NoError(t, err)
				require.Equal(t, tc.want, look())
				require.NoError(t, hold.Close())
				require.Zero(t, look())
			})
		}
	}
}

func TestAReaderNeedsNoLockFiles(t *testing.T) {
	_, d := newStore(t)
	for _, name := range storedir.ReaderLocks {
		require.NoError(t, d.FS.Remove(d.Join(name)))
	}
	reader, err := d.OpenReader()
	require.NoError(t, err)
	hold, err := reader.HoldVersion(new(manifest.Manifest))
	require.NoError(t, err)
	require.NoError(t, hold.Close())
	require.NoError(t, reader.Close())
}
