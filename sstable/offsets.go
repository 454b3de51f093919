package sstable

import (
	"bytes"
	"cmp"
	"sort"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// Offsets into the data let a caller estimate sizes, take samples and divide work.

// Span returns where the data block for key starts and ends, as offsets up to
// Info.DataBytes. It reads no data block.
func (r *Reader) Span(key []byte) (start, end int64, err error) {
	x, err := r.index(false)
	if err != nil {
		return 0, 0, err
	}
	n, err := x.locate(key)
	if err != nil {
		return 0, 0, err
	}
	at, err := x.extent(min(n, x.blocks()-1))
	if n == x.blocks() {
		return at.end(), at.end(), err
	}
	return at.offset, at.end(), err
}

// KeysAt returns a range that holds the keys of the data block at an offset
// below Info.DataBytes. It reads no data block.
func (r *Reader) KeysAt(offset int64) (bounds entry.Range, err error) {
	x, err := r.index(false)
	if err != nil {
		return bounds, err
	}
	n, _, err := x.blockAt(offset)
	if err == nil && n > 0 {
		bounds.Start, err = x.separator(n - 1)
	}
	if err != nil || n == x.blocks() {
		return bounds, err
	}
	last, err := x.separator(n)
	return entry.Range{Start: bytes.Clone(bounds.Start), End: keys.After(last)}, err
}

// SeekOffset goes to the entry that takes up the file at about that offset,
// which is below Info.DataBytes. So random offsets pick entries by what they take
// as stored, after compression.
func (c *Cursor) SeekOffset(offset int64) *entry.Entry {
	if _, ok := c.locateKey(nil); !ok {
		return nil
	}
	n, at, err := c.x.blockAt(offset)
	c.err = err
	if !c.enter(n, true) {
		return nil
	}
	position, err := c.positionAt(at, offset-at.offset)
	if err != nil {
		c.err = err
		c.leave()
		return nil
	}
	c.at = position - 1
	return c.Next()
}

// positionAt returns the entry that takes up the current block, which lies at an extent, that far in.
func (c *Cursor) positionAt(at extent, offset int64) (int, error) {
	if c.block.Len() == 1 {
		return 0, nil
	}
	stored := payload{bytes: c.held.data, codec: rawCodec}
	if at.length-c.x.layout.Load().overheadBytes != len(c.held.data) {
		// Unless the block came from the cache, the window has it still.
		var err error
		stored, err = c.ownWindow().payload(c.x.Reader, at, dataRole, 0)
		if err != nil {
			return 0, err
		}
	}
	costs, i := costsOf(&c.block.Block, c.held.data, stored), 0
	for i+1 < c.block.Len() && costs.before(i+1) <= offset {
		i++
	}
	return i, nil
}

// blockAt returns the data block that takes up that offset, or x.blocks().
func (x index) blockAt(offset int64) (n int, at extent, err error) {
	n = sort.Search(x.blocks(), func(n int) bool {
		probe, probeErr := x.extent(n)
		err = cmp.Or(err, probeErr)
		if probe.end() > offset {
			at = probe
		}
		return probe.end() > offset
	})
	return n, at, err
}

// separator returns a key from data block n's last up to the next one's first. It must not be changed.
func (x index) separator(n int) ([]byte, error) {
	if x.whole != nil {
		return x.whole.separators.Key(n), nil
	}
	page := x.paged.pageOf(n)
	var b block.Reader
	h, err := x.indexPage(page, &b.Block)
	if err != nil {
		return nil, err
	}
	defer h.release()
	if !b.Reset(h.data) || !b.Load(n-x.paged.firstBlocks[page]) {
		return nil, x.malformed(x.paged.indexExtent(page), indexRole)
	}
	return b.Entry.Key, nil
}
