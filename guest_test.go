package tamis_test

import (
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

func TestAnIdleStoreTouchesNoFile(t *testing.T) {
	for _, tc := range []struct {
		name    string
		use     func(*testing.T, *tamis.DB)
		reports int64
	}{
		{"never used", func(*testing.T, *tamis.DB) {}, 0},
		{"after a put", func(t *testing.T, db *tamis.DB) { putPairs(t, db, "a=1") }, 1},
		{"after a get", func(t *testing.T, db *tamis.DB) { requireNoneOf(t, db, 1, orderedKey) }, 1},
		{"after a scan", func(t *testing.T, db *tamis.DB) { requirePairs(t, db) }, 1},
		{"with a snapshot open", func(_ *testing.T, db *tamis.DB) { db.Snapshot() }, 1},
		{"after a minute of gets", func(t *testing.T, db *tamis.DB) {
			for range 60 {
				requireNoneOf(t, db, 1, orderedKey)
				time.Sleep(time.Second + 1)
			}
		}, 6},
	} {
		runOnFakeClock(t, tc.name, func(t *testing.T) {
			var calls, reports atomic.Int64
			db := openStore(t, tamis.Options{FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
				calls.Add(1)
				if op.Kind == faultfs.Rename && filepath.Base(op.NewName) == "STATS" {
					reports.Add(1)
				}
				return nil
			})})
			tc.use(t, db)
			time.Sleep(time.Minute)
			require.Equal(t, tc.reports, reports.Load())

			before := calls.Load()
			time.Sleep(24 * time.Hour)
			require.Equal(t, before, calls.Load())
		})
	}
}
