package tamis_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func keysOf(names ...string) (keys [][]byte) {
	for _, name := range names {
		keys = append(keys, []byte(name))
	}
	return keys
}

func numberedKeys(n int, key func(int) []byte) (keys [][]byte) {
	for i := range n {
		keys = append(keys, key(i))
	}
	return keys
}

func TestGetManyTellsNoValueFromAnEmptyOne(t *testing.T) {
	inEachPlace(t, func(db *tamis.DB) {
		putPairs(t, db, "=root", "a=1", "empty", "deleted=2")
		require.NoError(t, db.Delete([]byte("deleted")))
	}, func(db *tamis.DB) {
		values, err := db.GetMany(keysOf("deleted", "a", "empty", "absent", "a", ""))
		require.NoError(t, err)
		require.Equal(t, [][]byte{nil, []byte("1"), {}, nil, []byte("1"), []byte("root")}, values)
		values[1][0] = 'x'
		require.Equal(t, "1", string(values[4]), "each is a copy of its own")
		values, err = db.GetMany(nil)
		require.NoError(t, err)
		require.Empty(t, values)
	})
}

// The table that comes with the range delete has none of the keys, so its filter turns all away.
func TestGetManyHeedsARangeDeleteAboveTheKeys(t *testing.T) {
	db := openStore(t, tamis.Options{})
	putNumbered(t, db, 1000, orderedKey, 100)
	require.NoError(t, db.Flush())
	before := db.Snapshot()
	defer before.Close()
	require.NoError(t, db.DeleteRange(keysFromTo(0, 100)))
	putPairs(t, db, "0", "9")
	require.NoError(t, db.Flush())

	values, err := db.GetMany(numberedKeys(100, orderedKey))
	require.NoError(t, err)
	require.Equal(t, make([][]byte, 100), values)
	values, err = before.GetMany(numberedKeys(100, orderedKey))
	require.NoError(t, err)
	require.Equal(t, numberedKeys(100, func(i int) []byte { return noise(i, 100) }), values)
}

func TestGetManySeesOneMoment(t *testing.T) {
	const keys = 300
	db := openStore(t, tamis.Options{FS: yielding(), MemoryBytes: 64 << 10, Durability: tamis.Buffered})
	var done atomic.Bool
	inParallel(t, 2, func(worker int) error {
		defer done.Store(true)
		for round := 0; worker == 0 && round < testkit.Scaled(200); round++ {
			var b tamis.Batch
			for i := range keys {
				b.Put(scatteredKey(i), noise(round, 20))
			}
			if err := db.Apply(&b); err != nil {
				return err
			}
		}
		for worker == 1 && !done.Load() {
			values, err := db.GetMany(numberedKeys(keys, scatteredKey))
			if err != nil {
				return err
			}
			for _, value := range values {
				if string(value) != string(values[0]) {
					return fmt.Errorf("one call gave %x and %x", values[0], value)
				}
			}
		}
		return nil
	})
}

func TestGetManyCountsAsALoopOfGetDoes(t *testing.T) {
	runOnFakeClock(t, "", func(t *testing.T) {
		const count = 10_000
		opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 64 << 10, Filter: tamis.FilterOptions{BitsPerKey: 4}}
		fillSteadily(t, openStore(t, opts), count, scatteredKey, 100)
		opts.ReadOnly = true
		one, many := openStore(t, opts), openStore(t, opts)
		keys := append(numberedKeys(count, scatteredKey), numberedKeys(count, beside(scatteredKey, count))...)
		for _, key := range keys {
			require.NoError(t, unless(tamis.ErrNotFound, errorOf(one.Get(key))))
		}
		require.NoError(t, errorOf(many.GetMany(keys)))
		require.Greater(t, runsOf(one.Stats()), 1)
		require.Equal(t, one.Stats(), many.Stats())
	})
}

func TestGetManyFailsWithTheCauseOfAFailedRead(t *testing.T) {
	cause := errors.New("the disk is gone")
	var broken atomic.Bool
	db := openStore(t, tamis.Options{FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
		if broken.Load() && op.Kind == faultfs.Read && strings.HasSuffix(op.Name, tableSuffix) {
			return cause
		}
		return nil
	})})
	putNumbered(t, db, 1000, orderedKey, 100)
	require.NoError(t, db.Flush())
	for range 2 { // in the filter, and then in a data block
		broken.Store(true)
		values, err := db.GetMany(numberedKeys(1000, orderedKey))
		require.ErrorIs(t, err, cause)
		require.Nil(t, values)
		broken.Store(false)
		requireNumbered(t, db, 1, orderedKey, 100)
	}
}
