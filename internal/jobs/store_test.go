package jobs

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/ledger"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// chargeSteps is how often the commit pipeline charges for one memtable.
	chargeSteps = 256
)

// A machine is what a store runs on. Its speeds are in entries a second.
type machine struct {
	workers                            int
	memoryBytes, memtableBytes         int64
	writeSpeed, flushSpeed, mergeSpeed float64
}

func (m machine) memtableWrites() uint64 { return uint64(m.memtableBytes / memtableEntryBytes) }

// twoCores writes faster than it can merge, so that writers always have to be held back.
var twoCores = machine{workers: 2, memoryBytes: 4 * gib, memtableBytes: 64 * mib, writeSpeed: 1.5e6, flushSpeed: 4e6, mergeSpeed: 4e6}

// A store is a real scheduler and catalog over a model, with the engine's part played
// by its methods. It has to live in a synctest bubble.
type store struct {
	*Scheduler
	t       *testing.T
	machine machine
	model   *model
	catalog *catalog.Catalog
	publish func() // stands for showing a new version to readers

	seq         uint64
	flushing    sync.WaitGroup
	longestWait time.Duration // of the writer
	failures    []time.Time   // under Scheduler.mu
}

// newStore returns an empty store for that many keys, which is not started yet.
func newStore(t *testing.T, on machine, keys uint64) *store {
	m := &model{
		FS: vfs.NewMem(), keys: keys, files: map[string]modelFile{},
		flushSpeed: on.flushSpeed * storedEntryBytes, mergeSpeed: on.mergeSpeed * storedEntryBytes,
	}
	dir := storedir.Dir{FS: m, Path: "store"}
	_, err := dir.Make()
	require.NoError(t, err)
	empty := &manifest.Manifest{NextID: 2}
	require.NoError(t, dir.CreateStore(empty, manifest.EmptyEpoch, storedir.ManifestTemporaryName))
	empty.Log = 1

	s := &store{t: t, machine: on, model: m, publish: func() {}}
	cache, unexpected := sstable.NewCache(0, 0), func(err error) { t.Error(err) }
	m.catalog = catalog.New(catalog.Config{
		Dir: dir, Files: filepool.New(m, 1), Cache: cache, MinEditsBytes: 64 << 10, Publish: func(*catalog.State) { s.publish() },
		OldestTransaction: func() uint64 { return entry.MaxSeq }, Failed: unexpected, DeleteFailed: unexpected,
	}, empty, nil)
	s.catalog = m.catalog
	s.Scheduler = New(Config{
		Catalog: m.catalog, Writer: m, Workers: on.workers,
		Ledger:  ledger.New(ledger.Budget{Bytes: on.memoryBytes, MemtableBytes: on.memtableBytes}, cache),
		Policy:  pick.Policy{TableBytes: on.memtableBytes / 2, BitsPerKey: 10, Tuned: true},
		Horizon: func() version.Horizon { return version.NewHorizon(nil, entry.MaxSeq, time.Now().UnixNano()) },
		Failed:  func(error) { s.failures = append(s.failures, time.Now()) },
	})
	s.goroutines.Go(func() { m.catalog.SweepUntil(s.life) })
	t.Cleanup(func() {
		s.flushing.Wait()
		s.Cancel()
		s.Wait()
		m.catalog.Close()
	})
	return s
}

// writeMemtable fills one in that many steps, and starts its flush. Only at chargeSteps is a pause as long as a real one.
func (s *store) writeMemtable(steps int64) error {
	memtableBytes, writes := s.machine.memtableBytes, s.machine.memtableWrites()
	stepBytes, stepTime := memtableBytes/steps, seconds(float64(writes)/s.machine.writeSpeed/float64(steps))
	for step := range steps {
		time.Sleep(stepTime)
		start := time.Now()
		if s.Charge((step+1)*stepBytes, stepBytes, memtableBytes) {
			s.Pause()
		}
		if steps == chargeSteps {
			s.longestWait = max(s.longestWait, time.Since(start))
		}
	}
	start := time.Now()
	if err := s.AwaitRoom(context.Background(), true); err != nil {
		return err
	}
	s.longestWait = max(s.longestWait, time.Since(start))

	s.seq += writes
	m := &Memtable{
		Span: version.Span{Smallest: keyOf(0), Largest: keyOf(s.model.keys - 1)},
		Keys: int(writes), Bytes: memtableBytes, Seq: s.seq, NextLog: s.catalog.NewID(),
	}
	s.Charge(0, 0, memtableBytes)
	s.Frozen(memtableBytes)
	s.flushing.Go(func() { assert.NoError(s.t, s.Flush(m)) })
	return nil
}

// check fails the test if a write is lost, or lies under an older one.
func (s *store) check() {
	s.t.Helper()
	state := s.catalog.Hold()
	defer state.Release()
	require.NoError(s.t, state.Check())
	require.NoError(s.t, s.model.check(state.Version))
}

func (s *store) settle() {
	s.t.Helper()
	require.NoError(s.t, s.WaitIdle(context.Background()))
	s.check()
}
