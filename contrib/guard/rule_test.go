package guard

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
)

func TestAddReachesEveryModeAtOnce(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		writer := w.ready()
		var readers []node
		for _, mode := range sharedModes {
			readers = append(readers, w.ready(func(o *Options) { o.Mode = mode }))
		}
		for round := range 50 {
			keys := writer.write(1 + round/49*2*batchKeys)
			for _, reader := range readers {
				reader.requireRule(keys[max(0, len(keys)-20):])
			}
		}
	})
}

func TestKeyAddedDuringARebuild(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		builder := w.ready()
		writer := builder
		if w.mode != Local {
			writer = w.ready()
		}
		held, resume := w.holdNextScan()
		done := make(chan error)
		go func() { done <- builder.Rebuild(t.Context()) }()
		<-held
		keys := writer.write(5)
		if w.mode != Local {
			require.NoError(t, builder.sync(t.Context()))
		}
		keys = append(keys, writer.write(5)...) // these may still be on their way
		eventually(t, "the old filter answers during a build", builder.rejecting)
		resume()
		require.NoError(t, <-done)
		builder.requireRecovery(keys)
	})
}

func TestKeyAddedDuringAnUpload(t *testing.T) {
	inModes(t, []Mode{Central}, func(t *testing.T, w *world) {
		n := w.ready()
		// Large enough to go up in several parts.
		f, err := newFilter(Central, 2e6, 0.01)
		require.NoError(t, err)
		require.NoError(t, w.scan(t.Context(), func(key []byte) { f.bits.AddHash(bloom.Hash(key)) }))
		before := n.view.Load()
		keys := n.write(5)
		require.NoError(t, n.shared.install(t.Context(), before.epoch, before.position, f.bits.(*bitmap), 100))
		n.requireRecovery(keys)

		whole := f.bits.(*bitmap)
		cut := &bitmap{shape: whole.shape, data: whole.data[:uploadBytes]}
		require.Error(t, n.shared.install(t.Context(), before.epoch, before.position, cut, 100))

		w.redis.do("FLUSHALL")
		n.awaitRejecting()
		require.Error(t, n.shared.install(t.Context(), before.epoch, 0, f.bits.(*bitmap), 100))
	})
}

func TestLogLostDuringARebuild(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		builder, writer := w.ready(), w.ready()
		held, resume := w.holdNextScan()
		done := make(chan error)
		go func() { done <- builder.Rebuild(t.Context()) }()
		<-held
		builder.down.Store(true)
		keys := writer.write(5)
		w.redis.do("FLUSHALL")
		builder.reset()
		eventually(t, "the builder is back", func() bool { return builder.sync(t.Context()) == nil })
		resume()
		require.ErrorIs(t, <-done, errLogLost)
		builder.requireRecovery(keys)
	})
}

func TestGuardThatHearsNothing(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		writer, deaf := w.ready(), w.ready()
		writer.write(1)
		deaf.silent.Store(true)
		keys := writer.write(3)
		deaf.requireRule(keys)
		eventually(t, "Adds stop waiting for it", func() bool {
			r, err := writer.shared.append(t.Context(), hashList{1})
			return err == nil && writer.sync(t.Context()) == nil && writer.sync(t.Context()) == nil &&
				writer.shared.everywhere(t.Context(), r)
		})
		deaf.reset()
		deaf.requireRecovery(keys)
	})
}

func TestCopyIsQuietUntilItHasTheWholeLog(t *testing.T) {
	inModes(t, []Mode{Broadcast}, func(t *testing.T, w *world) {
		writer, reader := w.ready(), w.ready()
		// A twin of the reader, with no goroutines, syncs only when told to.
		twin := node{Guard: &Guard{opts: reader.opts, shared: reader.shared, life: t.Context()}, w: w}
		f, err := newFilter(Broadcast, 2000, 0.001)
		require.NoError(t, err)
		twin.view.Store(&view{filter: f, epoch: reader.view.Load().epoch})
		keys := writer.write(batchKeys + 10)
		require.NoError(t, twin.sync(t.Context()))
		twin.requireRule(keys)
		eventually(t, "it answers", func() bool { return twin.sync(t.Context()) == nil && twin.rejecting() })
		twin.requireRule(keys)
	})
}

