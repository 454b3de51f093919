package build

import (
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/ribbon"
)

// KeyBytes returns the memory that a table takes for each key, until it is finished.
func KeyBytes(withRibbon bool) int64 {
	const hashBytes = 8
	if withRibbon {
		return hashBytes + ribbon.BuildBytes
	}
	return hashBytes
}

// CodecBytes returns the memory that a call of Write takes to compress: an encoder for values,
// and one for blocks. For a moment, the choice of a dictionary takes another, and a sample.
func CodecBytes(c compress.Codec) int64 {
	if c != compress.Zstd {
		return 0
	}
	return 2*compress.ThoroughEncoderBytes + compress.QuickEncoderBytes
}
