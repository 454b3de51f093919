package admin_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// A maker is one of the ways to a new store. It is given a disk with a crashed source.
type maker struct {
	prepare    func(t *testing.T, files vfs.FS) (run func(ctx context.Context, dir string) error)
	hasContext bool
}

func eachMaker(t *testing.T, test func(t *testing.T, m maker, disk *faultfs.Disk, want contents)) {
	type run = func(context.Context, string) error
	disk, want := crashed(t, 1, 1000)
	stream := backupOf(t, want)
	checkpoint := func(t *testing.T, files vfs.FS) run {
		db := openReadOnly(t, files, source)
		return func(_ context.Context, dir string) error { return db.Checkpoint(dir) }
	}
	for name, m := range map[string]maker{
		"Checkpoint": {prepare: checkpoint},
		"Checkpoint by copying": {prepare: func(t *testing.T, files vfs.FS) run {
			return checkpoint(t, noLinks(files))
		}},
		"Restore": {func(_ *testing.T, files vfs.FS) run {
			return func(ctx context.Context, dir string) error {
				return tamis.Restore(ctx, bytes.NewReader(stream), dir, small(files))
			}
		}, true},
		"Load": {func(_ *testing.T, files vfs.FS) run {
			opts := small(files)
			opts.MaxOpenFiles = 6 // so that runs are merged into runs
			return func(ctx context.Context, dir string) error { return tamis.Load(ctx, dir, opts, want.fill) }
		}, true},
		"Repair": {func(_ *testing.T, files vfs.FS) run {
			return func(ctx context.Context, dir string) error {
				report, err := admin.Repair(ctx, dirAt(files, source), dir)
				if err == nil && len(report.Damage) > 0 {
					return errors.New("damage in a sound store: " + report.Damage[0])
				}
				return err
			}
		}, true},
	} {
		t.Run(name, func(t *testing.T) { test(t, m, disk.Kill(), want) })
	}
}

func noLinks(files vfs.FS) vfs.FS {
	return faultfs.Wrap(files, func(op faultfs.Op) error {
		if op.Kind == faultfs.Link {
			return syscall.EXDEV
		}
		return nil
	})
}

// atCall makes the target with a hook on the calls from number n on, and reports whether there were that many.
func atCall(ctx context.Context, t *testing.T, m maker, disk vfs.FS, n int, hook func(op faultfs.Op, first bool) error) (bool, error) {
	var armed atomic.Bool
	var calls atomic.Int64
	run := m.prepare(t, faultfs.Wrap(disk, func(op faultfs.Op) error {
		if armed.Load() {
			if call := int(calls.Add(1)); call >= n {
				return hook(op, call == n)
			}
		}
		return nil
	}))
	armed.Store(true)
	defer armed.Store(false)
	err := run(ctx, target)
	return int(calls.Load()) >= n, err
}

// step visits every call in a full run.
func step() int { return 4 / testkit.Scaled(4) }

// requireWholeOrNone also requires that a second try succeeds.
func requireWholeOrNone(t *testing.T, m maker, disk vfs.FS, want contents, n int) {
	db, err := tamis.Open(target, &tamis.Options{FS: disk, ReadOnly: true})
	if err == nil {
		require.NoError(t, db.Close())
	} else {
		require.True(t, errors.Is(err, fs.ErrNotExist) || errors.Is(err, tamis.ErrFormat), "call %d: %v", n, err)
		require.NoError(t, m.prepare(t, disk)(t.Context(), target), "call %d", n)
		require.Empty(t, testkit.Files(t, disk, target, ".run"), "call %d", n)
		require.Len(t, testkit.Files(t, disk, target, ".sst"), len(manifestOf(t, disk, target).Tables()), "call %d", n)
	}
	require.Equal(t, want, read(t, disk, target), "call %d", n)
}

func TestEachCallFailsOnce(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker, start *faultfs.Disk, want contents) {
		failures := 0
		for n := 1; ; n += step() {
			disk := start.Kill()
			files := faultfs.Count(guarded(t, disk), ".run")
			reached, err := atCall(t.Context(), t, m, files, n, func(_ faultfs.Op, first bool) error {
				if first {
					return errors.Join(testkit.ErrInjected, io.ErrShortWrite)
				}
				return nil
			})
			if !reached {
				break
			}
			leaked, _ := files.OpenFiles()
			require.Zero(t, leaked, "call %d", n)
			if err == nil { // as when a link or the closing of a source fails
				require.Equal(t, want, read(t, disk.PowerCutKeeping(nil, 0), target), "call %d", n)
				continue
			}
			failures++
			require.ErrorIs(t, err, testkit.ErrInjected, "call %d", n)
			requireNoTarget(t, disk, "call %d", n)
		}
		require.Greater(t, failures, testkit.Scaled(20))
	})
}

func TestCallsFailForGood(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker, start *faultfs.Disk, want contents) {
		for n := 1; ; n += 2 * step() {
			disk := start.Kill()
			reached, err := atCall(t.Context(), t, m, disk, n, func(faultfs.Op, bool) error { return testkit.ErrInjected })
			if !reached {
				break
			}
			if err != nil {
				require.ErrorIs(t, err, testkit.ErrInjected, "call %d", n)
			}
			requireWholeOrNone(t, m, disk, want, n)
		}
	})
}

