package compress

import (
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// What the encoders take in memory, at most. A test holds them to it.
const (
	QuickEncoderBytes    = 1 << 20
	ThoroughEncoderBytes = 5 << 19
)

// An Encoder makes Zstd frames that state their size and have no checksum. It is not safe for concurrent use.
type Encoder struct{ zstd *zstd.Encoder }

// NewQuickEncoder takes a dictionary, which is samples of the data, or nil.
func NewQuickEncoder(dictionary []byte) *Encoder {
	options := []zstd.EOption{zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128 << 10)}
	if dictionary != nil {
		options = append(options, zstd.WithEncoderDictRaw(0, dictionary))
	}
	return newEncoder(options)
}

// NewThoroughEncoder takes twice as long.
func NewThoroughEncoder() *Encoder {
	return newEncoder([]zstd.EOption{zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithWindowSize(512 << 10)})
}

func newEncoder(options []zstd.EOption) *Encoder {
	encoder, err := zstd.NewWriter(nil, append(options,
		zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
		zstd.WithSingleSegment(true), zstd.WithAllLitEntropyCompression(true),
	)...)
	if err != nil {
		panic(fmt.Sprint("tamis: the fixed options of Zstd are wrong: ", err))
	}
	return &Encoder{encoder}
}

// Append appends the frame of src, which is not empty.
func (e *Encoder) Append(dst, src []byte) []byte { return e.zstd.EncodeAll(src, dst) }