func TestGuardThatIsCutOff(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		writer, cut := w.ready(), w.ready()
		writer.write(1)
		cut.down.Store(true)
		keys := writer.write(3)
		cut.requireRule(keys)
		eventually(t, "it lets everything through", func() bool { return !cut.Stats().Ready })

		unannounced := w.insert(3)
		require.ErrorIs(t, cut.Add(t.Context(), unannounced...), errDown)
		scans := w.scans.Load()
		cut.reset()
		eventually(t, "the failed Add is tried again", func() bool {
			return writer.passes(unannounced[0]) && writer.passes(unannounced[2]) && writer.rejecting()
		})
		cut.requireRecovery(keys)
		require.Equal(t, scans, w.scans.Load(), "catching up needs no rebuild")
	})
}

func TestEviction(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		writer, reader := w.ready(), w.ready()
		for _, evicted := range []string{bitsKey, stateKey} {
			keys := writer.write(3)
			w.redis.do("DEL", evicted)
			reader.requireRule(keys)
			reader.requireRecovery(append(keys, writer.write(3)...))
			writer.awaitRejecting()
		}
		// Redis forgets a copy that still holds a lease.
		reader.silent.Store(true)
		w.redis.do("DEL", stateKey)
		keys := writer.write(3)
		reader.requireRule(keys)
		reader.reset()
		reader.requireRecovery(keys)
	})
}

func TestEvictionWhileAddWaits(t *testing.T) {
	inModes(t, []Mode{Broadcast}, func(t *testing.T, w *world) {
		longLease := func(o *Options) { o.lease = 2 * testLease }
		writer, deaf := w.ready(longLease), w.ready(longLease)
		deaf.silent.Store(true)
		keys, done := w.insert(1), make(chan error)
		go func() { done <- writer.Add(t.Context(), keys...) }()
		eventually(t, "the key is in the log", func() bool { return w.redis.HExists(t.Context(), stateKey, "e1").Val() })
		w.redis.do("DEL", stateKey)
		require.NoError(t, <-done)
		deaf.requireRule(keys)
	})
}

func TestRedisComesBackWithAnOlderSnapshot(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		writer, reader := w.ready(), w.ready()
		reader.down.Store(true)
		w.redis.do("SAVE")
		keys := writer.write(3)
		writer.down.Store(true)
		w.redis.kill()
		require.Error(t, writer.Add(t.Context(), keys[0]))
		require.NoError(t, writer.Close())
		eventually(t, "it lets everything through", func() bool { return !reader.rejecting() })

		w.redis.start()
		require.EqualValues(t, 1, w.redis.Exists(t.Context(), stateKey).Val(), "the snapshot was loaded")
		reader.reset()
		reader.requireRecovery(keys)
	})
}

func TestLaggingReplicaTakesOver(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		replica := startRedis(t)
		replica.do("REPLICAOF", "127.0.0.1", w.redis.port)
		eventually(t, "the replica follows", func() bool {
			return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
		})
		writer, reader := w.ready(), w.ready()
		reader.down.Store(true)
		w.redis.do("SET", "mark", 1)
		eventually(t, "the replica has the state", func() bool { return replica.Exists(t.Context(), "mark").Val() == 1 })
		// It loses its primary, by a password that it does not know.
		replica.do("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
		w.redis.do("CLIENT", "KILL", "TYPE", "replica")
		keys := writer.write(3)
		require.NoError(t, writer.Close())
		w.redis.kill()

		reader.to.Store(replica)
		reader.reset()
		eventually(t, "a replica is refused", func() bool { return strings.Contains(reader.Stats().LastError, "not a primary") })
		reader.requireRule(keys)
		replica.do("REPLICAOF", "NO", "ONE")
		reader.requireRecovery(keys)
	})
}

func TestLogOutrunsAGuard(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		short := func(o *Options) { o.logKeys = 10 }
		writer, slow := w.ready(short), w.ready(short)
		slow.down.Store(true)
		before := slow.view.Load()
		keys := writer.write(25)
		require.Less(t, w.redis.HLen(t.Context(), stateKey).Val(), int64(2*10+15), "the log is trimmed")
		require.Equal(t, unsure, writer.askRecent(before.epoch, before.position, bloom.Hash(keys[0])))
		slow.reset()
		slow.requireRecovery(keys)
	})
}

func TestKeyAddedTwiceStaysRecent(t *testing.T) {
	inModes(t, []Mode{Recent}, func(t *testing.T, w *world) {
		n := w.ready(func(o *Options) { o.logKeys = 3 })
		r, err := n.shared.append(t.Context(), hashList{7, 8, 7, 9})
		require.NoError(t, err)
		require.Equal(t, maybe, n.askRecent(r.Epoch, 1, 7))
	})
}

