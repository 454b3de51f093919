package tamis_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

func TestWriteSkewIsRefused(t *testing.T) {
	db := openStore(t, tamis.Options{})
	putPairs(t, db, "on call/ann", "on call/bob")
	leaveIfCovered := func(self, other string) *tamis.Tx {
		tx := db.Begin()
		require.NoError(t, errorOf(tx.Get([]byte("on call/"+other))))
		require.NoError(t, tx.Delete([]byte("on call/"+self)))
		return tx
	}
	ann, bob := leaveIfCovered("ann", "bob"), leaveIfCovered("bob", "ann")
	require.NoError(t, ann.Commit())
	calls{"Commit": bob.Commit()}.requireAll(t, tamis.ErrConflict, "on call/ann")
	requirePairs(t, db, "on call/bob")
}

func TestPhantomIsRefused(t *testing.T) {
	db := openStore(t, tamis.Options{})
	bookIfFree := func(guest string) *tamis.Tx {
		tx := db.Begin()
		require.Zero(t, countIn(t, tx, tamis.Prefix([]byte("room/"))))
		require.NoError(t, tx.Put([]byte("room/"+guest), nil))
		return tx
	}
	ann, bob := bookIfFree("ann"), bookIfFree("bob")
	require.NoError(t, bob.Commit())
	require.ErrorIs(t, ann.Commit(), tamis.ErrConflict)
	requirePairs(t, db, "room/bob")
}

// Each read of a store of b, d and f meets a plain write to each of the keys a to g.
func TestConflictsAreExactlyWhatWasRead(t *testing.T) {
	t.Parallel()
	moves := func(keys tamis.Range, target string, list ...move) func(*tamis.Tx) {
		return func(tx *tamis.Tx) {
			it := tx.Iter(keys)
			for _, m := range list {
				m.on(it, []byte(target))
			}
			require.NoError(t, it.Close())
		}
	}
	all, c, d := tamis.Range{}, []byte("c"), []byte("d")
	for name, tc := range map[string]struct {
		read    func(*tamis.Tx)
		guarded string
	}{
		"nothing":             {func(*tamis.Tx) {}, ""},
		"Get":                 {func(tx *tamis.Tx) { _, _ = tx.Get(d) }, "d"},
		"Has, absent":         {func(tx *tamis.Tx) { _, _ = tx.Has(c) }, "c"},
		"Expiry":              {func(tx *tamis.Tx) { _, _ = tx.Expiry(d) }, "d"},
		"its own write":       {func(tx *tamis.Tx) { _ = tx.Put(d, nil); _, _ = tx.Get(d) }, ""},
		"an unmoved iterator": {moves(all, ""), ""},
		"First":               {moves(all, "", moveFirst), "ab"},
		"Last":                {moves(all, "", moveLast), "fg"},
		"Seek and Next":       {moves(all, "c", moveSeek, moveNext), "cdef"},
		"Seek and Prev":       {moves(all, "e", moveSeek, movePrev), "def"},
		"SeekBefore":          {moves(all, "f", moveSeekBefore), "de"},
		"both ends":           {moves(all, "", moveFirst, moveLast), "abfg"},
		"a whole range":       {moves(between("c", "f"), "", moveNext, moveNext), "cde"},
		"an empty range":      {moves(between("c", "d"), "", movePrev), "c"},
	} {
		for i, key := range []byte("abcdefg") {
			for _, compact := range []bool{false, true} {
				db := openStore(t, tamis.Options{MemtableBytes: 16 << 10})
				putPairs(t, db, "b", "d", "f")
				tx := db.Begin()
				tc.read(tx)
				switch present := i%2 == 1; {
				case !present:
					require.NoError(t, db.Put([]byte{key}, []byte("new")))
				case compact:
					require.NoError(t, db.Delete([]byte{key}))
				default:
					require.NoError(t, db.DeleteRange(tamis.Prefix([]byte{key})))
				}
				if compact {
					require.NoError(t, db.Compact(t.Context(), all))
				}
				require.NoError(t, tx.Put([]byte("result"), nil))
				var want error
				if strings.Contains(tc.guarded, string(key)) {
					want = tamis.ErrConflict
				}
				require.ErrorIs(t, tx.Commit(), want, "%s, then a write to %c; compacted: %v", name, key, compact)
				require.Equal(t, want == nil, countIn(t, db, between("r", "s")) == 1)
			}
		}
	}
}

