package rigs

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
)

// A shape is the kind of store that a workload builds.
type shape int

const (
	// A shallow store has few keys, and is soon merged into its last level.
	shallow shape = iota
	// A deep store is a hundred times its memtable. So it uses the levels in
	// between, and its compactions take many steps, and run side by side.
	deep
)

// A deep store has this many keys after each of keyNames.
const deepKeysPerName = 12

func (s shape) options(rng *rand.Rand) tamis.Options {
	opts := randomOptions(rng)
	if s == deep {
		opts.MemtableBytes = 1 << 10
		opts.MemoryBytes = pick[int64](rng, 256<<10, 1<<20)
	}
	return opts
}

// delay makes tables slow to sync in a deep store, so that those of several jobs are under way at once.
func (s shape) delay(op faultfs.Op, rng *rand.Rand) time.Duration {
	if s != deep || op.Kind != faultfs.Sync || !strings.HasSuffix(op.Name, ".sst") {
		return 0
	}
	return pick[time.Duration](rng, 1, 1, 2, 8) * time.Millisecond
}

// nextInDeepStore seldom asks for work that would flatten the store.
func (s *script) nextInDeepStore() step {
	switch n := s.rng.IntN(200); {
	case n < 4:
		return step{kind: readStep, durability: tamis.Buffered}
	case n < 5:
		first := s.rng.IntN(laneKeys - 4)
		part := op{key: keyNames[s.lane][first], end: keyNames[s.lane][first+4]}
		return step{kind: compactStep, durability: tamis.Synced, compacted: part.span()}
	case n < 6 && s.checkpoints != "":
		return step{kind: checkpointStep, durability: tamis.Buffered, dir: filepath.Join(s.checkpoints, fmt.Sprint(s.rng.Uint64()))}
	}
	commit := step{kind: pick(s.rng, batchStep, batchStep, transactionStep), durability: pick(s.rng, s.durabilities...)}
	// Writes that keep to a part of the lane leave the rest to other jobs.
	width := pick(s.rng, 2, 8, laneKeys)
	first := s.rng.IntN(laneKeys - width + 1)
	for range 2 + s.rng.IntN(8) {
		commit.ops = append(commit.ops, s.opInDeepStore(keyNames[s.lane][first+s.rng.IntN(width)]))
	}
	return commit
}

func (s *script) opInDeepStore(name string) op {
	letter := 'a' + s.rng.IntN(deepKeysPerName)
	key := fmt.Sprintf("%s%c", name, letter)
	switch n := s.rng.IntN(100); {
	case n < 2:
		return op{key: key, end: fmt.Sprintf("%s%c", name, letter+4)}
	case n < 12:
		return op{key: key}
	}
	return op{key: key, put: s.put(pick(s.rng, 30, 100, 200)).put}
}