func TestRedisWithNoMemory(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		n := w.ready()
		keys := n.write(3)
		w.redis.do("CONFIG", "SET", "maxmemory", "1")
		require.ErrorContains(t, n.Add(t.Context(), w.insert(1)...), "OOM")
		n.requireRule(keys)
		w.redis.do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		eventually(t, "Redis evicts the state", func() bool { return w.redis.Exists(t.Context(), stateKey).Val() == 0 })
		n.requireRule(keys)
		w.redis.do("CONFIG", "SET", "maxmemory", "0")
		n.requireRecovery(keys)
	})
}

func TestVersionMismatch(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		n := w.ready()
		w.redis.do("HSET", stateKey, "version", "99")
		eventually(t, "it lets everything through", func() bool { return !n.Stats().Ready })
		keys := w.insert(1)
		require.ErrorIs(t, n.Add(t.Context(), keys...), ErrVersion)
		require.False(t, n.rejecting())
		require.NotZero(t, n.Stats().VersionMismatches)
		require.Equal(t, "99", w.redis.HGet(t.Context(), stateKey, "version").Val())
		w.redis.do("DEL", stateKey)
		n.requireRecovery(keys)
	})
}

func TestScanThatEndsEarlyIsNotUsed(t *testing.T) {
	t.Parallel()
	var cancel atomic.Pointer[context.CancelFunc]
	var fail atomic.Bool
	errSource := errors.New("the source failed")
	w := newWorld(t, Local)
	g, err := New(func(ctx context.Context, add func([]byte)) error {
		if fail.Load() {
			return errSource
		}
		if cancel := cancel.Load(); cancel != nil {
			(*cancel)()
			return nil
		}
		return w.scan(ctx, add)
	}, nil)
	require.NoError(t, err)
	defer g.Close()
	n := node{Guard: g, w: w}
	n.awaitRejecting()

	ctx, stop := context.WithCancel(t.Context())
	cancel.Store(&stop)
	require.ErrorIs(t, g.Rebuild(ctx), context.Canceled)
	n.requireRecovery(nil)
	fail.Store(true)
	require.ErrorIs(t, g.Rebuild(t.Context()), errSource)
	n.requireRecovery(nil)
}

func TestRuleHoldsThroughRandomFailures(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		busy := func(o *Options) { o.RebuildEvery, o.Keys, o.logKeys = testLease/4, 10, 200 }
		nodes := []node{w.ready(busy), w.ready(busy), w.ready(busy)}
		w.midScan.Store(new(func(ctx context.Context) error { sleep(ctx, 5*time.Millisecond, nil); return nil }))
		var acknowledged, rejections atomic.Int64
		ctx, stop := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		defer wg.Wait()
		defer stop()
		for _, writer := range nodes {
			wg.Go(func() {
				for mine := [][]byte(nil); ctx.Err() == nil; sleep(ctx, time.Millisecond, nil) {
					keys := w.insert(1)
					if writer.Add(ctx, keys...) != nil {
						continue
					}
					acknowledged.Add(1)
					mine = append(mine, keys...)
					for _, reader := range nodes {
						for _, key := range mine[max(0, len(mine)-3):] {
							assert.True(t, reader.passes(key), "%s was rejected after Add had returned", key)
						}
						if reader.rejecting() {
							rejections.Add(1)
						}
					}
				}
			})
		}
		rng := rand.New(rand.NewPCG(uint64(w.mode), 1))
		progress := func() {
			adds, noes := acknowledged.Load(), rejections.Load()
			eventually(t, "Adds return and guards reject", func() bool { return acknowledged.Load() > adds+10 && rejections.Load() > noes+10 })
		}
		for _, fault := range rng.Perm(5) {
			progress()
			victim := nodes[rng.IntN(len(nodes))]
			switch fault {
			case 0:
				victim.silent.Store(true)
				progress()
				victim.reset()
			case 1:
				w.redis.do("CLIENT", "KILL", "TYPE", "normal")
				w.redis.do("CLIENT", "KILL", "TYPE", "pubsub")
			case 2:
				w.redis.do("DEL", stateKey)
			case 3:
				w.redis.do("DEL", bitsKey)
			case 4:
				w.redis.do("SAVE")
				progress()
				w.redis.kill()
				w.redis.start()
			}
		}
		progress()
	})
}
