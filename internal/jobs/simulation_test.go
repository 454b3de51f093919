package jobs

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/testkit"
)

// For a terabyte, and ten written over it, which takes some minutes:
//
//	go test ./internal/jobs -run TestSimulateAtSize -v -timeout 30m -store-gb 1000
var (
	storeGB     = flag.Float64("store-gb", 0, "simulate a store of this many GB of keys and values")
	rounds      = flag.Float64("rounds", 10, "how many times its size is written over it")
	memtableMiB = flag.Int64("memtable-mib", 64, "the size of its memtables")
)

// An outcome is what a simulation has measured.
type outcome struct {
	on   machine
	keys uint64
	// filled is the counts once each key has been written, and ended those once the store has settled.
	filled, ended counts
	// peaks has the disk's bytes only from half a round after the fill, when the load is steady.
	peaks
	runs                   int // at most
	tablesMemory, heapGain int64
	longestWait            time.Duration
}

type counts struct {
	Counters
	writes        uint64
	manifestBytes int64
	at            time.Time
}

func (s *store) counts() counts {
	return counts{s.Stats().Counters, s.seq, s.catalog.ManifestBytes(), time.Now()}
}

// writtenBytes takes the log to be compressed as tables are.
func (c counts) writtenBytes() int64 {
	return int64(c.writes)*storedEntryBytes + c.Flushes.Bytes + c.Compactions.Bytes + c.manifestBytes
}

// amplification returns the bytes written between two counts, for each byte of the user's.
func amplification(from, to counts) float64 {
	return float64(to.writtenBytes()-from.writtenBytes()) / float64((to.writes-from.writes)*userEntryBytes)
}

func (o *outcome) space() float64 { return float64(o.diskBytes) / float64(o.keys*storedEntryBytes) }

// simulate fills a store, overwrites it some rounds of its size as fast as it allows, and lets it settle.
// The model says what is assumed. One memtable in 32 is written in real steps, to measure the pauses.
func simulate(t *testing.T, on machine, keys uint64, rounds float64) *outcome {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny, and would be collected all the time
	o := &outcome{on: on, keys: keys}
	synctest.Test(t, func(t *testing.T) {
		heapBefore := heapBytes()
		s := newStore(t, on, keys)
		s.Start()
		writeUntil := func(rounds float64) {
			for float64(s.seq) < rounds*float64(keys) {
				memtable, steps := s.seq/on.memtableWrites(), int64(4)
				if memtable%32 == 0 {
					steps = chargeSteps
				}
				require.NoError(t, s.writeMemtable(steps))
				v := s.catalog.Current()
				o.runs, o.tablesMemory = max(o.runs, len(v.Runs)), max(o.tablesMemory, v.Totals.MemoryBytes)
				if memtable%256 == 255 {
					s.check()
				}
			}
		}
		writeUntil(1)
		o.filled = s.counts()
		writeUntil(1 + min(rounds, 0.5))
		s.model.forgetDiskPeak()
		writeUntil(1 + rounds)
		o.heapGain = heapBytes() - heapBefore
		s.settle()
		o.ended, o.peaks, o.longestWait = s.counts(), s.model.peaks, s.longestWait
	})
	return o
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (o *outcome) String() string {
	writes, took := float64(o.ended.writes-o.filled.writes), o.ended.at.Sub(o.filled.at)
	return fmt.Sprintf(`
live data       %.1f GB, %.1f GB in tables
overwritten     %.1f GB in %v, %.1f MB a second
amplification   %.2f in the fill, %.2f from then until settled
peak space      %.2f times the live data
files           %d at most, in %d runs at most
manifest        %.1f MB, %.4f%% of the bytes written
memory          %.1f MiB in the ledger for tables; %.1f MiB of heap, without their readers' pages
largest job     %d MiB, %d tables; largest step %d MiB; %d jobs
longest wait    %v; %d stops`,
		float64(o.keys*userEntryBytes)/1e9, float64(o.keys*storedEntryBytes)/1e9,
		writes*userEntryBytes/1e9, took.Round(time.Second), writes*userEntryBytes/1e6/took.Seconds(),
		amplification(counts{}, o.filled), amplification(o.filled, o.ended), o.space(), o.files, o.runs,
		float64(o.ended.manifestBytes)/1e6, 100*float64(o.ended.manifestBytes)/float64(o.ended.writtenBytes()),
		float64(o.tablesMemory)/mib, float64(o.heapGain)/mib,
		o.jobBytes/mib, o.jobTables, o.stepBytes/mib, o.ended.Compactions.Count,
		o.longestWait.Round(time.Millisecond), o.ended.CompactionStops.Count)
}

// assertBounds holds for a store of any size.
func (o *outcome) assertBounds(t *testing.T) {
	t.Log(o)
	assert.LessOrEqual(t, o.space(), 1.7)
	assert.Less(t, o.ended.manifestBytes, o.ended.writtenBytes()/50)
	assert.LessOrEqual(t, o.jobBytes, 128*o.on.memtableBytes)
	assert.Less(t, o.longestWait, 200*time.Millisecond)
	assert.Zero(t, o.ended.CompactionStops.Count)
}

func skipIfHurried(t *testing.T) {
	if testing.Short() || testkit.Race {
		t.Skip("takes some seconds")
	}
}

func TestSmallStoresKeepTheirBoundsUnderChurn(t *testing.T) {
	for _, memtables := range []uint64{pick.MinStoreFlushes, 20, 60} {
		t.Run(fmt.Sprint(memtables, " memtables"), func(t *testing.T) {
			o := simulate(t, twoCores, memtables*twoCores.memtableWrites(), 5)
			o.assertBounds(t)
			assert.Less(t, amplification(o.filled, o.ended), 4.0)
		})
	}
}

func TestWorkDoesNotGrowWithTheStore(t *testing.T) {
	skipIfHurried(t)
	const keys = 150e6
	small, large := simulate(t, twoCores, keys, 1), simulate(t, twoCores, 3*keys, 1)
	small.assertBounds(t)
	large.assertBounds(t)
	assert.Less(t, large.jobBytes, small.jobBytes*3/2)
	assert.Less(t, large.files, small.files*2, "files grow as the root of the size")
	manifestForEachWrite := func(o *outcome) float64 { return float64(o.ended.manifestBytes) / float64(o.ended.writes) }
	assert.Less(t, manifestForEachWrite(large), manifestForEachWrite(small)*3/2)
	assert.Less(t, amplification(large.filled, large.ended), amplification(small.filled, small.ended)*math.Sqrt(3), "so does the work of a write, at most")
}

func TestFillOf100MillionKeys(t *testing.T) {
	skipIfHurried(t)
	// Much depends on whether a large merge comes just before the end, so this is the mean of some sizes.
	sizes := []uint64{80e6, 90e6, 100e6, 110e6, 120e6}
	var sum float64
	for _, keys := range sizes {
		o := simulate(t, twoCores, keys, 0)
		sum += amplification(counts{}, o.ended)
		assert.Less(t, o.longestWait, 200*time.Millisecond)
	}
	t.Logf("amplification %.2f", sum/float64(len(sizes)))
	assert.LessOrEqual(t, sum/float64(len(sizes)), 3.75)
}

func TestSimulateAtSize(t *testing.T) {
	if *storeGB == 0 {
		t.Skip("set -store-gb")
	}
	on := twoCores
	on.memtableBytes = *memtableMiB * mib
	simulate(t, on, uint64(*storeGB*1e9/userEntryBytes), *rounds).assertBounds(t)
}
