package manifest

import (
	"math/bits"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
)

var envelope = codec.Envelope{Magic: "TamisMan", Version: 2, What: "manifest"}

// knownFeatures has a bit for each feature that this release can read. A feature
// changes what the rest of the manifest, or the store's other files, mean. None has a bit yet.
const knownFeatures uint64 = 0

// Encode returns the bytes of a snapshot.
func (m *Manifest) Encode() []byte {
	const usedFeatures = 0
	e := encoder{out: codec.AppendUints(nil, usedFeatures, m.StoreID, m.NextID, m.Log, m.Seq, m.Edits)}
	if m.Options != nil {
		e.optionsField(m.Options)
	}
	for level, tables := range m.Levels {
		for i := range tables {
			e.tableField(level, &tables[i])
		}
	}
	for i := range m.Blobs {
		e.blobField(&m.Blobs[i])
	}
	for f := range m.Deletes.All() {
		e.deleteField(f)
	}
	for _, epoch := range m.History.Epochs {
		e.epochField(epoch)
	}
	for _, l := range m.History.Logs {
		e.keptLogField(l)
	}
	e.numberField(tagHeirOf, m.HeirOf)
	return envelope.Seal(nil, append(e.out, m.Unknown...))
}

// Decode parses the snapshot in the named file, of either format. The result does not point into data.
func Decode(data []byte, name string) (*Manifest, error) {
	body, version, err := envelope.OpenSince(1, data, name, 0)
	if err != nil {
		return nil, err
	}
	var p parser
	var m *Manifest
	if version == 1 {
		m = p.format1(body)
	} else {
		m = p.snapshot(body)
	}
	if err := p.verdict(name, 0, "the manifest"); err != nil {
		return nil, err
	}
	if err := m.validate(); err != nil {
		return nil, errs.Corrupt(name, 0, "the manifest is malformed: "+err.Error())
	}
	return m, nil
}

func (p *parser) snapshot(body []byte) *Manifest {
	d := &codec.Decoder{Rest: body}
	if unknown := d.Uint() &^ knownFeatures; unknown != 0 {
		p.refuse("feature", uint64(bits.TrailingZeros64(unknown)))
		return nil
	}
	m := &Manifest{StoreID: d.Uint(), NextID: d.AtMost(maxNextID), Log: d.Uint(), Seq: d.AtMost(maxSeq), Edits: d.Uint()}
	for f := range d.Fields() {
		switch f.Tag {
		case tagOptions:
			m.Options = p.optionsField(f.Value)
		case tagTable:
			a := p.tableField(f.Value)
			if !p.malformed {
				m.Levels[a.Level] = append(m.Levels[a.Level], a.Table)
			}
		case tagBlob:
			m.Blobs = append(m.Blobs, p.blobField(f.Value))
		case tagDelete:
			fragment := p.deleteField(f.Value, m.Seq)
			if !p.malformed {
				m.Deletes = m.Deletes.With(fragment)
			}
		case tagEpoch:
			m.History.Epochs = append(m.History.Epochs, p.epochField(f.Value))
		case tagKeptLog:
			m.History.Logs = append(m.History.Logs, p.keptLogField(f.Value))
		case tagHeirOf:
			m.HeirOf = p.numberField(f.Value)
		default:
			m.Unknown = p.skip(m.Unknown, f)
		}
	}
	p.finish(d)
	return m
}

// format1 reads a manifest of the first release.
func (p *parser) format1(body []byte) *Manifest {
	d := &codec.Decoder{Rest: body}
	m := &Manifest{Format1: true, StoreID: d.Uint(), NextID: d.AtMost(maxNextID), Log: d.Uint(), Seq: d.AtMost(maxSeq)}
	for level := range m.Levels {
		for left := d.Count(1); left > 0 && !d.Bad; left-- {
			m.Levels[level] = append(m.Levels[level], decodeTable(d))
		}
	}
	for len(d.Rest) > 0 {
		fragment := decodeDelete(d, m.Seq)
		if !d.Bad {
			m.Deletes = m.Deletes.With(fragment)
		}
	}
	p.finish(d)
	return m
}
