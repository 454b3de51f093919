package admin_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/golang/snappy"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const headerBytes = 16

var (
	le     = binary.LittleEndian
	golden = contents{
		"":         {value: "of the empty key"},
		"empty":    {},
		"expiring": {value: "in 2200", expiry: farFuture.UnixNano()},
		"long":     {value: strings.Repeat("ab", 100)},
		"\xff\x00": {value: "\x00\x80"},
	}
)

// streamOf frames payloads as docs/formats.md says.
func streamOf(version uint32, payloads ...[]byte) []byte {
	stream, sum := codec.Envelope{Magic: "TamisBak", Version: version}.Seal(nil, nil), uint32(0)
	for _, payload := range append(payloads, nil) {
		frame := append(le.AppendUint32(nil, uint32(len(payload))), payload...)
		sum = codec.Checksum(sum, frame)
		stream = le.AppendUint32(append(stream, frame...), sum)
	}
	return stream
}

func framesOf(stream []byte) (frames [][]byte) {
	for rest := stream[headerBytes:]; len(rest) > 0; {
		n := 8 + le.Uint32(rest)
		frames, rest = append(frames, rest[:n]), rest[n:]
	}
	return frames
}

func encoded(ops ...batch.Op) (data []byte) {
	for _, op := range ops {
		data = op.Append(data)
	}
	return snappy.Encode(nil, data)
}

func restore(t testing.TB, r io.Reader) (contents, error) {
	files := vfs.NewMem()
	if err := tamis.Restore(t.Context(), r, target, &tamis.Options{FS: files}); err != nil {
		requireNoTarget(t, files)
		return nil, err
	}
	return read(t, files, target), nil
}

