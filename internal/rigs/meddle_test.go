package rigs

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// noticeTime is how soon a store must refuse writes that it cannot keep.
const noticeTime = time.Second

// A site is a real store at root/link/store, where link leads to root/parent.
type site struct {
	root string
	// dir is where the store's directory is now.
	dir string
}

func (s *site) path() string              { return s.in("link", "store") }
func (s *site) in(names ...string) string { return filepath.Join(s.root, filepath.Join(names...)) }

// An outcome is what a store must make of a meddling.
type outcome int

const (
	carriesOn outcome = iota // it refuses nothing, and loses nothing
	moved                    // the same if its FS can be bound; otherwise it may refuse
	mayRefuse                // it loses nothing
	destroyed                // it refuses in time, unless it can save everything
)

// A meddling is what another program does to a site.
type meddling struct {
	name    string
	outcome outcome
	do      func(s *site) error
}

func meddlings() []meddling {
	all := []meddling{
		{"rename the directory", moved, func(s *site) error {
			s.dir = s.in("elsewhere")
			return os.Rename(s.path(), s.dir)
		}},
		{"rename its parent", moved, func(s *site) error {
			s.dir = s.in("elsewhere", "store")
			return errors.Join(os.Rename(s.in("parent"), s.in("elsewhere")), os.Mkdir(s.in("parent"), 0o700))
		}},
		{"replace the link", moved, func(s *site) error {
			return errors.Join(os.Remove(s.in("link")), os.Mkdir(s.in("link"), 0o700))
		}},
		{"delete the directory", destroyed, func(s *site) error { return removeAllDespiteWriter(s.dir) }},
		{"delete its parent", destroyed, func(s *site) error {
			return errors.Join(removeAllDespiteWriter(s.in("parent")), os.Mkdir(s.in("parent"), 0o700))
		}},
		{"delete all files", destroyed, func(s *site) error { return removeMatches(s.dir, "*") }},
		{"delete the logs", mayRefuse, func(s *site) error { return removeMatches(s.dir, "*"+storedir.LogSuffix) }},
		{"delete the manifest", mayRefuse, func(s *site) error { return removeMatches(s.dir, storedir.ManifestName) }},
	}
	for _, name := range []string{storedir.LockName, storedir.ReadersName, storedir.HoldsName, storedir.StatsName, storedir.StatsTemporaryName} {
		all = append(all,
			meddling{"delete " + name, carriesOn, func(s *site) error { return removeMatches(s.dir, name) }},
			meddling{"rename " + name, carriesOn, func(s *site) error {
				return unlessMissing(os.Rename(filepath.Join(s.dir, name), s.in("taken")))
			}},
			meddling{"replace " + name, carriesOn, func(s *site) error {
				return errors.Join(os.WriteFile(s.in("new"), []byte("?"), 0o600), os.Rename(s.in("new"), filepath.Join(s.dir, name)))
			}},
		)
	}
	return all
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func removeMatches(dir, pattern string) error {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range paths {
		err = errors.Join(err, unlessMissing(os.Remove(path)))
	}
	return err
}

// removeAllDespiteWriter tries again if a new file has come in the way.
func removeAllDespiteWriter(dir string) (err error) {
	for range 1000 {
		err = os.RemoveAll(dir)
		if err == nil {
			break
		}
	}
	return err
}

// unbound is a wrapper of the usual kind, which hides the optional abilities.
type unbound struct{ vfs.FS }

// A pacedWriter puts numbered keys, and repeats each until it is acknowledged.
type pacedWriter struct {
	first, next  int
	lastAcceptAt time.Time // when its last acknowledged put began
	refusals     []error
}

func (w *pacedWriter) run(db *tamis.DB, d tamis.Durability, pause time.Duration, stop *atomic.Bool) {
	for ; !stop.Load(); time.Sleep(pause) {
		began := time.Now()
		if err := db.Put(numberedKey(w.next), numberedValue(w.next), d); err != nil {
			w.refusals = append(w.refusals, err)
			continue
		}
		w.next, w.lastAcceptAt = w.next+1, began
	}
}

func meddleRound(t *testing.T, seed uint64) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a directory with open files be moved")
	}
	for i, m := range meddlings() {
		rng := newRand(seed, uint64(i))
		for _, files := range []vfs.FS{vfs.OS(), unbound{vfs.OS()}} {
			m.strike(t, rng, files)
			totals.meddlings.Add(1)
		}
	}
}