// Compaction may drop all trace of a write that has no value left, but not while a transaction needs it.
func TestConflictOutlastsCompaction(t *testing.T) {
	key := []byte("k")
	for name, undo := range map[string]func(*tamis.DB) error{
		"Delete":      func(db *tamis.DB) error { return db.Delete(key) },
		"DeleteRange": func(db *tamis.DB) error { return db.DeleteRange(tamis.Range{}) },
		"expiry":      func(db *tamis.DB) error { return db.Put(key, nil, tamis.ExpiresAt(longAgo)) },
	} {
		t.Run(name, func(t *testing.T) {
			db := openStore(t, tamis.Options{})
			byGet, byScan := db.Begin(), db.Begin()
			require.ErrorIs(t, errorOf(byGet.Get(key)), tamis.ErrNotFound)
			requirePairs(t, byScan)
			putPairs(t, db, "k=for a while")
			require.NoError(t, undo(db))
			require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
			require.NoError(t, db.WaitIdle(t.Context()))
			for _, tx := range []*tamis.Tx{byGet, byScan} {
				require.NoError(t, tx.Put([]byte("result"), nil))
				require.ErrorIs(t, tx.Commit(), tamis.ErrConflict)
			}
		})
	}
}

func TestTransactionThatOnlyReadsNeverConflicts(t *testing.T) {
	db := openStore(t, tamis.Options{})
	putPairs(t, db, "k=old")
	tx := db.Begin()
	requirePairs(t, tx, "k=old")
	putPairs(t, db, "k=new")
	requirePairs(t, tx, "k=old")
	require.NoError(t, tx.Commit())
}

func TestUpdateRollsBack(t *testing.T) {
	db, giveUp := openStore(t, tamis.Options{}), errors.New("give up")
	require.Same(t, giveUp, db.Update(t.Context(), func(tx *tamis.Tx) error { _ = tx.Put([]byte("k"), nil); return giveUp }))
	require.PanicsWithValue(t, giveUp, func() {
		_ = db.Update(t.Context(), func(tx *tamis.Tx) error { _ = tx.Put([]byte("k"), nil); panic(giveUp) })
	})
	requirePairs(t, db)
	require.Zero(t, db.Stats().Readers.Snapshots)
}

func numberAt(r tamis.Reader, key []byte) (int, error) {
	value, err := r.Get(key)
	if err != nil {
		return 0, unless(tamis.ErrNotFound, err)
	}
	return strconv.Atoi(string(value))
}

func addTo(tx *tamis.Tx, key []byte, amount int) error {
	n, err := numberAt(tx, key)
	if err != nil {
		return err
	}
	return tx.Put(key, strconv.AppendInt(nil, int64(n+amount), 10))
}

func TestSixteenGoroutinesShareACounter(t *testing.T) {
	t.Parallel()
	const workers = 16
	for _, durability := range []tamis.Durability{tamis.Synced, tamis.Written, tamis.Buffered} {
		db, increments := openStore(t, tamis.Options{FS: yielding(), MemtableBytes: 16 << 10}), testkit.Scaled(200)
		var runs atomic.Int64
		inParallel(t, workers, func(int) (err error) {
			for i := 0; i < increments && err == nil; i++ {
				err = db.Update(t.Context(), func(tx *tamis.Tx) error {
					runs.Add(1)
					runtime.Gosched()
					return addTo(tx, []byte("counter"), 1)
				}, durability)
			}
			return err
		})
		requirePairs(t, db, fmt.Sprint("counter=", workers*increments))
		require.Greater(t, runs.Load(), int64(workers*increments), "there was contention")
		require.LessOrEqual(t, runs.Load(), int64(4*workers*increments))
	}
}

func TestSlowUpdateWinsAgainstABusyWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, runs := openStore(t, tamis.Options{}), 0
		var done atomic.Bool
		inParallel(t, 2, func(worker int) (err error) {
			if worker == 0 {
				for ; !done.Load() && err == nil; time.Sleep(10 * time.Millisecond) {
					err = db.Put([]byte("hot"), []byte("1"))
				}
				return err
			}
			defer done.Store(true)
			return db.Update(t.Context(), func(tx *tamis.Tx) error {
				runs++
				if runs > 10 {
					return errors.New("starved")
				}
				time.Sleep(3 * time.Second)
				return addTo(tx, []byte("hot"), 1)
			})
		})
		require.Equal(t, 3, runs)
	})
}

func TestUpdateThatKeepsOthersOutCannotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, runs := openStore(t, tamis.Options{}), 0
		require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) error {
			runs++
			if runs <= 5 { // a plain write from inside waits for the very function that makes it
				putPairs(t, db, fmt.Sprint("k=", runs))
			}
			return addTo(tx, []byte("k"), 100)
		}))
		requirePairs(t, db, "k=105")
	})
}

func TestTransfersKeepTheSum(t *testing.T) {
	t.Parallel()
	const accounts, movers, auditors = 12, 6, 2
	opts := tamis.Options{FS: yielding(), MemtableBytes: 8 << 10}
	db := openStore(t, opts)
	audit := func(r tamis.Reader) error {
		it, sum := r.Iter(tamis.Range{}), 0
		for _, value := range it.All() {
			n, _ := strconv.Atoi(string(value))
			sum += n
		}
		if err := it.Close(); err != nil || sum == 0 {
			return err
		}
		return fmt.Errorf("%T: the accounts sum to %d", r, sum)
	}
	transfer := func(rng *rand.Rand) func(*tamis.Tx) error {
		from, to, amount := orderedKey(rng.IntN(accounts)), orderedKey(rng.IntN(accounts)), rng.IntN(100)
		if rng.IntN(10) > 0 {
			return func(tx *tamis.Tx) error {
				return errors.Join(addTo(tx, from, -amount), addTo(tx, to, amount), audit(tx))
			}
		}
		return func(tx *tamis.Tx) error { // closes the account
			balance, err := numberAt(tx, from)
			return errors.Join(err, tx.DeleteRange(tamis.Prefix(from)), addTo(tx, to, balance))
		}
	}
	inParallel(t, movers+auditors, func(worker int) (err error) {
		rng := rand.New(rand.NewPCG(uint64(worker), 0))
		for i := 0; i < testkit.Scaled(500) && err == nil; i++ {
			if worker < movers {
				err = db.Update(t.Context(), transfer(rng), tamis.Durability(rng.IntN(3)))
				continue
			}
			snapshot := db.Snapshot()
			runtime.Gosched()
			err = errors.Join(audit(db), audit(snapshot), snapshot.Close())
		}
		return err
	})
	require.Positive(t, db.Stats().Writes.Flushes.Count)
	db = reopenStore(t, db, opts)
	require.Positive(t, countIn(t, db, tamis.Range{}))
	require.NoError(t, audit(db))
}

func TestPutIfAbsentHasOneWinner(t *testing.T) {
	t.Parallel()
	db := openStore(t, tamis.Options{FS: yielding(), MemtableBytes: 2 << 10})
	winners := make([]atomic.Int64, testkit.Scaled(2000))
	inParallel(t, 6, func(worker int) error {
		for i := range winners {
			added, err := db.PutIfAbsent(orderedKey(i), fmt.Append(nil, worker+1), tamis.Durability(worker%3))
			if err != nil {
				return err
			}
			if added && !winners[i].CompareAndSwap(0, int64(worker+1)) {
				return fmt.Errorf("key %d was added twice", i)
			}
		}
		return nil
	})
	for i := range winners {
		winner, err := numberAt(db, orderedKey(i))
		require.NoError(t, err)
		require.Positive(t, winner)
		require.EqualValues(t, winners[i].Load(), winner)
	}
}

// Seeks remember where they found only dead keys, and a commit's check may leap over that too.
func TestPhantomAmongDeletedKeysIsRefused(t *testing.T) {
	for _, m := range []move{moveFirst, moveLast} {
		for _, deletedAgain := range []bool{false, true} {
			db := openStore(t, tamis.Options{})
			putNumbered(t, db, 300, orderedKey, 0)
			for i := range 300 {
				must(t, db.Delete(orderedKey(i)))
			}
			seek := func(r tamis.Reader) bool {
				it := r.Iter(tamis.Range{})
				defer it.Close()
				return m.on(it, nil)
			}
			require.False(t, seek(db))
			tx := db.Begin()
			require.False(t, seek(tx))
			require.NoError(t, db.Put(orderedKey(150), nil))
			if deletedAgain {
				require.NoError(t, db.Delete(orderedKey(150)))
			}
			require.Equal(t, !deletedAgain, seek(db))
			require.NoError(t, tx.Put([]byte("result"), nil))
			require.ErrorIs(t, tx.Commit(), tamis.ErrConflict, "%v; deleted again: %v", m, deletedAgain)
		}
	}
}
