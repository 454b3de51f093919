package sstable

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/lines"
)

// Info sums up a table, so that it can be planned for without being opened.
type Info struct {
	Smallest, Largest []byte // keys
	MinSeq, MaxSeq    uint64

	Entries    uint64 // versions, tombstones included
	Keys       uint64 // distinct
	Tombstones uint64
	Blocks     uint64 // of data

	DataBytes int64 // of the data blocks as stored
	RawBytes  int64 // of the entries, before compression
	// StaleBytes is the share of DataBytes that tombstones and older versions take.
	StaleBytes int64
	// ExpiringBytes is the share of DataBytes that has an expiry. An equal part of
	// it has expired at each of Expiries, which ascend.
	ExpiringBytes int64
	Expiries      []int64

	Filter FilterInfo
}

// FilterInfo says how a table's filter was built.
type FilterInfo struct {
	Kind      uint64 // 0 is no filter, 1 a Bloom filter, and 2 a Ribbon filter
	Lines     uint64 // of 64 bytes; in a Bloom filter, all of a key's bits are in one
	Probes    int    // bits that a Bloom filter sets for each key
	Keys      uint64 // keys and prefixes in it
	SetBits   uint64 // how many of its bits are 1
	PrefixLen int    // above 0: it also holds the keys' prefixes of this length
	BuildTime time.Duration
}

const (
	lineFilter   = 1
	ribbonFilter = 2
)

// Usable reports whether there is a filter of a kind that this release knows.
func (f FilterInfo) Usable() bool { return f.Kind == lineFilter || f.IsRibbon() }

// IsRibbon reports whether it is a Ribbon filter.
func (f FilterInfo) IsRibbon() bool { return f.Kind == ribbonFilter }

// Bytes returns the size of the filter's bits.
func (f FilterInfo) Bytes() int64 { return int64(f.Lines) * lines.Bytes }

func (f FilterInfo) shape() lines.Shape { return lines.Shape{Count: f.Lines, Probes: f.Probes} }

// AppendBinary implements encoding.BinaryAppender. It never fails.
func (i *Info) AppendBinary(dst []byte) ([]byte, error) { return i.append(dst), nil }

func (i *Info) append(dst []byte) []byte {
	f := i.Filter
	dst = codec.AppendBytes(codec.AppendBytes(dst, i.Smallest), i.Largest)
	dst = codec.AppendUints(dst, i.MinSeq, i.MaxSeq, i.Entries, i.Keys, i.Tombstones, i.Blocks,
		uint64(i.DataBytes), uint64(i.RawBytes), uint64(i.StaleBytes), uint64(i.ExpiringBytes),
		f.Kind, f.Lines, uint64(f.Probes), f.Keys, f.SetBits, uint64(f.PrefixLen), uint64(f.BuildTime),
		uint64(len(i.Expiries)))
	for _, expiry := range i.Expiries {
		dst = codec.AppendUints(dst, uint64(expiry))
	}
	return dst
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It ignores fields that
// a later release adds at the end.
func (i *Info) UnmarshalBinary(data []byte) error {
	d := codec.Decoder{Rest: data}
	*i = Info{
		Smallest: bytes.Clone(d.Bytes()), Largest: bytes.Clone(d.Bytes()),
		MinSeq: d.AtMost(entry.MaxSeq), MaxSeq: d.AtMost(entry.MaxSeq),
		Entries: d.Uint(), Keys: d.Uint(), Tombstones: d.Uint(), Blocks: d.AtMost(math.MaxInt32),
		DataBytes: d.Int64(), RawBytes: d.Int64(), StaleBytes: d.Int64(), ExpiringBytes: d.Int64(),
		Filter: FilterInfo{
			Kind: d.Uint(), Lines: d.AtMost(maxFilterLines), Probes: int(d.AtMost(math.MaxUint8)),
			Keys: d.Uint(), SetBits: d.Uint(), PrefixLen: int(d.AtMost(math.MaxInt32)), BuildTime: time.Duration(d.Int64()),
		},
	}
	for range d.Count(1) {
		i.Expiries = append(i.Expiries, d.Int64())
	}
	if d.Bad || i.Blocks == 0 || bytes.Compare(i.Smallest, i.Largest) > 0 || i.Filter.Usable() && i.Filter.Lines == 0 {
		return fmt.Errorf("%w: malformed table summary", errs.ErrCorrupt)
	}
	return nil
}
