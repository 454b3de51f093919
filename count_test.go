package tamis_test

import (
	"encoding/binary"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func countValue(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func countOf(value []byte) int {
	if value == nil {
		return 0
	}
	return int(binary.BigEndian.Uint64(value))
}

type adder func(db *tamis.DB, key []byte, delta int64, opts ...tamis.WriteOption) (int64, error)

var adders = map[string]adder{
	"DB": (*tamis.DB).Add,
	"Tx": func(db *tamis.DB, key []byte, delta int64, opts ...tamis.WriteOption) (sum int64, err error) {
		tx := db.Begin()
		defer tx.Rollback()
		if sum, err = tx.Add(key, delta, opts...); err != nil {
			return 0, err
		}
		return sum, tx.Commit()
	},
}

func TestAddCountsKeepsTheExpiryAndRefusesWhatIsNoCount(t *testing.T) {
	for name, add := range adders {
		runOnFakeClock(t, name, func(t *testing.T) {
			db, key := openStore(t, tamis.Options{}), []byte("k")
			requireSum := func(want, delta int64, opts ...tamis.WriteOption) {
				t.Helper()
				sum, err := add(db, key, delta, opts...)
				require.NoError(t, err)
				require.Equal(t, want, sum)
				requirePairs(t, db, "k="+string(countValue(want)))
			}
			requireSum(-1, -1, tamis.TTL(time.Minute))
			time.Sleep(40 * time.Second)
			require.NoError(t, db.Flush())
			requireSum(4, 5, tamis.TTL(time.Minute))
			time.Sleep(40 * time.Second)
			requireSum(0, 0)
			requireSum(math.MaxInt64, math.MaxInt64, tamis.TTL(time.Second))
			time.Sleep(time.Hour)
			require.ErrorIs(t, errorOf(add(db, key, 1)), tamis.ErrInvalid)
			requireSum(-1, math.MinInt64)
			require.ErrorIs(t, errorOf(add(db, key, math.MinInt64)), tamis.ErrInvalid)

			for _, size := range []int{0, 7, 9, largeBytes} {
				require.NoError(t, db.Put(key, make([]byte, size)))
				require.NoError(t, db.Flush())
				calls{"Add": errorOf(add(db, key, 1))}.requireAll(t, tamis.ErrInvalid, "a count has 8")
			}
		})
	}
}

func TestAnAddInATransactionKeepsAnExpiryThatIsNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openStore(t, tamis.Options{})
		require.NoError(t, errorOf(db.Add([]byte("lasting"), 1)))
		require.NoError(t, db.Update(t.Context(), func(tx *tamis.Tx) (err error) {
			for range 2 {
				err = errors.Join(err, errorOf(tx.Add([]byte("lasting"), 1)), errorOf(tx.Add([]byte("new"), 1)), errorOf(tx.Add([]byte("own"), 1, tamis.TTL(time.Second))))
			}
			time.Sleep(time.Minute)
			return err
		}, tamis.TTL(time.Hour)))
		for key, want := range map[string]time.Time{"lasting": {}, "new": time.Now().Add(time.Hour), "own": time.Now().Add(time.Second)} {
			expiry, err := db.Expiry([]byte(key))
			require.NoError(t, err)
			require.True(t, want.Equal(expiry), "%s expires at %v", key, expiry)
		}
	})
}

// With memtables of a few writes, flushes often overtake an Add between its read and its turn.
func TestEverySumIsGivenOutOnce(t *testing.T) {
	t.Parallel()
	const workers, each = 8, 300
	db := openStore(t, tamis.Options{FS: yielding(), MemtableBytes: 1 << 10})
	var given [workers*each + 1]atomic.Int64
	inParallel(t, workers, func(worker int) error {
		for i := range each {
			sum, err := db.Add([]byte("id"), 1, tamis.Durability(i%3))
			if err != nil {
				return err
			}
			given[sum].Add(1)
			if err := db.Put(orderedKey(worker), noise(i, i%4*300), tamis.Buffered); err != nil {
				return err
			}
		}
		return nil
	})
	for sum := 1; sum < len(given); sum++ {
		require.EqualValues(t, 1, given[sum].Load(), "sum %d", sum)
	}
}
