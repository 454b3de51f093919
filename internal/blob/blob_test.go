package blob_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/testkit"
)

const fileName = "000007.blob"

var codecs = []compress.Codec{compress.None, compress.Snappy, compress.Zstd}

func sampleValues() [][]byte {
	return [][]byte{{1}, bytes.Repeat([]byte("compressible "), 30), testkit.Noise(testkit.Rand(1), 100), make([]byte, 300)}
}

func write(t testing.TB, c compress.Codec, values [][]byte) (file []byte, refs []blob.Ref) {
	var out bytes.Buffer
	w := blob.NewWriter(&out, 7, &blob.Packer{Codec: c})
	for _, value := range values {
		refs = append(refs, w.Add(value))
	}
	w.Finish()
	require.NoError(t, w.Err())
	require.EqualValues(t, out.Len(), w.Size())
	return out.Bytes(), refs
}

func open(file []byte, c *cache.Cache) *blob.Reader {
	return blob.NewReader(bytes.NewReader(file), fileName, int64(len(file)), blob.NewShared(c))
}

func TestValuesComeBackInEveryWay(t *testing.T) {
	values := append(sampleValues(), testkit.Prose(testkit.Rand(1), 3000), testkit.Prose(testkit.Rand(1), 3<<20))
	for _, c := range codecs {
		file, refs := write(t, c, values)
		memory := cache.New(64<<20, 0)
		r := open(file, memory)
		var cursor blob.Cursor
		for i, ref := range refs {
			parsed, ok := blob.ParseRef(ref.Append(nil))
			require.True(t, ok && parsed == ref)
			got, err := r.Append([]byte("dst"), ref)
			require.NoError(t, err)
			require.True(t, bytes.Equal(append([]byte("dst"), values[i]...), got))
			got, cached := r.AppendCached(nil, ref)
			require.True(t, cached && bytes.Equal(values[i], got))
			for _, cursor.Uncached = range []bool{true, false} {
				got, err = cursor.Value(r, ref)
				require.True(t, err == nil && bytes.Equal(values[i], got))
			}
		}
		cursor.Close()
		summary, err := r.Verify(t.Context())
		require.NoError(t, err)
		require.Equal(t, blob.Summary{Values: uint64(len(values)), ValueBytes: int64(len(bytes.Join(values, nil)))}, summary)
		r.Release()
		_, cached := r.AppendCached(nil, refs[0])
		require.False(t, cached)
	}
}

func TestDamageFailsOnlyItsOwnValue(t *testing.T) {
	values := sampleValues()
	for _, c := range codecs {
		file, refs := write(t, c, values)
		for at := range file {
			flipped := bytes.Clone(file)
			flipped[at] ^= 1 << (at % 8)
			r := open(flipped, nil)
			_, err := r.Verify(t.Context())
			require.ErrorIs(t, err, errs.ErrCorrupt, "at %d", at)
			for i, ref := range refs {
				got, err := r.Append(nil, ref)
				if ref.Offset <= int64(at) && at < int(ref.Offset)+ref.StoredBytes {
					require.ErrorIs(t, err, errs.ErrCorrupt)
					require.ErrorContains(t, err, fileName+" at offset ")
				} else {
					require.Equal(t, values[i], got)
				}
			}
			_, err = open(file[:at], nil).Append(nil, refs[len(refs)-1])
			require.ErrorIs(t, err, errs.ErrCorrupt, "cut at %d", at)
		}
	}
}

func TestAnIntactValueOfAnotherFileIsDamage(t *testing.T) {
	_, refs := write(t, compress.None, [][]byte{[]byte("ours")})
	other, _ := write(t, compress.None, [][]byte{[]byte("them")})
	_, err := open(other, nil).Append(nil, refs[0])
	require.ErrorIs(t, err, errs.ErrCorrupt)
	require.ErrorIs(t, open(other, nil).VerifyRef(refs[0]), errs.ErrCorrupt)
}

// resealed gives the only record of a file a right checksum, and returns its reference.
func resealed(file []byte, ref blob.Ref) blob.Ref {
	record := file[ref.Offset:]
	ref.Sum, ref.ValueBytes = codec.Checksum(0, record[4:]), int(binary.LittleEndian.Uint32(record[8:])&(1<<29-1))
	binary.LittleEndian.PutUint32(record, ref.Sum)
	return ref
}

func TestAnyByteMayBeWrongUnderARightChecksum(t *testing.T) {
	for _, c := range codecs {
		file, refs := write(t, c, sampleValues()[1:2])
		for at := blob.HeaderBytes + 4; at < len(file); at++ {
			for _, to := range []byte{0, 3, 0x1f, 0xff} {
				wrong := bytes.Clone(file)
				wrong[at] = to
				ref := resealed(wrong, refs[0])
				testkit.AllocatesAtMost(t, 1, wrong, func() {
					if got, err := open(wrong, nil).Append(nil, ref); err == nil {
						require.Len(t, got, ref.ValueBytes)
					}
				})
			}
		}
	}
}

func TestAnUnknownCodecIsNoDamage(t *testing.T) {
	file, refs := write(t, compress.None, sampleValues()[:1])
	file[blob.HeaderBytes+12] = 3
	ref := resealed(file, refs[0])
	_, err := open(file, nil).Append(nil, ref)
	require.ErrorIs(t, err, errs.ErrFormat)
}

func TestSavedFilesStillOpen(t *testing.T) {
	for _, c := range codecs {
		current, _ := write(t, c, sampleValues())
		saved := testkit.Golden(t, "v1."+c.String()+".blob", current)
		summary, err := open(saved, nil).Verify(t.Context())
		require.NoError(t, err)
		require.Equal(t, blob.Summary{Values: 4, ValueBytes: 791}, summary)
	}
}
