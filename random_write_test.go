package tamis_test

import (
	"encoding/binary"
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
	var listed []mutation
	for op := range b.All() {
		listed = append(listed, mutationOf(op))
	}
	require.True(r.t, slices.Equal(writes, listed))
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

func (r *trial) add() {
	key, delta, start := oneOf(r.Rand, r.key(), fmt.Sprint("count/", r.IntN(3))), r.Int64N(9)-4, time.Now()
	w := mutation{kind: putKind, span: pointSpan(key), expiry: r.expiry()}
	old, present := r.data.get(key, start.UnixNano())
	r.note("Add %d to %.40q", delta, key)
	sum, err := r.db.Add([]byte(key), delta, r.writeOptions(w.expiry)...)
	if present && !old.liveAt(time.Now().UnixNano()) { // it has expired during a stall, before the Add or after
		r.write(mutation{kind: deleteKind, span: w.span})
		return
	}
	if present && len(old.value) != 8 {
		require.ErrorIs(r.t, err, tamis.ErrInvalid)
		return
	}
	r.ok(err)
	if present {
		delta, w.expiry = delta+int64(binary.BigEndian.Uint64([]byte(old.value))), old.expiry
	}
	require.Equal(r.t, delta, sum)
	w.value = string(countValue(sum))
	r.committed(start, 0, w)
}

func queueKey(n int) string { return fmt.Sprintf("queue/%06d", n) }

// drainQueueInTx has a transaction find gaps of its own, and put keys into them.
func (r *trial) drainQueueInTx() {
	reader := r.someTx()
	if reader == nil {
		return
	}
	for n := range r.IntN(120) {
		w := mutation{kind: deleteKind, span: pointSpan(queueKey(r.queueHead + n))}
		if r.percent(3) {
			w = mutation{putKind, pointSpan(queueKey(r.IntN(r.queueHead + n + 1))), r.value(), 0}
		}
		r.writeOwn(reader, w)
		if r.percent(20) {
			r.compareRange(reader, tamis.Prefix([]byte("queue/")))
		}
	}
}

// useQueue appends at one end of a range and deletes at the other. Now and then an item comes back.
func (r *trial) useQueue() {
	if r.percent(15) {
		r.write(mutation{oneOf(r.Rand, putKind, deleteKind), pointSpan(queueKey(r.IntN(r.queueHead + 1))), "", 0})
	}
	for range r.IntN(20) {
		r.write(mutation{putKind, pointSpan(queueKey(r.queueTail)), r.value(), r.expiry()})
		r.queueTail++
	}
	head := min(r.queueHead+r.IntN(20), r.queueTail)
	if r.percent(10 * r.rangePercent) {
		r.write(mutation{kind: deleteRangeKind, span: span{start: queueKey(oneOf(r.Rand, 0, r.queueHead)), end: queueKey(head)}})
		r.queueHead = head
	}
	for ; r.queueHead < head; r.queueHead++ {
		r.write(mutation{kind: deleteKind, span: pointSpan(queueKey(r.queueHead))})
	}
	it := r.iterate(r.store(), tamis.Prefix([]byte("queue/")))
	defer it.Close()
	r.step(it, moveFirst, "")
	r.step(it, moveLast, "")
	r.compareRange(r.someReader(), tamis.Prefix([]byte("queue/")))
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

func (r *trial) writeIn(reader *modelledReader) { r.writeOwn(reader, r.mutation(reader.data)) }

func (r *trial) writeOwn(reader *modelledReader, w mutation) {
	tx := reader.Reader.(*tamis.Tx)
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
