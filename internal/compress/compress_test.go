package compress_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/testkit"
)

func TestFramesAreOrdinaryZstd(t *testing.T) {
	text := testkit.Prose(testkit.Rand(1), 1<<20)
	var decoders compress.Decoders
	for _, dictionary := range [][]byte{nil, text[:1], text[:32<<10]} {
		theirs, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, dictionary))
		require.NoError(t, err)
		encoder := compress.NewQuickEncoder(dictionary)
		for _, size := range []int{1, 200, 4096, 700 << 10} {
			block := text[len(text)-size:]
			frame := encoder.Append(nil, block)
			stated, ok := compress.ZstdLen(frame, size)
			require.True(t, ok && stated == size)
			decoded := make([]byte, size)
			require.True(t, decoders.Decode(decoded, frame, dictionary))
			require.Equal(t, block, decoded)
			decoded, err = theirs.DecodeAll(frame, nil)
			require.NoError(t, err)
			require.Equal(t, block, decoded)
		}
	}
}

func TestAFrameCannotExpandPastItsStatedSize(t *testing.T) {
	const size = 100
	var decoders compress.Decoders
	for _, dictionary := range [][]byte{nil, []byte("some samples")} {
		encoder := compress.NewQuickEncoder(dictionary)
		honest, bomb := encoder.Append(nil, make([]byte, size)), encoder.Append(nil, make([]byte, 64<<20))
		var header zstd.Header
		blocks, err := header.DecodeAndStrip(bomb)
		require.NoError(t, err)
		header.FrameContentSize = size
		lie, err := header.AppendTo(nil)
		require.NoError(t, err)

		for name, frame := range map[string][]byte{
			"a false size": append(lie, blocks...), "a second frame": slices.Concat(honest, bomb), "a true one": bomb, "cut short": honest[:len(honest)-1],
		} {
			room := bytes.Repeat([]byte{1}, 2*size)
			testkit.AllocatesAtMost(t, 8, frame, func() { require.False(t, decoders.Decode(room[:size], frame, dictionary), name) })
			require.Equal(t, bytes.Repeat([]byte{1}, size), room[size:], name)
		}
		_, ok := compress.ZstdLen(bomb, 1<<20)
		require.False(t, ok, "above the limit")
		_, ok = compress.ZstdLen(bomb[:20], 1<<30)
		require.False(t, ok, "more than so few bytes can hold")
	}
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestADecoderStaysWithinItsMemory(t *testing.T) {
	text := testkit.Prose(testkit.Rand(1), 3<<20)
	decoded := make([]byte, len(text))
	for _, dictionary := range [][]byte{nil, text[:32<<10]} {
		for _, size := range []int{4096, 200 << 10, 1 << 20} {
			frame := compress.NewQuickEncoder(dictionary).Append(nil, text[:size])
			heap() // a pool outlasts one collection
			before, decoders := heap(), new(compress.Decoders)
			require.True(t, decoders.Decode(decoded[:size], frame, dictionary))
			require.Less(t, heap()-before, int64(compress.DecoderBytes))
			runtime.KeepAlive(frame)
		}
	}
	runtime.KeepAlive(text)
	runtime.KeepAlive(decoded)
}

func TestEncodersStayWithinTheirMemory(t *testing.T) {
	text := testkit.Prose(testkit.Rand(1), 3<<20)
	for limit, newEncoder := range map[int64]func() *compress.Encoder{
		compress.QuickEncoderBytes:    func() *compress.Encoder { return compress.NewQuickEncoder(text[:32<<10]) },
		compress.ThoroughEncoderBytes: compress.NewThoroughEncoder,
	} {
		before, encoder := heap(), newEncoder()
		for _, size := range []int{4096, len(text)} {
			encoder.Append(nil, text[:size])
		}
		require.Less(t, heap()-before, limit)
		runtime.KeepAlive(encoder)
	}
	runtime.KeepAlive(text)
}

// A decoder has a channel, and one from a bubble must not be used outside it.
func TestDecodersOfTwoStoresShareNothing(t *testing.T) {
	decode := func(t *testing.T) {
		frame := compress.NewThoroughEncoder().Append(nil, []byte("value"))
		require.True(t, new(compress.Decoders).Decode(make([]byte, 5), frame, nil))
	}
	synctest.Test(t, decode)
	decode(t)
}
