package sstable

import (
	"bytes"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// Lookup is a question to [Reader.Get], and its answer.
type Lookup struct {
	Hash      uint64 // the key's bloom.Hash; 0 has Get work it out
	MaxSeq    uint64 // later versions are not seen; entry.MaxSeq sees all
	WantValue bool

	Found   bool          // also for a tombstone or an expired entry: see Version.Live
	Version entry.Version // if not Found: that of a later version, if there is one
	// Data blocks that Get fetched from the file, and found in the cache. It adds to both.
	Reads, Hits uint32
}

// Get looks for the newest visible version of key, without asking the filter.
// If it finds one, and the value is wanted, it appends that to dst.
func (r *Reader) Get(dst, key []byte, q *Lookup) ([]byte, error) {
	x, n, err := r.begin(key, q)
	if err != nil || n == x.blocks() {
		return dst, err
	}
	h, err := x.dataBlock(n, q)
	if err != nil {
		return dst, err
	}
	return x.search(dst, key, n, &h, q)
}

// begin forgets the last answer, and locates the key's block.
func (r *Reader) begin(key []byte, q *Lookup) (x index, n int, err error) {
	q.Found, q.Version = false, entry.Version{}
	x, err = r.index(true)
	if err == nil {
		n, err = x.locate(key)
	}
	return x, n, err
}

// search ends a Get in block n, and releases that.
func (x index) search(dst, key []byte, n int, h *held, q *Lookup) ([]byte, error) {
	hash := q.Hash
	if hash == 0 {
		hash = bloom.Hash(key)
	}
	var b block.Block
	var value []byte
	outcome := block.Malformed
	if b.Parse(h.data) {
		value, q.Version, outcome = b.Find(key, hash)
	}
	q.Found = outcome == block.Found && q.Version.Seq <= q.MaxSeq
	if q.Found && q.WantValue {
		dst = append(dst, value...)
	}
	h.release()
	switch {
	case outcome == block.Malformed:
		return dst, x.badData(n, q.Version.Kind)
	case outcome == block.Found && !q.Found:
		return x.getOlder(dst, key, q)
	}
	return dst, nil
}

// cachedBlock returns no data if block n is not in the cache.
func (x index) cachedBlock(n int, q *Lookup) held {
	frame := x.pin(n)
	if frame == nil {
		return held{}
	}
	q.Hits++
	return held{data: frame.Data, frame: frame}
}

func (x index) dataBlock(n int, q *Lookup) (held, error) {
	if h := x.cachedBlock(n, q); h.data != nil {
		return h, nil
	}
	at, err := x.extent(n)
	if err != nil {
		return held{}, err
	}
	q.Reads++
	return x.fetch(at, dataRole, x.place(n), cache.Sought)
}

// getOlder walks down a key's versions, which may go on into later blocks.
func (r *Reader) getOlder(dst, key []byte, q *Lookup) ([]byte, error) {
	c := r.Cursor()
	defer c.Close()
	for e := c.Seek(key); e != nil && bytes.Equal(e.Key, key); e = c.Next() {
		if e.Seq <= q.MaxSeq {
			q.Found, q.Version = true, e.Version
			if q.WantValue {
				dst = append(dst, e.Value...)
			}
			break
		}
	}
	q.Reads += c.reads
	return dst, c.err
}