func (m meddling) strike(t *testing.T, rng *rand.Rand, files vfs.FS) {
	_, binds := files.(vfs.Binder)
	when := fmt.Sprintf("%s, on %T", m.name, files)
	s := &site{root: t.TempDir()}
	defer os.RemoveAll(s.root)
	s.dir = s.in("parent", "store")
	require.NoError(t, errors.Join(os.Mkdir(s.in("parent"), 0o700), os.Symlink("parent", s.in("link"))))
	opts := tamis.Options{
		FS: files, MemtableBytes: pick[int64](rng, 0, 4<<10, 16<<10),
		LargeValueBytes: pick(rng, 0, 10), Compression: pick(rng, tamis.Snappy, tamis.Zstd),
	}
	newcomer := makeNewcomer(t, s.in("newcomer"))
	db := open(t, s.path(), opts)
	putNumbered(t, db, 0, 1, tamis.Synced)
	time.Sleep(11 * time.Second) // so that there is a STATS

	// A steady load, or a trickle in which the first write after the meddling has to notice it.
	pause := pick(rng, 10*time.Millisecond, 10*time.Millisecond, time.Minute)
	writers := []*pacedWriter{{first: 0, next: 1}, {first: 1e6, next: 1e6}}
	var stop atomic.Bool
	var running sync.WaitGroup
	for _, w := range writers {
		durability := pick(rng, tamis.Synced, tamis.Written, tamis.Buffered)
		running.Go(func() { w.run(db, durability, pause, &stop) })
	}
	defer running.Wait()
	defer stop.Store(true)
	time.Sleep(pause * time.Duration(1+rng.IntN(100)))
	if !binds {
		synctest.Wait() // its look at the path and its call are two steps
	}

	require.NoError(t, m.do(s), when)
	meddledAt := time.Now()
	_, err := os.Stat(s.path())
	pathIsFree := errors.Is(err, fs.ErrNotExist)
	if pathIsFree {
		require.NoError(t, os.Rename(s.in("newcomer"), s.path()), when)
	} else if m.outcome == carriesOn {
		_, err := tamis.Open(s.path(), keyed(opts))
		require.ErrorIs(t, err, tamis.ErrLocked, "a second writer: %s", when)
	}
	time.Sleep(2*noticeTime + 2*pause)
	stop.Store(true)
	running.Wait()
	closeErr := db.Close()

	if pathIsFree {
		require.Equal(t, newcomer, filesIn(t, s.path()), "the newcomer was touched: %s", when)
	}
	if m.outcome == carriesOn || m.outcome == moved && binds {
		require.NoError(t, errors.Join(closeErr, errors.Join(writers[0].refusals...), errors.Join(writers[1].refusals...)), when)
	}
	for _, w := range writers {
		for _, err := range w.refusals {
			require.ErrorContains(t, err, s.path(), "a refusal names no file: %s", when)
		}
	}
	loss := findLoss(s.dir, writers)
	if m.outcome != destroyed {
		require.NoError(t, loss, when)
	}
	if loss == nil {
		return
	}
	require.ErrorIs(t, closeErr, storedir.ErrLost, when)
	require.NotContains(t, closeErr.Error(), "safe", when)
	for _, w := range writers {
		require.LessOrEqual(t, w.lastAcceptAt.Sub(meddledAt), noticeTime, "on the fake clock, a write was taken and lost: %s", when)
	}
}

// makeNewcomer makes a closed store, whose files have the low numbers that the other store uses too.
func makeNewcomer(t *testing.T, dir string) map[string][]byte {
	db := open(t, dir, tamis.Options{MemtableBytes: 4 << 10})
	putNumbered(t, db, 0, 200, tamis.Buffered)
	require.NoError(t, db.Close())
	return filesIn(t, dir)
}

func filesIn(t *testing.T, dir string) map[string][]byte {
	all := map[string][]byte{}
	for _, path := range testkit.Files(t, vfs.OS(), dir, "") {
		all[filepath.Base(path)] = testkit.ReadFile(t, vfs.OS(), path)
	}
	return all
}

// findLoss returns nil if the store in dir has all acknowledged writes.
func findLoss(dir string, writers []*pacedWriter) error {
	db, err := tamis.Open(dir, keyed(tamis.Options{ReadOnly: true}))
	if err != nil {
		return err
	}
	defer db.Close()
	for _, w := range writers {
		for i := w.first; i < w.next; i++ {
			if _, err := db.Get(numberedKey(i)); err != nil {
				return fmt.Errorf("%s: %w", numberedKey(i), err)
			}
		}
	}
	return nil
}
