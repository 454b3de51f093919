// Package compress names the codecs, and sets Zstd up for the store's blocks and values.
package compress

// A Codec is a way to compress. The values are part of the stored formats.
type Codec uint8

// The codecs.
const (
	None Codec = iota
	Snappy
	Zstd
)

// String returns the codec's name in kvctl's flags.
func (c Codec) String() string { return [...]string{None: "none", Snappy: "snappy", Zstd: "zstd"}[c] }

// Pays reports whether compression has saved enough to be worth decoding on each read.
func Pays(rawBytes, packedBytes int) bool { return packedBytes < rawBytes-rawBytes/8 }