func requireRestores(t *testing.T, want contents, r io.Reader) {
	t.Helper()
	got, err := restore(t, r)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func requireRefused(t *testing.T, want error, stream []byte, msgAndArgs ...any) {
	t.Helper()
	_, err := restore(t, bytes.NewReader(stream))
	require.ErrorIs(t, err, want, msgAndArgs...)
}

func TestABackupHoldsItsSnapshot(t *testing.T) {
	db, random := open(t, source, small(vfs.NewMem())), testkit.Rand(1)
	requireRestores(t, contents{}, bytes.NewReader(backUp(t, db)))
	churn(t, db, random, 4000)
	require.NoError(t, db.Put(bytes.Repeat([]byte("k"), batch.MaxKeyBytes), testkit.Noise(random, 300<<10)))
	require.NoError(t, db.Put([]byte("zeros"), make([]byte, 1<<20))) // as much as Snappy can compress
	snapshot, want := db.Snapshot(), scan(t, db)
	churn(t, db, random, 2000)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	var stream bytes.Buffer
	require.NoError(t, snapshot.Backup(t.Context(), &stream))
	requireRestores(t, want, iotest.DataErrReader(iotest.HalfReader(&stream)))
	require.NoError(t, snapshot.Close())
	require.ErrorIs(t, snapshot.Backup(t.Context(), io.Discard), tamis.ErrClosed)
}

func TestGoldenBackup(t *testing.T) {
	stream := backupOf(t, golden)
	saved := testkit.Golden(t, "v1.backup", stream)
	requireRestores(t, golden, bytes.NewReader(saved))
	// Snappy's output may differ between machines, so only the rest is pinned.
	payload := func(stream []byte) []byte { frame := framesOf(stream)[0]; return frame[4 : len(frame)-4] }
	require.Equal(t, streamOf(1, payload(stream)), stream)
	want, err := snappy.Decode(nil, payload(saved))
	require.NoError(t, err)
	got, err := snappy.Decode(nil, payload(stream))
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestACutOrDamagedBackupIsRefused(t *testing.T) {
	stream := backupOf(t, golden)
	for at := range stream {
		requireRefused(t, tamis.ErrCorrupt, stream[:at], "cut at %d", at)
		for bit := range 8 {
			stream[at] ^= 1 << bit
			requireRefused(t, tamis.ErrCorrupt, stream, "flip at %d", at)
			stream[at] ^= 1 << bit
		}
	}
	requireRefused(t, tamis.ErrCorrupt, append(stream, 0))

	stream = backupOf(t, numbered(150, 1000))
	f := framesOf(stream)
	require.Len(t, f, 4)
	for _, frames := range [][][]byte{{f[1], f[2], f[3]}, {f[0], f[2], f[3]}, {f[0], f[1], f[3]}, {f[0], f[1], f[2]}, {f[3]}} {
		requireRefused(t, tamis.ErrCorrupt, slices.Concat(stream[:headerBytes], slices.Concat(frames...)))
	}
}

func TestAMalformedBackupIsRefused(t *testing.T) {
	a, b := batch.Op{Key: []byte("a")}, batch.Op{Key: []byte("b")}
	requireRestores(t, contents{"a": {}, "b": {}}, bytes.NewReader(streamOf(1, encoded(a), encoded(b))))
	requireRefused(t, tamis.ErrFormat, streamOf(2, encoded(a)))
	requireRefused(t, tamis.ErrFormat, []byte("key,value\nthis is,no backup\n"))
	for name, payloads := range map[string][][]byte{
		"out of order":    {encoded(b), encoded(a)},
		"a key twice":     {encoded(a, a)},
		"a delete":        {encoded(batch.Op{Kind: batch.Delete})},
		"a lifetime":      {encoded(batch.Op{Expiry: -1})},
		"a key too long":  {encoded(batch.Op{Key: make([]byte, batch.MaxKeyBytes+1)})},
		"a frame of none": {encoded()},
		"not Snappy":      {{5, 0xff}},
	} {
		requireRefused(t, tamis.ErrCorrupt, streamOf(1, payloads...), name)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAFailedBackupCannotBeRestored(t *testing.T) {
	files := vfs.NewMem()
	require.NoError(t, tamis.Load(t.Context(), source, small(files), numbered(150, 1000).fill))
	for n := range 4 {
		for want, fail := range map[error]func(cancel func(), n int) (int, error){
			testkit.ErrInjected: func(func(), int) (int, error) { return 0, testkit.ErrInjected },
			io.ErrShortWrite:    func(_ func(), n int) (int, error) { return n - 1, nil },
			context.Canceled:    func(cancel func(), n int) (int, error) { cancel(); return n, nil },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			writes := 0
			err := openReadOnly(t, files, source).Backup(ctx, writerFunc(func(p []byte) (int, error) {
				if writes++; writes > n {
					return fail(cancel, len(p))
				}
				return len(p), nil
			}))
			cancel()
			require.ErrorIs(t, err, want)
			require.Equal(t, n+1, writes)
		}
	}

	tables := testkit.Files(t, files, source, storedir.TableSuffix)
	flip(t, files, tables[len(tables)/2], 100)
	var stream bytes.Buffer
	require.ErrorIs(t, openReadOnly(t, files, source).Backup(t.Context(), &stream), tamis.ErrCorrupt)
	requireRefused(t, tamis.ErrCorrupt, stream.Bytes())
}

func TestAFailedReadOfABackupIsNotDamage(t *testing.T) {
	stream := backupOf(t, golden)
	for at := range len(stream) + 1 {
		_, err := restore(t, io.MultiReader(bytes.NewReader(stream[:at]), iotest.ErrReader(testkit.ErrInjected)))
		require.ErrorIs(t, err, testkit.ErrInjected)
		require.NotErrorIs(t, err, tamis.ErrCorrupt)
	}
}

// FuzzRestore takes its input as a stream, and under right checksums as a frame's payload and as its puts.
func FuzzRestore(f *testing.F) {
	saved, err := os.ReadFile("testdata/v1.backup")
	require.NoError(f, err)
	f.Add(saved)
	f.Add(saved[headerBytes+4 : len(saved)-12])
	f.Add((&batch.Op{Key: []byte("k"), Value: []byte("v"), Expiry: 1}).Append(nil))
	f.Add(le.AppendUint32(saved[:headerBytes:headerBytes], 200<<20)) // a frame's length
	f.Add(binary.AppendUvarint(nil, 200<<20))                        // its decoded length
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, stream := range [][]byte{data, streamOf(1, data), streamOf(1, snappy.Encode(nil, data))} {
			files := vfs.NewMem()
			var err error
			testkit.AllocatesAtMost(t, 1000, stream, func() {
				err = tamis.Restore(t.Context(), bytes.NewReader(stream), target, &tamis.Options{FS: files})
			})
			if err == nil {
				read(t, files, target)
				continue
			}
			require.True(t, errors.Is(err, tamis.ErrCorrupt) || errors.Is(err, tamis.ErrFormat), err)
			requireNoTarget(t, files)
		}
	})
}