func TestPowerCutAtEachCall(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker, disk *faultfs.Disk, want contents) {
		var mu sync.Mutex
		var images []*faultfs.Disk
		random := testkit.Rand(1)
		_, err := atCall(t.Context(), t, m, disk, 1, func(op faultfs.Op, _ bool) error {
			mu.Lock()
			defer mu.Unlock()
			switch op.Kind {
			case faultfs.Rename, faultfs.SyncDir: // where order matters most
				for range testkit.Scaled(8) {
					images = append(images, disk.PowerCut(random))
				}
			case faultfs.Read, faultfs.Size, faultfs.Open: // they leave the disk as it is
			default:
				if random.IntN(step()) == 0 {
					images = append(images, disk.PowerCut(random))
				}
			}
			return nil
		})
		require.NoError(t, err)
		require.Equal(t, want, read(t, disk.PowerCutKeeping(nil, 0), target), "it must be durable on return")
		for n, image := range images {
			requireWholeOrNone(t, m, image, want, n)
		}
	})
}

func TestCancelAtEachCall(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker, start *faultfs.Disk, want contents) {
		cancelled := 0
		for n, reached := 1, m.hasContext; reached; n += 3 * step() {
			disk := start.Kill()
			ctx, cancel := context.WithCancel(t.Context())
			var err error
			reached, err = atCall(ctx, t, m, disk, n, func(faultfs.Op, bool) error { cancel(); return nil })
			if cancel(); err == nil {
				require.Equal(t, want, read(t, disk, target), "call %d", n)
				continue
			}
			cancelled++
			require.ErrorIs(t, err, context.Canceled, "call %d", n)
			requireNoTarget(t, disk, "call %d", n)
		}
		require.Equal(t, m.hasContext, cancelled > 0)
	})
}

func TestTheTargetMustBeEmpty(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker, disk *faultfs.Disk, want contents) {
		run := m.prepare(t, disk)
		require.ErrorIs(t, run(t.Context(), ""), tamis.ErrInvalid)
		require.ErrorIs(t, run(t.Context(), source), tamis.ErrInvalid)
		require.NoError(t, disk.Mkdir(target))
		testkit.WriteFile(t, disk, filepath.Join(target, ".DS_Store"), nil)
		for _, name := range []string{"notes.txt", "000001.sst", "MANIFEST"} {
			path := filepath.Join(target, name)
			testkit.WriteFile(t, disk, path, []byte("mine"))
			err := run(t.Context(), target)
			require.ErrorIs(t, err, tamis.ErrInvalid)
			require.ErrorIs(t, err, fs.ErrExist)
			require.Len(t, testkit.Files(t, disk, target, ""), 2)
			require.Equal(t, "mine", string(testkit.ReadFile(t, disk, path)))
			require.NoError(t, disk.Remove(path))
		}
		for _, dir := range []string{target, filepath.Join("a", "b", "c")} {
			require.NoError(t, run(t.Context(), dir))
			require.Equal(t, want, read(t, disk.PowerCutKeeping(nil, 0), dir))
		}
	})
}

func TestAStoreBeingMadeIsKeptFromOthers(t *testing.T) {
	files, want := vfs.NewMem(), numbered(1000, 40)
	require.NoError(t, tamis.Load(t.Context(), target, small(files), func(put putFunc) error {
		err := want.fill(put)
		_, openErr := tamis.Open(target, small(files))
		require.ErrorIs(t, openErr, tamis.ErrFormat)
		require.ErrorIs(t, tamis.Load(t.Context(), target, small(files), contents{}.fill), tamis.ErrLocked)
		return err
	}))
	require.Equal(t, want, read(t, files, target))
}

func TestAFailureLeavesTheParentToOthers(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker, disk *faultfs.Disk, want contents) {
		failing, sibling := filepath.Join("shared", "failing"), filepath.Join("shared", "sibling")
		var failure, success error
		var other sync.WaitGroup
		sawParent, failed := make(chan struct{}), make(chan struct{})
		run := m.prepare(t, faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind == faultfs.Mkdir && op.Name == sibling {
				close(sawParent)
				<-failed
			}
			return nil
		}))
		failure = m.prepare(t, faultfs.Wrap(disk, func(op faultfs.Op) error {
			if op.Kind != faultfs.Mkdir || op.Name != failing {
				return nil
			}
			other.Go(func() { success = run(t.Context(), sibling) })
			<-sawParent
			return testkit.ErrInjected
		}))(t.Context(), failing)
		close(failed)
		other.Wait()
		require.ErrorIs(t, failure, testkit.ErrInjected)
		require.NoError(t, success)
		require.Equal(t, want, read(t, disk.PowerCutKeeping(nil, 0), sibling))
	})
}

// Without the link, the next try would fill the wrong disk.
func TestALinkToNowhereIsRefusedAndKept(t *testing.T) {
	dir, stream := t.TempDir(), backupOf(t, contents{})
	link := filepath.Join(dir, "link")
	if err := os.Symlink(filepath.Join(dir, "unmounted"), link); err != nil {
		t.Skip(err)
	}
	db, err := tamis.Open(filepath.Join(dir, source), nil)
	require.NoError(t, err)
	defer db.Close()
	for _, path := range []string{link, filepath.Join(link, "below")} {
		_, openErr := tamis.Open(path, nil)
		errs := []error{
			openErr,
			db.Checkpoint(path),
			tamis.Restore(t.Context(), bytes.NewReader(stream), path, nil),
			tamis.Load(t.Context(), path, nil, contents{}.fill),
		}
		_, err = os.Readlink(link)
		require.NoError(t, err)
		for _, err := range errs {
			require.ErrorIs(t, err, fs.ErrNotExist)
			require.ErrorContains(t, err, link+" is a link")
		}
	}
}
