package txn

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/tombstone"
)

const countBytes = 8

// A counter is what a key had before an addition.
type counter struct {
	found  bool
	value  []byte
	expiry batch.Expiry
}

func readCounter(value []byte, q *engine.Query, err error) (counter, error) {
	if errors.Is(err, errs.ErrNotFound) {
		return counter{}, nil
	}
	return counter{true, value, batch.Expiry(q.Expiry)}, err
}

// add makes put, which has room for a count, write the sum. A new key gets that expiry.
func (c counter) add(delta int64, put *batch.Op, expiry batch.Expiry) (sum int64, err error) {
	var count int64
	if c.found {
		if len(c.value) != countBytes {
			return 0, fmt.Errorf("%w: key %.80q has a value of %d bytes, and a count has %d", errs.ErrInvalid, put.Key, len(c.value), countBytes)
		}
		count, expiry = int64(binary.BigEndian.Uint64(c.value)), c.expiry
	}
	sum = count + delta
	if sum > count != (delta > 0) {
		return 0, fmt.Errorf("%w: key %.80q has the count %d, and adding %d would overflow it", errs.ErrInvalid, put.Key, count, delta)
	}
	binary.BigEndian.PutUint64(put.Value, uint64(sum))
	put.Expiry = expiry
	return sum, nil
}

// Add adds to a count. The expiry is for a key that it creates.
func (tx *Tx) Add(key []byte, delta int64, expiry batch.Expiry) (int64, error) {
	q := engine.Query{WantValue: true}
	value, err := tx.Get(nil, key, &q)
	stored, err := readCounter(value, &q, err)
	if err != nil {
		return 0, err
	}
	if _, _, own := tx.ownWrite(key); own {
		stored.expiry = cmp.Or(tx.countExpiries[string(key)], stored.expiry)
	} else {
		stored.expiry = cmp.Or(stored.expiry, batch.Never)
	}
	put := batch.Op{Kind: batch.Put, Key: key, Value: make([]byte, countBytes)}
	sum, err := stored.add(delta, &put, expiry)
	if err == nil {
		err = tx.Write(&put)
	}
	if err != nil {
		return 0, err
	}
	return sum, nil
}

// noteExpiry keeps what the overlay forgets of a write: that its expiry waits for the commit.
func (tx *Tx) noteExpiry(op *batch.Op) {
	if op.Kind != batch.Put || len(op.Value) != countBytes {
		return
	}
	if op.Expiry >= 0 {
		delete(tx.countExpiries, string(op.Key))
		return
	}
	if tx.countExpiries == nil {
		tx.countExpiries = map[string]batch.Expiry{}
	}
	tx.countExpiries[string(op.Key)] = op.Expiry
}

// Add is Tx.Add as a commit of its own. Of w, a single put, the key and the options count.
func Add(e *engine.Engine, w commit.Write, delta int64) (sum int64, err error) {
	key, expiry := w.Op.Key, w.Expiry
	w.Expiry = 0
	sum, err = addInMemory(e, w, delta, expiry)
	if errors.Is(err, errOutrun) {
		err = Update(context.Background(), e, func(tx *Tx) (err error) {
			sum, err = tx.Add(key, delta, expiry)
			return err
		}, w)
	}
	if err != nil {
		return 0, err
	}
	return sum, nil
}

// addInMemory never conflicts: once it is admitted, it goes on from the last write of the key, visible yet or not.
func addInMemory(e *engine.Engine, w commit.Write, delta int64, expiry batch.Expiry) (sum int64, err error) {
	var room [2][countBytes]byte
	seq, q := e.Commits.Visible(), engine.Query{WantValue: true}
	value, err := e.Get(room[0][:0], w.Op.Key, &q)
	stored, err := readCounter(value, &q, err)
	if err != nil {
		return 0, err
	}
	w.Op.Value = room[1][:]
	w.Validate = func(pending tombstone.Set) (err error) {
		changes, all := e.Unflushed(seq, pending)
		if !all {
			return errOutrun
		}
		if value, last, written := changes.LastInMemory(w.Op.Key); written {
			stored = counter{last.Kind == entry.Put, value, batch.Expiry(last.Expiry)}
		}
		if stored.expiry != 0 && int64(stored.expiry) <= time.Now().UnixNano() {
			stored = counter{}
		}
		sum, err = stored.add(delta, &w.Op, expiry)
		return err
	}
	err = e.Commits.Commit(&w)
	return sum, err
}
