package rigs

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/seal"
)

var (
	started = time.Now()
	cores   = runtime.GOMAXPROCS(0)
	// A crash counts once the store that it left has been opened and verified.
	totals struct{ crashes, kills, faults, flips, meddlings, amidJobs, changes, resumptions, nonces atomic.Int64 }
)

var moreSeeds = flag.Bool("more-seeds", false, "run the fixed seeds that a plain run leaves out, in the place of the others")

// hangTime is how long one round may take before it counts as hung.
const hangTime = 15 * time.Minute

// minWorkers returns how many steps of compactions may run at once, on a machine with fewer cores too.
func minWorkers() int {
	if soaking() || onlySeed != 0 {
		return 4
	}
	return 2 // more threads than cores would slow all tests down
}

func TestMain(m *testing.M) {
	if !isOwnProcess() {
		runtime.GOMAXPROCS(max(cores, minWorkers()))
		seal.Observe = requireNewNonce
	}
	if dir := os.Getenv(victimDirVariable); dir != "" {
		fmt.Fprintln(os.Stderr, writeUntilKilled(dir))
		os.Exit(1)
	}
	status := m.Run()
	if !isOwnProcess() {
		fmt.Println("totals:", progress())
	}
	os.Exit(status)
}

func progress() string {
	return fmt.Sprintf("%d simulated crashes, %d real kills, %d injected faults, %d bit flips, %d meddlings in %v; %d struck a half-landed job; listeners got %d changes, and resumed %d times; %d nonces were new",
		totals.crashes.Load(), totals.kills.Load(), totals.faults.Load(), totals.flips.Load(), totals.meddlings.Load(),
		time.Since(started).Round(time.Second), totals.amidJobs.Load(), totals.changes.Load(), totals.resumptions.Load(), totals.nonces.Load())
}

func newRand(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// A rig is a test that can be run again and again with new seeds.
type rig struct {
	test  string
	round func(t *testing.T, seed uint64)
	// simulated rigs run by a fake clock, so that waiting costs nothing.
	simulated  bool
	quickSeeds uint64
	soakShare  time.Duration // its part of each turn of the soak
}

var (
	powerCuts  = rig{"TestPowerCuts", powerCutRound, true, 3, 5}
	failedIO   = rig{"TestFailedIO", failedIORound, true, 2, 4}
	realKills  = rig{"TestRealKills", killRound, false, 2, 3}
	bitFlips   = rig{"TestBitFlips", bitFlipRound, true, 2, 1}
	upgrades   = rig{"TestUpgrades", upgradeRound, true, 1, 2}
	meddlers   = rig{"TestMeddlers", meddleRound, true, 1, 1}
	encryption = rig{"TestEncryption", encryptionRound, true, 2, 1}

	deepPowerCuts = rig{"TestPowerCutsInADeepStore", deepPowerCutRound, true, 1, 3}
	deepFailedIO  = rig{"TestFailedIOInADeepStore", deepFailedIORound, true, 1, 3}
	deepRealKills = rig{"TestRealKillsInADeepStore", deepKillRound, false, 1, 1}
	deepBitFlips  = rig{"TestBitFlipsInADeepStore", deepBitFlipRound, true, 1, 1}
)

func TestPowerCuts(t *testing.T)  { powerCuts.runQuickShare(t) }
func TestFailedIO(t *testing.T)   { failedIO.runQuickShare(t) }
func TestRealKills(t *testing.T)  { realKills.runQuickShare(t) }
func TestBitFlips(t *testing.T)   { bitFlips.runQuickShare(t) }
func TestUpgrades(t *testing.T)   { upgrades.runQuickShare(t) }
func TestMeddlers(t *testing.T)   { meddlers.runQuickShare(t) }
func TestEncryption(t *testing.T) { encryption.runQuickShare(t) }

func TestPowerCutsInADeepStore(t *testing.T) { deepPowerCuts.runQuickShare(t) }
func TestFailedIOInADeepStore(t *testing.T)  { deepFailedIO.runQuickShare(t) }
func TestRealKillsInADeepStore(t *testing.T) { deepRealKills.runQuickShare(t) }
func TestBitFlipsInADeepStore(t *testing.T)  { deepBitFlips.runQuickShare(t) }

// plainSeeds returns how many of r's fixed seeds a plain run takes. The rest are for -more-seeds.
func (r rig) plainSeeds() uint64 {
	switch r.test {
	case failedIO.test, deepPowerCuts.test, deepBitFlips.test: // slow, and a quicker rig makes the same kind of fault
		return depth[uint64](1, 0, 0)
	}
	return 1
}

func (r rig) runQuickShare(t *testing.T) {
	switch {
	case onlySeed != 0:
		r.run(t, onlySeed)
	case soaking():
		t.Skip("TestSoak runs it")
	default:
		t.Parallel()
		first, last := uint64(1), r.plainSeeds()
		if *moreSeeds {
			first, last = last+1, r.quickSeeds
		}
		if first > last {
			t.Skip("its seeds are in the other run, with or without -more-seeds")
		}
		for seed := first; seed <= last; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				r.run(t, seed)
			})
		}
	}
}

