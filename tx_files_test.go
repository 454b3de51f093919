package tamis_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

// duringNextRead returns a file system, and a way to have work done within its next read of a table.
func duringNextRead() (fs vfs.FS, next *atomic.Pointer[func()]) {
	next = new(atomic.Pointer[func()])
	return faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
		if op.Kind != faultfs.Read || !isTable(op) {
			return nil
		}
		work := next.Swap(nil)
		if work != nil {
			(*work)()
		}
		return nil
	}), next
}

// The commit's check reads tables, and during that others write and flush. A commit
// that kept them out would never end.
func TestCommitReadsNoFileWhileWritersWait(t *testing.T) {
	const keys, own = 100, 50
	for name, read := range map[string]func(*testing.T, *tamis.Tx){
		"get":  func(t *testing.T, tx *tamis.Tx) { require.NoError(t, errorOf(tx.Get(orderedKey(own)))) },
		"scan": func(t *testing.T, tx *tamis.Tx) { require.Equal(t, 1, countIn(t, tx, keysFromTo(own, own+1))) },
	} {
		for _, meanwhile := range []string{"", "flush", "flush flush flush", "conflict", "conflict flush", "flush conflict flush flush", "drop flush flush"} {
			runOnFakeClock(t, name+"/"+meanwhile, func(t *testing.T) {
				fs, nextRead := duringNextRead()
				db := openStore(t, tamis.Options{FS: fs, Filter: tamis.FilterOptions{Policy: tamis.FilterOff}})
				putNumbered(t, db, keys, orderedKey, 100)
				tx := db.Begin()
				defer tx.Rollback()
				read(t, tx)
				require.NoError(t, tx.Put([]byte("result"), nil))
				putPairs(t, db, "0", "1")
				require.NoError(t, db.Flush())

				others := func() {
					putPairs(t, db, "other")
					for step := range strings.FieldsSeq(meanwhile) {
						switch step {
						case "conflict":
							assert.NoError(t, db.Put(orderedKey(own), nil))
						case "drop":
							assert.NoError(t, db.DeleteRange(keysFromTo(own, keys)))
						default:
							putPairs(t, db, "other")
							assert.NoError(t, db.Flush())
						}
					}
				}
				nextRead.Store(&others)
				err := tx.Commit()
				require.Nil(t, nextRead.Load(), "the commit had a table to read")
				if strings.Contains(meanwhile, "conflict") || strings.Contains(meanwhile, "drop") {
					require.ErrorIs(t, err, tamis.ErrConflict)
				} else {
					require.NoError(t, err)
				}
			})
		}
	}
}

// Each large batch that is in line before the commit brings a flush on.
func TestCheckedCommitIsNotOutrunByFlushes(t *testing.T) {
	const writers, maxBatches = 6, 300
	for name, commit := range map[string]func(db *tamis.DB, key []byte) error{
		"PutIfAbsent": func(db *tamis.DB, key []byte) error { return errorOf(db.PutIfAbsent(key, nil)) },
		"transaction": func(db *tamis.DB, key []byte) error {
			tx := db.Begin()
			defer tx.Rollback()
			if _, err := tx.Has(key); err != nil {
				return err
			}
			if err := tx.Put(key, nil); err != nil {
				return err
			}
			return tx.Commit()
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			db := openStore(t, tamis.Options{FS: newMeter(slowByteTime), MemtableBytes: 32 << 10, Durability: tamis.Buffered})
			var applied atomic.Int64
			var stopped atomic.Bool
			var running sync.WaitGroup
			defer running.Wait()
			defer stopped.Store(true)
			for writer := range writers {
				running.Go(func() {
					var large tamis.Batch // two do not fit in a memtable
					large.Put(orderedKey(writer), noise(writer, 20<<10))
					for !stopped.Load() && applied.Add(1) < maxBatches {
						assert.NoError(t, db.Apply(&large))
					}
				})
			}
			for n := range 3 {
				time.Sleep(10 * time.Millisecond)
				before := applied.Load()
				require.NoError(t, commit(db, fmt.Append(nil, "key", n)))
				require.LessOrEqual(t, applied.Load()-before, int64(8*writers), "batches that ended meanwhile")
			}
			require.Zero(t, db.Stats().Readers.MemtableBytes)
		})
	}
}
