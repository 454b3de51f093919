package sstable

import (
	"math/bits"

	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/ribbon"
)

// A wholeFilter is all pages of a filter in memory. The zero value says "maybe" to everything.
type wholeFilter struct {
	bits  []byte
	shape lines.Shape
	// ribbons has the shape of each page of a Ribbon filter, so that a lookup need not wait for its first word.
	ribbons []ribbon.Shape
}

// addPage reports whether the page is well formed.
func (f *wholeFilter) addPage(info *FilterInfo, page []byte) bool {
	f.bits = append(f.bits, page...)
	if !info.IsRibbon() {
		return true
	}
	shape, ok := ribbon.ShapeOf(page)
	f.ribbons = append(f.ribbons, shape)
	return ok
}

func (f *wholeFilter) prefetch(hash uint64) {
	switch line := f.shape.Line(hash); {
	case f.ribbons != nil:
		page := line / linesPerPage
		f.ribbons[page].Prefetch(f.bits[page*filterPageBytes:], hash)
	case f.bits != nil:
		cpu.Prefetch(lineAt(f.bits, line), 1)
	}
}

func (f *wholeFilter) mayContain(hash uint64) bool {
	line := f.shape.Line(hash)
	if f.ribbons != nil {
		page := line / linesPerPage
		return f.ribbons[page].MayContain(f.bits[page*filterPageBytes:], hash)
	}
	return f.bits == nil || f.shape.MayContain(lineAt(f.bits, line), hash)
}

// askPage is mayContain for the one page that has the hash's line. It also reports whether that is well formed.
func askPage(info *FilterInfo, page []byte, hash uint64) (maybe, ok bool) {
	if info.IsRibbon() {
		shape, ok := ribbon.ShapeOf(page)
		return !ok || shape.MayContain(page, hash), ok
	}
	shape := info.shape()
	return shape.MayContain(lineAt(page, shape.Line(hash)%linesPerPage), hash), true
}

func buildBloom(filter []byte, shape lines.Shape, hashes [][]uint64) {
	for _, chunk := range hashes {
		for _, hash := range chunk {
			shape.Add(lineAt(filter, shape.Line(hash)), hash)
		}
	}
}

func lineAt(filter []byte, line uint64) *[lines.Bytes]byte {
	return (*[lines.Bytes]byte)(filter[line*lines.Bytes:])
}

func countBits(filter []byte) (count uint64) {
	for i := 0; i < len(filter); i += 8 {
		count += uint64(bits.OnesCount64(le.Uint64(filter[i:])))
	}
	return count
}