func (r rig) run(t *testing.T, seed uint64) {
	again := fmt.Sprintf("go test ./internal/rigs -count=1 -run '^%s$/^%d$'", r.test, seed)
	if *moreSeeds {
		again += " -more-seeds"
	}
	if soaking() || onlySeed != 0 {
		again = fmt.Sprintf("TAMIS_SEED=%d go test ./internal/rigs -count=1 -run '^%s$'", seed, r.test)
	}
	if allEncrypted {
		again = "TAMIS_ENCRYPTED=1 " + again
	}
	watchdog := time.AfterFunc(hangTime, func() {
		debug.SetTraceback("all")
		panic("hung: " + again)
	})
	passed := false
	defer func() {
		if watchdog.Stop(); !passed {
			fmt.Println("failed:", again)
		}
	}()
	if r.simulated {
		synctest.Test(t, func(t *testing.T) { r.round(t, seed) })
	} else {
		r.round(t, seed)
	}
	passed = !t.Failed()
}

// TestSoak shares its time among the rigs, on each core. It ends the rounds that it has begun.
func TestSoak(t *testing.T) {
	if !soaking() {
		t.Skip("needs TAMIS_SOAK, such as 30m")
	}
	t.Parallel() // so it starts when the other tests have ended
	rigs := []rig{powerCuts, realKills, failedIO, bitFlips, upgrades, meddlers, encryption, deepPowerCuts, deepRealKills, deepFailedIO, deepBitFlips}
	end := time.Now().Add(soakTime)
	var failed atomic.Bool
	for worker := range cores {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			defer func() { failed.CompareAndSwap(false, t.Failed()) }()
			spent := make([]time.Duration, len(rigs))
			for !failed.Load() && time.Now().Before(end) {
				next := worker % len(rigs)
				for i := range rigs {
					if spent[i] < spent[next] {
						next = i
					}
				}
				seed, start := rand.Uint64()|1<<32, time.Now()
				// A panic in one of the store's goroutines would hide the seed, so it is printed first.
				fmt.Printf("%s; next %s, seed %d\n", progress(), rigs[next].test, seed)
				rigs[next].run(t, seed)
				spent[next] += time.Since(start) / rigs[next].soakShare
			}
		})
	}
}

const ownProcessVariable = "TAMIS_RIG_OWN_PROCESS"

func isOwnProcess() bool { return os.Getenv(ownProcessVariable) != "" }

// inOwnProcess runs test in a new process, which has its heap and its limits to itself.
func inOwnProcess(t *testing.T, test func()) {
	if isOwnProcess() {
		test()
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", pattern, fmt.Sprint("-test.short=", testing.Short()))
	cmd.Env = append(os.Environ(), ownProcessVariable+"=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	for _, line := range regexp.MustCompile(`_test\.go:\d+: (.*)`).FindAllSubmatch(output, -1) {
		t.Logf("%s", line[1])
	}
}
