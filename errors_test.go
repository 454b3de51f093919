package tamis_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/vfs"
)

const (
	maxKeyBytes   = 64 << 10
	maxValueBytes = 256 << 20
)

// calls holds what some calls returned, by their names.
type calls map[string]error

func (c calls) requireAll(t *testing.T, want error, cause string) {
	t.Helper()
	for name, err := range c {
		require.ErrorIs(t, err, want, name)
		require.ErrorContains(t, err, cause, name)
	}
}

// applyBetweenPuts commits what add puts in a batch, with two other puts around it.
func applyBetweenPuts(db *tamis.DB, add func(*tamis.Batch), opts ...tamis.WriteOption) error {
	var b tamis.Batch
	b.Put([]byte("before"), nil)
	add(&b)
	b.Put([]byte("after"), nil)
	return db.Apply(&b, opts...)
}

func putInEachWay(db *tamis.DB, key, value []byte, opts ...tamis.WriteOption) calls {
	return calls{
		"Put":         db.Put(key, value, opts...),
		"PutIfAbsent": errorOf(db.PutIfAbsent(key, value, opts...)),
		"Batch.Put":   applyBetweenPuts(db, func(b *tamis.Batch) { b.Put(key, value, opts...) }),
		"Tx.Put":      db.Update(context.Background(), func(tx *tamis.Tx) error { return tx.Put(key, value, opts...) }),
	}
}

func deleteInEachWay(db *tamis.DB, key []byte) calls {
	r := tamis.Range{End: key}
	return calls{
		"Delete":            db.Delete(key),
		"DeleteRange":       db.DeleteRange(r),
		"Batch.Delete":      applyBetweenPuts(db, func(b *tamis.Batch) { b.Delete(key) }),
		"Batch.DeleteRange": applyBetweenPuts(db, func(b *tamis.Batch) { b.DeleteRange(r) }),
		"Tx.Delete":         db.Update(context.Background(), func(tx *tamis.Tx) error { return tx.Delete(key) }),
		"Tx.DeleteRange":    db.Update(context.Background(), func(tx *tamis.Tx) error { return tx.DeleteRange(r) }),
	}
}

func readInEachWay(r tamis.Reader, key []byte) calls {
	it := r.Iter(tamis.Range{})
	it.Seek(key)
	return calls{
		"Get":         errorOf(r.Get(key)),
		"AppendValue": errorOf(r.AppendValue(nil, key)),
		"GetMany":     errorOf(r.GetMany([][]byte{key})),
		"Has":         errorOf(r.Has(key)),
		"Expiry":      errorOf(r.Expiry(key)),
		"Iter":        it.Close(),
	}
}

func TestWritesPastALimitAreRefused(t *testing.T) {
	inEachPlace(t, func(db *tamis.DB) {
		putPairs(t, db, "\x00")
		putInEachWay(db, make([]byte, maxKeyBytes+1), nil).requireAll(t, tamis.ErrTooLarge, "key of 65537 bytes")
		putInEachWay(db, []byte("k"), make([]byte, maxValueBytes+1)).requireAll(t, tamis.ErrTooLarge, "value of 268435457 bytes")
		deleteInEachWay(db, make([]byte, maxKeyBytes+2)).requireAll(t, tamis.ErrTooLarge, "65538 bytes")
	}, func(db *tamis.DB) {
		requirePairs(t, db, "\x00")
		requireNoneOf(t, db, 1, func(int) []byte { return make([]byte, maxKeyBytes+1) })
	})
}

func TestTransactionGoesOnAfterARefusedWrite(t *testing.T) {
	db := openStore(t, tamis.Options{})
	require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
		require.ErrorIs(t, tx.Put(make([]byte, maxKeyBytes+1), nil), tamis.ErrTooLarge)
		require.ErrorIs(t, tx.Put([]byte("refused"), nil, tamis.TTL(0)), tamis.ErrInvalid)
		return tx.Put([]byte("k"), nil)
	}))
	requirePairs(t, db, "k")
}

