package manifest

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// The tags of the fields in snapshots and edits. A reader must know all of these.
const (
	tagTable   codec.Tag = 1
	tagDelete  codec.Tag = 3
	tagOptions codec.Tag = 5 // only in a snapshot
	tagRemoved codec.Tag = 7 // only in an edit
	tagRetired codec.Tag = 9 // only in an edit
	tagBlob    codec.Tag = 11

	tagEpoch       codec.Tag = 13 // only in a snapshot
	tagKeptLog     codec.Tag = 15
	tagDroppedLogs codec.Tag = 17 // only in an edit
	tagHeirOf      codec.Tag = 19 // only in a snapshot
	tagSealedFrom  codec.Tag = 21 // only in a snapshot
)

// The tags of a table's own fields. A blob file has only the key.
const (
	tagValues codec.Tag = 1
	tagZstd   codec.Tag = 2
	tagKey    codec.Tag = 3
)

// The numbers of the filter policies in recorded options.
const (
	policyUniform = 0
	policyTuned   = 1
	policyRibbon  = 2
)

// The limits leave room to go on counting.
const (
	maxNextID = math.MaxInt64
	maxSeq    = entry.MaxSeq / 2
	// No sum of sizes overflows.
	maxFileBytes = 1 << 50
)

// An encoder appends fields to out.
type encoder struct {
	out            []byte
	value, summary []byte // scratch
}

func (e *encoder) endField(tag codec.Tag) {
	e.out = codec.AppendField(e.out, tag, e.value)
	e.value = e.value[:0]
}

func (e *encoder) uints(numbers ...uint64) { e.value = codec.AppendUints(e.value, numbers...) }

func (e *encoder) bytes(b []byte) { e.value = codec.AppendBytes(e.value, b) }

func (e *encoder) bounds(r entry.Range) {
	e.bytes(r.Start)
	e.bytes(r.End)
}

func (e *encoder) tableField(level int, t *Table) {
	e.uints(uint64(level), t.ID, uint64(t.Bytes), t.AppliedSeq, uint64(t.ShadowedBytes))
	e.summary, _ = t.AppendBinary(e.summary[:0]) // never fails
	e.bytes(e.summary)
	if t.Identity == (hidden.Identity{}) {
		e.bytes(nil)
	} else {
		e.bytes(t.Identity[:])
	}
	if len(t.Values.Uses) > 0 || t.Values.ShadowedBytes > 0 {
		e.value = codec.AppendField(e.value, tagValues, t.Values.append(e.summary[:0]))
	}
	if t.Zstd {
		e.value = codec.AppendField(e.value, tagZstd, nil)
	}
	e.keyField(t.Key)
	e.value = append(e.value, t.Unknown...)
	e.endField(tagTable)
}

// keyField is one of a file's own fields.
func (e *encoder) keyField(key seal.Wrapped) {
	if key != "" {
		e.value = codec.AppendField(e.value, tagKey, []byte(key))
	}
}

func (p *parser) keyField(value []byte) seal.Wrapped {
	if len(value) != seal.WrappedBytes {
		p.malformed = true
	}
	return seal.Wrapped(value)
}

func (e *encoder) deleteField(f tombstone.Fragment) {
	e.bounds(f.Range)
	e.uints(f.Seq)
	e.endField(tagDelete)
}

func (e *encoder) optionsField(o *Options) {
	var policy uint64 = policyUniform
	switch {
	case o.RibbonFilters:
		policy = policyRibbon
	case o.TunedFilters:
		policy = policyTuned
	}
	e.uints(uint64(o.MemtableBytes), uint64(o.Codec), policy, math.Float64bits(o.BitsPerKey), uint64(o.PrefixLen), uint64(o.LargeValueBytes))
	e.uints(uint64(o.KeepChangesBytes))
	e.endField(tagOptions)
}

// A parser reads the fields of one snapshot or edit. It goes on past a malformed
// field, since a later one may show that the cause is a newer format, and not damage.
type parser struct {
	malformed bool
	unknown   string // the first thing that a reader must know, and this release does not
}

