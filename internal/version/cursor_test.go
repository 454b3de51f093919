package version_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/version"
)

func TestCursorYieldsItsTablesAsOne(t *testing.T) {
	for name, shape := range testkit.Shapes {
		t.Run(name, func(t *testing.T) {
			rng := testkit.Rand(1)
			var parts [][]entry.Entry
			var previous []byte
			for i, e := range testkit.Sorted(testkit.Writes(rng, shape, 400)) {
				if i == 0 || !bytes.Equal(e.Key, previous) && rng.IntN(3) == 0 {
					parts = append(parts, nil)
				}
				parts[len(parts)-1] = append(parts[len(parts)-1], e)
				previous = e.Key
			}
			var all tables
			for i, part := range parts {
				table, _ := written(t, uint64(i+1), part)
				all = append(all, table)
			}
			run := versionOf(version.Levels{last: all}).Level(last)
			var c version.Cursor
			for _, positions := range [][2]int{{0, len(all)}, {2, len(all) - 2}, {3, 4}, {3, 3}} {
				from, to := positions[0], positions[1]
				c.Reset(run, from, to, true)
				testkit.CheckCursor(t, rng, &c, slices.Concat(parts[from:to]...), shape, true)
				c.Close()
			}
		})
	}
}

func TestCursorStopsAtATableThatItCannotRead(t *testing.T) {
	first, _ := written(t, 1, puts(0, 10, 1))
	second, f := written(t, 2, puts(10, 20, 1))
	third, _ := written(t, 3, puts(20, 30, 1))
	f.broken = true
	run := versionOf(version.Levels{last: {first, second, third}}).Level(last)
	var c version.Cursor
	for what, scan := range map[string]func() []entry.Entry{
		"forward":  func() []entry.Entry { return testkit.Collect(c.Seek(nil), c.Next) },
		"backward": func() []entry.Entry { return testkit.Collect(c.SeekBefore(nil), c.Prev) },
	} {
		c.Reset(run, 0, 3, false)
		require.Nil(t, c.Failed(), what)
		require.Len(t, scan(), 10, what)
		require.Nil(t, c.Seek(key(25)), "%s: the error stays", what)
		require.ErrorIs(t, c.Err(), testkit.ErrInjected, what)
		require.Same(t, second, c.Failed(), what)
		c.Close()
	}
}
