package tamis_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/testkit"
)

const cellCount = 4

// cells is the values of the keys 0 to 3. An absent key has 0.
type cells [cellCount]int

// effect is what one call saw and wrote, all of which must have happened at one instant.
type effect struct {
	call       string
	saw, wrote map[int]int
	sawPresent []int // keys that had some value
}

var cellsModel = porcupine.Model{
	Init: func() any { return cells{} },
	Step: func(state, input, _ any) (bool, any) {
		c, e := state.(cells), input.(*effect)
		possible := !slices.ContainsFunc(e.sawPresent, func(key int) bool { return c[key] == 0 })
		for key, value := range e.saw {
			possible = possible && c[key] == value
		}
		for key, value := range e.wrote {
			c[key] = value
		}
		return possible, c
	},
}

func (e *effect) get(r tamis.Reader, key int) error {
	value, err := r.Get(orderedKey(key))
	e.saw[key] = countOf(value)
	return unless(tamis.ErrNotFound, err)
}

func (e *effect) scan(r tamis.Reader, from, to int) error {
	for key := from; key < to; key++ {
		e.saw[key] = 0
	}
	it := r.Iter(keysFromTo(from, to))
	for key, value := range it.All() {
		n, _ := strconv.Atoi(string(key))
		e.saw[n] = countOf(value)
	}
	return it.Close()
}

// perform makes one random call, which may write serial.
func (e *effect) perform(db *tamis.DB, rng *rand.Rand, serial int) error {
	a, b, value := rng.IntN(cellCount), rng.IntN(cellCount), countValue(int64(serial))
	from, to, durability := min(a, b), max(a, b)+1, tamis.Durability(rng.IntN(3))
	transact := func(tx *tamis.Tx) error {
		var err error
		if serial%2 == 0 {
			err = e.get(tx, b)
		} else {
			err = e.scan(tx, from, to)
		}
		runtime.Gosched()
		e.wrote[a] = serial
		return errors.Join(err, tx.Put(orderedKey(a), value))
	}
	e.call = oneOf(rng, "Get", "Get", "Iter", "Snapshot", "Put", "Delete", "DeleteRange", "Apply", "PutIfAbsent", "Commit", "Update", "Add", "Update that reads")
	switch e.call {
	case "Get":
		return e.get(db, a)
	case "Iter":
		return e.scan(db, from, to)
	case "Snapshot":
		s := db.Snapshot()
		runtime.Gosched()
		return errors.Join(e.get(s, a), e.get(s, b), s.Close())
	case "Put":
		e.wrote[a] = serial
		return db.Put(orderedKey(a), value, durability)
	case "Delete":
		e.wrote[a] = 0
		return db.Delete(orderedKey(a), durability)
	case "DeleteRange":
		for key := from; key < to; key++ {
			e.wrote[key] = 0
		}
		return db.DeleteRange(keysFromTo(from, to), durability)
	case "Apply":
		var batch tamis.Batch
		batch.DeleteRange(keysFromTo(b, b+1))
		batch.Put(orderedKey(a), value)
		e.wrote[b] = 0
		e.wrote[a] = serial
		return db.Apply(&batch, durability)
	case "PutIfAbsent":
		added, err := db.PutIfAbsent(orderedKey(a), value, durability)
		if added {
			e.saw[a], e.wrote[a] = 0, serial
		} else {
			e.sawPresent = []int{a}
		}
		return err
	case "Add":
		sum, err := db.Add(orderedKey(a), int64(serial), durability)
		e.saw[a], e.wrote[a] = int(sum)-serial, int(sum)
		return err
	case "Update that reads": // once it has lost, so that it sees writes that are not visible yet
		return db.Update(context.Background(), func(tx *tamis.Tx) error {
			if len(e.wrote) == 0 {
				return transact(tx)
			}
			clear(e.wrote)
			clear(e.saw)
			return e.scan(tx, 0, cellCount)
		}, durability)
	case "Commit":
		tx := db.Begin()
		err := errors.Join(transact(tx), tx.Commit(durability))
		if err != nil {
			clear(e.wrote)
		}
		return unless(tamis.ErrConflict, err)
	}
	return db.Update(context.Background(), transact, durability)
}

// recordHistory stamps calls with a shared counter, which orders them exactly.
func recordHistory(t *testing.T, seed uint64) []porcupine.Operation {
	const clients, callsEach = 5, 200
	db := openStore(t, tamis.Options{FS: yielding(), MemtableBytes: 1 << 10 << (seed % 4)})
	history := make([]porcupine.Operation, clients*callsEach)
	var clock atomic.Int64
	inParallel(t, clients, func(client int) (err error) {
		rng := rand.New(rand.NewPCG(seed, uint64(client)))
		for i := client; i < len(history) && err == nil; i += clients {
			e, start := &effect{saw: map[int]int{}, wrote: map[int]int{}}, clock.Add(1)
			err = e.perform(db, rng, i+1)
			history[i] = porcupine.Operation{ClientId: client, Input: e, Call: start, Return: clock.Add(1)}
		}
		return err
	})
	return history
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+cmp.Or(*seedCount, uint64(testkit.Scaled(24))); seed++ {
		require.True(t, porcupine.CheckOperations(cellsModel, recordHistory(t, seed)), "seed %d", seed)
	}
}

func TestHistoryModelRefusesWriteSkew(t *testing.T) {
	require.False(t, porcupine.CheckOperations(cellsModel, []porcupine.Operation{
		{Input: &effect{saw: map[int]int{0: 0}, wrote: map[int]int{1: 1}}, Call: 1, Return: 3},
		{Input: &effect{saw: map[int]int{1: 0}, wrote: map[int]int{0: 2}}, Call: 2, Return: 4},
	}))
}
