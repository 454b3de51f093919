package tamis_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// The rig TestMeddlers tries many more such changes, under load.

func skipWhereOpenFilesPinTheirDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a directory with open files be moved")
	}
}

func TestAMovedStoreIsCheckedAndCopiedWhereItIsNow(t *testing.T) {
	skipWhereOpenFilesPinTheirDirectory(t)
	for _, readOnly := range []bool{false, true} {
		top := t.TempDir()
		dir := filepath.Join(top, "store")
		db := openStoreAt(t, dir, tamis.Options{})
		putPairs(t, db, "a=ours")
		require.NoError(t, db.Close())
		db = openStoreAt(t, dir, tamis.Options{ReadOnly: readOnly}) // it has opened no table yet

		require.NoError(t, os.Rename(dir, filepath.Join(top, "moved")))
		require.NoError(t, db.Checkpoint(dir), "onto its own old path")
		newcomer := openStoreAt(t, dir, tamis.Options{})
		putPairs(t, newcomer, "a=theirs")
		require.NoError(t, newcomer.Compact(t.Context(), tamis.Range{}))

		require.NoError(t, db.Check(t.Context()))
		require.NoError(t, db.Checkpoint(filepath.Join(top, "copy")))
		requirePairs(t, db, "a=ours")
		requirePairs(t, openStoreAt(t, filepath.Join(top, "copy"), tamis.Options{}), "a=ours")
	}
}

func TestEveryKindOfWriteNoticesADeletedDirectory(t *testing.T) {
	skipWhereOpenFilesPinTheirDirectory(t)
	key := []byte("key")
	for name, write := range map[string]func(*tamis.DB) error{
		"Put":         func(db *tamis.DB) error { return db.Put(key, nil) },
		"Buffered":    func(db *tamis.DB) error { return db.Put(key, nil, tamis.Buffered) },
		"PutIfAbsent": func(db *tamis.DB) error { return errorOf(db.PutIfAbsent(key, nil)) },
		"DeleteRange": func(db *tamis.DB) error { return db.DeleteRange(tamis.Range{}) },
		"empty batch": func(db *tamis.DB) error { return db.Apply(new(tamis.Batch)) },
		"Sync":        (*tamis.DB).Sync,
		"Flush":       (*tamis.DB).Flush,
		"Update": func(db *tamis.DB) error {
			return db.Update(t.Context(), func(tx *tamis.Tx) error { return tx.Put(key, nil) })
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "store")
			db, err := tamis.Open(dir, nil)
			require.NoError(t, err)
			putPairs(t, db, "a=1")
			require.NoError(t, os.RemoveAll(dir))
			time.Sleep(time.Hour)

			for range 3 {
				require.ErrorIs(t, write(db), fs.ErrNotExist)
				time.Sleep(10 * time.Second)
			}
			require.True(t, db.Stats().WritesRefused)
			requirePairs(t, db, "a=1")
			err = db.Close()
			require.ErrorContains(t, err, "has been deleted")
			require.NotContains(t, err.Error(), "safe")
			require.NoDirExists(t, dir)
		})
	}
}

func TestAFileThatMemoryCanReplaceIsMadeAgain(t *testing.T) {
	for _, suffix := range []string{logSuffix, editsSuffix, "MANIFEST"} {
		runOnFakeClock(t, suffix, func(t *testing.T) {
			disk := faultfs.NewDisk()
			db := openStore(t, tamis.Options{FS: disk})
			putPairs(t, db, "a=1")
			require.NoError(t, db.Flush())
			putPairs(t, db, "b=2")
			require.NoError(t, disk.Remove(testkit.Files(t, disk, storeDir, suffix)[0]))
			time.Sleep(2 * time.Second)

			require.ErrorIs(t, db.Put([]byte("refused"), nil), fs.ErrNotExist)
			time.Sleep(time.Second)
			putPairs(t, db, "c=3")
			requirePairs(t, openStore(t, tamis.Options{FS: disk.Kill()}), "a=1", "b=2", "c=3")
		})
	}
}

func TestWritesLookAtTheDirectoryOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var looks atomic.Int64
		db := openStore(t, tamis.Options{FS: faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.Stat && filepath.Ext(op.Name) == logSuffix {
				looks.Add(1)
			}
			return nil
		})})
		for range 1050 {
			putPairs(t, db, "a=1")
			time.Sleep(10 * time.Millisecond)
		}
		require.EqualValues(t, 10, looks.Load())
	})
}

func TestOpenWaitsForTheLockUpToLockTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tamis.Options{FS: vfs.NewMem(), LockTimeout: time.Minute}
		first, start := openStore(t, opts), time.Now()
		require.ErrorIs(t, errorOf(tamis.Open(storeDir, &opts)), tamis.ErrLocked)
		require.Equal(t, opts.LockTimeout, time.Since(start), "on the fake clock")

		putPairs(t, first, "a=1")
		time.AfterFunc(59*time.Second, func() { _ = first.Close() }) // the cleanup would see its error
		requirePairs(t, openStore(t, opts), "a=1")

		opts.LockTimeout = -1
		require.ErrorIs(t, errorOf(tamis.Open(storeDir, &opts)), tamis.ErrInvalid)
	})
}

func TestOpenSitsOutALookAtTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tamis.Options{FS: vfs.NewMem()}
		require.NoError(t, openStore(t, opts).Close())
		look, err := opts.FS.Lock(filepath.Join(storeDir, "LOCK"), vfs.Shared) // as kvctl stats takes it
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() { _ = look.Close() })
		openStore(t, opts)
	})
}

func emptyDirectory(t *testing.T, dir string) {
	for _, path := range testkit.Files(t, vfs.OS(), dir, "") {
		require.NoError(t, os.Remove(path))
	}
}

// That is how a backup is restored on a mounted volume, perhaps before the old service has stopped.
func TestAStoreThatIsPutIntoTheDirectoryIsLeftAlone(t *testing.T) {
	skipWhereOpenFilesPinTheirDirectory(t)
	for name, use := range map[string]func(*tamis.DB) error{
		"Close": (*tamis.DB).Close,
		"Flush": (*tamis.DB).Flush,
		"Put": func(db *tamis.DB) error {
			time.Sleep(time.Minute)
			return db.Put([]byte("c"), nil)
		},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			dir, other := t.TempDir(), t.TempDir()
			newcomer := openStoreAt(t, other, tamis.Options{})
			putPairs(t, newcomer, "b=theirs")
			require.NoError(t, newcomer.Close())
			db, err := tamis.Open(dir, nil)
			require.NoError(t, err)
			putPairs(t, db, "a=ours")
			synctest.Wait()

			emptyDirectory(t, dir)
			require.NoError(t, os.CopyFS(dir, os.DirFS(other)))
			require.ErrorContains(t, use(db), "now holds another store")
			time.Sleep(time.Minute)
			_ = db.Close() // it may have been closed
			requirePairs(t, openStoreAt(t, dir, tamis.Options{}), "b=theirs")
		})
	}
}

func TestAFileThatIsReplacedByItsCopyLosesNoWrite(t *testing.T) {
	skipWhereOpenFilesPinTheirDirectory(t)
	for _, suffix := range []string{logSuffix, editsSuffix, "MANIFEST"} {
		runOnFakeClock(t, suffix, func(t *testing.T) {
			dir := t.TempDir()
			db := openStoreAt(t, dir, tamis.Options{})
			putPairs(t, db, "a=1")
			require.NoError(t, db.Flush())
			synctest.Wait()
			path := testkit.Files(t, vfs.OS(), dir, suffix)[0]
			testkit.WriteFile(t, vfs.OS(), path+".new", testkit.ReadFile(t, vfs.OS(), path))
			require.NoError(t, os.Rename(path+".new", path))

			time.Sleep(time.Minute)
			if err := db.Put([]byte("b"), []byte("2")); err != nil {
				require.ErrorContains(t, err, "has been replaced")
			}
			time.Sleep(time.Minute)
			putPairs(t, db, "b=2")
			if suffix == editsSuffix {
				require.NoError(t, db.Flush())
				synctest.Wait()
			}
			requirePairs(t, openStoreAt(t, dir, tamis.Options{ReadOnly: true}), "a=1", "b=2") // as after a kill
		})
	}
}

func TestNewFilesDoNotHideThatAllWereDeleted(t *testing.T) {
	skipWhereOpenFilesPinTheirDirectory(t)
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		db, err := tamis.Open(dir, &tamis.Options{MemtableBytes: 1 << 10})
		require.NoError(t, err)
		putNumbered(t, db, 1, orderedKey, 600)
		require.NoError(t, db.Flush())
		synctest.Wait()
		emptyDirectory(t, dir)
		for i := 1; i < 20 && err == nil; i++ { // enough for a new manifest, and within the second
			err = errors.Join(db.Put(orderedKey(i), noise(i, 600)), db.Flush())
		}
		time.Sleep(time.Minute)
		require.ErrorIs(t, db.Put([]byte("late"), nil), fs.ErrNotExist)
		require.ErrorIs(t, db.Close(), fs.ErrNotExist)
	})
}
