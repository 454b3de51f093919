package rigs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/tamisdb/tamis"
)

const (
	laneKeys = 40
	// byTTL stands for an expiry that the store works out from its own clock.
	byTTL = -1
	// An oversized batch is larger than any memtable of randomOptions.
	oversizedBytes = 10 << 10
	// The log compresses a record of this size.
	packedBytes = 17 << 10
)

var (
	farFuture = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	longAgo   = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)

	keyNames = func() (names [lanes][laneKeys + 1]string) {
		for lane := range names {
			for i := range names[lane] {
				names[lane][i] = fmt.Sprintf("%s%03d", lanePrefix(lane), i)
			}
		}
		return names
	}()
)

// randomOptions gives a store so small that a few writes flush and compact it.
func randomOptions(rng *rand.Rand) tamis.Options {
	return tamis.Options{
		MemoryBytes:     pick[int64](rng, 64<<10, 1<<20),
		MemtableBytes:   pick[int64](rng, 1<<10, 3<<10, 8<<10),
		Compression:     pick(rng, tamis.Snappy, tamis.NoCompression, tamis.Zstd),
		LargeValueBytes: pick(rng, 0, 25, 90),
		MaxOpenFiles:    pick(rng, 0, 2),
		Filter:          tamis.FilterOptions{PrefixLen: pick(rng, 0, 2), Policy: pick(rng, tamis.FilterTuned, tamis.FilterRibbon)},
	}
}

type stepKind int

const (
	singleStep stepKind = iota
	batchStep
	transactionStep
	syncStep
	flushStep
	compactStep
	waitIdleStep
	checkpointStep
	pauseStep
	readStep
)

func (k stepKind) String() string {
	return [...]string{"write", "Apply", "Update", "Sync", "Flush", "Compact", "WaitIdle", "Checkpoint", "pause", "read"}[k]
}

// A step is one call by a writer.
type step struct {
	kind stepKind
	ops  []op
	// durability is what the step's success promises, for it and all earlier commits.
	durability tamis.Durability
	dir        string        // of a checkpoint
	pause      time.Duration // of a pause
	compacted  tamis.Range   // by a Compact
}

// An op deletes [key, end) if it has an end, and otherwise puts or deletes key.
type op struct {
	key, end string
	put      *item
}

// A script is the endless steps of one lane. They depend on its seed alone.
type script struct {
	rng   *rand.Rand
	lane  int
	shape shape
	// checkpoints is where they go. Without it there are none, and no pauses.
	checkpoints string
	// durabilities is what the commits choose from.
	durabilities []tamis.Durability
}

func newScript(shape shape, seed uint64, lane int, checkpoints string) *script {
	all := []tamis.Durability{tamis.Synced, tamis.Written, tamis.Buffered}
	// Some runs seldom sync, so that whole logs go unsynced.
	mix := pick(newRand(seed, lanes), all, all, append(all, all[1], all[2], all[1], all[2], all[1], all[2]))
	return &script{newRand(seed, uint64(lane)), lane, shape, checkpoints, mix}
}

func (s *script) next() step {
	if s.shape == deep {
		return s.nextInDeepStore()
	}
	commit := step{durability: pick(s.rng, s.durabilities...)}
	switch n := s.rng.IntN(100); {
	case n < 44:
		commit.ops = s.ops(1)
	case n < 64:
		commit.kind, commit.ops = batchStep, s.ops(2+s.rng.IntN(8))
	case n < 76:
		commit.kind, commit.ops = transactionStep, s.ops(1+s.rng.IntN(4))
	case n < 79:
		commit.kind = batchStep
		size := pick(s.rng, oversizedBytes, packedBytes)
		for range 8 {
			commit.ops = append(commit.ops, s.put(size/8))
		}
	case n < 83:
		return step{kind: syncStep, durability: tamis.Synced}
	case n < 85:
		return step{kind: flushStep, durability: tamis.Synced}
	case n < 88:
		return step{kind: compactStep, durability: tamis.Synced, compacted: tamis.Prefix([]byte(lanePrefix(s.lane)))}
	case n < 91:
		return step{kind: waitIdleStep, durability: tamis.Buffered}
	case n < 93 && s.checkpoints != "":
		return step{kind: checkpointStep, durability: tamis.Buffered, dir: filepath.Join(s.checkpoints, fmt.Sprint(s.rng.Uint64()))}
	case n < 97 && s.checkpoints != "":
		// They are enough for Buffered writes, for the sync of a store that keeps history, and for all timed work.
		return step{kind: pauseStep, durability: tamis.Written, pause: pick(s.rng, 10*time.Millisecond, 60*time.Millisecond, 11*time.Second)}
	default:
		return step{kind: readStep, durability: tamis.Buffered}
	}
	return commit
}

