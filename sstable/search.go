package sstable

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// An index finds data blocks. It uses the resident form if the table has one,
// and else pages through the cache.
type index struct {
	*Reader
	whole *resident
	paged *layout // set if whole is not
}

// index makes the table resident if it can, and mayClaim allows.
func (r *Reader) index(mayClaim bool) (index, error) {
	if res := r.resident.Load(); res != nil {
		return index{Reader: r, whole: res}, nil
	}
	l, err := r.loadLayout()
	if err != nil {
		return index{}, err
	}
	x := index{Reader: r, paged: l}
	if claim := r.residentBytes(l); mayClaim && !r.pagedOnly.Load() && r.cache.blocks.CanClaim(claim) {
		x.whole, err = r.makeResident(l, claim)
	}
	return x, err
}

func (x index) loaded() bool { return x.whole != nil || x.paged != nil }

func (x index) blocks() int {
	if x.whole != nil {
		return len(x.whole.slots)
	}
	return int(x.paged.info.Blocks)
}

// pin returns data block n if it is cached, or else nil.
func (x index) pin(n int) *cache.Frame {
	if x.whole != nil {
		return x.whole.slots[n].Pin()
	}
	return x.paged.dataBlocks.Pin(n)
}

// place returns where data block n may be cached.
func (x index) place(n int) cache.Place {
	if x.whole != nil {
		return cache.Place{Slot: &x.whole.slots[n]}
	}
	return cache.Place{Sparse: &x.paged.dataBlocks, Number: n}
}

// locate returns the first data block that may hold key or a later one, or x.blocks().
func (x index) locate(key []byte) (int, error) {
	if x.whole != nil {
		return x.whole.locate(key), nil
	}
	page, _ := x.paged.pageEnds.Search(key)
	if page == x.paged.indexPages() {
		return x.blocks(), nil
	}
	var b block.Block
	h, err := x.indexPage(page, &b)
	if err != nil {
		return 0, err
	}
	defer h.release()
	return x.paged.firstBlocks[page] + b.Search(key), nil
}

// extent returns where data block n lies.
func (x index) extent(n int) (extent, error) {
	if x.whole != nil {
		return extent{x.whole.offsets[n], int(x.whole.offsets[n+1] - x.whole.offsets[n])}, nil
	}
	page := x.paged.pageOf(n)
	var b block.Block
	h, err := x.indexPage(page, &b)
	if err != nil {
		return extent{}, err
	}
	defer h.release()
	value, _ := b.Value(n - x.paged.firstBlocks[page])
	at, ok := x.paged.dataExtent(value)
	if !ok {
		return at, x.malformed(x.paged.indexExtent(page), indexRole)
	}
	return at, nil
}

func (x index) indexPage(page int, b *block.Block) (held, error) {
	at := x.paged.indexExtent(page)
	h, err := x.page(at, indexRole, &x.paged.slots[page])
	if err == nil && (!b.Parse(h.data) || !x.paged.fits(page, b)) {
		h.release()
		err = x.malformed(at, indexRole)
	}
	return h, err
}

// badData is badEntry for data block n.
func (x index) badData(n int, kind entry.Kind) error {
	at, err := x.extent(n)
	if err != nil {
		return err
	}
	return x.badEntry(at, kind)
}
