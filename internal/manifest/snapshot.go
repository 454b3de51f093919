package manifest

import (
	"fmt"
	"math/bits"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/seal"
)

var envelope = codec.Envelope{Magic: "TamisMan", Version: 2, What: "manifest"}

// A feature changes what the rest of the manifest, or the store's other files, mean.
const (
	// sealedFeature says that the wrapped key follows, and then all the rest as one sealed piece.
	sealedFeature uint64 = 1 << iota
	knownFeatures        = sealedFeature
)

// Encode returns the bytes of a snapshot. It needs keys if SealedFrom is set.
func (m *Manifest) Encode(keys *seal.Ring) []byte {
	if m.SealedFrom == 0 {
		return envelope.Seal(nil, codec.AppendUints(nil, 0), m.encodeBody())
	}
	sealer := keys.NewSealer()
	sealed := sealer.Seal(nil, m.encodeBody(), 0, sealContext(sealedFeature))
	return envelope.Seal(nil, codec.AppendUints(nil, sealedFeature), []byte(sealer.Wrapped()), sealed)
}

// sealContext authenticates what a sealed manifest says in the clear.
func sealContext(features uint64) []byte {
	return codec.AppendUints([]byte(envelope.Magic), uint64(envelope.Version), features)
}

func (m *Manifest) encodeBody() []byte {
	e := encoder{out: codec.AppendUints(nil, m.StoreID, m.NextID, m.Log, m.Seq, m.Edits)}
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
	e.numberField(tagSealedFrom, m.SealedFrom)
	return append(e.out, m.Unknown...)
}

// Decode parses the snapshot in the named file, of either format. The result does not point into data.
func Decode(data []byte, name string, keys *seal.Ring) (*Manifest, error) {
	body, version, err := envelope.OpenSince(1, data, name, 0)
	if err != nil {
		return nil, err
	}
	var p parser
	var m *Manifest
	if version == 1 {
		m = p.format1(body)
	} else {
		m, err = p.openSnapshot(body, name, keys)
	}
	if err != nil {
		return nil, err
	}
	if err := p.verdict(name, 0, "the manifest"); err != nil {
		return nil, err
	}
	if err := m.validate(); err != nil {
		return nil, errs.Corrupt(name, 0, "the manifest is malformed: "+err.Error())
	}
	if m.SealedFrom == 0 {
		if err := keys.AdmitPlain(name); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (p *parser) openSnapshot(body []byte, name string, keys *seal.Ring) (*Manifest, error) {
	d := &codec.Decoder{Rest: body}
	features := d.Uint()
	if unknown := features &^ knownFeatures; unknown != 0 {
		return nil, errs.Unknown(name, fmt.Sprint("feature ", bits.TrailingZeros64(unknown)))
	}
	sealed := features&sealedFeature != 0
	var source Source
	if sealed {
		if len(d.Rest) < seal.WrappedBytes {
			return nil, errs.Corrupt(name, 0, "the manifest is malformed")
		}
		var err error
		key := keys.Key(seal.Wrapped(d.Rest[:seal.WrappedBytes]), name)
		source = Source{key.Wrapped().KeyID(), int64(codec.EnvelopeBytes + len(body))}
		d.Rest, err = key.Open(nil, d.Rest[seal.WrappedBytes:], 0, sealContext(features))
		if err != nil {
			return nil, err
		}
	}
	m := p.snapshot(d)
	m.Source = source
	if sealed != (m.SealedFrom != 0) {
		p.malformed = true
	}
	return m, nil
}

func (p *parser) snapshot(d *codec.Decoder) *Manifest {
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
		case tagSealedFrom:
			m.SealedFrom = p.numberField(f.Value)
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
