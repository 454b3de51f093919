package wal

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func numberedRecord(n, size int) []byte {
	return append(make([]byte, FrameBytes), bytes.Repeat([]byte{byte(n), byte(n >> 8)}, size/2)...)
}

func payloadsIn(t *testing.T, fs vfs.FS, name string) (payloads [][]byte) {
	data := testkit.ReadFile(t, fs, name)
	r, err := NewReader(bytes.NewReader(data), name, int64(len(data)), 1)
	require.NoError(t, err)
	for {
		payload, err := r.Next()
		if errors.Is(err, io.EOF) {
			return payloads
		}
		require.NoError(t, err)
		payloads = append(payloads, bytes.Clone(payload))
	}
}

func TestAllWaysToAppendMakeOneLog(t *testing.T) {
	for name, fs := range map[string]vfs.FS{"the system's": vfs.OS(), "simulated": faultfs.NewDisk(), "with no mappings": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			w, err := Create(fs, "log", Header{Salt: 1}, Options{Compress: true})
			require.NoError(t, err)
			defer w.Close()
			var want [][]byte
			random := testkit.Rand(1)
			for n := range 5000 {
				record, add := numberedRecord(n, 2+random.IntN(300)), w.appendSmall
				switch random.IntN(200) {
				case 0:
					require.NoError(t, w.Sync())
				case 1:
					add = w.Append
				case 2, 3:
					record = numberedRecord(n, 2+random.IntN(5*maxMappedRecordBytes))
				}
				require.NoError(t, add(record))
				want = append(want, record[FrameBytes:])
			}
			require.Equal(t, want, payloadsIn(t, fs, "log"))
		})
	}
}

func TestWhatSmallRecordsCost(t *testing.T) {
	const records, payloadBytes = 30_000, 128
	for name, tc := range map[string]struct {
		between                  func(*Writer) error
		every                    int
		mostWrites, mostMappings int64
	}{
		"alone":                  {(*Writer).Sync, records, 80, 16},
		"between large ones":     {func(w *Writer) error { return w.appendSmall(numberedRecord(0, 2*maxMappedRecordBytes)) }, 20, records * 11 / 10, 0},
		"between frequent syncs": {(*Writer).Sync, 20, records * 11 / 10, 0},
		"between rare syncs":     {(*Writer).Sync, 1000, records / 20, records / 100},
	} {
		fs := faultfs.Count(faultfs.NewDisk(), "")
		w, err := Create(fs, "log", Header{Salt: 1}, Options{})
		require.NoError(t, err)
		for n := 1; n <= records; n++ {
			require.NoError(t, w.appendSmall(numberedRecord(n, payloadBytes)))
			if n%tc.every == 0 {
				require.NoError(t, tc.between(w))
			}
		}
		require.LessOrEqual(t, fs.Calls(faultfs.Write), tc.mostWrites, name)
		require.LessOrEqual(t, fs.Calls(faultfs.Map), tc.mostMappings, name)
	}
}

func TestAFailedMappingLeavesTheWorkToWrites(t *testing.T) {
	for name, fails := range map[string]func(faultfs.Op) bool{
		"Map":   func(op faultfs.Op) bool { return op.Kind == faultfs.Map },
		"Store": func(op faultfs.Op) bool { return op.Mapped && op.Offset%7 == 0 },
	} {
		failures := 0
		fs := faultfs.Wrap(faultfs.NewDisk(), func(op faultfs.Op) error {
			if !fails(op) {
				return nil
			}
			failures++
			return io.ErrUnexpectedEOF
		})
		w, err := Create(fs, "log", Header{Salt: 1}, Options{})
		require.NoError(t, err)
		for n := range 300 {
			require.NoError(t, w.appendSmall(numberedRecord(n, 100)), name)
		}
		require.Positive(t, failures, name)
		require.Len(t, payloadsIn(t, fs, "log"), 300, name)
	}
}

// A store into a page that the file no longer has raises SIGBUS, as one on a failing disk does.
func TestALogThatIsCutShortRaisesNoSignal(t *testing.T) {
	name := filepath.Join(t.TempDir(), "log")
	w, err := Create(vfs.OS(), name, Header{Salt: 1}, Options{})
	require.NoError(t, err)
	defer w.Close()
	for n := range 1000 {
		require.NoError(t, w.appendSmall(numberedRecord(n, 100)))
	}
	if w.mapped.mapping == nil {
		t.Skip("this system maps no files")
	}
	require.NoError(t, os.Truncate(name, 0))
	require.NoError(t, w.appendSmall(numberedRecord(0, 100)))
	require.Nil(t, w.mapped.mapping)
}
