package memtable

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
)

// A ref names a record: its chunk, counted from 1, and its offset in units of
// four bytes. Zero is no record.
type ref uint32

const (
	offsetBits    = 20
	minChunkBytes = 1 << 10
	maxChunkBytes = 4 << offsetBits
)

// arena is append-only memory with no pointers in it, so the garbage collector
// never scans it.
type arena struct {
	chunks    atomic.Pointer[[][]byte]
	allocated atomic.Int64

	// The writer's own.
	free     []byte // the rest of the current chunk
	next     ref    // where free starts
	used     int64
	expected int64
}

// A record is one entry and all that follows it in its chunk:
//
//	seq<<8|flags (8)  key length (4)  value length (4)  key id (4)  key  value
//	expiry (8), if it has one
//	previous (4)  jump (4)  depth (4), if the key has an older version
//
// The version at depth d jumps to the one at d&(d-1), so that an old snapshot
// finds its version among n in O(log² n) steps.
type record []byte

const (
	headerBytes = 20
	expiryBytes = 8
	linkBytes   = 12

	kindMask  = 0x0f
	hasExpiry = 0x10
	hasOlder  = 0x20
)

var le = binary.LittleEndian

func (r record) seq() uint64   { return le.Uint64(r) >> 8 }
func (r record) keyID() uint32 { return le.Uint32(r[16:]) }
func (r record) key() []byte   { return r[headerBytes : headerBytes+le.Uint32(r[8:])] }

func (r record) decode(e *entry.Entry) {
	tag := le.Uint64(r)
	keyEnd := headerBytes + le.Uint32(r[8:])
	valueEnd := keyEnd + le.Uint32(r[12:])
	e.Key, e.Value = r[headerBytes:keyEnd:keyEnd], r[keyEnd:valueEnd:valueEnd]
	e.Version = entry.Version{Seq: tag >> 8, Kind: entry.Kind(tag & kindMask)}
	if tag&hasExpiry != 0 {
		e.Expiry = int64(le.Uint64(r[valueEnd:]))
	}
}

func (r record) links() (previous, jump ref, depth uint32) {
	if r[0]&hasOlder == 0 {
		return 0, 0, 0
	}
	at := headerBytes + le.Uint32(r[8:]) + le.Uint32(r[12:])
	if r[0]&hasExpiry != 0 {
		at += expiryBytes
	}
	return ref(le.Uint32(r[at:])), ref(le.Uint32(r[at+4:])), le.Uint32(r[at+8:])
}

func (a *arena) record(r ref) record {
	return (*a.chunks.Load())[r>>offsetBits-1][r&(1<<offsetBits-1)*4:]
}

// visible returns the newest version at or below at whose number is at most seq, or nil.
func (a *arena) visible(at ref, seq uint64) record {
	for at != 0 {
		r := a.record(at)
		if r.seq() <= seq {
			return r
		}
		previous, jump, _ := r.links()
		at = previous
		if jump != previous && a.record(jump).seq() > seq {
			at = jump
		}
	}
	return nil
}

func (a *arena) add(e *entry.Entry, keyID uint32, older ref) ref {
	tag, size := e.Seq<<8|uint64(e.Kind), headerBytes+len(e.Key)+len(e.Value)
	if e.Expiry != 0 {
		tag, size = tag|hasExpiry, size+expiryBytes
	}
	if older != 0 {
		tag, size = tag|hasOlder, size+linkBytes
	}
	at, r := a.alloc(size)
	le.PutUint64(r, tag)
	le.PutUint32(r[8:], uint32(len(e.Key)))
	le.PutUint32(r[12:], uint32(len(e.Value)))
	le.PutUint32(r[16:], keyID)
	r = r[headerBytes+copy(r[headerBytes:], e.Key):]
	r = r[copy(r, e.Value):]
	if e.Expiry != 0 {
		le.PutUint64(r, uint64(e.Expiry))
		r = r[expiryBytes:]
	}
	if older != 0 {
		jump, depth := a.jumpFor(older)
		le.PutUint32(r, uint32(older))
		le.PutUint32(r[4:], uint32(jump))
		le.PutUint32(r[8:], depth)
	}
	return at
}

// jumpFor returns the links of the version that follows older.
func (a *arena) jumpFor(older ref) (jump ref, depth uint32) {
	_, further, d := a.record(older).links()
	jump, depth = older, d+1
	for d > depth&(depth-1) {
		jump = further
		_, further, d = a.record(jump).links()
	}
	return jump, depth
}

func (a *arena) alloc(size int) (ref, []byte) {
	size = (size + 3) &^ 3
	a.used += int64(size)
	if size > len(a.free) {
		// Chunks grow with the arena, so that refs never run out.
		chunkBytes := int(min(max(a.expected/16, a.used/8, minChunkBytes), maxChunkBytes))
		if size > chunkBytes/8 {
			return a.addChunk(size)
		}
		a.next, a.free = a.addChunk(chunkBytes)
	}
	at, space := a.next, a.free[:size]
	a.next, a.free = a.next+ref(size/4), a.free[size:]
	return at, space
}

func (a *arena) addChunk(size int) (ref, []byte) {
	chunk := make([]byte, size) // not cpu.Alloc: a fault on a huge page stalls the writer for milliseconds
	chunks := append(*a.chunks.Load(), chunk)
	a.chunks.Store(&chunks)
	a.allocated.Add(int64(size))
	return ref(len(chunks)) << offsetBits, chunk
}
