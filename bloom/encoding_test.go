package bloom

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

type loader interface {
	Set
	io.ReaderFrom
	encoding.BinaryUnmarshaler
}

// resealed returns data with a right checksum, as a faulty writer would leave it.
func resealed(data []byte) []byte {
	body := slices.Clone(data[:max(len(data)-4, 0)])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))
}

// Each file in testdata holds keys 0 to 999, and stays readable for good.
// A new version of the format adds files and changes none.
func TestGoldenFiles(t *testing.T) {
	for name, empty := range kinds {
		t.Run(name, func(t *testing.T) {
			data := must(os.ReadFile(filepath.Join("testdata", name+".v1.filter")))
			set, err := Read(bytes.NewReader(data))
			require.NoError(t, err)
			require.Equal(t, name, set.Info().Kind)
			requireHolds(t, set, 0, 1000)
			requireRateAtMost(t, set, 0.01, 20_000)
			require.Equal(t, data, must(set.MarshalBinary()))
			require.Equal(t, data, must(filled(t, empty(1000), 1000).MarshalBinary()), "sizing or bits changed")
		})
	}
}

func TestFiltersFollowEachOtherInAStream(t *testing.T) {
	var stream bytes.Buffer
	var sets []Set
	var sizes []int64
	for _, empty := range kinds {
		// Large enough that reading takes memory in several steps.
		set := filled(t, empty(250_000), 5000)
		sets, sizes = append(sets, set), append(sizes, must(set.WriteTo(&stream)))
	}
	for i, set := range sets {
		loaded := set.kind().empty().(loader)
		require.Equal(t, sizes[i], must(loaded.ReadFrom(iotest.HalfReader(&stream))))
		require.Equal(t, set.Info(), loaded.Info())
		add(t, loaded, key(5000))
		requireHolds(t, loaded, 0, 5001)
	}
	require.Zero(t, stream.Len())
}

func TestDamageIsAnErrorAndChangesNothing(t *testing.T) {
	for name, empty := range kinds {
		t.Run(name, func(t *testing.T) {
			set := filled(t, empty(30), 30).(loader)
			data := must(set.MarshalBinary())
			for i := range data {
				require.ErrorIs(t, set.UnmarshalBinary(data[:i]), ErrCorrupt)
				for bit := range 8 {
					flipped := slices.Clone(data)
					flipped[i] ^= 1 << bit
					err := set.UnmarshalBinary(flipped)
					require.True(t, errors.Is(err, ErrCorrupt) || i < 8 && errors.Is(err, ErrFormat), "byte %d: %v", i, err)
				}
			}
			require.ErrorIs(t, set.UnmarshalBinary(append(slices.Clone(data), 0)), ErrCorrupt)
			for _, field := range []int{0, 4, 6} { // magic, version, kind
				newer := slices.Clone(data)
				newer[field] += 9
				require.ErrorIs(t, set.UnmarshalBinary(resealed(newer)), ErrFormat)
			}
			for _, other := range kinds {
				if other := other(30); other.kind() != set.kind() {
					require.ErrorIs(t, set.UnmarshalBinary(must(other.MarshalBinary())), ErrMismatch)
				}
			}
			require.Equal(t, data, must(set.MarshalBinary()))
		})
	}
}

func TestZeroValuesNeverSayNo(t *testing.T) {
	for k := kindFilter; k <= kindRotating; k++ {
		set := k.empty().(loader)
		require.Error(t, set.UnmarshalBinary([]byte("not a filter")))
		if c, ok := set.(*Cuckoo); ok {
			require.ErrorIs(t, c.Add(nil), ErrInvalid)
		} else {
			add(t, set, key(0))
		}
		if r, ok := set.(*Rotating); ok {
			r.Rotate()
		}
		requireHolds(t, set, 0, 10)
		require.Equal(t, Info{ExpectedRate: 1}, set.Info())
		n, err := set.WriteTo(io.Discard)
		require.ErrorIs(t, err, ErrInvalid)
		require.Zero(t, n)
	}
}

type fullWriter struct{ room int }

var errIO = errors.New("the device failed")

func (w *fullWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.room)
	if w.room -= n; n < len(p) {
		return n, errIO
	}
	return n, nil
}

func TestFailedIOIsReportedAsItself(t *testing.T) {
	for _, empty := range kinds {
		set := filled(t, empty(30), 30)
		data := must(set.MarshalBinary())
		for i := range data {
			n, err := set.WriteTo(&fullWriter{i})
			require.ErrorIs(t, err, errIO)
			require.EqualValues(t, i, n)
			_, err = Read(io.MultiReader(bytes.NewReader(data[:i]), iotest.ErrReader(errIO)))
			require.ErrorIs(t, err, errIO)
			require.NotErrorIs(t, err, ErrCorrupt)
		}
	}
}

func TestAClaimedSizeTakesNoMemory(t *testing.T) {
	for _, size := range []int{0, 100e3, 3e6} {
		data := append(must(must(New(1, 0.01)).MarshalBinary()), make([]byte, size)...)
		binary.LittleEndian.PutUint64(data[24:], 8*maxBytes)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read(bytes.NewReader(data))
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, ErrCorrupt)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(10*size+200e3))
	}
}

func FuzzRead(f *testing.F) {
	for _, empty := range kinds {
		f.Add(must(filled(f, empty(20), 20).MarshalBinary()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// Mending the checksum lets odd fields through to the code that uses them.
		data = resealed(data)
		r := bytes.NewReader(data)
		set, err := Read(r)
		if err != nil {
			require.True(t, errors.Is(err, ErrCorrupt) || errors.Is(err, ErrFormat), "%v", err)
			return
		}
		require.Equal(t, data[:len(data)-r.Len()], must(set.MarshalBinary()))
		info := set.Info()
		require.True(t, info.FillRatio >= 0 && info.FillRatio <= 1 && info.ExpectedRate >= 0 && info.ExpectedRate <= 1, "%+v", info)
		if r, ok := set.(*Rotating); ok {
			r.Rotate()
		}
		eachKey(0, 50, func(key []byte) {
			if c, ok := set.(*Cuckoo); !ok {
				add(t, set, key)
			} else if c.Add(key) != nil {
				return
			}
			require.True(t, set.MayContain(key))
		})
	})
}
