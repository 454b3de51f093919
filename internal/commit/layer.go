package commit

import (
	"encoding/binary"
	"math"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/memtable"
)

const (
	// seqBytes is the number of a log record's first operation, with which it starts.
	seqBytes = 8
	// fragmentBytes is what a range delete is charged beside its bounds.
	fragmentBytes = 128
	// opMemoryBytes is at most what a memtable charges an operation beyond its batch.Op.Size.
	opMemoryBytes = 66
	// never is a time that does not come.
	never = math.MaxInt64
)

// A Layer is a series of writes in memory: a memtable, and the range deletes among them.
type Layer struct {
	Table   *memtable.Table
	Deletes tombstone.Set
	Seq     uint64 // of the last write

	deleteBytes int64
	deadFrom    int64 // as in Totals
}

// NewLayer returns an empty layer whose first write will follow seq.
func NewLayer(seq uint64) Layer { return Layer{Table: memtable.New(0, 0), Seq: seq, deadFrom: never} }

// Size returns the bytes that the writes are charged.
func (l *Layer) Size() int64 { return l.Table.ChargedBytes() + l.deleteBytes }

// Apply adds a write whose expiry is resolved, and whose key has that bloom.Hash.
func (l *Layer) Apply(op *batch.Op, hash uint64) {
	l.Seq++
	if op.Kind != batch.Put {
		l.deadFrom = 0
	} else if op.Expiry != 0 {
		l.deadFrom = min(l.deadFrom, int64(op.Expiry))
	}
	if op.Kind == batch.DeleteRange {
		if l.deleteBytes += int64(op.Size() + fragmentBytes); !keys.Empty(op.Range()) {
			l.Deletes = l.Deletes.With(tombstone.Fragment{Range: keys.Clone(op.Range()), Seq: l.Seq})
		}
		return
	}
	e := entry.Entry{Key: op.Key, Value: op.Value, Version: entry.Version{Seq: l.Seq, Expiry: int64(op.Expiry)}}
	if op.Kind == batch.Delete {
		e.Kind = entry.Delete
	}
	l.Table.Add(&e, hash)
}

// RecordSeq returns the number of a log record's first operation, and the
// encoded operations. It reports false if the record is malformed.
func RecordSeq(record []byte) (first uint64, ops []byte, ok bool) {
	if len(record) < seqBytes {
		return 0, nil, false
	}
	first = binary.LittleEndian.Uint64(record)
	return first, record[seqBytes:], first > 0 && first < entry.MaxSeq/2-math.MaxInt32
}

// Replay applies a log record. It reports false if the record is malformed, or
// does not follow on from the layer's last write.
func (l *Layer) Replay(record []byte) bool {
	first, ops, ok := RecordSeq(record)
	for ok = ok && first == l.Seq+1; ok && len(ops) > 0; {
		var op batch.Op
		if op, ops, ok = batch.Next(ops); !ok || op.Expiry < 0 || op.Check() != nil {
			return false
		}
		l.Apply(&op, bloom.Hash(op.Key))
	}
	return ok
}
