package guard

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// requestsAtOnce keeps keys coming to each guard while some of its Adds wait out a lease.
const requestsAtOnce = 8

// A load is guards that keep adding keys, and hold each other to the rule.
type load struct {
	*world
	ctx     context.Context
	running sync.WaitGroup
	wrong   atomic.Int64 // rejections of acknowledged keys

	mu           sync.Mutex
	writers      []*writer
	acknowledged [][]byte
}

type writer struct {
	node
	idle bool         // it only looks keys up
	adds atomic.Int64 // that succeeded
}

// startLoad runs a guard of each mode, and an idle one, for each of the configurations.
func startLoad(t *testing.T, configs ...redis.UniversalOptions) *load {
	l := &load{world: &world{t: t}, ctx: t.Context()}
	for _, config := range configs {
		l.join(config)
	}
	l.awaitProgress(l.all())
	return l
}

func (l *load) join(config redis.UniversalOptions) (joined []*writer) {
	for i, mode := range []Mode{Central, Broadcast, Recent, Broadcast} {
		// The lease is the real one. The filter never fills, since a rebuild would hide a lost key.
		w := &writer{idle: i == 3, node: l.start(func(o *Options) { o.Mode, o.Redis, o.Keys, o.lease = mode, &config, 200_000, 0 })}
		l.mu.Lock()
		l.writers = append(l.writers, w)
		l.mu.Unlock()
		for seed := range uint64(requestsAtOnce) {
			l.running.Go(func() { l.write(w, rand.New(rand.NewPCG(seed, uint64(mode)))) })
		}
		joined = append(joined, w)
	}
	l.t.Cleanup(l.running.Wait)
	return joined
}

func (l *load) all() []*writer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.writers)
}

func (l *load) write(w *writer, rng *rand.Rand) {
	for ; !w.idle && l.ctx.Err() == nil; sleep(l.ctx, time.Duration(rng.Int64N(int64(time.Second))), nil) {
		keys := l.insert(1)
		if w.Add(l.ctx, keys...) != nil {
			continue
		}
		l.mu.Lock()
		l.acknowledged = append(l.acknowledged, keys...)
		l.mu.Unlock()
		w.adds.Add(1)
		for _, reader := range l.all() {
			l.check(reader, keys)
		}
	}
}

func (l *load) check(reader *writer, keys [][]byte) {
	for _, key := range keys {
		if !reader.passes(key) {
			l.wrong.Add(1)
		}
	}
}

// checkAll holds the writers back, so that its many lookups are quick on a busy machine.
func (l *load) checkAll() (keys int) {
	readers := l.all()
	l.mu.Lock()
	defer l.mu.Unlock()
	var checking sync.WaitGroup
	for _, reader := range readers {
		checking.Go(func() { l.check(reader, l.acknowledged) })
	}
	checking.Wait()
	return len(l.acknowledged)
}

// await is eventually with a cheaper pace, for conditions that take seconds.
func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 45*time.Second, 20*time.Millisecond, what)
}

// awaitProgress waits until each guard has added keys, and rejects absent ones.
func (l *load) awaitProgress(writers []*writer) {
	l.t.Helper()
	before := map[*writer]int64{}
	for _, w := range writers {
		before[w] = w.adds.Load()
	}
	for w, adds := range before {
		await(l.t, "the guard adds and rejects", func() bool { return (w.idle || w.adds.Load() >= adds+5) && w.rejecting() })
	}
}

// requireRecoveryOn waits until all guards work on a new primary, and checks every key so far.
func (l *load) requireRecoveryOn(primary *server) {
	l.t.Helper()
	start := time.Now()
	for _, w := range l.all() {
		await(l.t, "the guard follows the log on the new primary", func() bool {
			state := primary.HGetAll(l.ctx, stateKey).Val()
			return state["server"] == primary.replication("master_replid") && state["epoch"] == w.view.Load().epoch
		})
	}
	l.awaitProgress(l.all())
	took := time.Since(start)
	keys := l.checkAll()
	l.t.Logf("recovered %v after Redis, with %d false negatives for %d keys", took.Round(time.Millisecond), l.wrong.Load(), keys)
	require.Zero(l.t, l.wrong.Load(), "keys were rejected after Add had returned")
}

// replication returns a field of INFO's section of that name, or "".
func (s *server) replication(field string) string {
	match := regexp.MustCompile(`(?m)^` + field + `:(\S+)`).FindStringSubmatch(s.Info(context.Background(), "replication").Val())
	if match == nil {
		return ""
	}
	return match[1]
}

func (s *server) addr() string { return s.Options().Addr }

func (s *server) isPrimary() bool { return s.replication("role") == "master" }

func (s *server) awaitFollowing() {
	s.t.Helper()
	await(s.t, "the replica follows", func() bool { return s.replication("master_link_status") == "up" })
}

func startReplica(primary *server) *server {
	replica := startRedis(primary.t, "--replicaof", "127.0.0.1", primary.port)
	replica.awaitFollowing()
	return replica
}

// awaitPromotion returns the first of the replicas to become a primary.
func awaitPromotion(t *testing.T, replicas ...*server) (promoted *server) {
	t.Helper()
	await(t, "a replica is promoted", func() bool {
		i := slices.IndexFunc(replicas, (*server).isPrimary)
		if i >= 0 {
			promoted = replicas[i]
		}
		return i >= 0
	})
	return promoted
}

// takesSeconds marks a test that waits for Redis's own timers.
func takesSeconds(t *testing.T) {
	if testing.Short() {
		t.Skip("waits seconds for Redis to fail over")
	}
	t.Parallel()
}
