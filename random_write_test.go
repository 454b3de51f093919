package tamis_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func (r *trial) writeOptions(expiry int64) []tamis.WriteOption {
	opts := expiryOptions(expiry)
	if r.percent(50) {
		opts = append(opts, r.durability())
	}
	return opts
}

// committed brings the model up to date with a commit that started at start.
func (r *trial) committed(start time.Time, expiry int64, writes ...mutation) {
	now := time.Now().UnixNano()
	var touched, changed []span
	for _, w := range writes {
		touched = append(touched, w.span)
		for _, old := range r.data.live(w.span, now) {
			changed = append(changed, pointSpan(old.key))
		}
	}
	for _, w := range writes {
		if w.expiry == 0 {
			w.expiry = expiry
		}
		r.note("  kind %d [%.40q, %.40q) value %.8q expiry %d", w.kind, w.start, w.end, w.value, w.expiry)
		r.data = r.data.apply(w)
	}
	for _, w := range writes {
		if i, ok := r.data.search(w.start); ok && w.kind == putKind {
			if r.data[i].expiry < 0 {
				r.data[i].expiry = r.resolveTTL(r.data[i], start)
			}
			if r.data[i].liveAt(now) {
				changed = append(changed, w.span)
			}
		}
	}
	for _, reader := range r.readers {
		if tx := reader.tx; tx != nil {
			tx.touched, tx.changed = append(tx.touched, touched...), append(tx.changed, changed...)
		}
	}
}

// resolveTTL has to ask the store only if the clock moved during the commit, as it does in a stall.
func (r *trial) resolveTTL(rec record, start time.Time) int64 {
	ttl := time.Duration(-rec.expiry)
	if time.Since(start) == 0 {
		return start.Add(ttl).UnixNano()
	}
	expiry, err := r.db.Expiry([]byte(rec.key))
	if errors.Is(err, tamis.ErrNotFound) && time.Since(start) >= ttl {
		return start.UnixNano()
	}
	r.ok(err)
	require.WithinRange(r.t, expiry, start.Add(ttl), time.Now().Add(ttl))
	return expiry.UnixNano()
}

func (r *trial) writeOne() { r.write(r.mutation(r.data)) }

func (r *trial) write(w mutation) {
	start := time.Now()
	switch w.kind {
	case putKind:
		r.ok(r.db.Put([]byte(w.start), []byte(w.value), r.writeOptions(w.expiry)...))
	case deleteKind:
		r.ok(r.db.Delete([]byte(w.start), r.writeOptions(0)...))
	case deleteRangeKind:
		r.ok(r.db.DeleteRange(w.keyRange(), r.writeOptions(0)...))
	}
	r.committed(start, 0, w)
}

func (r *trial) writeBatch() {
	var b tamis.Batch
	writes := make([]mutation, r.IntN(oneOf(r.Rand, 4, 20, 100)))
	for i := range writes {
		writes[i] = r.mutation(r.data)
		switch w := writes[i]; w.kind {
		case putKind:
			b.Put([]byte(w.start), []byte(w.value), expiryOptions(w.expiry)...)
		case deleteKind:
			b.Delete([]byte(w.start))
		case deleteRangeKind:
			b.DeleteRange(w.keyRange())
		}
	}
	for range oneOf(r.Rand, 1, 1, 1, 1, 2) {
		start, expiry := time.Now(), r.expiry()
		r.note("Apply %d operations", len(writes))
		r.ok(r.db.Apply(&b, r.writeOptions(expiry)...))
		r.committed(start, expiry, writes...)
	}
}

// grow makes tables whose indexes and filters take many pages.
func (r *trial) grow() {
	var b tamis.Batch
	for range r.keys {
		rec := record{key: r.key(), value: r.value()}
		b.Put([]byte(rec.key), []byte(rec.value))
		r.data = append(r.data, rec)
	}
	r.ok(r.db.Apply(&b))
	slices.Reverse(r.data) // the last of equal keys wins
	slices.SortStableFunc(r.data, func(a, b record) int { return strings.Compare(a.key, b.key) })
	r.data = slices.CompactFunc(r.data, func(a, b record) bool { return a.key == b.key })
}

