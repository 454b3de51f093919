package compress

import (
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// DecoderBytes is the most that Decoders keeps for each goroutine that decodes at one time.
const DecoderBytes = 3 * keptBytes

const (
	// A Zstd block takes at least 4 bytes, and decodes to at most 128 KiB.
	maxExpansion  = 32 << 10
	maxFrameBytes = 1 << 30
	// A dictionary has to fit one such block.
	maxDictionaryBytes = 128 << 10
	// Buffers that a huge block has grown past this are let go.
	keptBytes = 256 << 10
	// The decoder is fastest with this much room after its output.
	slackBytes = 32
)

// ZstdLen returns the size that a frame decodes to. It reports false if the frame
// does not say, or that is above limit, or more than its own length could justify.
func ZstdLen(frame []byte, limit int) (size int, ok bool) {
	var header zstd.Header
	if header.Decode(frame) != nil || !header.HasFCS {
		return 0, false
	}
	stated := header.FrameContentSize
	return int(stated), stated <= uint64(limit) && stated <= maxExpansion*uint64(len(frame))
}

// Decoders decodes Zstd frames, on any number of goroutines. The zero value is ready, and holds
// no memory. Each store has its own, since a decoder cannot leave the synctest bubble that made it.
type Decoders struct{ spare sync.Pool }

type decoder struct {
	zstd           *zstd.Decoder
	joined, output []byte
}

// Decode fills dst, and reports whether the frame is well formed and has just that size.
// It writes nothing past dst. The dictionary is the encoder's, or nil.
func (d *Decoders) Decode(dst, frame, dictionary []byte) bool {
	own, _ := d.spare.Get().(*decoder)
	if own == nil {
		own = newDecoder()
	}
	decoded, ok := own.decode(dst, frame, dictionary)
	ok = ok && len(decoded) == len(dst)
	if ok {
		copy(dst, decoded)
	}
	if max(cap(own.joined), cap(own.output), len(dst)) <= keptBytes { // the library keeps a hold on what it last read and wrote
		d.spare.Put(own)
	}
	return ok
}

func newDecoder() *decoder {
	inner, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderMaxWindow(maxFrameBytes), zstd.WithDecoderMaxMemory(maxFrameBytes))
	if err != nil {
		panic(fmt.Sprint("tamis: the fixed options of Zstd are wrong: ", err))
	}
	return &decoder{zstd: inner}
}

// decode returns what the frame decodes to, in dst or in its own memory.
//
// The library's decoder for frames with a dictionary takes twice as long as its plain one. A
// dictionary of samples is only text that comes before the frame's (RFC 8878, section 5), so
// it is put there, as a first block that is not compressed.
func (d *decoder) decode(dst, frame, dictionary []byte) (decoded []byte, ok bool) {
	if len(dictionary) == 0 {
		decoded, err := d.zstd.DecodeAll(frame, slices.Clip(dst)[:0])
		return decoded, err == nil
	}
	var header zstd.Header
	blocks, err := header.DecodeAndStrip(frame)
	if err != nil || header.FrameContentSize != uint64(len(dst)) || len(dictionary) > maxDictionaryBytes {
		return nil, false
	}
	size := len(dictionary) + len(dst)
	header = zstd.Header{SingleSegment: true, HasFCS: true, FrameContentSize: uint64(size)}
	d.joined, _ = header.AppendTo(d.joined[:0]) // never fails
	rawBlock := len(dictionary) << 3
	d.joined = append(d.joined, byte(rawBlock), byte(rawBlock>>8), byte(rawBlock>>16))
	d.joined = append(append(d.joined, dictionary...), blocks...)

	d.output = slices.Grow(d.output[:0], size+slackBytes)
	decoded, err = d.zstd.DecodeAll(d.joined, d.output)
	if err != nil {
		return nil, false
	}
	return decoded[len(dictionary):], true
}
