package build_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func TestSamplesStandForTheValuesByTheirSize(t *testing.T) {
	const keys, smallBytes = 5000, 20
	for name, tc := range map[string]struct {
		keyBytes, oneIn, largeBytes int
		tolerance                   float64
	}{
		"every other":       {8, 2, 100, 0.15},
		"a few huge":        {8, 1000, 50_000, 0.05},
		"among longer keys": {200, 10, 500, 0.25},
	} {
		var in []entry.Entry
		for i := range keys {
			e := entry.Entry{Key: fmt.Appendf(nil, "%0*d", tc.keyBytes, i), Value: make([]byte, smallBytes)}
			if i%tc.oneIn == 0 {
				e.Value, e.Expiry = make([]byte, tc.largeBytes), 1
			}
			in = append(in, e)
		}
		o := options(vfs.NewMem(), unlimited)
		o.Values.LargeBytes = smallBytes
		files, err := build.Write(t.Context(), &testkit.Cursor{Entries: in}, o)
		require.NoError(t, err)
		values := files.Tables[0].Values
		require.Equal(t, files.Blobs[0].RecordBytes(), values.Bytes(), name)

		var all, expiring int64
		keyBytes := 0
		for _, s := range values.Samples {
			all += s.Bytes
			expiring += s.Bytes * s.Expiry
			keyBytes += len(s.Key)
		}
		require.Equal(t, values.Bytes(), all, name)
		require.LessOrEqual(t, keyBytes, 8<<10, name)
		const recordHeaderBytes = 13
		want := float64(keys/tc.oneIn*(tc.largeBytes+recordHeaderBytes)) / float64(all)
		require.InDelta(t, want, float64(expiring)/float64(all), tc.tolerance, name)
	}
}

func TestBlobFilesEndAtTheirSize(t *testing.T) {
	o := options(vfs.NewMem(), unlimited)
	o.Values = build.ValueOptions{LargeBytes: 1, FileBytes: func(int64) int64 { return 10 << 10 }}
	files, err := build.Write(t.Context(), &testkit.Cursor{Entries: entries}, o)
	require.NoError(t, err)
	require.Greater(t, len(files.Blobs), 3)
	require.Len(t, files.Tables[0].Values.Uses, len(files.Blobs))
	for _, b := range files.Blobs[:len(files.Blobs)-1] {
		require.GreaterOrEqual(t, b.Bytes, int64(10<<10))
	}
}
