package main

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bench/internal/results"
	"github.com/tamisdb/tamis/internal/workload"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
		return
	}
	quietFor = 0
	m.Run()
}

func tinyJob(t *testing.T, e engine, scenario string, figures []figure) job {
	tiny := settings{Dir: filepath.Join(t.TempDir(), "store"), Keys: 400, CacheMiB: 16, MemtableMiB: 2, Duration: time.Millisecond}
	return job{tiny, e.Name, scenario, figures}
}

func TestEveryEngineGivesEveryRow(t *testing.T) {
	for _, e := range engines() {
		for _, s := range scenarios() {
			figures := s.share(e, s.choose(suiteNames, nil))
			if figures == nil || (s.cacheDivisor > 0 || s.longLived) && runtime.GOOS != "linux" {
				continue
			}
			t.Run(e.Name+"/"+s.name, func(t *testing.T) {
				t.Parallel()
				samples, err := tinyJob(t, e, s.name, figures).run(e, io.Discard)
				require.NoError(t, err)
				run := results.Run{Samples: samples}
				for _, f := range figures {
					median, measured := run.Median(s.rowID(f), e.Name)
					assert.False(t, descriptions()[f].Unit == "ns" && math.IsInf(median, 0), f)
					assert.Equal(t, f != figStall || e.fillBatch == 0, measured, f)
					assert.NotEmpty(t, descriptions()[f].Title, f)
				}
			})
		}
	}
}

func TestTimedOpenReplaysNoLog(t *testing.T) {
	e := goleveldbEngine()
	var logBytes int64 // at the last Open
	e.open = func(cfg storeConfig) (store, error) {
		logs, err := filepath.Glob(filepath.Join(cfg.dir, "*.log"))
		require.NoError(t, err)
		logBytes = 0
		for _, log := range logs {
			info, err := os.Stat(log)
			require.NoError(t, err)
			logBytes += info.Size()
		}
		return openGoleveldb(cfg)
	}
	samples, err := tinyJob(t, e, "", []figure{figOpen}).run(e, io.Discard)
	require.NoError(t, err)
	assert.Len(t, samples, 1)
	assert.Zero(t, logBytes)
}

func TestPebbleIsWrittenWithAWholeMemtable(t *testing.T) {
	const memtableBytes = 8 << 20
	s, err := openPebble(storeConfig{dir: t.TempDir(), cacheBytes: 1 << 20, memtableBytes: memtableBytes})
	require.NoError(t, err)
	defer s.close()
	r, err := s.newReader(pebbleGet, false)
	require.NoError(t, err)
	defer r.close()
	metrics := s.(*pebbleStore).db.Metrics()
	assert.EqualValues(t, 1, metrics.MemTable.Count)
	assert.EqualValues(t, memtableBytes, metrics.MemTable.Size)
	assert.Zero(t, metrics.Total().TablesCount, "the filler leaves nothing")
}

func TestTamisNamesEachPeersStore(t *testing.T) {
	for _, e := range engines() {
		if e.Role == results.Ours {
			continue
		}
		dir := t.TempDir()
		s, err := e.open(storeConfig{dir: dir, cacheBytes: 16 << 20, memtableBytes: 16 << 20})
		require.NoError(t, err)
		require.NoError(t, s.put([]byte("key"), []byte("value")))
		require.NoError(t, s.close())
		_, err = tamis.Open(dir, nil)
		require.ErrorIs(t, err, tamis.ErrFormat, e.Name)
		assert.ErrorContains(t, err, e.Title+" store, not a Tamis store")
	}
}

// A fault stands between the benchmark and a real store.
type fault struct {
	store
	reader
	dropPut func(key, value []byte) bool
	onGet   func(value []byte, found bool) ([]byte, bool)
	onScan  func(r reader, start []byte, check *scanCheck) error
}

type faultyReader struct{ fault }

func (f fault) close() error { return f.store.close() }

func (f fault) put(key, value []byte) error {
	if f.dropPut != nil && f.dropPut(key, value) {
		return nil
	}
	return f.store.put(key, value)
}

func (f fault) newReader(way string, frozen bool) (_ reader, err error) {
	f.reader, err = f.store.newReader(way, frozen)
	return faultyReader{f}, err
}

func (f faultyReader) close() error { return f.reader.close() }

func (f faultyReader) get(dst, key []byte) ([]byte, bool, error) {
	value, found, err := f.reader.get(dst, key)
	if f.onGet != nil {
		value, found = f.onGet(value, found)
	}
	return value, found, err
}

func (f faultyReader) scan(start []byte, check *scanCheck) error {
	if f.onScan != nil {
		return f.onScan(f.reader, start, check)
	}
	return f.reader.scan(start, check)
}

func TestWrongResultsAreCaught(t *testing.T) {
	shape := workload.Shape{ValueBytes: 100}
	for name, f := range map[string]fault{
		"lost key":     {dropPut: func(key, _ []byte) bool { return bytes.Equal(key, shape.AppendKey(nil, 7)) }},
		"lost update":  {dropPut: func(key, value []byte) bool { return !bytes.Equal(value, shape.AppendValue(nil, key, 0)) }},
		"never found":  {onGet: func(value []byte, _ bool) ([]byte, bool) { return value, false }},
		"absent found": {onGet: func(value []byte, _ bool) ([]byte, bool) { return value, true }},
		"damaged value": {onGet: func(value []byte, found bool) ([]byte, bool) {
			if found {
				value[20]++
			}
			return value, found
		}},
		"seek too far": {onScan: func(r reader, start []byte, check *scanCheck) error {
			return r.scan(append(slices.Clip(start), 0), check)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := goleveldbEngine()
			e.open = func(cfg storeConfig) (_ store, err error) {
				f.store, err = openGoleveldb(cfg)
				return f, err
			}
			_, err := tinyJob(t, e, "", []figure{figSeek, figPutTail.at(50)}).run(e, io.Discard)
			require.ErrorIs(t, err, errWrongResult)
		})
	}
}

