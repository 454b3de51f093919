package manifest

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/seal"
)

// Blob is what the store knows of a blob file without opening it. Its live bytes are the sum of the tables' Uses.
type Blob struct {
	ID     uint64
	Bytes  int64
	Values uint64         // live or dead
	Codec  compress.Codec // that it was written with
	Key    seal.Wrapped
	// Shortest is the length of its shortest value.
	Shortest int
	// Smallest and Largest bound the keys of its values.
	Smallest, Largest []byte
	// Unknown is like the manifest's, and stays with the file for as long as it lives.
	Unknown []byte
}

// RecordBytes returns what its values take.
func (b *Blob) RecordBytes() int64 { return b.Bytes - blob.HeaderBytes - 2*b.Key.EnvelopeBytes() }

// SortBlobs puts blob files in the order of a Manifest's.
func SortBlobs(blobs []Blob) {
	slices.SortFunc(blobs, func(a, b Blob) int { return cmp.Compare(a.ID, b.ID) })
}

// Values describes the values that a table refers to. All bytes are those of records in blob files.
type Values struct {
	Uses []Use // by file number
	// Samples ascend by key, and their Bytes add up to those of Uses.
	Samples []Sample
	// ShadowedBytes estimates the values of older tables that this table hides.
	ShadowedBytes int64
}

// Bytes sums up the Uses.
func (v *Values) Bytes() (total int64) {
	for _, use := range v.Uses {
		total += use.Bytes
	}
	return total
}

// A Use is what a table refers to in one blob file.
type Use struct {
	File  uint64
	Bytes int64
}

// A Sample stands for some neighbouring values of a table. It is one of them, drawn by size. So
// the samples tell how much is dead without a read, however few of the entries have a large value.
type Sample struct {
	Key    []byte
	Seq    uint64
	Expiry int64
	// Bytes is of all that it stands for. Of those, Before lie before its own.
	Bytes, Before, Own int64
}

func (e *encoder) blobField(b *Blob) {
	e.uints(b.ID, uint64(b.Bytes), b.Values, uint64(b.Codec), uint64(b.Shortest))
	e.bytes(b.Smallest)
	e.bytes(b.Largest)
	e.keyField(b.Key)
	e.value = append(e.value, b.Unknown...)
	e.endField(tagBlob)
}

func (p *parser) blobField(value []byte) Blob {
	d := &codec.Decoder{Rest: value}
	b := Blob{
		ID: d.Uint(), Bytes: d.Int64(), Values: d.Uint(), Codec: p.codec(d), Shortest: int(d.AtMost(math.MaxInt32)),
		Smallest: bytes.Clone(d.Bytes()), Largest: bytes.Clone(d.Bytes()),
	}
	for f := range d.Fields() {
		if f.Tag == tagKey {
			b.Key = p.keyField(f.Value)
		} else {
			b.Unknown = p.skip(b.Unknown, f)
		}
	}
	if b.RecordBytes() <= 0 {
		d.Fail()
	}
	p.finish(d)
	return b
}

func (v *Values) append(dst []byte) []byte {
	dst = codec.AppendUints(dst, uint64(v.ShadowedBytes), uint64(len(v.Uses)))
	var previous uint64
	for _, use := range v.Uses {
		dst = codec.AppendUints(dst, use.File-previous, uint64(use.Bytes))
		previous = use.File
	}
	dst = codec.AppendUints(dst, uint64(len(v.Samples)))
	for _, s := range v.Samples {
		dst = codec.AppendUints(codec.AppendBytes(dst, s.Key), s.Seq, uint64(s.Expiry), uint64(s.Bytes), uint64(s.Before), uint64(s.Own))
	}
	return dst
}

func (p *parser) valuesField(value []byte) Values {
	d := &codec.Decoder{Rest: value}
	v := Values{ShadowedBytes: d.Int64()}
	var file uint64
	var unsampled int64
	for range d.Count(2) {
		step, used := d.AtMost(maxNextID-file), int64(d.AtMost(uint64(maxFileBytes-unsampled)))
		if step == 0 || used == 0 {
			d.Fail()
		}
		file += step
		unsampled += used
		v.Uses = append(v.Uses, Use{file, used})
	}
	for range d.Count(6) {
		s := Sample{Key: bytes.Clone(d.Bytes()), Seq: d.AtMost(entry.MaxSeq), Expiry: d.Int64(), Bytes: int64(d.AtMost(uint64(unsampled)))}
		s.Before = int64(d.AtMost(uint64(s.Bytes)))
		s.Own = int64(d.AtMost(uint64(s.Bytes - s.Before)))
		unsampled -= s.Bytes
		v.Samples = append(v.Samples, s)
	}
	if unsampled != 0 {
		d.Fail()
	}
	p.finish(d)
	return v
}
