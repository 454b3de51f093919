package block

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/testkit"
)

func requireDecodesTo(t *testing.T, want, packed []byte) {
	got, err := snappy.Decode(nil, packed)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%d bytes came back wrong", len(want))
}

func checkText(t *testing.T, e *Encoder, text []byte, cut int) {
	slots := min(cut, len(text))
	prefix := min(2*cut, len(text))
	packed := e.appendParts([]byte("before"), text[:slots], text[slots:prefix], text[prefix:])
	require.Equal(t, "before", string(packed[:6]))
	requireDecodesTo(t, text, packed[6:])
	w := Walk(packed[6:])
	require.EqualValues(t, len(elementsOf(packed[6:])), w.PackedBytes(len(text)))

	text = text[:min(len(text), maxCarefulBytes)]
	requireDecodesTo(t, text, new(careful).append(binary.AppendUvarint(nil, uint64(len(text))), text))
}

func TestSnappyDecodesWhatIsPacked(t *testing.T) {
	r := testkit.Rand(1)
	var e Encoder
	for range 500 {
		var text []byte
		for size := r.IntN(1 << r.IntN(18)); len(text) < size; {
			n := r.IntN(1 << r.IntN(10))
			switch from := r.IntN(len(text) + 1); r.IntN(5) {
			case 0:
				text = append(text, bytes.Repeat([]byte(mark[:1]), n)...)
			case 1, 2:
				text = append(text, testkit.Noise(r, n)...)
			default:
				text = append(text, text[from:min(from+n, len(text))]...)
			}
		}
		checkText(t, &e, text, r.IntN(400))
	}
}

func TestTheSearchIsCarefulOnlyWhileThatPays(t *testing.T) {
	r := testkit.Rand(1)
	entries := func(noise, repeat int) (text []byte) {
		for len(text) < 3800 {
			text = append(text, testkit.Noise(r, noise)...)
			text = append(text, text[len(text)-repeat:]...)
		}
		return text
	}
	var e Encoder
	carefulBlocks := func(noise, repeat int) (n int) {
		for i := range 5 * quickInterval {
			e.careful.found = e.careful.found[:0]
			e.appendParts(nil, nil, nil, entries(noise, repeat))
			if i >= 3*quickInterval && len(e.careful.found) > 0 {
				n++
			}
		}
		return n
	}
	require.Equal(t, 2*quickInterval, carefulBlocks(200, 50))
	require.Equal(t, 2, carefulBlocks(200, 0), "only the trials")
	require.Zero(t, carefulBlocks(50, 50))
}

func TestWalkerChargesEachPartItsOwnBytes(t *testing.T) {
	noise, zeros := testkit.Noise(testkit.Rand(1), 1000), make([]byte, 1000)
	w := Walk(snappy.Encode(nil, slices.Concat(zeros, noise, zeros)))
	require.InDelta(t, 50, w.PackedBytes(1000), 10)
	require.InDelta(t, 550, w.PackedBytes(1500), 10)
	require.InDelta(t, 1050, w.PackedBytes(2000), 10)
}

func FuzzEncoder(f *testing.F) {
	f.Add(snappy.Encode(nil, bytes.Repeat([]byte("a text that repeats"), 9)), uint8(3))
	for _, cutShort := range []string{"\x05\xfc\xff\xff\xff\xff", "\x05\xf8\x01", "\x05\x03\x01", "\x05\x02\x01", "\xff"} {
		f.Add([]byte(cutShort), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		checkText(t, new(Encoder), data, int(cut))
		w := Walk(data)
		require.LessOrEqual(t, w.PackedBytes(100*int(cut)), float64(len(data)))
	})
}
