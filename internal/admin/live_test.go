package admin_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

const window = 300

// slide commits until the store closes. After commit n the store holds "n", and the last keys up to n.
func slide(t *testing.T, db *tamis.DB, acknowledged *atomic.Int64, progress chan<- struct{}) {
	for n := window; ; n++ {
		var b tamis.Batch
		b.Put([]byte("n"), []byte(strconv.Itoa(n)))
		b.Put(key(n), bytes.Repeat(key(n), 10))
		if n%2 == 0 {
			b.Delete(key(n - window))
		} else {
			b.DeleteRange(tamis.Range{Start: key(n - window), End: key(n - window + 1)})
		}
		if err := db.Apply(&b); err != nil {
			assert.ErrorIs(t, err, tamis.ErrClosed)
			return
		}
		if acknowledged.Store(int64(n)); n%50 == 0 {
			select {
			case progress <- struct{}{}:
			default:
			}
		}
	}
}

func requireSlid(t *testing.T, got contents, atLeast int64) {
	t.Helper()
	n, err := strconv.Atoi(got["n"].value)
	require.NoError(t, err)
	require.GreaterOrEqual(t, int64(n), atLeast)
	want := contents{"n": got["n"]}
	for i := max(window, n-window+1); i <= n; i++ {
		want[string(key(i))] = row{value: string(bytes.Repeat(key(i), 10))}
	}
	require.Equal(t, want, got)
}

// liveCalls each leave a copy of the source in dir.
var liveCalls = map[string]func(t *testing.T, db *tamis.DB, files vfs.FS, dir string) error{
	"Checkpoint": func(_ *testing.T, db *tamis.DB, _ vfs.FS, dir string) error { return db.Checkpoint(dir) },
	"Backup": func(t *testing.T, db *tamis.DB, files vfs.FS, dir string) error {
		var stream bytes.Buffer
		if err := db.Backup(t.Context(), &stream); err != nil {
			return err
		}
		return tamis.Restore(t.Context(), &stream, dir, small(files))
	},
	"Check": func(t *testing.T, db *tamis.DB, _ vfs.FS, dir string) error {
		if err := db.Check(t.Context()); err != nil {
			return err
		}
		return db.Checkpoint(dir)
	},
	"ReadOnly": func(t *testing.T, _ *tamis.DB, files vfs.FS, dir string) error {
		db := openReadOnly(t, files, source)
		return errors.Join(db.Check(t.Context()), db.Checkpoint(dir), db.Close())
	},
	"Repair": func(t *testing.T, _ *tamis.DB, files vfs.FS, dir string) error {
		report, err := admin.Repair(t.Context(), dirAt(files, source), dir)
		if err == nil {
			require.Empty(t, report.Damage)
		}
		return err
	},
}

func TestBesideWritesAndCompactions(t *testing.T) {
	files := vfs.NewMem()
	db := open(t, source, small(files))
	var acknowledged atomic.Int64
	var writer sync.WaitGroup
	progress := make(chan struct{})
	writer.Go(func() { slide(t, db, &acknowledged, progress) })
	defer writer.Wait()
	defer db.Close()
	for round := range testkit.Scaled(20) {
		for name, call := range liveCalls {
			<-progress
			dir, before := fmt.Sprint(name, round), acknowledged.Load()
			require.NoError(t, call(t, db, files, dir), name)
			requireSlid(t, read(t, files, dir), before)
		}
	}
}

func TestCloseAtEachCall(t *testing.T) {
	start, want := crashed(t, 2, 1000)
	for _, name := range []string{"Checkpoint", "Backup", "Check"} {
		t.Run(name, func(t *testing.T) {
			refused := 0
			for n, reached := int64(1), true; reached; n += int64(2 * step()) {
				var left atomic.Int64
				var db *tamis.DB
				var closer sync.WaitGroup
				disk := start.Kill()
				files := faultfs.Wrap(noLinks(disk), func(faultfs.Op) error {
					if left.Add(-1) == 0 {
						closer.Go(func() { assert.NoError(t, db.Close()) })
						awaitClosing(db)
					}
					return nil
				})
				db = open(t, source, &tamis.Options{FS: files, MemoryBytes: 1 << 20})
				require.NoError(t, db.WaitIdle(t.Context()))
				left.Store(n)
				err := liveCalls[name](t, db, files, target)
				reached = left.Swap(0) <= 0
				require.NoError(t, db.Close())
				if closer.Wait(); err == nil {
					require.Equal(t, want, read(t, disk, target), "call %d", n)
				} else {
					refused++
					require.ErrorIs(t, err, tamis.ErrClosed, "call %d", n)
					require.NotErrorIs(t, err, tamis.ErrCorrupt, "call %d", n)
					requireNoTarget(t, disk, "call %d", n)
				}
				require.Equal(t, want, read(t, disk, source), "call %d", n)
			}
			if name != "Backup" { // which may finish before Close gets to the files
				require.Positive(t, refused)
			}
		})
	}
}

func TestCloseEndsABackup(t *testing.T) {
	files := vfs.NewMem()
	require.NoError(t, tamis.Load(t.Context(), source, small(files), numbered(150, 1000).fill))
	db := open(t, source, small(files))
	var stream bytes.Buffer
	require.ErrorIs(t, db.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
		if stream.Len() > 0 {
			require.NoError(t, db.Close())
		}
		return stream.Write(p)
	})), tamis.ErrClosed)
	requireRefused(t, tamis.ErrCorrupt, stream.Bytes())
}

// awaitClosing asks about a key that is beyond every table, and so needs no file.
func awaitClosing(db *tamis.DB) {
	for err := error(nil); err == nil; runtime.Gosched() {
		_, err = db.Has([]byte("\xff"))
	}
}
