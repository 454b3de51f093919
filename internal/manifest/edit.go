package manifest

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// An Edit is one atomic change of a manifest. Its parts apply in the order of its fields.
type Edit struct {
	// The new values, which are always given. NextID and Seq never go down.
	NextID, Log, Seq uint64

	Removed []Placement
	// Added has new tables, and those that move, which are in Removed too. Each
	// one that is added to level 0 becomes its newest.
	Added []Addition
	// Blobs is new blob files. One leaves with the last table that refers to it.
	Blobs   []Blob
	Deletes []tombstone.Fragment // laid over the set; none is newer than Seq
	Retired []entry.Range        // taken out of the set; none is empty
	// KeptLogs join the history. Then the logs up to the number DroppedLogs leave it.
	KeptLogs    []KeptLog
	DroppedLogs uint64
	// Unknown is as in a Manifest. Its fields replace all of the manifest's that have their tags.
	Unknown []byte
}

// A Placement says where a table is.
type Placement struct {
	Level int
	ID    uint64
}

// An Addition is a table, and the level that it goes to.
type Addition struct {
	Level int
	Table
}

// Append appends the edit's bytes, which are the payload of one record in an edits file.
func (e *Edit) Append(dst []byte) []byte {
	enc := encoder{out: codec.AppendUints(dst, e.NextID, e.Log, e.Seq)}
	for _, removed := range e.Removed {
		enc.uints(uint64(removed.Level), removed.ID)
		enc.endField(tagRemoved)
	}
	for i := range e.Added {
		enc.tableField(e.Added[i].Level, &e.Added[i].Table)
	}
	for i := range e.Blobs {
		enc.blobField(&e.Blobs[i])
	}
	for _, f := range e.Deletes {
		enc.deleteField(f)
	}
	for _, r := range e.Retired {
		enc.bounds(r)
		enc.endField(tagRetired)
	}
	for _, l := range e.KeptLogs {
		enc.keptLogField(l)
	}
	enc.numberField(tagDroppedLogs, e.DroppedLogs)
	return append(enc.out, e.Unknown...)
}

// DecodeEdit parses the edit at an offset of the named file. The result does not point into data.
func DecodeEdit(data []byte, name string, offset int64) (*Edit, error) {
	var p parser
	d := &codec.Decoder{Rest: data}
	e := &Edit{NextID: d.AtMost(maxNextID), Log: d.Uint(), Seq: d.AtMost(maxSeq)}
	for f := range d.Fields() {
		switch f.Tag {
		case tagRemoved:
			e.Removed = append(e.Removed, p.removedField(f.Value))
		case tagTable:
			e.Added = append(e.Added, p.tableField(f.Value))
		case tagBlob:
			e.Blobs = append(e.Blobs, p.blobField(f.Value))
		case tagDelete:
			e.Deletes = append(e.Deletes, p.deleteField(f.Value, e.Seq))
		case tagRetired:
			e.Retired = append(e.Retired, p.retiredField(f.Value))
		case tagKeptLog:
			e.KeptLogs = append(e.KeptLogs, p.keptLogField(f.Value))
		case tagDroppedLogs:
			e.DroppedLogs = p.numberField(f.Value)
		default:
			e.Unknown = p.skip(e.Unknown, f)
		}
	}
	p.finish(d)
	if err := p.verdict(name, offset, "an edit"); err != nil {
		return nil, err
	}
	return e, nil
}

func (p *parser) removedField(value []byte) Placement {
	d := &codec.Decoder{Rest: value}
	removed := Placement{Level: decodeLevel(d), ID: d.Uint()}
	p.finish(d)
	return removed
}

func (p *parser) retiredField(value []byte) entry.Range {
	d := &codec.Decoder{Rest: value}
	r := decodeRange(d)
	p.finish(d)
	return r
}
