package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/bench/internal/results"
)

const (
	filterBitsPerKey    = 10
	peerLargeValueBytes = 1 << 10
)

var benchKey = []byte("a key of 32 bytes, for AES-256..")

// An engine is a contestant.
type engine struct {
	results.Engine
	open func(storeConfig) (store, error)
	// findVersion, if set, learns the version with the help of a new store.
	findVersion func(storeConfig) (string, error)
	// fillBatch, above 0, is the batch size that replaces single puts in a fill.
	fillBatch int
	// matters, if set, says whether a variant of Tamis adds anything to some figures of a scenario.
	matters func(*scenario, []figure) bool
	// load, if set, makes a store from entries in any order.
	load func(cfg storeConfig, entries func(put func(key, value []byte) error) error) error
}

// engines returns the contestants of this build, in the order of the columns.
func engines() []engine {
	all := append(tamisEngines(), pebbleEngine())
	all = append(all, rocksDBEngines()...)
	return append(all, goleveldbEngine(), badgerEngine(), bboltEngine())
}

// storeConfig is what every engine is given alike.
type storeConfig struct {
	dir           string
	cacheBytes    int64
	memtableBytes int64
	synced        bool // otherwise writes are as durable as the engine's Unsynced says
	// largeValues has a peer keep values from peerLargeValueBytes on apart from their keys, and collect the dead ones.
	largeValues bool
	// encrypted has Badger encrypt, with benchKey. Tamis takes part both ways.
	encrypted bool
	// manifestBytes, if set, is where Tamis counts what it writes to its manifest.
	manifestBytes *atomic.Int64
}

// A store is an open engine. It keeps no argument after a call returns.
type store interface {
	// put is safe for concurrent use.
	put(key, value []byte) error
	putBatch(b *batch) error
	// ways names the engine's ways to look a key up. Each is measured.
	ways() []string
	// newReader returns a reader for one goroutine. With frozen, nothing is
	// written while it lives, so it may keep a transaction or an iterator.
	newReader(way string, frozen bool) (reader, error)
	// settle waits until no flush or compaction is running or due, and returns
	// the moment from which that was so.
	settle() (time.Time, error)
	close() error
}

type reader interface {
	// get appends the value to dst.
	get(dst, key []byte) (value []byte, found bool, err error)
	// scan shows check the entries from start on, until it has had enough.
	scan(start []byte, check *scanCheck) error
	close() error
}

// oneWay is part of each store that has a single way to look a key up.
type oneWay struct{}

func (oneWay) ways() []string { return []string{""} }

// A batch holds entries of one size end to end, so that C can walk it too.
type batch struct {
	keys, values         []byte
	keyBytes, valueBytes int
}

func (b *batch) len() int { return len(b.keys) / b.keyBytes }

func (b *batch) key(i int) []byte { return b.keys[i*b.keyBytes:][:b.keyBytes:b.keyBytes] }

func (b *batch) value(i int) []byte { return b.values[i*b.valueBytes:][:b.valueBytes:b.valueBytes] }

// activity is one look at an engine that has no call to wait for it.
type activity struct {
	busy     bool
	progress int64 // changes with work that busy cannot see
}

// quietFor covers two ticks of Badger's compactors.
var quietFor = 120 * time.Millisecond

// awaitQuiet polls until the engine has been idle and unchanged for quietFor.
// It returns the start of that time, so the engine is not charged for it.
func awaitQuiet(look func() (activity, error)) (time.Time, error) {
	const pollEvery, giveUpAfter = 5 * time.Millisecond, 20 * time.Minute
	last := activity{busy: true}
	var since time.Time
	for start := time.Now(); time.Since(start) < giveUpAfter; time.Sleep(pollEvery) {
		now, err := look()
		if err != nil {
			return time.Time{}, err
		}
		if now.busy || now != last {
			since, last = time.Now(), now
		} else if time.Since(since) >= quietFor {
			return since, nil
		}
	}
	return time.Time{}, errors.New("the store did not settle in " + giveUpAfter.String())
}

// countFiles counts the files of a directory by their extension.
func countFiles(dir string) (map[string]int, error) {
	files, err := os.ReadDir(dir)
	counts := map[string]int{}
	for _, file := range files {
		counts[filepath.Ext(file.Name())]++
	}
	return counts, err
}

// moduleVersion returns the version of a module that this program was built with.
func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return ""
}
