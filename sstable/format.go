// Package sstable owns the bytes of one immutable sorted file: its blocks,
// index, filter, footer and checksums. The repository's docs/formats.md gives
// the layout.
//
// A [Writer] takes entries in order. A [Reader] finds one key with
// [Reader.MayContain] and then [Reader.Get], scans with a [Cursor], and has
// [Reader.Verify] and [Reader.Salvage] for a file in doubt. Its other methods,
// and a shared [Cache], are for a program that keeps many tables.
//
// Damage matches tamis.ErrCorrupt, a later format tamis.ErrFormat, and misuse
// tamis.ErrInvalid.
//
// An entry of the kind entry.Reference is stored like any other.
//
// The package must not know about levels, the log or the manifest. The caller
// opens the file and decides when to delete it.
package sstable

import (
	"encoding/binary"
	"math"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/ribbon"
	"github.com/tamisdb/tamis/internal/seal"
)

var le = binary.LittleEndian

// The versions of the format differ only in their properties.
const (
	firstVersion   = 1
	currentVersion = 2
)

// The footer's body is the offset of the properties.
const footerBytes = codec.EnvelopeBytes + 8

func footer(version uint32) codec.Envelope {
	return codec.Envelope{Magic: "TamisTab", Version: version, What: "table footer"}
}

const (
	filterPageBytes = ribbon.PageBytes // of both kinds
	linesPerPage    = filterPageBytes / lines.Bytes
	maxFilterLines  = math.MaxInt32 / lines.Bytes

	maxEntryBytes = 1 << 29
	maxBlockBytes = maxEntryBytes + 64 + seal.TagBytes
	// The properties list a key for each index page, so with long keys they outgrow any other block.
	maxPropertiesBytes = math.MaxInt32

	// prefixRemix keeps a prefix's hash apart from that of a key with the same bytes.
	prefixRemix = 0xa0761d6478bd642f
)

func prefixHash(prefix []byte) uint64 { return bloom.Hash(prefix) ^ prefixRemix }
