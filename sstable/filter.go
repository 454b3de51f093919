package sstable

import "github.com/tamisdb/tamis/internal/ribbon"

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
// the prefix has the length that the filter was built for.
func (r *Reader) MayContainPrefix(prefix []byte) (bool, error) {
	l, err := r.loadLayout()
	if err != nil || len(prefix) == 0 || len(prefix) != l.info.Filter.PrefixLen {
		return true, err
	}
	return r.MayContain(prefixHash(prefix))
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
	if len(h.data) == at.length-storedHeaderBytes {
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
		if len(data) != at.length-storedHeaderBytes || !filter.addPage(info, data) {
			return wholeFilter{}, r.malformed(at, filterRole)
		}
	}
	return filter, nil
}
