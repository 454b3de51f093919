package tamis_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
)

func requireBuckets(t *testing.T, r tamis.Reader, want ...string) {
	t.Helper()
	names, err := r.Buckets()
	require.NoError(t, err)
	require.Equal(t, want, names)
}

func TestADropTakesOneBucketAndOutlastsACrash(t *testing.T) {
	disk := faultfs.NewDisk()
	db, others := openStore(t, tamis.Options{FS: disk}), []string{"", "a\x00", "a\x01", "a/b", "ab"}
	for _, name := range append(others, "a") {
		must(t, db.Bucket(name).Put([]byte("k"), []byte("own")))
		must(t, db.Bucket(name).Bucket("b").Put([]byte("k"), []byte("inner")))
	}
	putPairs(t, db, "a", "a/b")
	before := db.Stats().Writes.LogSyncs
	require.NoError(t, db.Bucket("a").Drop())
	require.Equal(t, before+1, db.Stats().Writes.LogSyncs)
	require.Equal(t, 1, db.Stats().RangeDeletes)

	for _, db := range []*tamis.DB{db, openStore(t, tamis.Options{FS: disk.PowerCut(testkit.Rand(1))})} {
		requireBuckets(t, db, others...)
		require.Equal(t, 2+2*len(others), countIn(t, db, tamis.Range{}))
		requirePairs(t, db.Bucket("ab"), "k=own")
		require.NoError(t, db.Bucket("ab").DeleteRange(tamis.Range{}))
		requirePairs(t, db.Bucket("ab"))
		requirePairs(t, db.Bucket("ab").Bucket("b"), "k=inner")
		requireBuckets(t, db, others...)
	}
}

func TestBucketsPassesOverRawKeysUnderTheMarker(t *testing.T) {
	db := openStore(t, tamis.Options{})
	require.Equal(t, "\xff\xc1bucket\x01\x01a\x01\x02bc\x00k", string(db.Bucket("a").Bucket("bc").Key([]byte("k"))))
	for _, rest := range []string{"", "\x00k", "\x01", "\x01\x05ab", "\x01\x01x", "\x01\x01x\x02", "\x01\x01x\x01\x09", "\x01\x81\x00y\x00", "\x01\x01a\x01", "\x02"} {
		must(t, db.Put([]byte("\xff\xc1bucket"+rest), nil))
	}
	requireBuckets(t, db)
	must(t, db.Bucket("a").Bucket("bc").Put(nil, nil))
	requireBuckets(t, db, "a")
	requireBuckets(t, db.Bucket("a"), "bc")
}

func TestABucketWritesAsWhatItCameFrom(t *testing.T) {
	db, key := openStore(t, tamis.Options{}), []byte("k")
	writes := func(b *tamis.Bucket, opts ...tamis.WriteOption) calls {
		return calls{
			"Put": b.Put(key, nil, opts...), "PutIfAbsent": errorOf(b.PutIfAbsent(key, nil, opts...)), "Add": errorOf(b.Add(key, 1, opts...)),
			"Delete": b.Delete(key, opts...), "DeleteRange": b.DeleteRange(tamis.Range{}, opts...), "Drop": b.Drop(opts...),
		}
	}
	snapshot, tx := db.Snapshot(), db.Begin()
	defer snapshot.Close()
	writes(snapshot.Bucket("a").Bucket("b")).requireAll(t, tamis.ErrReadOnly, "snapshot")
	writes(tx.Bucket("a"), tamis.Buffered).requireAll(t, tamis.ErrInvalid, "durability")
	writes(db.Bucket(strings.Repeat("n", 64<<10))).requireAll(t, tamis.ErrTooLarge, "limit")

	b := tx.Bucket("a")
	for _, want := range []bool{true, false} {
		added, err := b.PutIfAbsent(key, fmt.Append(nil, want), tamis.TTL(time.Hour))
		require.NoError(t, err)
		require.Equal(t, want, added)
	}
	require.NoError(t, errors.Join(b.Bucket("gone").Put(key, nil), b.Bucket("gone").Drop(), b.Put(nil, nil), b.Delete(nil)))
	requireBuckets(t, tx, "a")
	requireBuckets(t, db)
	require.NoError(t, tx.Commit())
	requirePairs(t, db.Bucket("a"), "k=true")
	values, err := db.Bucket("a").GetMany([][]byte{nil, key})
	require.NoError(t, err)
	require.Equal(t, [][]byte{nil, []byte("true")}, values)
	requireBuckets(t, snapshot)
}

func TestAListOfBucketsConflictsWithANewOne(t *testing.T) {
	db := openStore(t, tamis.Options{})
	must(t, db.Bucket("a").Put([]byte("1"), nil))
	for name, want := range map[string]error{"a": nil, "b": tamis.ErrConflict} {
		tx := db.Begin()
		require.NoError(t, errors.Join(errorOf(tx.Buckets()), tx.Put([]byte("result"), nil)))
		must(t, db.Bucket(name).Put([]byte("2"), nil))
		require.ErrorIs(t, tx.Commit(), want)
	}
}