func TestMeaninglessWriteOptionsAreRefused(t *testing.T) {
	db, key, ttl := openStore(t, tamis.Options{}), []byte("k"), tamis.TTL(time.Hour)
	putPairs(t, db, "k=v")
	for cause, opt := range map[string]tamis.WriteOption{
		"TTL of 0s": tamis.TTL(0), "TTL of -1s": tamis.TTL(-time.Second), "TTL of -2562047h": tamis.TTL(math.MinInt64),
		"nil": nil, "durability": tamis.Durability(3),
	} {
		refused, tx := putInEachWay(db, []byte("new"), nil, opt), db.Begin()
		require.NoError(t, tx.Delete(key))
		refused["Commit"] = tx.Commit(opt)
		refused["Apply"] = applyBetweenPuts(db, func(*tamis.Batch) {}, opt)
		refused["Apply of nothing"] = db.Apply(&tamis.Batch{}, opt)
		refused["Update"] = db.Update(t.Context(), func(tx *tamis.Tx) error { return tx.Delete(key) }, opt)
		refused["Delete"] = db.Delete(key, opt)
		refused.requireAll(t, tamis.ErrInvalid, cause)
	}
	calls{
		"Delete":      db.Delete(key, ttl),
		"ExpiresAt":   db.Delete(key, tamis.Written, tamis.ExpiresAt(time.Now())),
		"DeleteRange": db.DeleteRange(tamis.Range{}, ttl),
	}.requireAll(t, tamis.ErrInvalid, "delete cannot expire")
	calls{
		"Batch.Put": applyBetweenPuts(db, func(b *tamis.Batch) { b.Put(key, nil, tamis.Synced) }),
		"Tx.Put":    db.Update(t.Context(), func(tx *tamis.Tx) error { return tx.Put(key, nil, tamis.Buffered) }),
	}.requireAll(t, tamis.ErrInvalid, "durability")
	calls{"Apply": db.Apply(nil), "Update": db.Update(t.Context(), nil)}.requireAll(t, tamis.ErrInvalid, "nil")
	requirePairs(t, db, "k=v")
	require.Zero(t, db.Stats().Readers.Snapshots, "a refused Commit ends its transaction")
}

func TestBadOptionsAreNamed(t *testing.T) {
	for _, tc := range []struct {
		field string
		opts  tamis.Options
	}{
		{"MemoryBytes", tamis.Options{MemoryBytes: -1}},
		{"MemoryBytes", tamis.Options{MemoryBytes: 256}},
		{"MemtableBytes", tamis.Options{MemtableBytes: -1}},
		{"MemtableBytes", tamis.Options{MemtableBytes: 64}},
		{"MemtableBytes", tamis.Options{MemtableBytes: 2 << 30, MemoryBytes: 8 << 30}},
		{"MemtableBytes", tamis.Options{MemtableBytes: 1 << 20, MemoryBytes: 1 << 20}},
		{"Durability", tamis.Options{Durability: -1}},
		{"Durability", tamis.Options{Durability: 3}},
		{"Compression", tamis.Options{Compression: 3}},
		{"MaxOpenFiles", tamis.Options{MaxOpenFiles: -1}},
		{"Filter.BitsPerKey", tamis.Options{Filter: tamis.FilterOptions{BitsPerKey: -1}}},
		{"Filter.BitsPerKey", tamis.Options{Filter: tamis.FilterOptions{BitsPerKey: math.NaN()}}},
		{"Filter.BitsPerKey", tamis.Options{Filter: tamis.FilterOptions{BitsPerKey: math.Inf(1)}}},
		{"Filter.Policy", tamis.Options{Filter: tamis.FilterOptions{Policy: 4}}},
		{"Filter.PrefixLen", tamis.Options{Filter: tamis.FilterOptions{PrefixLen: -1}}},
		{"Filter.PrefixLen", tamis.Options{Filter: tamis.FilterOptions{PrefixLen: maxKeyBytes + 1}}},
	} {
		tc.opts.FS = vfs.NewMem()
		calls{fmt.Sprintf("%+v", tc.opts): errorOf(tamis.Open(storeDir, &tc.opts))}.requireAll(t, tamis.ErrInvalid, "Options."+tc.field)
		require.Error(t, errorOf(tc.opts.FS.Stat(storeDir)), "nothing is made")
	}
	require.ErrorIs(t, errorOf(tamis.Open("", &tamis.Options{FS: vfs.NewMem()})), tamis.ErrInvalid)
}

func TestExtremeOptionsWork(t *testing.T) {
	for _, opts := range []tamis.Options{
		{MemoryBytes: 64 << 10, MemtableBytes: 1 << 10, MaxOpenFiles: 1, Filter: tamis.FilterOptions{BitsPerKey: math.SmallestNonzeroFloat64, PrefixLen: 1}},
		{MemoryBytes: math.MaxInt64, MemtableBytes: 1 << 30, MaxOpenFiles: math.MaxInt, Filter: tamis.FilterOptions{BitsPerKey: 64, PrefixLen: maxKeyBytes}},
	} {
		opts.FS = vfs.NewMem()
		db := openStore(t, opts)
		putNumbered(t, db, 300, scatteredKey, 50)
		db = reopenStore(t, db, opts)
		requireNumbered(t, db, 300, scatteredKey, 50)
		require.NoError(t, db.Check(t.Context()))
	}
}

