package sstable

import (
	"bytes"
	"context"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// Verify reads the whole table from the file, past the cache. It checks every
// checksum, the order of the entries, the summary, and that the index, the
// blocks' hash bytes and the filter lead to every key.
func (r *Reader) Verify(ctx context.Context) (err error) {
	v := verifier{Reader: NewReader(r.key.With(r.file), r.size, ReaderOptions{Name: r.name, Cache: r.cache, Want: r.want})}
	v.expected = r.expected
	v.parts, err = v.loadLayout()
	if err != nil {
		return err
	}
	if err := v.key.VerifyCopies(v.file, v.size); err != nil {
		return err
	}
	v.filter, err = v.readFilter(&v.pages, v.parts)
	if err != nil {
		return err
	}
	if err := v.dictionaries(); err != nil {
		return err
	}
	if err := v.unknownBlocks(); err != nil {
		return err
	}
	err = v.walkIndex(&v.pages, v.parts, func(separator []byte, at extent) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return v.dataBlock(at, separator)
	})
	if err != nil {
		return err
	}
	return v.summary()
}

type verifier struct {
	*Reader
	parts       *layout
	filter      wholeFilter
	pages, data window
	entries     block.Reader

	offset         int64  // of the next data block
	separator      []byte // of the last one
	separatorBytes int64
	order          order
	tally          tally
}

// order follows a series of entries.
type order struct {
	key     []byte
	seq     uint64
	started bool
}

// next takes e as the latest entry, and reports whether it is in order.
func (o *order) next(e *entry.Entry) (newKey, ok bool) {
	rank := bytes.Compare(e.Key, o.key)
	newKey = !o.started || rank > 0
	ok = newKey || rank == 0 && e.Seq < o.seq
	o.key, o.seq, o.started = append(o.key[:0], e.Key...), e.Seq, true
	return newKey, ok && e.Seq <= entry.MaxSeq
}

func (v *verifier) dictionaries() error {
	if v.parts.dictionaryBytes == 0 {
		return nil
	}
	for _, at := range v.parts.dictionaryCopies() {
		dictionary, err := v.pages.block(v.Reader, at, dictionaryRole, 0)
		if err != nil {
			return err
		}
		if v.data.dictionary != nil && !bytes.Equal(dictionary, v.data.dictionary) {
			return v.malformed(at, dictionaryRole)
		}
		v.data.dictionary = bytes.Clone(dictionary)
	}
	return nil
}

// unknownBlocks covers what a later release may put before the properties: a
// filter of another kind, and blocks of optional roles.
func (v *verifier) unknownBlocks() error {
	for offset := v.parts.knownBytes; offset < v.parts.offset; {
		at, stored, err := v.pages.blockAt(v.Reader, offset, v.parts.offset)
		if err != nil {
			return err
		}
		if stored == nil {
			return errs.Corrupt(v.name, offset, "filter block fails its checksum")
		}
		if what, _ := typeOf(stored); what.optional() {
			_, err = v.pages.unseal(v.Reader, stored, at)
		} else {
			_, err = v.pages.payloadOf(v.Reader, stored, at, filterRole)
		}
		if err != nil {
			return err
		}
		offset = at.end()
	}
	return nil
}

func (v *verifier) dataBlock(at extent, separator []byte) error {
	data, err := v.data.block(v.Reader, at, dataRole, maxReadAhead)
	if err != nil {
		return err
	}
	if !v.entries.Reset(data) {
		return v.malformed(at, dataRole)
	}
	for i := range v.entries.Len() {
		if !v.entries.Load(i) {
			return v.badEntry(at, v.entries.Entry.Kind)
		}
		if fault := v.entryFault(i, separator); fault != "" {
			return errs.Corrupt(v.name, at.offset, fault)
		}
	}
	v.offset, v.separator = at.end(), append(v.separator[:0], separator...)
	v.separatorBytes += int64(len(separator))
	return nil
}

// entryFault says what is wrong with the entry just loaded, if anything.
func (v *verifier) entryFault(i int, separator []byte) string {
	e := &v.entries.Entry
	hash := bloom.Hash(e.Key)
	holdsPrefixes := v.filterHoldsNewPrefixes(e.Key)
	newKey, ordered := v.order.next(e)
	v.tally.add(e, newKey)
	switch {
	case !ordered:
		return "an entry is out of order"
	case i == v.entries.Len()-1 && bytes.Compare(e.Key, separator) > 0,
		i == 0 && v.offset > 0 && (newKey && bytes.Compare(e.Key, v.separator) <= 0 || bytes.Compare(e.Key, v.separator) < 0):
		return "the index does not lead to a key"
	case !v.entries.HashMatches(i, hash):
		return "a key has the wrong hash byte"
	case newKey && !v.filterHolds(hash), !holdsPrefixes:
		return "the filter denies a key that is there"
	}
	return ""
}

// filterHoldsNewPrefixes asks for those that the key before did not have.
func (v *verifier) filterHoldsNewPrefixes(key []byte) bool {
	for _, n := range v.parts.prefixLens(key) {
		if !bytes.HasPrefix(v.order.key, key[:n]) && !v.filterHolds(prefixHash(key[:n])) {
			return false
		}
	}
	return true
}

func (v *verifier) filterHolds(hash uint64) bool {
	v.tally.info.Filter.Keys++
	return v.filter.mayContain(hash)
}

func (v *verifier) summary() error {
	v.tally.info.Filter.SetBits = countBits(v.filter.bits)
	got, want := &v.tally.info, &v.parts.info
	if v.offset != want.DataBytes || v.separatorBytes != v.parts.separatorBytes ||
		!bytes.Equal(got.Smallest, want.Smallest) || !bytes.Equal(v.order.key, want.Largest) ||
		got.MinSeq != want.MinSeq || got.MaxSeq != want.MaxSeq || got.RawBytes != want.RawBytes ||
		got.Entries != want.Entries || got.Keys != want.Keys || got.Tombstones != want.Tombstones ||
		v.filter.bits != nil && (got.Filter.Keys != want.Filter.Keys || got.Filter.SetBits != want.Filter.SetBits) {
		return errs.Corrupt(v.name, v.parts.offset, "the table's summary does not match its contents")
	}
	return nil
}
