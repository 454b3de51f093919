package guard

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
)

// requireEveryModeWorks has a guard of each mode hear of another's keys.
func requireEveryModeWorks(t *testing.T, config redis.UniversalOptions) {
	w := &world{t: t}
	var nodes []node
	for _, mode := range sharedModes {
		nodes = append(nodes, w.ready(func(o *Options) { o.Mode, o.Redis = mode, &config }))
	}
	for _, writer := range nodes {
		keys := w.insert(5)
		require.NoError(t, writer.Add(t.Context(), keys...))
		for _, reader := range nodes {
			reader.requireRecovery(keys)
		}
	}
}

// A cluster refuses a script whose keys lie in several slots.
func TestCluster(t *testing.T) {
	t.Parallel()
	s := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", freePort(t), "--cluster-announce-ip", "127.0.0.1")
	s.do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	eventually(t, "the cluster is up", func() bool { return strings.Contains(s.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	requireEveryModeWorks(t, redis.UniversalOptions{Addrs: []string{s.Options().Addr}, IsClusterMode: true})
}

// A program may well pass the options of its own client, which reads from replicas.
func TestSentinelLeadsToThePrimary(t *testing.T) {
	t.Parallel()
	primary := startRedis(t)
	startReplica(primary)
	sentinel := startSentinel(primary, 1)
	eventually(t, "the sentinel knows the replica", func() bool {
		return strings.Contains(sentinel.Do(t.Context(), "SENTINEL", "REPLICAS", "main").String(), "master-link-status:ok")
	})
	primary.do("ACL", "SETUSER", "guard", "on", ">secret", "~*", "&*", "+@all")
	sentinel.do("ACL", "SETUSER", "asker", "on", ">other", "+hello", "+sentinel|get-master-addr-by-name", "+sentinel|myid", "+sentinel|sentinels")
	requireEveryModeWorks(t, redis.UniversalOptions{
		Addrs: []string{sentinel.addr()}, MasterName: "main", ReadOnly: true, DB: 1,
		Username: "guard", Password: "secret", SentinelUsername: "asker", SentinelPassword: "other",
	})
	require.Contains(t, primary.Info(t.Context(), "keyspace").Val(), "db1:")

	lost := (&world{t: t, mode: Recent}).start(func(o *Options) {
		o.Redis = &redis.UniversalOptions{Addrs: []string{sentinel.addr()}, MasterName: "other"}
	})
	eventually(t, "a wrong name shows", func() bool { return strings.Contains(lost.Stats().LastError, `no primary named "other"`) })
}

// Since Redis 7, a new user has no channel unless it is given one.
func TestUserWithNoChannel(t *testing.T) {
	t.Parallel()
	s := startRedis(t)
	s.do("ACL", "SETUSER", "guard", "on", ">secret", "~tamis:guard:{test}:*", "+@all", "resetchannels")
	requireEveryModeWorks(t, redis.UniversalOptions{Addrs: []string{s.Options().Addr}, Username: "guard", Password: "secret"})
}

// Redis 7.2.0 to 7.2.4 hand a script's 100000000 to a command as "1e+8".
func TestBitAtARoundOffset(t *testing.T) {
	t.Parallel()
	const hash = 100_000_000 // which is also its first position
	opts, err := Options{Mode: Central, Name: "test", lease: time.Hour, Redis: &redis.UniversalOptions{Addrs: []string{startRedis(t).Options().Addr}}}.withDefaults()
	require.NoError(t, err)
	s := newShared(opts)
	defer s.close()
	start, err := s.append(t.Context(), hashList{1})
	require.NoError(t, err)
	shape := bloom.Shape{Bits: hash + 64, Probes: 2}
	require.NoError(t, s.install(t.Context(), start.Epoch, start.Position, &bitmap{shape: shape, data: make([]byte, shape.Bits/8)}, 0))

	for _, want := range []verdict{absent, maybe} {
		got, err := s.checkCentral(t.Context(), hash)
		require.NoError(t, err)
		require.Equal(t, want, got)
		_, err = s.append(t.Context(), hashList{hash})
		require.NoError(t, err)
	}
}
