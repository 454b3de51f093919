package sstable

import (
	"sync"

	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/streak"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// A window holds a stretch of the file, so that blocks in a row cost one read.
type window struct {
	bytes   []byte
	offset  int64
	opened  []byte // a sealed block's payload
	decoded []byte
	streak  streak.Streak

	// For Zstd.
	stripped []byte
	restorer block.Restorer
	// dictionary, if not nil, is the table's, for a walk that does not go through the cache.
	dictionary []byte
}

// bytesAt needs the n bytes to lie inside the file. If it must read, it reads up to ahead bytes in all.
func (w *window) bytesAt(r *Reader, offset int64, n, ahead int) ([]byte, error) {
	if offset < w.offset || offset+int64(n) > w.end() {
		length := max(n, int(min(int64(ahead), r.size-offset)))
		w.streak.FetchAhead(r.fetcher, r.size, offset, offset+int64(length), 0)
		w.bytes, w.offset = resized(w.bytes, length), offset
		if err := codec.ReadAt(r.file, r.name, w.bytes, offset); err != nil {
			w.bytes = w.bytes[:0]
			return nil, err
		}
	}
	return w.bytes[offset-w.offset:][:n], nil
}

func (w *window) end() int64 { return w.offset + int64(len(w.bytes)) }

// tryFill reads an extent, if that takes no wait for the disk.
func (w *window) tryFill(file hidden.Fetcher, at extent) bool {
	w.bytes, w.offset = resized(w.bytes, at.length), at.offset
	if file.TryReadAt(w.bytes, at.offset) {
		return true
	}
	w.bytes = w.bytes[:0]
	return false
}

// endsWith reports whether nothing was read ahead of an extent.
func (w *window) endsWith(at extent) bool { return w.end() == at.end() }

// payload verifies the block at an extent.
func (w *window) payload(r *Reader, at extent, what role, ahead int) (payload, error) {
	stored, err := w.bytesAt(r, at.offset, at.length, ahead)
	if err != nil {
		return payload{}, err
	}
	if !r.intact(stored, at.offset) {
		return payload{}, errs.Corrupt(r.name, at.offset, what.String()+" block fails its checksum")
	}
	return w.payloadOf(r, stored, at, what)
}

// block returns a decoded block, valid until the window's next use.
func (w *window) block(r *Reader, at extent, what role, ahead int) ([]byte, error) {
	p, err := w.payload(r, at, what, ahead)
	if err != nil {
		return nil, err
	}
	return w.decode(r, p, at, what)
}

func (w *window) decode(r *Reader, p payload, at extent, what role) ([]byte, error) {
	if p.codec == rawCodec {
		return p.bytes, nil
	}
	w.decoded = resized(w.decoded, p.size)
	if err := w.decodeTo(w.decoded, r, p, at, what); err != nil {
		return nil, err
	}
	return w.decoded, nil
}

// resized reuses buffer, unless it is too small or was grown for a huge value.
func resized(buffer []byte, size int) []byte {
	if size > cap(buffer) || cap(buffer) > 4*max(size, maxReadAhead) {
		return make([]byte, size, max(size, block.MaxBytes+storedHeaderBytes+seal.TagBytes))
	}
	return buffer[:size]
}

var windows = sync.Pool{New: func() any { return new(window) }}

func (w *window) recycle() {
	if cap(w.bytes) <= maxReadAhead && max(cap(w.opened), cap(w.decoded), cap(w.stripped)) <= maxReadAhead {
		w.bytes, w.streak = w.bytes[:0], streak.Streak{}
		windows.Put(w)
	}
}

// held is a decoded block, in the cache or in a window, until release.
type held struct {
	data   []byte
	frame  *cache.Frame
	window *window // one to recycle
}

func (h *held) release() {
	if h.frame != nil {
		h.frame.Unpin()
	} else if h.window != nil {
		h.window.recycle()
	}
	*h = held{}
}

// load reads a block through w, into the cache if it has a place there and is let in.
func (r *Reader) load(w *window, at extent, what role, ahead int, place cache.Place, use cache.Use) (held, error) {
	p, err := w.payload(r, at, what, ahead)
	if err != nil {
		return held{}, err
	}
	var frame *cache.Frame
	if place != (cache.Place{}) {
		frame = r.cache.blocks.Alloc(p.size, use, r.cacheName+uint64(at.offset))
	}
	if frame == nil {
		data, err := w.decode(r, p, at, what)
		return held{data: data}, err
	}
	if err := w.decodeTo(frame.Data, r, p, at, what); err != nil {
		frame.Unpin()
		return held{}, err
	}
	r.cache.blocks.Publish(frame, place)
	return held{data: frame.Data, frame: frame}, nil
}

// fetch reads one block that is not in the cache.
func (r *Reader) fetch(at extent, what role, place cache.Place, use cache.Use) (held, error) {
	return r.fetchThrough(windows.Get().(*window), at, what, place, use)
}

// fetchThrough takes over a window from the pool, which may hold the block already.
func (r *Reader) fetchThrough(w *window, at extent, what role, place cache.Place, use cache.Use) (held, error) {
	h, err := r.load(w, at, what, 0, place, use)
	if err != nil || h.frame != nil {
		w.recycle()
	} else {
		h.window = w
	}
	return h, err
}

// page returns an index or filter page, through the cache.
func (r *Reader) page(at extent, what role, slot *cache.Slot) (held, error) {
	if frame := slot.Pin(); frame != nil {
		return held{data: frame.Data, frame: frame}, nil
	}
	return r.fetch(at, what, cache.Place{Slot: slot}, cache.Page)
}