// verdict returns what was wrong with the snapshot or edit at an offset of the named file.
func (p *parser) verdict(name string, offset int64, what string) error {
	switch {
	case p.unknown != "":
		return errs.Unknown(name, p.unknown)
	case p.malformed:
		return errs.Corrupt(name, offset, what+" is malformed")
	}
	return nil
}

func (p *parser) refuse(what string, number uint64) {
	p.unknown = cmp.Or(p.unknown, fmt.Sprintf("%s %d", what, number))
}

// finish notes an input that was malformed, or is not used up.
func (p *parser) finish(d *codec.Decoder) {
	if !d.Done() {
		p.malformed = true
	}
}

// skip adds a field of an unknown tag to those that are kept, if it may be skipped.
func (p *parser) skip(kept []byte, f codec.Field) []byte {
	if !f.Tag.Skippable() {
		p.refuse("field", uint64(f.Tag))
		return kept
	}
	return append(kept, f.Whole...)
}

func (p *parser) tableField(value []byte) Addition {
	d := &codec.Decoder{Rest: value}
	a := Addition{Level: decodeLevel(d), Table: decodeTable(d)}
	identity := d.Bytes()
	if len(identity) != 0 && len(identity) != len(a.Identity) {
		p.malformed = true
	}
	copy(a.Identity[:], identity)
	for f := range d.Fields() {
		switch f.Tag {
		case tagValues:
			a.Values = p.valuesField(f.Value)
		case tagZstd:
			a.Zstd = true
		case tagKey:
			a.Key = p.keyField(f.Value)
		default:
			a.Unknown = p.skip(a.Unknown, f)
		}
	}
	p.finish(d)
	return a
}

func (p *parser) deleteField(value []byte, lastSeq uint64) tombstone.Fragment {
	d := &codec.Decoder{Rest: value}
	f := decodeDelete(d, lastSeq)
	p.finish(d)
	return f
}

func (p *parser) optionsField(value []byte) *Options {
	d := &codec.Decoder{Rest: value}
	o := &Options{MemtableBytes: d.Int64(), Codec: p.codec(d)}
	policy := d.Uint()
	o.BitsPerKey = math.Float64frombits(d.Uint())
	o.PrefixLen = int(d.AtMost(math.MaxInt32))
	o.LargeValueBytes = int(d.AtMost(math.MaxInt32))
	o.KeepChangesBytes = d.Int64()
	p.finish(d)

	if policy > policyRibbon {
		p.refuse("filter policy", policy)
	}
	if o.BitsPerKey < 0 || math.IsNaN(o.BitsPerKey) || math.IsInf(o.BitsPerKey, 0) {
		p.malformed = true
	}
	o.TunedFilters, o.RibbonFilters = policy != policyUniform, policy == policyRibbon
	return o
}

func (p *parser) codec(d *codec.Decoder) compress.Codec {
	number := d.Uint()
	if number > uint64(compress.Zstd) {
		p.refuse("codec", number)
	}
	return compress.Codec(number)
}

func decodeLevel(d *codec.Decoder) int { return int(d.AtMost(NumLevels - 1)) }

// decodeTable reads what both formats say of a table.
func decodeTable(d *codec.Decoder) Table {
	t := Table{ID: d.Uint(), Bytes: d.Int64(), AppliedSeq: d.Uint(), ShadowedBytes: d.Int64()}
	if err := t.UnmarshalBinary(d.Bytes()); err != nil {
		d.Fail()
	}
	return t
}

// decodeRange reads a range that must hold some key.
func decodeRange(d *codec.Decoder) entry.Range {
	r := keys.Clone(entry.Range{Start: d.Bytes(), End: d.Bytes()})
	if keys.Empty(r) {
		d.Fail()
	}
	return r
}

func decodeDelete(d *codec.Decoder, lastSeq uint64) tombstone.Fragment {
	f := tombstone.Fragment{Range: decodeRange(d), Seq: d.AtMost(lastSeq)}
	if f.Seq == 0 {
		d.Fail()
	}
	return f
}