func (s *script) ops(n int) []op {
	ops := make([]op, n)
	for i := range ops {
		switch first := s.rng.IntN(laneKeys); s.rng.IntN(12) {
		case 0:
			ops[i] = op{key: keyNames[s.lane][first], end: keyNames[s.lane][min(first+1+s.rng.IntN(12), laneKeys)]}
		case 1, 2:
			ops[i] = op{key: keyNames[s.lane][first]}
		default:
			ops[i] = s.put(pick(s.rng, 0, 8, 8, 30, 30, 100, 100, 600))
		}
	}
	return ops
}

func (s *script) put(size int) op {
	value := make([]byte, size)
	for i := range size/2 + min(size, 4) { // the rest compresses, and looks like a log's reserve
		value[i] = byte('a' + s.rng.IntN(26))
	}
	expiry := pick(s.rng, 0, 0, 0, 0, 0, byTTL, longAgo.UnixNano(), farFuture.UnixNano()+s.rng.Int64N(1e9))
	return op{key: keyNames[s.lane][s.rng.IntN(laneKeys)], put: &item{string(value), expiry}}
}

func (s step) applyTo(before contents) contents {
	after := contents{}
	maps.Copy(after, before)
	for _, o := range s.ops {
		switch {
		case o.end != "":
			maps.DeleteFunc(after, func(key string, _ item) bool { return o.key <= key && key < o.end })
		case o.put == nil || o.put.expiry == longAgo.UnixNano():
			delete(after, o.key)
		default:
			after[o.key] = *o.put
		}
	}
	return after
}

// run makes the call. The lane holds current before it.
func (s step) run(db *tamis.DB, lane int, current contents) error {
	ctx := context.Background()
	switch s.kind {
	case singleStep:
		return s.ops[0].write(db, s.durability)
	case batchStep:
		var b tamis.Batch
		for _, o := range s.ops {
			o.addTo(&b)
		}
		return db.Apply(&b, s.durability)
	case transactionStep:
		return db.Update(ctx, func(tx *tamis.Tx) error {
			err := verifyKey(tx, s.ops[0].key, current)
			for _, o := range s.ops {
				err = errors.Join(err, o.addToTx(tx))
			}
			return err
		}, s.durability)
	case syncStep:
		return db.Sync()
	case flushStep:
		return db.Flush()
	case compactStep:
		return db.Compact(ctx, s.compacted)
	case waitIdleStep:
		return db.WaitIdle(ctx)
	case checkpointStep:
		return db.Checkpoint(s.dir)
	case pauseStep:
		time.Sleep(s.pause)
		return nil
	}
	return verifyLane(db, lane, current)
}

func (o op) span() tamis.Range { return tamis.Range{Start: []byte(o.key), End: []byte(o.end)} }

func (o op) expiry() tamis.WriteOption {
	switch o.put.expiry {
	case 0:
		return tamis.ExpiresAt(time.Time{})
	case byTTL:
		return tamis.TTL(365 * 24 * time.Hour)
	}
	return tamis.ExpiresAt(time.Unix(0, o.put.expiry))
}

func (o op) write(db *tamis.DB, d tamis.Durability) error {
	switch {
	case o.end != "":
		return db.DeleteRange(o.span(), d)
	case o.put == nil:
		return db.Delete([]byte(o.key), d)
	}
	return db.Put([]byte(o.key), []byte(o.put.value), o.expiry(), d)
}

func (o op) addTo(b *tamis.Batch) {
	switch {
	case o.end != "":
		b.DeleteRange(o.span())
	case o.put == nil:
		b.Delete([]byte(o.key))
	default:
		b.Put([]byte(o.key), []byte(o.put.value), o.expiry())
	}
}

func (o op) addToTx(tx *tamis.Tx) error {
	switch {
	case o.end != "":
		return tx.DeleteRange(o.span())
	case o.put == nil:
		return tx.Delete([]byte(o.key))
	}
	return tx.Put([]byte(o.key), []byte(o.put.value), o.expiry())
}
