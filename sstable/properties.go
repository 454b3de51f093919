package sstable

import (
	"crypto/rand"
	"math/bits"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/hidden"
)

func newIdentity() (id hidden.Identity) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

// knownFeatures has a bit for each feature that this release can read. A table
// sets the bits of those that a reader cannot do without.
const knownFeatures uint64 = 0

// The tags of the properties' fields, which ascend. A reader skips those that it does not know.
const (
	identityTag = iota + 1
	summaryTag
	directoryTag
	dictionaryTag
)

// properties is the last stored block, cut into its fields.
type properties struct {
	identity  hidden.Identity
	summary   []byte // an Info
	directory []byte // of the index pages
	// dictionaryBytes is the stored length of each copy of the dictionary, or 0.
	dictionaryBytes int64
}

func (p *properties) encode() []byte {
	dst := codec.AppendUints(nil, 0) // no features
	dst = codec.AppendBytes(codec.AppendUints(dst, identityTag), p.identity[:])
	dst = codec.AppendBytes(codec.AppendUints(dst, summaryTag), p.summary)
	dst = codec.AppendBytes(codec.AppendUints(dst, directoryTag), p.directory)
	if p.dictionaryBytes > 0 {
		dst = codec.AppendBytes(codec.AppendUints(dst, dictionaryTag), codec.AppendUints(nil, uint64(p.dictionaryBytes)))
	}
	return dst
}

// parseProperties leaves a missing summary or directory for parseLayout to refuse.
func (r *Reader) parseProperties(data []byte, at extent, version uint32) (properties, error) {
	var p properties
	d := codec.Decoder{Rest: data}
	if version == firstVersion {
		p.summary = d.Bytes()
		p.directory = d.Rest
		return p, nil
	}
	if unknown := d.Uint() &^ knownFeatures; unknown != 0 {
		return p, r.unknown(at, "feature", uint64(bits.TrailingZeros64(unknown)))
	}
	for lastTag := uint64(0); len(d.Rest) > 0; {
		tag, field := d.Uint(), d.Bytes()
		switch {
		case tag <= lastTag:
			d.Fail()
		case tag == identityTag && len(field) == len(p.identity):
			p.identity = hidden.Identity(field)
		case tag == summaryTag:
			p.summary = field
		case tag == directoryTag:
			p.directory = field
		case tag == dictionaryTag:
			length := codec.Decoder{Rest: field}
			p.dictionaryBytes = int64(length.AtMost(maxBlockBytes))
			if !length.Done() {
				d.Fail()
			}
		}
		lastTag = tag
	}
	if d.Bad || p.identity == (hidden.Identity{}) {
		return p, r.malformed(at, propertiesRole)
	}
	return p, nil
}
