package tamis_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/vfs"
)

// The values that die are few, but they do not compress, and the live ones beside them do.
func TestSpaceComesBackFromDataThatCompressesWorse(t *testing.T) {
	t.Parallel()
	const keys, valueBytes, lifetime = 20_000, 400, time.Minute
	zeros := make([]byte, valueBytes)
	for name, kill := range map[string]func(db *tamis.DB, i int) error{
		"expire":        nil,
		"delete":        func(db *tamis.DB, i int) error { return db.Delete(orderedKey(i)) },
		"overwrite":     func(db *tamis.DB, i int) error { return db.Put(orderedKey(i), zeros) },
		"range deletes": func(db *tamis.DB, i int) error { return db.DeleteRange(keysFromTo(i, i+1)) },
	} {
		for _, nth := range []int{12, 25} {
			runOnFakeClock(t, fmt.Sprintf("%s/one in %d", name, nth), func(t *testing.T) {
				opts := tamis.Options{FS: vfs.NewMem(), Durability: tamis.Buffered}
				db := openStore(t, opts)
				for i := range keys {
					switch {
					case i%nth != 0:
						must(t, db.Put(orderedKey(i), zeros))
					case kill == nil:
						must(t, db.Put(orderedKey(i), noise(i, valueBytes), tamis.TTL(lifetime)))
					default:
						must(t, db.Put(orderedKey(i), noise(i, valueBytes)))
					}
				}
				require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
				full := dataOnDisk(t, opts.FS)
				for i := 0; kill != nil && i < keys; i += nth {
					must(t, kill(db, i))
				}
				require.NoError(t, db.Flush())
				time.Sleep(2 * lifetime)
				synctest.Wait()

				limit := freshBytes(t, db, opts) * 13 / 10
				require.Greater(t, full, limit, "there was space to give back")
				require.LessOrEqual(t, dataOnDisk(t, opts.FS), limit)
			})
		}
	}
}