// A listReader answers from a list, in the list's order.
type listReader struct{ keys, values [][]byte }

func (r *listReader) get(dst, _ []byte) ([]byte, bool, error) {
	if r.values == nil {
		return dst, false, nil
	}
	return append(dst, r.values[0]...), true, nil
}

func (r *listReader) scan(_ []byte, check *scanCheck) error {
	for i, key := range r.keys {
		if value := r.values[i]; !check.skim(key, value) && !check.inspect(key, value) {
			break
		}
	}
	return nil
}

func (*listReader) close() error { return nil }

// listClient returns a client of a store of 50 ordered keys, which gives the
// keys and values with these numbers.
func listClient(keys, values []uint64) *client {
	t := &trial{shape: &workload.Shape{Ordered: true, ValueBytes: 100}, keys: 50}
	t.findLastKey()
	r := &listReader{}
	for i := range keys {
		r.keys = append(r.keys, t.shape.AppendKey(nil, keys[i]))
		r.values = append(r.values, t.shape.AppendValue(nil, t.shape.AppendKey(nil, values[i]), 0))
	}
	c := t.newClient()
	c.reader = r
	return c
}

func TestChecksCatchWrongEntriesAndAllocateNothing(t *testing.T) {
	good := listClient([]uint64{0, 1, 2}, []uint64{0, 1, 2})
	require.NoError(t, good.seek(0, 3))
	require.NoError(t, good.get(0))
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = good.seek(0, 3), good.get(0) }))

	assert.ErrorIs(t, good.get(1), errWrongResult, "another's value")
	assert.ErrorIs(t, good.seek(0, 4), errWrongResult, "ends early")
	assert.ErrorIs(t, listClient([]uint64{0, 2, 1}, []uint64{0, 2, 1}).seekSkimming(0, 3, 0), errWrongResult, "out of order")
	assert.ErrorIs(t, listClient([]uint64{0, 1, 0}, []uint64{0, 1, 0}).seek(0, 3), errWrongResult, "repeated")
	assert.ErrorIs(t, listClient([]uint64{0, 1, 2}, []uint64{0, 2, 2}).seek(0, 3), errWrongResult, "skimmed, with another's value")
}

func TestSavedResultsPrintTheSameTables(t *testing.T) {
	dir := t.TempDir()
	saved := filepath.Join(dir, "run.json")
	var measured, printed bytes.Buffer
	require.NoError(t, run(t.Context(), []string{
		"-engines", "bbolt", "-rows", "get-*", "-keys", "100", "-rounds", "2", "-duration", "1ms", "-dir", dir, "-save", saved,
	}, &measured, io.Discard))
	require.NoError(t, run(t.Context(), []string{"-print", saved}, &printed, io.Discard))
	assert.Contains(t, measured.String(), "| Get, present key, two threads | ns |")
	assert.Equal(t, measured.String(), printed.String())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1, "the stores are removed")
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		`unknown engine "lmdb"`:  {"-engines", "lmdb"},
		`unknown suite "vast"`:   {"-suites", "vast"},
		`no row matches "get"`:   {"-rows", "get"},
		"one engine and one row": {"-cpuprofile", "cpu.out"},
		"must be above 0":        {"-rounds", "0"},
		"none of these engines":  {"-engines", "bbolt", "-suites", "load"},
	} {
		assert.ErrorContains(t, run(t.Context(), append(args, "-dir", t.TempDir()), io.Discard, io.Discard), want)
	}
}

// BenchmarkHarness shows what the benchmark itself adds to a result.
func BenchmarkHarness(b *testing.B) {
	numbers := make([]uint64, 50)
	for i := range numbers {
		numbers[i] = uint64(i)
	}
	c := listClient(numbers, numbers)
	c.keys = 1
	for name, op := range map[string]func() error{"absent": listClient(nil, nil).getAbsent, "present": c.getPresent, "seek50": c.seek50} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestGoleveldbSettlesWhenItsFlushNeverStarts(t *testing.T) {
	defer func(usual time.Duration) { lostFlushAfter = usual }(lostFlushAfter)
	lostFlushAfter = 0
	dir := t.TempDir()
	s, err := openGoleveldb(storeConfig{dir: dir})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "000099.log"), nil, 0o600))
	_, err = s.settle()
	require.NoError(t, err)
	require.NoError(t, s.close())
}

// lateStore says that it settled a day from now.
type lateStore struct{ store }

func (s lateStore) settle() (time.Time, error) {
	settled, err := s.store.settle()
	return settled.Add(24 * time.Hour), err
}

func TestFillPaysForCompactionsAfterReopening(t *testing.T) {
	e := tamisEngines()[0]
	open := e.open
	e.open = func(cfg storeConfig) (store, error) {
		s, err := open(cfg)
		return lateStore{s}, err
	}
	j := tinyJob(t, e, "", []figure{figFill})
	samples, err := j.run(e, io.Discard)
	require.NoError(t, err)
	require.Len(t, samples, 1)
	days := time.Duration(samples[0].Value*float64(j.Keys)) / (24 * time.Hour)
	require.EqualValues(t, 2, days)
}