func (r *trial) putIfAbsent() {
	start, w := time.Now(), mutation{putKind, pointSpan(r.key()), r.value(), r.expiry()}
	_, present := r.data.get(w.start, start.UnixNano())
	r.note("PutIfAbsent %.40q", w.start)
	added, err := r.db.PutIfAbsent([]byte(w.start), []byte(w.value), r.writeOptions(w.expiry)...)
	r.ok(err)
	require.Equal(r.t, !present, added)
	if added {
		r.committed(start, 0, w)
	}
}

// useQueue appends at one end of a range and deletes at the other.
func (r *trial) useQueue() {
	name := func(n int) string { return fmt.Sprintf("queue/%06d", n) }
	for range r.IntN(20) {
		r.write(mutation{putKind, pointSpan(name(r.queueTail)), r.value(), r.expiry()})
		r.queueTail++
	}
	head := min(r.queueHead+r.IntN(20), r.queueTail)
	if r.percent(10 * r.rangePercent) {
		r.write(mutation{kind: deleteRangeKind, span: span{start: name(oneOf(r.Rand, 0, r.queueHead)), end: name(head)}})
		r.queueHead = head
	}
	for ; r.queueHead < head; r.queueHead++ {
		r.write(mutation{kind: deleteKind, span: pointSpan(name(r.queueHead))})
	}
	it := r.iterate(r.store(), tamis.Prefix([]byte("queue/")))
	defer it.Close()
	r.step(it, moveFirst, "")
	r.step(it, moveLast, "")
}

func (r *trial) modelTx(tx *tamis.Tx) *modelledReader {
	return &modelledReader{
		Reader: tx, name: fmt.Sprint("tx ", len(r.history)), data: slices.Clone(r.data), since: time.Now().UnixNano(),
		close: func() error { tx.Rollback(); return nil }, tx: &txModel{},
	}
}

func (r *trial) begin() { r.keep(r.modelTx(r.db.Begin())) }

func (r *trial) someTx() *modelledReader {
	txs := slices.DeleteFunc(slices.Clone(r.readers), func(reader *modelledReader) bool { return reader.tx == nil })
	if len(txs) == 0 {
		return nil
	}
	return oneOf(r.Rand, txs...)
}

func (r *trial) writeInTx() {
	if reader := r.someTx(); reader != nil {
		r.writeIn(reader)
	}
}

func (r *trial) writeIn(reader *modelledReader) {
	tx, w := reader.Reader.(*tamis.Tx), r.mutation(reader.data)
	r.note("%s: kind %d [%.40q, %.40q)", reader.name, w.kind, w.start, w.end)
	switch w.kind {
	case putKind:
		r.ok(tx.Put([]byte(w.start), []byte(w.value), expiryOptions(w.expiry)...))
	case deleteKind:
		r.ok(tx.Delete([]byte(w.start)))
	case deleteRangeKind:
		r.ok(tx.DeleteRange(w.keyRange()))
	}
	reader.tx.writes = append(reader.tx.writes, w)
	if w.expiry < 0 {
		w.expiry = reader.since - w.expiry
	}
	reader.data = reader.data.apply(w)
	if r.percent(30) {
		r.compareKey(reader, w.start)
	}
}

func (r *trial) commit() {
	reader := r.someTx()
	if reader == nil {
		return
	}
	r.note("%s: Commit", reader.name)
	start, expiry := time.Now(), r.expiry()
	err := reader.Reader.(*tamis.Tx).Commit(r.writeOptions(expiry)...)
	must, may := reader.tx.conflicts()
	r.drop(reader)
	if must || may && err != nil {
		require.ErrorIs(r.t, err, tamis.ErrConflict, "it read %.40v", reader.tx.read)
		return
	}
	r.ok(err)
	r.committed(start, expiry, reader.tx.writes...)
}

func (r *trial) update() {
	var reader *modelledReader
	start, expiry, result := time.Now(), r.expiry(), oneOf(r.Rand, nil, nil, errors.New("give up"))
	err := r.db.Update(r.t.Context(), func(tx *tamis.Tx) error {
		require.Nil(r.t, reader, "a second run, with no other writer")
		reader = r.modelTx(tx)
		for range r.IntN(30) {
			r.compareKey(reader, r.key())
			r.writeIn(reader)
		}
		r.compareRange(reader, r.keyRange())
		return result
	}, r.writeOptions(expiry)...)
	require.Equal(r.t, result, err)
	if err == nil {
		r.committed(start, expiry, reader.tx.writes...)
	}
}
