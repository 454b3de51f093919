package tamis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/vfs"
)

func TestSnapshotKeepsNothingThatItCannotSee(t *testing.T) {
	t.Parallel()
	const keys, valueBytes = 1000, 1000
	eachKey := func(write func(db *tamis.DB, key []byte) error) func(*testing.T, *tamis.DB) {
		return func(t *testing.T, db *tamis.DB) {
			for i := range keys {
				must(t, write(db, scatteredKey(i)))
			}
		}
	}
	for name, kill := range map[string]func(*testing.T, *tamis.DB){
		"expiry":         nil,
		"deletes":        eachKey(func(db *tamis.DB, key []byte) error { return db.Delete(key) }),
		"overwrites":     eachKey(func(db *tamis.DB, key []byte) error { return db.Put(key, nil) }),
		"range deletes":  eachKey(func(db *tamis.DB, key []byte) error { return db.DeleteRange(tamis.Prefix(key)) }),
		"a range delete": func(t *testing.T, db *tamis.DB) { must(t, db.DeleteRange(tamis.Range{})) },
	} {
		for n, way := range []struct {
			seenKeys        int // of the same keys, with small values
			memtableBytes   int64
			transaction     bool
			compact         bool
			largeValueBytes int
		}{
			{0, 0, false, false, 0}, {0, 128 << 10, false, true, 500}, {0, 128 << 10, true, false, 0}, {0, 0, true, false, 500},
			{keys, 0, false, true, 0}, {keys, 128 << 10, false, false, 0}, {keys, 0, true, false, 0}, {keys, 128 << 10, false, false, 500},
		} {
			runSomeOnFakeClock(t, fmt.Sprintf("%s/%d", name, n), func(t *testing.T) {
				fs := vfs.NewMem()
				db := openStore(t, tamis.Options{FS: fs, MemtableBytes: way.memtableBytes, LargeValueBytes: way.largeValueBytes, Durability: tamis.Buffered})
				putNumbered(t, db, way.seenKeys, scatteredKey, 8)
				var reader tamis.Reader = db.Snapshot()
				if way.transaction {
					reader = db.Begin()
				}
				var opts []tamis.WriteOption
				if kill == nil {
					opts = append(opts, tamis.TTL(time.Minute))
				}
				for i := range keys {
					must(t, db.Put(scatteredKey(i), noise(i, valueBytes), opts...))
				}
				require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
				if kill == nil {
					time.Sleep(time.Minute)
				} else {
					kill(t, db)
				}
				later := db.Snapshot() // nor does this one see them
				defer later.Close()
				if way.compact {
					require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
				} else {
					time.Sleep(15 * time.Second)
				}

				require.Less(t, dataOnDisk(t, fs), int64(keys*valueBytes/10))
				require.Equal(t, way.seenKeys, countIn(t, reader, tamis.Range{}))
				requireNumbered(t, reader, way.seenKeys, scatteredKey, 8)
				time.Sleep(time.Minute)
				work := db.Stats().Writes.Compactions
				time.Sleep(time.Hour)
				require.Equal(t, work, db.Stats().Writes.Compactions, "a settled store does no work")
			})
		}
	}
}