// bucketReads are the reads that must cost about the same in a bucket as outside.
func bucketReads(keys int) map[string]func(r tamis.Reader, n int) {
	all, room := make([][]byte, 2*keys), make([]byte, 200)
	for i := range all {
		all[i] = scatteredKey(i)
	}
	scan := func(r tamis.Reader, from []byte, count int) {
		it := r.Iter(tamis.Range{})
		for ok := it.Seek(from); ok && count > 0 && len(it.Key()) > 0; ok = it.Next() {
			count--
		}
		_ = it.Close()
	}
	return map[string]func(tamis.Reader, int){
		"Get":         func(r tamis.Reader, n int) { _, _ = r.Get(all[n%keys]) },
		"AppendValue": func(r tamis.Reader, n int) { _, _ = r.AppendValue(room[:0], all[n%keys]) },
		"Has, absent": func(r tamis.Reader, n int) { _, _ = r.Has(all[keys+n%keys]) },
		"GetMany":     func(r tamis.Reader, n int) { _, _ = r.GetMany(all[n*64%(keys-64):][:64]) },
		"Seek and 50": func(r tamis.Reader, n int) { scan(r, all[n%keys], 50) },
		"Scan":        func(r tamis.Reader, _ int) { scan(r, nil, keys) },
	}
}

// outsideAndInside has the same entries in one store's own keys, and in a bucket of another.
func outsideAndInside(t testing.TB, keys int) [2]tamis.Reader {
	opts := tamis.Options{MemoryBytes: 512 << 20, MemtableBytes: int64(keys) * 40, Durability: tamis.Buffered}
	plain, db := openStore(t, opts), openStore(t, opts)
	b := db.Bucket("tenants").Bucket("acme")
	for i := range keys {
		must(t, errors.Join(plain.Put(scatteredKey(i), noise(i, 100)), b.Put(scatteredKey(i), noise(i, 100))))
	}
	must(t, errors.Join(plain.Compact(t.Context(), tamis.Range{}), db.Compact(t.Context(), tamis.Range{})))
	for i := 0; i < keys; i += 10 {
		must(t, errors.Join(plain.Put(scatteredKey(i), noise(i, 100)), b.Put(scatteredKey(i), noise(i, 100))))
	}
	must(t, errors.Join(plain.Flush(), db.Flush(), plain.WaitIdle(t.Context()), db.WaitIdle(t.Context())))
	return [2]tamis.Reader{plain, b}
}

func TestAReadInABucketAllocatesNoMore(t *testing.T) {
	const keys = 1000
	readers := outsideAndInside(t, keys)
	for name, read := range bucketReads(keys) {
		var allocations [2]float64
		for i, r := range readers {
			allocations[i] = 1e9
			for range 50 { // under the race detector, a pool drops some of what it is given
				allocations[i] = min(allocations[i], testing.AllocsPerRun(1, func() { read(r, 7) }))
			}
		}
		require.LessOrEqual(t, allocations[1], allocations[0], name)
	}
}

func BenchmarkBucket(b *testing.B) {
	const keys = 500_000
	readers := outsideAndInside(b, keys)
	for name, read := range bucketReads(keys) {
		b.Run(name, func(b *testing.B) {
			var took [2]time.Duration
			for n := 0; b.Loop(); n++ { // turn about, so that both meet the same noise
				start := time.Now()
				for i := 0; i == 0 || name != "Scan" && i < 1000; i++ {
					read(readers[n%2], n/2*1000+i)
				}
				took[n%2] += time.Since(start)
			}
			b.ReportMetric(took[1].Seconds()/float64(b.N/2)/(took[0].Seconds()/float64((b.N+1)/2)), "inside/outside")
		})
	}
}

func TestPrefixFiltersCountAfterTheBucketsName(t *testing.T) {
	const prefixes = 200
	db := openStore(t, tamis.Options{Filter: tamis.FilterOptions{PrefixLen: 8}})
	buckets := []*tamis.Bucket{db.Bucket("a"), db.Bucket("a").Bucket("inner"), db.Bucket("longer")}
	for _, b := range buckets {
		for i := range prefixes {
			must(t, b.Put(append(orderedKey(2*i), "/item"...), nil, tamis.Buffered))
		}
		must(t, b.Put([]byte("short"), nil))
	}
	require.NoError(t, errors.Join(db.Flush(), db.Check(t.Context())))
	for _, b := range buckets {
		before := db.Stats().PrefixSkips
		for i := range 2 * prefixes {
			require.Equal(t, 1-i%2, countIn(t, b, tamis.Prefix(orderedKey(i))))
		}
		require.Greater(t, db.Stats().PrefixSkips-before, uint64(prefixes*9/10))
		require.Equal(t, 1, countIn(t, b, tamis.Prefix([]byte("short"))))
		require.Equal(t, prefixes+1, countIn(t, b, tamis.Range{}))
	}
}
