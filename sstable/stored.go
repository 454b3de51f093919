package sstable

import (
	"fmt"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/seal"
)

// A table is a series of stored blocks and a footer. A stored block is
//
//	checksum (4)  payload length (4)  codec<<5 | role (1)  payload
//
// so the file can be walked without its index. In a sealed table each payload ends in a tag,
// which covers the length and the type too, and the file starts and ends with its key.
const (
	storedHeaderBytes = 9
	roleBits          = 5
)

// A role says what a stored block is for. No block has role 0.
type role uint8

const (
	dataRole role = iota + 1
	indexRole
	filterRole
	propertiesRole
	dictionaryRole

	// A reader may pass over a block of this role or a higher one. It must know the others.
	firstOptionalRole role = 16
)

func (r role) known() bool    { return dataRole <= r && r <= dictionaryRole }
func (r role) optional() bool { return r >= firstOptionalRole }

func (r role) String() string {
	if !r.known() {
		return fmt.Sprintf("role %d", uint8(r))
	}
	return [...]string{
		dataRole: "data", indexRole: "index", filterRole: "filter", propertiesRole: "properties", dictionaryRole: "dictionary",
	}[r]
}

// A blockCodec says how a stored block's payload is encoded.
type blockCodec uint8

const (
	rawCodec        blockCodec = 0
	zstdCodec       blockCodec = 1
	dictionaryCodec blockCodec = 2 // Zstd, with the table's dictionary
	snappyCodec     blockCodec = 4 // the byte's top bit, as in version 1
)

func (c blockCodec) known() bool { return c <= dictionaryCodec || c == snappyCodec }

// A packer compresses blocks with one codec. The zero value leaves them as they are.
type packer struct {
	codec   blockCodec
	encoder interface {
		Append(dst, content []byte) []byte
	}
}

// typeOf returns the role and the codec in a stored block's header.
func typeOf(header []byte) (role, blockCodec) {
	return role(header[8] & (1<<roleBits - 1)), blockCodec(header[8] >> roleBits)
}

// extent is where a stored block lies, with its header.
type extent struct {
	offset int64
	length int
}

func (e extent) end() int64 { return e.offset + int64(e.length) }

// blockSum depends on the offset, so that a block in the wrong place fails it. So does
// a sealed block that is taken for a plain one, because both copies of its key are lost.
func blockSum(stored []byte, offset int64, sealed bool) uint32 {
	seed := uint32(offset) ^ uint32(offset>>32)
	if sealed {
		seed = ^seed
	}
	return codec.Checksum(seed, stored[4:])
}

// appendPacked appends a block that lacks only what finishStored adds.
func appendPacked(dst, content []byte, r role, with packer) []byte {
	start, c := len(dst), rawCodec
	dst = append(dst, make([]byte, storedHeaderBytes)...)
	payload := len(dst)
	if with.encoder != nil {
		dst = with.encoder.Append(dst, content)
		if compress.Pays(len(content), len(dst)-payload) {
			c = with.codec
		}
	}
	if c == rawCodec {
		dst = append(dst[:payload], content...)
	}
	dst[start+8] = byte(c)<<roleBits | byte(r)
	return dst
}

// finishStored makes the block at dst[start:] what is to be stored at offset. The sealer may be nil.
func finishStored(dst []byte, start int, offset int64, sealer *seal.Sealer) []byte {
	payload := start + storedHeaderBytes
	if sealer == nil {
		le.PutUint32(dst[start+4:], uint32(len(dst)-payload))
	} else {
		le.PutUint32(dst[start+4:], uint32(len(dst)-payload+seal.TagBytes))
		dst = sealer.SealTail(dst, payload, offset, dst[start+4:payload])
	}
	le.PutUint32(dst[start:], blockSum(dst[start:], offset, sealer != nil))
	return dst
}

// intact reports whether stored is a whole block, as it was written at that offset.
func (r *Reader) intact(stored []byte, offset int64) bool {
	return len(stored) >= storedHeaderBytes && le.Uint32(stored) == blockSum(stored, offset, r.key != nil) &&
		le.Uint32(stored[4:]) == uint32(len(stored)-storedHeaderBytes)
}

// payload is the verified content of a stored block.
type payload struct {
	bytes []byte
	codec blockCodec
	size  int // once decoded
}

// unseal returns an intact block's payload, valid until the window's next use.
func (w *window) unseal(r *Reader, stored []byte, at extent) (_ []byte, err error) {
	if r.key == nil {
		return stored[storedHeaderBytes:], nil
	}
	w.opened, err = r.key.Open(resized(w.opened, len(stored))[:0], stored[storedHeaderBytes:], at.offset, stored[4:storedHeaderBytes])
	return w.opened, err
}

// payloadOf opens an intact block that should have that role.
func (w *window) payloadOf(r *Reader, stored []byte, at extent, want role) (payload, error) {
	plain, err := w.unseal(r, stored, at)
	if err != nil {
		return payload{}, err
	}
	what, c := typeOf(stored)
	p := payload{plain, c, len(plain)}
	switch {
	case what != 0 && !what.known():
		return payload{}, r.unknown(at, "block role", uint64(what))
	case what != want:
		return payload{}, r.malformed(at, want)
	case c == rawCodec:
		return p, nil
	case !c.known():
		return payload{}, r.unknown(at, "codec", uint64(c))
	}
	decodedLen := zstdLen
	if c == snappyCodec {
		decodedLen = codec.SnappyLen
	}
	size, ok := decodedLen(p.bytes, maxBlockBytes)
	if !ok || c != snappyCodec && what != dataRole {
		return payload{}, r.malformed(at, want)
	}
	p.size = size
	return p, nil
}

// decodeTo fills dst, which has the payload's size.
func (w *window) decodeTo(dst []byte, r *Reader, p payload, at extent, what role) error {
	ok := true
	switch p.codec {
	case rawCodec:
		copy(dst, p.bytes)
	case snappyCodec:
		_, err := snappy.Decode(dst, p.bytes)
		ok = err == nil
	case zstdCodec:
		ok = w.decodeZstd(dst, r, p.bytes, nil)
	case dictionaryCodec:
		dictionary, err := w.holdDictionary(r)
		if err != nil {
			return err
		}
		ok = w.decodeZstd(dst, r, p.bytes, dictionary.data)
		dictionary.release()
	}
	if !ok {
		return r.malformed(at, what)
	}
	return nil
}
