package catalog_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

const (
	last = version.LastLevel
	// tableBytes is what each table claims to take. Its file is empty, since a catalog reads none.
	tableBytes = 1000
)

type tables = []*version.Table

func key(n int) []byte { return fmt.Appendf(nil, "%07d", n) }

func dirOn(files vfs.FS) storedir.Dir { return storedir.Dir{FS: files, Path: "store"} }

// newDisk returns a disk with an empty store.
func newDisk(t *testing.T) *faultfs.Disk {
	t.Helper()
	disk := faultfs.NewDisk()
	lock, err := dirOn(disk).OpenWriter(false, 0)
	require.NoError(t, err)
	require.NoError(t, lock.Close())
	return disk
}

// readWhole reads a store as Open does.
func readWhole(files vfs.FS) (*manifest.Manifest, []string, error) {
	m, names, err := dirOn(files).Read()
	if err != nil {
		return nil, nil, err
	}
	return m, names, dirOn(files).RequireFiles(m, names)
}

// A store owns a catalog, as the engine does.
type store struct {
	*catalog.Catalog
	t    *testing.T
	disk *faultfs.Disk
	dir  storedir.Dir // the disk, behind hook

	hook              func(faultfs.Op) error
	onPublish         func()
	oldestTransaction uint64

	mu                       sync.Mutex
	published                []*catalog.State
	failures, deleteFailures int
}

func working(faultfs.Op) error { return nil }

// open writes nothing.
func open(t *testing.T, disk *faultfs.Disk) *store {
	t.Helper()
	s := &store{t: t, disk: disk, oldestTransaction: entry.MaxSeq, hook: working}
	s.dir = dirOn(faultfs.Wrap(disk, func(op faultfs.Op) error { return s.hook(op) }))
	m, names, err := readWhole(disk)
	require.NoError(t, err)
	locked := func(change func()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		change()
	}
	s.Catalog = catalog.New(catalog.Config{
		Dir: s.dir, Files: filepool.New(disk, 4), Cache: sstable.NewCache(1<<20, 0), MinEditsBytes: 512,
		Publish: func(state *catalog.State) {
			locked(func() { s.published = append(s.published, state) })
			if s.onPublish != nil {
				s.onPublish()
			}
		},
		OldestTransaction: func() uint64 { return s.oldestTransaction },
		Failed:            func(error) { locked(func() { s.failures++ }) },
		DeleteFailed:      func(error) { locked(func() { s.deleteFailures++ }) },
	}, m, names)
	require.NoError(t, s.DiscardLeftovers(names, storedir.LiveLogs(m, names), m.NextID))
	return s
}

// start returns a store that has a log, and so appends its edits.
func start(t *testing.T) *store {
	t.Helper()
	s := open(t, newDisk(t))
	s.install(s.newLog())
	return s
}

// newFile syncs the file, and leaves its directory entry to the catalog.
func (s *store) newFile(suffix string) uint64 {
	id := s.NewID()
	require.NoError(s.t, dirOn(s.disk).WriteFile(storedir.FileName(id, suffix), nil, true))
	return id
}

func (s *store) newTable(smallest, largest int) *version.Table {
	info := sstable.Info{Smallest: key(smallest), Largest: key(largest), Blocks: 1}
	return s.OpenTable(manifest.Table{ID: s.newFile(storedir.TableSuffix), Bytes: tableBytes, Info: info})
}

func (s *store) newLog() *catalog.Edit {
	return &catalog.Edit{SetsLog: true, Log: s.newFile(storedir.LogSuffix)}
}

// replacing returns an edit of the last level.
func replacing(old tables, fresh ...*version.Table) *catalog.Edit {
	return &catalog.Edit{Edit: version.Edit{Removed: version.Levels{last: old}, Added: version.Levels{last: fresh}}}
}

func (s *store) install(edit *catalog.Edit) {
	s.t.Helper()
	require.NoError(s.t, s.Install(edit))
}

// put installs a new table of one key, in the place of any that has it.
func (s *store) put(n int) *version.Table {
	s.t.Helper()
	fresh := s.newTable(n, n)
	run := s.Current().Level(last)
	s.install(replacing(slices.Collect(run.Tables(run.Overlap(fresh.Span()))), fresh))
	return fresh
}

func (s *store) exists(t *version.Table) bool {
	_, err := s.disk.Stat(s.dir.TablePath(t.ID))
	return err == nil
}

// requireTidy requires that the directory has no numbered file but those that its manifest needs.
func (s *store) requireTidy() {
	s.t.Helper()
	m, names, err := readWhole(s.disk)
	require.NoError(s.t, err)
	needed := append(storedir.LiveLogs(m, names), 0, m.Edits)
	for _, t := range m.Tables() {
		needed = append(needed, t.ID)
	}
	require.Empty(s.t, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(needed, storedir.FileNumber(name)) }))
	require.Zero(s.t, s.ObsoleteBytes())
}

// describe returns all that edits change in a manifest.
func describe(m *manifest.Manifest) string {
	var ids [version.NumLevels][]uint64
	for level, tables := range m.Levels {
		for _, t := range tables {
			ids[level] = append(ids[level], t.ID)
		}
	}
	text := fmt.Sprint("tables ", ids, ", log ", m.Log, ", flushed ", m.Seq)
	for f := range m.Deletes.All() {
		text += fmt.Sprintf(", %s to %s deleted at %d", f.Start, f.End, f.Seq)
	}
	return text
}

func describeState(v *version.Version, log uint64) string {
	m := v.Manifest()
	m.Log = log
	return describe(m)
}

// requireDurable requires that a power cut would leave the present state.
func (s *store) requireDurable() {
	s.t.Helper()
	m, _, err := readWhole(s.disk.PowerCutKeeping(nil, 0))
	require.NoError(s.t, err)
	require.Equal(s.t, describeState(s.Current().Version, s.Current().Log), describe(m))
}
