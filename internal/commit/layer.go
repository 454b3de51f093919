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

	tableBytes  int64 // kept here, so that a copy's Size can be asked while the Table grows
	deleteBytes int64
	deadFrom    int64 // as in Totals
}

// NewLayer returns an empty layer whose first write will follow seq.
func NewLayer(seq uint64) Layer { return Layer{Table: memtable.New(0, 0), Seq: seq, deadFrom: never} }

// Size returns the bytes that the writes are charged.
func (l *Layer) Size() int64 { return l.tableBytes + l.deleteBytes }

// Apply adds a write whose expiry is resolved, and whose key has that bloom.Hash.
func (l *Layer) Apply(op *batch.Op, hash uint64) {
	l.Seq++
	if op.Kind == batch.DeleteRange {
		l.deleteBytes += int64(op.Size() + fragmentBytes)
		if !keys.Empty(op.Range()) {
			l.Deletes = l.Deletes.With(tombstone.Fragment{Range: keys.Clone(op.Range()), Seq: l.Seq})
			l.deadFrom = 0
		}
		return
	}
	e := entry.Entry{Key: op.Key, Value: op.Value, Version: entry.Version{Seq: l.Seq, Expiry: int64(op.Expiry)}}
	if op.Kind == batch.Delete {
		e.Kind, l.deadFrom = entry.Delete, 0
	} else if e.Expiry != 0 {
		l.deadFrom = min(l.deadFrom, e.Expiry)
	}
	l.Table.Add(&e, hash)
	l.tableBytes = l.Table.ChargedBytes()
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

// EachOp visits a log record's operations with their numbers. It stops, and reports false, where the record is malformed.
func EachOp(record []byte, visit func(seq uint64, op batch.Op)) bool {
	seq, ops, ok := RecordSeq(record)
	for ; ok && len(ops) > 0; seq++ {
		var op batch.Op
		op, ops, ok = NextOp(ops)
		if ok {
			visit(seq, op)
		}
	}
	return ok
}

// NextOp is batch.Next for a log record. It refuses what no commit can have written.
func NextOp(ops []byte) (op batch.Op, rest []byte, ok bool) {
	op, rest, ok = batch.Next(ops)
	return op, rest, ok && op.Expiry >= 0 && op.Check() == nil
}

// Replay applies a log record. It reports false if the record is malformed, or
// does not follow on from the layer's last write.
func (l *Layer) Replay(record []byte) bool {
	first, ops, ok := RecordSeq(record)
	if !ok || first != l.Seq+1 {
		return false
	}
	for len(ops) > 0 {
		op, rest, ok := NextOp(ops)
		if !ok {
			return false
		}
		l.Apply(&op, bloom.Hash(op.Key))
		ops = rest
	}
	return true
}
