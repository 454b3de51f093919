package sstable

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// ReaderOptions says how to read a table.
type ReaderOptions struct {
	Name         string // for errors
	Cache        *Cache // nil: a small one of the reader's own
	IgnoreFilter bool   // answer "maybe" to everything, and keep no filter in memory
	// Want, if not nil, is the table's summary as it was written. A file with
	// another is damage, however intact: it is some other table.
	Want *Info
}

// Reader reads one table. It is safe for concurrent use, and verifies the
// checksum of everything that it reads from the file.
type Reader struct {
	resident atomic.Pointer[resident] // nil until first use, and while the table is paged
	layout   atomic.Pointer[layout]   // nil until first use

	file         io.ReaderAt
	fetcher      hidden.Fetcher // the file, or nil
	key          *seal.Key      // or nil
	size         int64
	name         string
	cache        *Cache
	cacheName    uint64 // of its block at offset 0
	ignoreFilter bool
	want         *Info
	expected     hidden.Identity

	mu        sync.Mutex // held while resident is loaded or dropped; before the cache's
	pagedOnly atomic.Bool
	links     residentLinks
}

// NewReader returns a reader for a table of that size. It reads nothing yet.
func NewReader(file io.ReaderAt, size int64, options ReaderOptions) *Reader {
	if options.Cache == nil {
		options.Cache = NewCache(1<<20, 0)
	}
	file, key := seal.KeyOf(file)
	fetcher, _ := file.(hidden.Fetcher)
	return &Reader{
		file: file, fetcher: fetcher, key: key, size: size, name: options.Name, ignoreFilter: options.IgnoreFilter, want: options.Want,
		cache: options.Cache, cacheName: options.Cache.blocks.NewFile(),
	}
}

// Info returns the table's summary, as the file has it. Its slices must not be changed.
func (r *Reader) Info() (Info, error) {
	l, err := r.loadLayout()
	if err != nil {
		return Info{}, err
	}
	return l.info, nil
}

func (r *Reader) storedIdentity() (hidden.Identity, error) {
	l, err := r.loadLayout()
	if err != nil {
		return hidden.Identity{}, err
	}
	return l.identity, nil
}

// Release gives the reader's memory back to its cache, which holds on to it
// until then. Reads still work, slowly. It does not close the file.
func (r *Reader) Release() {
	r.pagedOnly.Store(true)
	r.dropResident()
	if l := r.layout.Load(); l != nil {
		r.dropPaged(l)
		r.cache.blocks.Drop(l.dictionary[:])
	}
}

// dropPaged gives back what the table has cached while it was paged.
func (r *Reader) dropPaged(l *layout) {
	r.cache.blocks.Drop(l.slots)
	r.cache.blocks.DropSparse(&l.dataBlocks)
}

func (r *Reader) loadLayout() (*layout, error) {
	if l := r.layout.Load(); l != nil {
		return l, nil
	}
	l, err := r.readLayout()
	if err != nil {
		return nil, err
	}
	if !r.isExpected(l) || !r.isWanted(l) {
		return nil, r.otherTable()
	}
	r.layout.CompareAndSwap(nil, l)
	return r.layout.Load(), nil
}

func (r *Reader) isExpected(l *layout) bool {
	return r.expected == hidden.Identity{} || r.expected == l.identity
}

func (r *Reader) isWanted(l *layout) bool {
	return r.want == nil || bytes.Equal(l.info.append(nil), r.want.append(nil))
}

func (r *Reader) readLayout() (*layout, error) {
	at, version, err := r.readFooter()
	if err != nil {
		return nil, err
	}
	data, err := new(window).block(r, at, propertiesRole, 0)
	if err != nil {
		return nil, err
	}
	fields, err := r.parseProperties(data, at, version)
	if err != nil {
		return nil, err
	}
	l, ok := parseLayout(fields, at.offset, r.key != nil)
	if !ok {
		return nil, r.malformed(at, propertiesRole)
	}
	return l, nil
}

// keyBytes returns the length of each copy of the table's key.
func (r *Reader) keyBytes() int64 { return r.key.Wrapped().EnvelopeBytes() }

func (r *Reader) footerOffset() int64 { return r.size - r.keyBytes() - footerBytes }

// readFooter returns the extent of the properties, and the table's version.
func (r *Reader) readFooter() (at extent, version uint32, err error) {
	end := r.footerOffset()
	if end < 0 {
		return at, 0, errs.Corrupt(r.name, 0, "the file is too short for a table")
	}
	data := make([]byte, footerBytes)
	if err := codec.ReadAt(r.file, r.name, data, end); err != nil {
		return at, 0, err
	}
	envelope := footer(currentVersion)
	if le.Uint32(data[len(envelope.Magic):]) == firstVersion && r.key == nil {
		envelope = footer(firstVersion)
	}
	body, err := envelope.Open(data, r.name, end)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign {
		err = errs.Corrupt(r.name, end, "the table's footer is missing")
	}
	if err != nil {
		return at, 0, err
	}
	offset := le.Uint64(body)
	if offset > uint64(end) || uint64(end)-offset > maxPropertiesBytes {
		return at, 0, errs.Corrupt(r.name, end, "the table's footer is malformed")
	}
	return extent{int64(offset), int(end - int64(offset))}, envelope.Version, nil
}

func (r *Reader) otherTable() error {
	return errs.Corrupt(r.name, 0, "this is not the table that the manifest describes")
}

func (r *Reader) malformed(at extent, what role) error {
	return errs.Corrupt(r.name, at.offset, what.String()+" block is malformed")
}

// unknown reports something in an intact block that only a later release can read.
func (r *Reader) unknown(at extent, what string, number uint64) error {
	return fmt.Errorf("%w: %s at offset %d has %s %d, which this release does not know", errs.ErrFormat, r.name, at.offset, what, number)
}

// badEntry reports an entry of a data block that could not be read. Its kind is as far as it was decoded.
func (r *Reader) badEntry(at extent, kind entry.Kind) error {
	if !block.Knows(kind) {
		return r.unknown(at, "entry kind", uint64(kind))
	}
	return r.malformed(at, dataRole)
}
