package sstable

import (
	"bytes"
	"math"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// The index is stored as pages, which are blocks whose keys are the data
// blocks' separators and whose values are their extents. The properties hold
// a directory of those pages.

type indexWriter struct {
	page           block.Builder
	pages          []indexPage
	open           indexPage
	separatorBytes int
	heldBytes      int64 // that pages will add to the file
	extent         []byte
}

type indexPage struct {
	content       []byte
	lastSeparator []byte
	blocks        int
}

func (x *indexWriter) add(separator []byte, at extent) {
	x.extent = codec.AppendUints(x.extent[:0], uint64(at.offset), uint64(at.length))
	e := entry.Entry{Key: separator, Value: x.extent}
	if !x.page.Add(&e, 0) {
		x.finishPage()
		x.page.Add(&e, 0)
	}
	x.open.lastSeparator = append(x.open.lastSeparator[:0], separator...)
	x.open.blocks++
	x.separatorBytes += len(separator)
}

func (x *indexWriter) finishPage() {
	x.open.content = x.page.Finish(nil)
	x.heldBytes += int64(len(x.open.content) + len(x.open.lastSeparator))
	x.pages, x.open = append(x.pages, x.open), indexPage{}
}

// finish stores the pages and returns their directory.
func (x *indexWriter) finish(w *Writer) []byte {
	x.finishPage()
	directory := codec.AppendUints(nil, uint64(x.separatorBytes), uint64(len(x.pages)))
	for _, page := range x.pages {
		stored := w.store(page.content, indexRole)
		directory = codec.AppendUints(codec.AppendBytes(directory, page.lastSeparator), uint64(page.blocks), uint64(stored.length))
	}
	x.pages, x.heldBytes = nil, 0
	return directory
}

// layout is a table's properties: what a Reader needs to find anything else.
type layout struct {
	identity        hidden.Identity
	info            Info
	separatorBytes  int64
	dictionaryBytes int64 // of each copy
	dataStart       int64 // after the key and the dictionary
	overheadBytes   int   // what a stored block has beyond its plain payload
	knownBytes      int64 // of the data, the index, a usable filter and the dictionaries
	offset          int64 // of the properties themselves

	pageEnds    keys.Sorted // each index page's last separator
	firstBlocks []int       // each index page's first data block, and then their count
	pageOffsets []int64     // each index page's offset, and then the filter's

	// What is cached while the table is paged.
	slots      []cache.Slot // index pages, then filter pages
	dataBlocks cache.Sparse

	dictionary [1]cache.Slot
}

// parseLayout reports false unless the properties describe parts that fill the
// file up to their own offset, so that no size in them exceeds the file's.
func parseLayout(p properties, offset int64, sealed bool) (*layout, bool) {
	d, l := codec.Decoder{Rest: p.directory}, &layout{identity: p.identity, dictionaryBytes: p.dictionaryBytes}
	l.dataStart, l.overheadBytes = l.dictionaryBytes, storedHeaderBytes
	if sealed {
		l.dataStart += seal.EnvelopeBytes
		l.overheadBytes += seal.TagBytes
	}
	if l.info.UnmarshalBinary(p.summary) != nil || l.info.DataBytes > offset {
		return nil, false
	}
	l.separatorBytes = d.Int64()
	blocks, end := uint64(0), l.info.DataBytes
	for range d.Count(3) {
		l.pageEnds.Add(d.Bytes())
		l.firstBlocks, l.pageOffsets = append(l.firstBlocks, int(blocks)), append(l.pageOffsets, end)
		blocks += d.AtMost(math.MaxUint16)
		end += int64(d.AtMost(maxBlockBytes))
	}
	l.firstBlocks, l.pageOffsets = append(l.firstBlocks, int(blocks)), append(l.pageOffsets, end)
	if l.info.Filter.Usable() {
		end += l.info.Filter.Bytes() + int64(l.filterPages())*int64(l.overheadBytes)
	}
	end += l.dictionaryBytes
	if d.Bad || l.dataStart > l.info.DataBytes || blocks != l.info.Blocks || end > offset || int64(blocks) > l.info.DataBytes/storedHeaderBytes {
		return nil, false
	}
	l.knownBytes, l.offset = end, offset
	l.pageEnds.Seal()
	l.slots = make([]cache.Slot, l.indexPages()+l.filterPages())
	return l, true
}

func (l *layout) indexPages() int { return len(l.pageOffsets) - 1 }

func (l *layout) filterPages() int {
	if !l.info.Filter.Usable() {
		return 0
	}
	return int((l.info.Filter.Lines + linesPerPage - 1) / linesPerPage)
}

func (l *layout) indexExtent(page int) extent {
	return extent{l.pageOffsets[page], int(l.pageOffsets[page+1] - l.pageOffsets[page])}
}

func (l *layout) filterExtent(page int) extent {
	size := min(filterPageBytes, int(l.info.Filter.Bytes())-page*filterPageBytes)
	return extent{l.pageOffsets[l.indexPages()] + int64(page)*int64(l.overheadBytes+filterPageBytes), l.overheadBytes + size}
}

// pageOf returns the index page that lists data block n.
func (l *layout) pageOf(n int) int { return sort.SearchInts(l.firstBlocks, n+1) - 1 }

// fits reports whether a parsed index page lists as many blocks as it should.
func (l *layout) fits(page int, b *block.Block) bool {
	return b.Len() == l.firstBlocks[page+1]-l.firstBlocks[page]
}

// dataExtent decodes the value of an index entry.
func (l *layout) dataExtent(value []byte) (extent, bool) {
	d := codec.Decoder{Rest: value}
	at := extent{int64(d.AtMost(uint64(l.info.DataBytes))), int(d.AtMost(maxBlockBytes + storedHeaderBytes))}
	return at, d.Done() && at.end() <= l.info.DataBytes
}

// walkIndex reads the index from the file, and visits the data blocks in order.
// They must lie end to end, and their separators be no longer than the layout says.
func (r *Reader) walkIndex(w *window, l *layout, visit func(separator []byte, at extent) error) error {
	var list block.Reader
	offset, room := l.dataStart, l.separatorBytes
	for page := range l.indexPages() {
		pageAt := l.indexExtent(page)
		data, err := w.block(r, pageAt, indexRole, r.cache.readAhead)
		if err != nil {
			return err
		}
		if !list.Reset(data) || !l.fits(page, &list.Block) {
			return r.malformed(pageAt, indexRole)
		}
		for i := range list.Len() {
			loaded := list.Load(i)
			at, ok := l.dataExtent(list.Entry.Value)
			room -= int64(len(list.Entry.Key))
			if !loaded || !ok || at.offset != offset || room < 0 {
				return r.malformed(pageAt, indexRole)
			}
			if err := visit(list.Entry.Key, at); err != nil {
				return err
			}
			offset = at.end()
		}
		if !bytes.Equal(list.Entry.Key, l.pageEnds.Key(page)) {
			return r.malformed(pageAt, indexRole)
		}
	}
	return nil
}
