package tamis_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

const damageKeys = 1000

// damages each spoil a table whose data blocks take that many bytes.
func damages() map[string]func(table []byte, dataBytes int64) []byte {
	flip := func(table []byte, offset int64) []byte {
		table[offset] ^= 1
		return table
	}
	return map[string]func([]byte, int64) []byte{
		"last data block": func(table []byte, dataBytes int64) []byte { return flip(table, dataBytes-100) },
		"index":           func(table []byte, dataBytes int64) []byte { return flip(table, dataBytes+10) },
		"footer":          func(table []byte, _ int64) []byte { return flip(table, int64(len(table))-10) },
		"cut short":       func(table []byte, dataBytes int64) []byte { return table[:dataBytes/2] },
	}
}

// damageTableOf spoils the newest table that has a key's value, in a closed store. It returns the file's name.
func damageTableOf(t *testing.T, fs vfs.FS, value []byte, damage func([]byte, int64) []byte) (name string) {
	for _, path := range testkit.Files(t, fs, storeDir, tableSuffix) {
		table := testkit.ReadFile(t, fs, path)
		if !bytes.Contains(table, value) {
			continue
		}
		info, err := sstable.NewReader(bytes.NewReader(table), int64(len(table)), sstable.ReaderOptions{}).Info()
		require.NoError(t, err)
		testkit.WriteFile(t, fs, path, damage(table, info.DataBytes))
		return filepath.Base(path)
	}
	t.Fatal("no table has the value")
	return ""
}

// damagedStore returns a store of damageKeys ordered keys, in which the table with the middle one is spoilt.
func damagedStore(t *testing.T, disk *meter, inLevel0 bool, damage func([]byte, int64) []byte) (db *tamis.DB, table string) {
	opts := tamis.Options{FS: disk, MemtableBytes: 64 << 10, Durability: tamis.Buffered, Compression: tamis.NoCompression}
	db = openCompacted(t, opts, damageKeys)
	value := noise(damageKeys/2, compactValueBytes)
	if inLevel0 { // over the whole store
		value = noise(-1, compactValueBytes)
		for _, i := range []int{0, damageKeys / 2, damageKeys - 1} {
			must(t, db.Put(append(orderedKey(i), '+'), value))
		}
	}
	require.NoError(t, db.Close())
	table = damageTableOf(t, disk, value, damage)
	return openStore(t, opts), table
}

func TestDamagedTableIsSetAside(t *testing.T) {
	t.Parallel()
	for damageName, damage := range damages() {
		for killName, kill := range map[string]func(db *tamis.DB, i int) error{
			"deletes":       func(db *tamis.DB, i int) error { return db.Delete(orderedKey(i)) },
			"range deletes": func(db *tamis.DB, i int) error { return db.DeleteRange(keysFromTo(i, i+1)) },
		} {
			for _, inLevel0 := range []bool{false, true} {
				if inLevel0 && damageName != "last data block" && damageName != "index" {
					continue // it fails as with a damaged index
				}
				runSomeOnFakeClock(t, fmt.Sprintf("%s/%s/in level 0: %v", damageName, killName, inLevel0), func(t *testing.T) {
					disk := newMeter(slowByteTime)
					db, table := damagedStore(t, disk, inLevel0, damage)
					full := disk.read().tables
					var buried int64 // nothing newer can pass the damaged table, to replace what lies beneath it
					if inLevel0 {
						buried = full
					}
					disk.reset()
					for i := 1; i < damageKeys; i += 2 {
						must(t, kill(db, i))
					}
					time.Sleep(time.Minute)
					settled := disk.read()
					time.Sleep(time.Minute)
					require.Equal(t, settled, disk.read(), "an idle store writes nothing")
					require.Less(t, settled.tablesWritten, 2*full)
					require.Equal(t, []string{table}, db.Stats().DamagedTables)
					require.Less(t, settled.tables, buried+full*65/100, "the other tables have given their space back")

					for n := range 2 * damageKeys { // all over, and more than level 0 holds
						i := n * 7919 % damageKeys
						must(t, db.Put(orderedKey(i), noise(i+n/damageKeys-1, compactValueBytes)))
					}
					time.Sleep(time.Minute)
					stats := db.Stats()
					require.False(t, stats.WritesRefused)
					require.Equal(t, []string{table}, stats.DamagedTables)
					require.Less(t, disk.read().tables, buried+full*14/10)
					requireNumbered(t, db, damageKeys, orderedKey, compactValueBytes)

					require.ErrorIs(t, db.Compact(t.Context(), tamis.Range{}), tamis.ErrCorrupt)
					if !inLevel0 {
						putAgain(t, db, 0, damageKeys, damageKeys-1) // a table that spans the damaged one
						require.NoError(t, db.Compact(t.Context(), keysFromTo(damageKeys*7/10, damageKeys)))
					}
					require.NoError(t, db.DeleteRange(tamis.Range{}))
					require.NoError(t, db.WaitIdle(t.Context()))
					require.Empty(t, db.Stats().DamagedTables, "a table that is wholly deleted goes unread")
					require.Zero(t, disk.read().tables)
				})
			}
		}
	}
}

// Each round buries one more damaged table in the same keys, until no level is left for new writes.
func TestWritesGoOnOverDamageOrSayThatTheyCannot(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const keys, valueBytes = 50, 1000
		opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 16 << 10, Durability: tamis.Buffered, Compression: tamis.NoCompression}
		db := openStore(t, opts)
		var damaged []string
		for round := 1; ; round++ {
			require.Less(t, round, 20)
			marker := noise(-round, valueBytes)
			must(t, db.Put(orderedKey(0), nil))
			must(t, db.Put(append(orderedKey(keys), byte(round)), marker))
			require.NoError(t, db.Close())
			damaged = append(damaged, damageTableOf(t, opts.FS, marker, damages()["index"]))
			db = openStore(t, opts)

			var err error
			for n := 0; n < 12*keys && err == nil; n++ {
				err = db.Put(orderedKey(n*7%keys), noise(n, valueBytes))
			}
			time.Sleep(time.Minute)
			stats := db.Stats()
			require.Subset(t, damaged, stats.DamagedTables)
			require.Contains(t, stats.DamagedTables, damaged[len(damaged)-1])
			require.Equal(t, err != nil, stats.WritesRefused)
			if err != nil {
				require.ErrorIs(t, err, tamis.ErrCorrupt)
				require.Greater(t, round, 2)
				return
			}
		}
	})
}

func TestTableThatCannotBeReadForAWhileIsNotDamaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 300
		var failing atomic.Bool
		var unreadable string
		disk := newMeter(0)
		db := openCompacted(t, tamis.Options{MemtableBytes: 64 << 10, FS: faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind == faultfs.Read && failing.Load() && op.Name == unreadable {
				return syscall.EIO
			}
			return nil
		})}, keys)
		unreadable = testkit.Files(t, disk, storeDir, tableSuffix)[2]
		failing.Store(true)
		full := disk.read().tables
		disk.reset()
		for i := 0; i < keys; i += 2 {
			must(t, db.Delete(orderedKey(i)))
		}
		time.Sleep(time.Hour)
		stats := db.Stats()
		require.Contains(t, stats.LastError, syscall.EIO.Error())
		require.Empty(t, stats.DamagedTables)
		require.Less(t, disk.read().tables, full*6/10, "the other tables have given their space back")
		require.Less(t, disk.read().tablesWritten, full)

		failing.Store(false)
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		require.EqualValues(t, keys/2, keysInTables(db.Stats()))
	})
}
