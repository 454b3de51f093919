package tamis_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// useAtRandom makes one call, and returns the key that it put, if any.
func useAtRandom(t *testing.T, db *tamis.DB, rng *rand.Rand, fresh []byte) (put []byte, err error) {
	durability, old := tamis.Durability(rng.IntN(3)), rng.IntN(100)
	switch n := rng.IntN(40); {
	case n < 10:
		return fresh, db.Put(fresh, fresh, durability)
	case n < 13:
		return fresh, errorOf(db.PutIfAbsent(fresh, fresh, durability))
	case n < 17:
		return fresh, db.Update(t.Context(), func(tx *tamis.Tx) error {
			return errors.Join(addTo(tx, []byte("counter"), 1), tx.Put(fresh, fresh))
		}, durability)
	case n < 27:
		value, err := db.Get(orderedKey(old))
		if err == nil && !bytes.Equal(value, noise(old, 100)) {
			err = fmt.Errorf("key %d has a wrong value", old)
		}
		return nil, err
	case n < 32:
		it := db.Iter(keysFromTo(old, 100))
		count := len(pairsOf(it.Backward()))
		err = it.Close()
		if err == nil && count != 100-old {
			err = fmt.Errorf("a scan of %d keys ended after %d, with no error", 100-old, count)
		}
		return nil, err
	}
	return nil, oneOf(rng, db.Sync, db.Flush,
		func() error { return db.Compact(t.Context(), tamis.Range{}) },
		func() error { return db.WaitIdle(t.Context()) },
		func() error { return db.Check(t.Context()) },
		func() error { return db.Backup(t.Context(), io.Discard) },
		func() error { return db.Checkpoint("checkpoint " + string(fresh)) },
		func() error { return errorOf(db.Explain(orderedKey(old))) },
		func() error { db.Stats(); return errorOf(db.EstimateBytes(keysFromTo(old, 100))) },
	)()
}

func TestCloseDuringUse(t *testing.T) {
	t.Parallel()
	const users, closers = 10, 2
	for seed := *firstSeed; seed < *firstSeed+cmp.Or(*seedCount, 200); seed++ {
		fs := faultfs.Count(yielding(), "")
		opts := tamis.Options{FS: fs, MemoryBytes: 64 << 10, MemtableBytes: 8 << 10, MaxOpenFiles: int(seed % 2)}
		db := openStore(t, opts)
		putNumbered(t, db, 100, orderedKey, 100)

		var callCount atomic.Uint64
		enough := make(chan struct{})
		closeNow := sync.OnceFunc(func() { close(enough) })
		var acknowledged, refused [users][][]byte
		inParallel(t, users+closers, func(worker int) error {
			if worker >= users {
				<-enough
				if err := db.Close(); err != nil {
					return fmt.Errorf("seed %d: Close: %w", seed, err)
				}
				lock, err := fs.Lock(storeDir+"/LOCK", vfs.Shared)
				if err != nil {
					return fmt.Errorf("seed %d: after Close: %w", seed, err)
				}
				return lock.Close()
			}
			defer closeNow()
			for rng := rand.New(rand.NewPCG(seed, uint64(worker))); ; {
				n := callCount.Add(1)
				if n > seed%100 {
					closeNow()
				}
				switch key, err := useAtRandom(t, db, rng, fmt.Append(nil, "new ", n)); {
				case errors.Is(err, tamis.ErrClosed):
					refused[worker] = [][]byte{key}
					return nil
				case err != nil:
					return fmt.Errorf("seed %d: %w", seed, err)
				case key != nil:
					acknowledged[worker] = append(acknowledged[worker], key)
				}
			}
		})
		open, _ := fs.OpenFiles()
		require.Zero(t, open, "seed %d", seed)

		db = openStore(t, opts)
		kept, left := slices.Concat(acknowledged[:]...), slices.Concat(refused[:]...)
		for _, key := range kept {
			must(t, errorOf(db.Get(key)))
		}
		requireNoneOf(t, db, len(left), func(i int) []byte { return left[i] })
		require.NoError(t, db.Close())
	}
}

// One writer raises all keys to the next number, in order. So in any true state they fall by at most one, once.
func TestReadersSeeWholeStatesWhileTablesChange(t *testing.T) {
	t.Parallel()
	const keys = 300
	db := openStore(t, tamis.Options{FS: yielding(), MemoryBytes: 64 << 10, MemtableBytes: 8 << 10, MaxOpenFiles: 1})
	require.NoError(t, raiseAll(db, keys, 1))
	var finished atomic.Int64
	var done atomic.Bool
	inParallel(t, 4, func(worker int) (err error) {
		if worker == 0 {
			defer done.Store(true)
			for round := 2; round < testkit.Scaled(60) && err == nil; round++ {
				err = raiseAll(db, keys, round)
				finished.Store(int64(round))
			}
			return err
		}
		for i := worker; !done.Load() && err == nil; i += 37 {
			if floor := int(finished.Load()); worker == 1 {
				err = checkStaircase(db, keys, floor)
			} else if round, getErr := roundOf(db.Get(orderedKey(i % keys))); getErr != nil || round < floor {
				err = fmt.Errorf("key %d is from round %d, after round %d (error: %w)", i%keys, round, floor, getErr)
			}
			runtime.Gosched()
		}
		return err
	})
	require.Positive(t, db.Stats().Writes.Compactions.Count)
}

func raise(db *tamis.DB, key, round int) error {
	return db.Put(orderedKey(key), append(orderedKey(round), noise(key, 60)...), tamis.Written)
}

func raiseAll(db *tamis.DB, keys, round int) (err error) {
	for i := 0; i < keys && err == nil; i++ {
		err = raise(db, i, round)
	}
	return err
}

func roundOf(value []byte, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value[:8]))
}

// checkStaircase returns an error unless r is a state that raiseAll passes through, at round floor or later.
func checkStaircase(r tamis.Reader, keys, floor int) error {
	var rounds []int
	it := r.Iter(tamis.Range{})
	for _, value := range it.Backward() {
		round, _ := roundOf(value, nil)
		rounds = append(rounds, round)
	}
	if err := it.Close(); err != nil {
		return err
	}
	if len(rounds) != keys || !slices.IsSorted(rounds) || rounds[keys-1]-rounds[0] > 1 || rounds[0] < floor {
		return fmt.Errorf("after round %d, %d of %d keys are from rounds %v", floor, len(rounds), keys, slices.Compact(rounds))
	}
	return nil
}

// A seek may leap over keys that an earlier one found dead, but never over one put since.
func TestSeeksFindWhatIsPutAmongDeletedKeys(t *testing.T) {
	t.Parallel()
	db := openStore(t, tamis.Options{FS: yielding(), MemtableBytes: 64 << 10})
	var done atomic.Bool
	inParallel(t, 3, func(worker int) (err error) {
		for ; worker > 0 && !done.Load() && err == nil; runtime.Gosched() {
			it := db.Iter(tamis.Range{})
			it.First()
			it.Last()
			err = it.Close()
		}
		defer done.Store(true)
		for i := 0; worker == 0 && i < testkit.Scaled(4000) && err == nil; i++ {
			key, durability := orderedKey(i*2903%500), tamis.Durability(i%3)
			err = db.Put(key, nil, durability)
			it := db.Iter(tamis.Range{})
			for _, m := range []move{moveFirst, moveLast} {
				m.on(it, nil)
				if !bytes.Equal(it.Key(), key) {
					err = fmt.Errorf("the only key is %s, but %v gave %q", key, m, it.Key())
				}
			}
			err = errors.Join(err, it.Close(), db.Delete(key, durability))
		}
		return err
	})
}
