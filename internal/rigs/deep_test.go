package rigs

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// The rounds of this file strike a deep store in the midst of its compactions.

const (
	growingSteps = 300
	// maxTries bounds the search for each kind of work under way.
	maxTries = 1000
)

var (
	eachKind = underWay{halfLanded: 1, twoJobs: 1, sideBySide: 1}
	// commonKinds is for a round of few strikes, which seldom meets two jobs.
	commonKinds = underWay{halfLanded: 1, sideBySide: 1}
)

// untilSeen calls try at least that many times, and until it has met the wanted work under way.
func untilSeen(t *testing.T, wanted underWay, times int, try func(seen *underWay)) {
	var seen underWay
	for i := 0; i < times || !seen.covers(wanted); i++ {
		require.Less(t, i, times+maxTries, "%s", &seen)
		try(&seen)
	}
	t.Log(&seen)
	totals.amidJobs.Add(int64(seen.halfLanded))
}

func (c crash) dir() storedir.Dir { return dirAt(c.disk, storeDir) }

// grownStore returns a deep store whose writer has died.
func grownStore(t *testing.T, rng *rand.Rand) crash {
	crashes, err := (&life{from: emptyDisk(), shape: deep, seed: rng.Uint64(), writers: lanes, steps: growingSteps}).live()
	require.NoError(t, err)
	return crashes[0]
}

// deepPowerCutRound goes on from crash to crash, so that new jobs meet what half-landed ones have left.
func deepPowerCutRound(t *testing.T, seed uint64) {
	rng := newRand(seed, 0)
	from := grownStore(t, rng)
	untilSeen(t, depth(commonKinds, eachKind, eachKind), depth(1, 3, 4), func(seen *underWay) {
		l := life{from: from, shape: deep, seed: rng.Uint64(), writers: lanes, steps: 60, crashChance: depth(0.003, 0.01, 0.05)}
		crashes, err := l.live()
		require.NoError(t, err)
		from = pick(rng, crashes...)
		for _, c := range crashes {
			if seen.look(t, c.dir()) > 0 {
				from = c
			}
			verifyCrash(t, c, rng)
		}
	})
}

// deepFailedIORound fails one call in each life, of a kind that compactions make.
func deepFailedIORound(t *testing.T, seed uint64) {
	rng := newRand(seed, 0)
	from := grownStore(t, rng)
	untilSeen(t, depth(commonKinds, commonKinds, eachKind), depth(2, 8, 40), func(seen *underWay) {
		f := &fault{
			kind: pick(rng, faultfs.Create, faultfs.Read, faultfs.Write, faultfs.Sync, faultfs.SyncDir, faultfs.Remove, faultfs.Close),
			err:  errInjected, skip: rng.IntN(250), lasts: rng.IntN(2) == 0, spreads: rng.IntN(3) == 0, outlastsClose: rng.IntN(3) == 0,
		}
		if f.hitsReads() {
			f.skip = rng.IntN(4000) // past those of the first inspection
		}
		if rng.IntN(4) == 0 {
			f.flicker = newRand(rng.Uint64(), 0)
		}
		l := life{from: from, shape: deep, seed: rng.Uint64(), writers: lanes, steps: 90, crashChance: 0.002, fault: f}
		crashes, err := l.live()
		require.NoError(t, err)
		if !f.struck() {
			return
		}
		totals.faults.Add(1)
		seen.look(t, dirAt(l.diskAtFault, storeDir))
		for _, i := range rng.Perm(len(crashes))[:min(len(crashes), 4)] {
			verifyCrash(t, crashes[i], rng)
		}
		from = pick(rng, crashes...)
	})
}

// deepKillRound is killRound for a deep store.
func deepKillRound(t *testing.T, seed uint64) {
	parent, err := os.MkdirTemp("", "tamis-kills") // t.TempDir would keep a whole soak's directories
	require.NoError(t, err)
	defer os.RemoveAll(parent)
	rng, dir := newRand(seed, 0), filepath.Join(parent, "store")
	var found [lanes]contents
	steps := growingSteps
	untilSeen(t, depth(commonKinds, commonKinds, eachKind), depth(2, 4, 30), func(seen *underWay) {
		v := victim{seed: rng.Uint64() | 1<<32, shape: deep}
		delay := time.Duration(rng.IntN(4000)) * time.Microsecond
		reports := kill(t, dir, v, steps, func() { time.Sleep(delay) })
		seen.look(t, dirAt(vfs.OS(), dir))
		found, err = verifyStore(dir, tamis.Options{ReadOnly: true, MemoryBytes: mib}, replay(found, v, reports))
		require.NoError(t, err, "kill %d, after %d steps", seen.stores, len(reports))
		steps = 20 + rng.IntN(60)
	})
}

// deepBitFlipRound damages the tables and the edits of stores that died amid a job.
// Their next writer has compactions to run, which meet the damage side by side.
func deepBitFlipRound(t *testing.T, seed uint64) {
	rng := newRand(seed, 0)
	from := grownStore(t, rng)
	untilSeen(t, depth(commonKinds, eachKind, eachKind), depth(1, 1, 4), func(seen *underWay) {
		l := life{from: from, shape: deep, seed: rng.Uint64(), writers: lanes, steps: 60, crashChance: depth(0.003, 0.02, 0.02)}
		crashes, err := l.live()
		require.NoError(t, err)
		from = pick(rng, crashes...)
		for _, c := range crashes {
			if new(underWay).look(t, c.dir()) > 0 {
				seen.look(t, c.dir())
				flipInLiveFiles(t, c, rng)
			}
		}
	})
}

func flipInLiveFiles(t *testing.T, c crash, rng *rand.Rand) {
	found, err := verifyStore(storeDir, tamis.Options{FS: c.disk, ReadOnly: true, MemoryBytes: mib}, c.promise)
	require.NoError(t, err)
	s := specimen{disk: c.disk, want: contents{}, memtableBytes: 1 << 10}
	for _, lane := range found {
		maps.Copy(s.want, lane)
	}
	m, err := c.dir().ReadManifest()
	require.NoError(t, err)
	for range depth(1, 1, 4) {
		path := c.dir().TablePath(pick(rng, m.Tables()...).ID)
		if rng.IntN(4) == 0 {
			path = c.dir().EditsPath(m.Edits)
		}
		data := testkit.ReadFile(t, c.disk, path)
		s.flip(t, path, data, rng.IntN(len(bytes.TrimRight(data, "\x00"))), rng)
	}
}
