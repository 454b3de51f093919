package sstable

import (
	"slices"

	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/ribbon"
)

// Prefetch is a hint that reads no file. It starts to load into the processor's
// cache what MayContain will need for hash and, unless key is nil, what Get will
// need first for key. Hints to several tables overlap their waits for memory.
func (r *Reader) Prefetch(hash uint64, key []byte) {
	res := r.resident.Load()
	if res == nil {
		return
	}
	res.filter.prefetch(hash)
	if key != nil {
		if n := res.locate(key); n < len(res.slots) {
			res.slots[n].Prefetch(0, 4)
		}
	}
}

// MayContain asks the filter about the key with that bloom.Hash. False is
// certain. With no filter to ask, and with an error, it says true.
func (r *Reader) MayContain(hash uint64) (bool, error) {
	if res := r.resident.Load(); res != nil {
		return res.filter.mayContain(hash), nil
	}
	x, err := r.index(true)
	if err != nil {
		return true, err
	}
	if x.whole != nil {
		return x.whole.filter.mayContain(hash), nil
	}
	return r.pageMayContain(x.paged, hash)
}

// MayContainPrefix is MayContain for any key with a prefix. It says true unless
// the prefix has the length that the filter was built for, which in a store's bucket counts after the name.
func (r *Reader) MayContainPrefix(prefix []byte) (bool, error) {
	l, err := r.loadLayout()
	if err != nil || len(prefix) == 0 {
		return true, err
	}
	if held := l.prefixLens(prefix); !slices.Contains(held[:], len(prefix)) {
		return true, nil
	}
	return r.MayContain(prefixHash(prefix))
}

// prefixLens returns the lengths of a key's prefixes that a filter holds, with 0 for none: the
// first n bytes and, for a key in a bucket, also the n after the bucket's prefix.
func prefixLens(key []byte, n int, inBuckets bool) (lens [2]int) {
	if n == 0 || n > len(key) {
		return lens
	}
	lens[0] = n
	if name := bucket.PrefixLen(key); inBuckets && name > 0 && name+n <= len(key) {
		lens[1] = name + n
	}
	return lens
}

func (l *layout) prefixLens(key []byte) [2]int {
	firstVersion := l.identity == hidden.Identity{} // which knew of no buckets
	return prefixLens(key, l.info.Filter.PrefixLen, !firstVersion)
}

func (r *Reader) asksFilter(l *layout) bool { return l.info.Filter.Usable() && !r.ignoreFilter }

func (r *Reader) pageMayContain(l *layout, hash uint64) (bool, error) {
	if !r.asksFilter(l) {
		return true, nil
	}
	page := ribbon.PageOf(hash, l.info.Filter.Lines) // a Bloom filter has the same pages
	at := l.filterExtent(page)
	h, err := r.page(at, filterRole, &l.slots[l.indexPages()+page])
	if err != nil {
		return true, err
	}
	defer h.release()
	if len(h.data) == at.length-l.overheadBytes {
		if maybe, ok := askPage(&l.info.Filter, h.data, hash); ok {
			return maybe, nil
		}
	}
	return true, r.malformed(at, filterRole)
}

// readFilter reads a whole filter from the file, if that is usable.
func (r *Reader) readFilter(w *window, l *layout) (wholeFilter, error) {
	info := &l.info.Filter
	if !info.Usable() {
		return wholeFilter{}, nil
	}
	filter := wholeFilter{bits: make([]byte, 0, info.Bytes()), shape: info.shape()}
	for page := range l.filterPages() {
		at := l.filterExtent(page)
		data, err := w.block(r, at, filterRole, r.cache.readAhead)
		if err != nil {
			return wholeFilter{}, err
		}
		if len(data) != at.length-l.overheadBytes || !filter.addPage(info, data) {
			return wholeFilter{}, r.malformed(at, filterRole)
		}
	}
	return filter, nil
}
