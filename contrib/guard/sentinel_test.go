package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// A watched is a primary with two replicas, under three Sentinels.
type watched struct {
	primary             *server
	replicas, sentinels []*server
}

func startSentinel(primary *server, quorum int) *server {
	t := primary.t
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	text := fmt.Sprintf("sentinel monitor main 127.0.0.1 %s %d\nsentinel failover-timeout main 3000\n", primary.port, quorum)
	require.NoError(t, os.WriteFile(config, []byte(text), 0o600))
	s := startRedis(t, config, "--sentinel")
	// On a busy machine, a Sentinel that misses its timer would otherwise rest for 30 seconds.
	s.do("SENTINEL", "DEBUG", "tilt-period", 1000)
	return s
}

func startWatched(t *testing.T) watched {
	w := watched{primary: startRedis(t)}
	w.replicas = []*server{startReplica(w.primary), startReplica(w.primary)}
	for range 3 {
		w.sentinels = append(w.sentinels, startSentinel(w.primary, 2))
	}
	for _, s := range w.sentinels {
		await(t, "the Sentinel knows all the others", func() bool {
			return strings.Contains(s.Info(t.Context(), "sentinel").Val(), "slaves=2,sentinels=3") &&
				strings.Count(s.Do(t.Context(), "SENTINEL", "REPLICAS", "main").String(), "master-link-status:ok") == 2
		})
	}
	return w
}

// configs gives each group of guards another Sentinel, so that they hear of a failover at different times.
func (w watched) configs() (configs []redis.UniversalOptions) {
	for _, s := range w.sentinels {
		configs = append(configs, redis.UniversalOptions{Addrs: []string{s.addr()}, MasterName: "main"})
	}
	return configs
}

// The old primary goes on taking writes for some seconds.
func TestSentinelFailoverByCommand(t *testing.T) {
	takesSeconds(t)
	w := startWatched(t)
	l := startLoad(t, w.configs()...)
	await(t, "the failover starts", func() bool { return w.sentinels[0].Do(t.Context(), "SENTINEL", "FAILOVER", "main").Err() == nil })
	l.requireRecoveryOn(w.awaitFailover(t))
}

func TestSentinelFailoverAfterAKill(t *testing.T) {
	takesSeconds(t)
	w := startWatched(t)
	l := startLoad(t, w.configs()...)
	for _, s := range w.sentinels {
		s.do("SENTINEL", "SET", "main", "down-after-milliseconds", 2000)
	}
	w.primary.kill()
	l.requireRecoveryOn(w.awaitFailover(t))
}

// awaitFailover returns the replica that most Sentinels name as the primary.
func (w watched) awaitFailover(t *testing.T) (promoted *server) {
	await(t, "the Sentinels name a replica", func() bool {
		for _, promoted = range w.replicas {
			votes := 0
			for _, s := range w.sentinels {
				named, err := s.Do(t.Context(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main").StringSlice()
				if err == nil && named[1] == promoted.port {
					votes++
				}
			}
			if votes >= 2 {
				return true
			}
		}
		return false
	})
	return promoted
}

// A guard that reaches only one Sentinel of three cannot know what the others have decided.
func TestGuardNeedsMostSentinels(t *testing.T) {
	takesSeconds(t)
	w := startWatched(t)
	l := startLoad(t, w.configs()[0])
	w.sentinels[0].kill() // the only one that the guards were told of
	l.join(w.configs()[1])
	l.requireRecoveryOn(w.primary)

	w.sentinels[1].kill()
	for _, n := range l.all() {
		await(t, "the guard passes all lookups, and says why", func() bool {
			stats := n.Stats()
			return !stats.Ready && strings.Contains(stats.LastError, "no majority of the 3 Sentinels")
		})
		require.ErrorContains(t, n.Add(t.Context(), l.insert(1)...), "no majority")
	}
	w.sentinels[1].start()
	l.requireRecoveryOn(w.primary)
}
