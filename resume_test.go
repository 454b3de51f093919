package tamis_test

import (
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
)

func TestResumingWaitsForNoCompaction(t *testing.T) {
	const keys = 300
	for name, fails := range map[string]func(faultfs.Op) bool{
		"new log":        func(op faultfs.Op) bool { return op.Kind == faultfs.Create && isLog(op) },
		"log write":      func(op faultfs.Op) bool { return op.Kind == faultfs.Write && isLog(op) },
		"log sync":       func(op faultfs.Op) bool { return op.Kind == faultfs.Sync && isLog(op) },
		"flush":          func(op faultfs.Op) bool { return op.Kind == faultfs.Write && isTable(op) },
		"manifest sync":  func(op faultfs.Op) bool { return op.Kind == faultfs.Sync && isManifest(op) },
		"directory sync": func(op faultfs.Op) bool { return op.Kind == faultfs.SyncDir },
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			var compactions gate
			var armed atomic.Bool
			opts := tamis.Options{MemtableBytes: 128 << 10, FS: faultfs.Wrap(compactions.holding(compaction), func(op faultfs.Op) error {
				if fails(op) && armed.Swap(false) {
					return syscall.EIO
				}
				return nil
			})}
			db := openCompacted(t, opts, keys)
			defer compactions.open()
			compactions.closed.Store(true)
			putAgain(t, db, 0, keys, 3)
			putPairs(t, db, "~=new")
			require.NoError(t, db.Flush())
			time.Sleep(10 * time.Second)
			held := compactions.waiting.Load()
			require.Positive(t, held)

			compactions.closed.Store(false) // it would take a second try of a flush for one
			armed.Store(true)
			err := db.Put([]byte("in doubt"), nil, tamis.Synced)
			if err == nil {
				err = db.Flush()
			}
			require.ErrorIs(t, err, syscall.EIO)
			time.Sleep(time.Second)
			synctest.Wait()
			require.False(t, db.Stats().WritesRefused)
			require.NoError(t, db.Put([]byte("later"), nil, tamis.Synced))
			require.NoError(t, db.Flush())
			require.Equal(t, held, compactions.waiting.Load())

			compactions.open()
			require.NoError(t, db.WaitIdle(t.Context()))
			require.NoError(t, db.Check(t.Context()))
			db = reopenStore(t, db, opts)
			requireNumbered(t, db, keys, orderedKey, compactValueBytes)
			require.NoError(t, errorOf(db.Get([]byte("later"))))
		})
	}
}