func TestClosedStoreRefusesEveryCall(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		opts, key := tamis.Options{FS: vfs.NewMem()}, []byte("a")
		db := openStore(t, opts)
		putPairs(t, db, "a=1", "b=2")
		opts.ReadOnly = readOnly
		db = reopenStore(t, db, opts)
		snapshot, tx, it := db.Snapshot(), db.Begin(), db.Iter(tamis.Range{})
		require.True(t, it.First())
		require.NoError(t, db.Close())

		require.Equal(t, "1", string(it.Value()), "valid until the iterator moves")
		require.False(t, it.Next())
		for _, r := range []tamis.Reader{db, snapshot, tx, db.Snapshot(), db.Begin()} {
			readInEachWay(r, key).requireAll(t, tamis.ErrClosed, "closed")
		}
		putInEachWay(db, key, nil).requireAll(t, tamis.ErrClosed, "closed")
		deleteInEachWay(db, key).requireAll(t, tamis.ErrClosed, "closed")
		calls{
			"Apply of nothing": db.Apply(&tamis.Batch{}),
			"Sync":             db.Sync(),
			"Flush":            db.Flush(),
			"Compact":          db.Compact(t.Context(), tamis.Range{}),
			"WaitIdle":         db.WaitIdle(t.Context()),
			"EstimateBytes":    errorOf(db.EstimateBytes(tamis.Range{})),
			"Explain":          errorOf(db.Explain(key)),
			"Check":            db.Check(t.Context()),
			"Checkpoint":       db.Checkpoint("checkpoint"),
			"Backup":           db.Backup(t.Context(), io.Discard),
			"Tx.Put":           tx.Put(key, nil),
			"Commit":           tx.Commit(),
			"Iterator.Close":   it.Close(),
		}.requireAll(t, tamis.ErrClosed, "closed")
		require.NoError(t, snapshot.Close())
		require.NoError(t, db.Close())
		require.Positive(t, db.Stats().DiskBytes)
		requirePairs(t, openStore(t, opts), "a=1", "b=2")
	}
}

func TestEndedReadersRefuseEveryCall(t *testing.T) {
	db, key := openStore(t, tamis.Options{}), []byte("k")
	putPairs(t, db, "k=v")
	snapshot, committed, rolledBack, it := db.Snapshot(), db.Begin(), db.Begin(), db.Iter(tamis.Range{})
	require.NoError(t, committed.Put(key, []byte("new")))
	require.NoError(t, committed.Commit())
	require.NoError(t, rolledBack.Delete(key))
	require.True(t, it.First())
	for range 2 {
		require.NoError(t, snapshot.Close())
		require.NoError(t, it.Close())
		committed.Rollback()
		rolledBack.Rollback()
	}

	for _, r := range []tamis.Reader{snapshot, committed, rolledBack} {
		readInEachWay(r, key).requireAll(t, tamis.ErrClosed, "closed")
	}
	for _, tx := range []*tamis.Tx{committed, rolledBack} {
		calls{"Put": tx.Put(key, nil), "Delete": tx.Delete(key), "DeleteRange": tx.DeleteRange(tamis.Range{}), "Commit": tx.Commit()}.
			requireAll(t, tamis.ErrClosed, "closed")
	}
	require.ErrorIs(t, snapshot.Backup(t.Context(), io.Discard), tamis.ErrClosed)
	next := db.Iter(tamis.Range{}) // may reuse the closed one's memory
	defer next.Close()
	require.True(t, next.First())
	for m := moveNext; m <= moveLast; m++ {
		require.False(t, m.on(it, key), m)
		require.Nil(t, it.Key())
		require.ErrorIs(t, it.Err(), tamis.ErrClosed)
	}
	require.Equal(t, []string{"k=new"}, pairsOf(next.All()))
}

func TestEndedContextStopsTheCall(t *testing.T) {
	db := openStore(t, tamis.Options{})
	putPairs(t, db, "k=v")
	ctx, cancel := context.WithCancel(t.Context())
	calls{
		"Update, while it runs": db.Update(ctx, func(tx *tamis.Tx) error { cancel(); return tx.Delete([]byte("k")) }),
		"Update":                db.Update(ctx, func(*tamis.Tx) error { return io.EOF }),
		"Compact":               db.Compact(ctx, tamis.Range{}),
		"WaitIdle":              db.WaitIdle(ctx),
	}.requireAll(t, context.Canceled, "canceled")
	requirePairs(t, db, "k=v")
}
