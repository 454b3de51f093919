package space

import (
	"bytes"
	"context"
	"errors"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/internal/keys"
)

var errTooManyKeys = errors.New("too many keys to scan")

// scan measures exactly, in one pass that reads no large value.
func scan(ctx context.Context, db *tamis.DB, q Query, mostKeys int64) (Usage, error) {
	it := db.Keys(q.Range)
	defer it.Close()
	t := tally{open: []branch{{}}}
	for it.Next() {
		if ctx.Err() != nil {
			return Usage{}, context.Cause(ctx)
		}
		if t.total.Keys == mostKeys {
			return Usage{}, errTooManyKeys
		}
		key := it.Key()
		t.add(key, int64(len(key)-bucket.PrefixLen(key)+it.ValueLen()))
	}
	if err := it.Err(); err != nil {
		return Usage{}, err
	}
	t.closeBeyond(0)
	return Usage{Exact: true, Size: t.total, Groups: groupsOf(t.open[0], q.Base)}, nil
}

// A tally builds the tree from keys in order. A branch is complete at the first key without its prefix.
type tally struct {
	open     []branch // from the root to the last key
	last     []byte
	lastSize Size
	total    Size
}

func (t *tally) add(key []byte, bytes int64) {
	if t.total.Keys > 0 {
		t.closeBeyond(keys.Shared(t.last, key))
	}
	t.last = append(t.last[:0], key...)
	t.lastSize = Size{Bytes: bytes, Keys: 1}
	t.total.Bytes += bytes
	t.total.Keys++
}

// closeBeyond completes the last key, and the branches whose prefixes are longer than shared.
func (t *tally) closeBeyond(shared int) {
	done := branch{shared: len(t.last), single: true, Size: t.lastSize}
	for t.innermost().shared > shared {
		t.attach(done)
		done = *t.innermost()
		t.open = t.open[:len(t.open)-1]
	}
	if t.innermost().shared < shared {
		t.open = append(t.open, branch{shared: shared})
	}
	t.attach(done)
}

func (t *tally) innermost() *branch { return &t.open[len(t.open)-1] }

func (t *tally) attach(done branch) {
	parent := t.innermost()
	parent.Bytes += done.Bytes
	parent.Keys += done.Keys
	// The total only grows, so what is too small now stays so.
	if matters(done.Bytes, t.total.Bytes) {
		done.key = bytes.Clone(t.last)
		parent.forks = append(parent.forks, done)
	}
}
