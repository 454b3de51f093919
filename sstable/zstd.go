package sstable

import (
	"encoding/binary"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// A data block in Zstd is its size (varint), and then one frame of its stripped form.

// A zstdPacker compresses blocks from a block.Builder.
type zstdPacker struct {
	encoder  *compress.Encoder
	stripped []byte
}

func (z *zstdPacker) Append(dst, content []byte) []byte {
	z.stripped = block.Strip(resized(z.stripped, len(content))[:0], content)
	return z.encoder.Append(binary.AppendUvarint(dst, uint64(len(content))), z.stripped)
}

// zstdSizes returns the frame of a payload, and what that and the block decode to. It reports
// false if those are above limit, or more than the payload's length could justify.
func zstdSizes(payload []byte, limit int) (frame []byte, strippedBytes, blockBytes int, ok bool) {
	const maxGrowth = 3 // from a length to a hash byte and an offset
	d := codec.Decoder{Rest: payload}
	blockBytes = int(d.AtMost(uint64(limit)))
	strippedBytes, ok = compress.ZstdLen(d.Rest, limit)
	return d.Rest, strippedBytes, blockBytes, ok && blockBytes/maxGrowth <= strippedBytes
}

// zstdLen is codec.SnappyLen for such a payload.
func zstdLen(payload []byte, limit int) (size int, ok bool) {
	_, _, size, ok = zstdSizes(payload, limit)
	return size, ok
}

// decodeZstd takes a payload that has passed zstdLen, and a dictionary or nil.
func (w *window) decodeZstd(dst []byte, r *Reader, payload, dictionary []byte) bool {
	frame, strippedBytes, _, _ := zstdSizes(payload, maxBlockBytes)
	w.stripped = resized(w.stripped, strippedBytes)
	return r.cache.decoders.Decode(w.stripped, frame, dictionary) && w.restorer.Restore(dst, w.stripped)
}
