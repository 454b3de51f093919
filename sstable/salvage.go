package sstable

import (
	"bytes"
	"errors"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// Salvage yields the entries of every intact data block, and needs neither the
// index nor the footer. Where it passes over damaged bytes it calls skipped,
// before it yields the next entry, and says whether they may have held entries.
// A length of 0 means that the file lacks its end. The stream ends with an error
// only at a failed read, or at something intact that needs a later release.
func (r *Reader) Salvage(skipped func(offset, length int64, entries bool)) entry.Stream {
	s := &salvager{Reader: r, skipped: skipped, offset: r.keyBytes(), end: r.size, dataEnd: -1}
	s.err = s.findEnds()
	if s.err == nil {
		s.err = s.checkKeyAt(0)
	}
	if s.err == nil && s.end < r.size {
		s.err = s.checkKeyAt(r.size - r.keyBytes())
	}
	return s
}

func (s *salvager) checkKeyAt(offset int64) error {
	err := s.key.VerifyCopy(s.file, offset)
	if errors.Is(err, errs.ErrCorrupt) {
		s.skipped(offset, s.keyBytes(), false)
	}
	return unlessDamage(err)
}

// findEnds learns what it can from the footer and the properties.
func (s *salvager) findEnds() error {
	if _, _, err := s.readFooter(); err != nil {
		return unlessDamage(err)
	}
	s.end = s.footerOffset()
	l, err := s.readLayout()
	switch {
	case err != nil:
		return unlessDamage(err)
	case !s.isExpected(l):
		return s.otherTable()
	case s.isWanted(l):
		s.dataStart, s.dataEnd, s.whole = l.dataStart, l.info.DataBytes, true
	}
	return nil
}

func unlessDamage(err error) error {
	if errors.Is(err, errs.ErrCorrupt) {
		return nil
	}
	return err
}

type salvager struct {
	*Reader
	skipped   func(offset, length int64, entries bool)
	err       error
	whole     bool  // the file's end is known to be the table's
	end       int64 // of the blocks
	dataStart int64 // of the data blocks, as far as that is known
	dataEnd   int64 // of the data blocks, or -1 while that is unknown

	window, probe window
	offset        int64 // of the next block
	entries       block.Reader
	next, count   int // in entries
	order         order
}

func (s *salvager) Next() *entry.Entry {
	for s.next == s.count {
		if s.err != nil || !s.nextBlock() {
			return nil
		}
	}
	s.entries.Load(s.next) // take has tried it
	s.next++
	return &s.entries.Entry
}

func (s *salvager) Err() error { return s.err }

// nextBlock goes past one intact block, and the damage before it.
func (s *salvager) nextBlock() bool {
	start := s.offset
	for ; s.offset < s.end; s.offset++ {
		if s.offset > start && !s.worthSumming() {
			if s.err != nil {
				return false
			}
			continue
		}
		at, stored, err := s.window.blockAt(s.Reader, s.offset, s.end)
		if stored != nil {
			err = s.take(at, stored)
		}
		s.err = unlessDamage(err)
		if s.err != nil {
			return false
		}
		if stored == nil || err != nil {
			continue
		}
		if at.offset > start {
			s.skip(start, at.offset)
		}
		s.offset = at.end()
		if what, _ := typeOf(stored); what.known() && what != dataRole && at.offset > s.keyBytes() && s.dataEnd < 0 {
			s.dataEnd = at.offset
		}
		return true
	}
	if start < s.end || !s.whole { // a file cut between two blocks shows no damaged byte
		s.skip(start, s.end)
	}
	s.whole = true
	return false
}

func (s *salvager) skip(start, end int64) {
	s.skipped(start, end-start, s.dataEnd < 0 || start < s.dataEnd && end > s.dataStart)
}

// worthSumming keeps the search for a block from summing megabytes at every other
// offset. A long block must seem to be followed by others, for longer than chance
// would give. Few bytes name a known type, so two of those in a row are enough.
func (s *salvager) worthSumming() bool {
	const enoughLongBlocks = 8
	var c claim
	c, s.err = s.window.claimAt(s.Reader, s.offset, s.end, maxReadAhead)
	for range enoughLongBlocks {
		if c.length <= maxReadAhead || c.end() == s.end {
			break
		}
		lastKnown := c.known
		// The probe reads just that header, and leaves the window where it is.
		c, s.err = s.probe.claimAt(s.Reader, c.end(), s.end, 0)
		if lastKnown && c.known {
			break
		}
	}
	return c.length > 0
}

// take opens an intact block. It makes a data block the current one, if all its
// entries are well formed and in order.
func (s *salvager) take(at extent, stored []byte) error {
	what, _ := typeOf(stored)
	if what.optional() {
		_, err := s.window.unseal(s.Reader, stored, at)
		return err
	}
	p, err := s.window.payloadOf(s.Reader, stored, at, what)
	if err != nil || what != dataRole && what != dictionaryRole {
		return err
	}
	data, err := s.window.decode(s.Reader, p, at, what)
	if err != nil {
		return err
	}
	if what == dictionaryRole {
		s.window.dictionary = bytes.Clone(data)
		return nil
	}
	if !s.entries.Reset(data) {
		return s.malformed(at, dataRole)
	}
	trial := s.order
	trial.key = bytes.Clone(trial.key)
	for i := range s.entries.Len() {
		if !s.entries.Load(i) {
			return s.badEntry(at, s.entries.Entry.Kind)
		}
		if _, ok := trial.next(&s.entries.Entry); !ok {
			return s.malformed(at, dataRole)
		}
	}
	s.order, s.next, s.count = trial, 0, s.entries.Len()
	return nil
}

// A claim is the block that some bytes would start, if they were a header.
type claim struct {
	extent
	known bool // its role and its codec are
}

// claimAt returns an empty claim if no block before end could start as the bytes at offset do.
func (w *window) claimAt(r *Reader, offset, end int64, ahead int) (claim, error) {
	if end-offset < storedHeaderBytes {
		return claim{}, nil
	}
	header, err := w.bytesAt(r, offset, storedHeaderBytes, ahead)
	if err != nil {
		return claim{}, err
	}
	what, encoding := typeOf(header)
	length := storedHeaderBytes + int64(le.Uint32(header[4:]))
	limit := int64(maxBlockBytes + storedHeaderBytes)
	if what == propertiesRole {
		limit = maxPropertiesBytes
	}
	if what == 0 || length > min(end-offset, limit) {
		return claim{}, nil
	}
	return claim{extent{offset, int(length)}, what.known() && encoding.known()}, nil
}

// blockAt returns the intact block at offset, or nil if there is none before end.
func (w *window) blockAt(r *Reader, offset, end int64) (at extent, stored []byte, err error) {
	c, err := w.claimAt(r, offset, end, maxReadAhead)
	if c.length == 0 {
		return extent{}, nil, err
	}
	if c.length > keptBytes { // a damaged length must not ask for as much memory as the file has bytes
		if ok, err := w.sumsUp(r, c.extent); !ok {
			return extent{}, nil, err
		}
	}
	stored, err = w.bytesAt(r, offset, c.length, maxReadAhead)
	if !r.intact(stored, offset) {
		return extent{}, nil, err
	}
	return c.extent, stored, nil
}

// sumsUp checks a block's checksum a piece at a time.
func (w *window) sumsUp(r *Reader, at extent) (bool, error) {
	header, err := w.bytesAt(r, at.offset, storedHeaderBytes, 0)
	if err != nil {
		return false, err
	}
	want, sum := le.Uint32(header), blockSum(header, at.offset, r.key != nil)
	for offset := at.offset + storedHeaderBytes; offset < at.end(); offset += maxReadAhead {
		piece, err := w.bytesAt(r, offset, int(min(maxReadAhead, at.end()-offset)), 0)
		if err != nil {
			return false, err
		}
		sum = codec.Checksum(sum, piece)
	}
	return sum == want, nil
}
