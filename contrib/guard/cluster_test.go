package guard

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// A cluster is three primaries, and a replica of each. The first holds the guards' slot.
type cluster struct {
	t                   *testing.T
	primaries, replicas []*server
	slot                int64
}

func (c cluster) nodes() []*server { return slices.Concat(c.primaries, c.replicas) }

func (s *server) nodeID() string { return s.ClusterMyID(s.t.Context()).Val() }

func startCluster(t *testing.T) cluster {
	var nodes []*server
	for range 6 {
		bus := freePort(t)
		s := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1",
			"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", "1",
			"--enable-debug-command", "local")
		s.do("CLUSTER", "SET-CONFIG-EPOCH", len(nodes)+1)
		for _, other := range nodes {
			other.do("CLUSTER", "MEET", "127.0.0.1", s.port, bus)
		}
		nodes = append(nodes, s)
	}
	c := cluster{t: t, primaries: nodes[:3], replicas: nodes[3:], slot: nodes[0].ClusterKeySlot(t.Context(), stateKey).Val()}
	c.primaries[0].do("CLUSTER", "ADDSLOTSRANGE", 2, 16383)
	c.primaries[1].do("CLUSTER", "ADDSLOTS", 1)
	c.primaries[2].do("CLUSTER", "ADDSLOTS", 0)
	for i, replica := range c.replicas {
		await(t, "the replica knows its primary", func() bool { return replica.ClusterReplicate(t.Context(), c.primaries[i].nodeID()).Err() == nil })
	}
	for _, s := range nodes {
		await(t, "the cluster is up", func() bool {
			return strings.Contains(s.ClusterInfo(t.Context()).Val(), "cluster_state:ok") &&
				strings.Count(s.ClusterNodes(t.Context()).Val(), "slave") == len(c.replicas)
		})
	}
	for _, replica := range c.replicas {
		replica.awaitFollowing()
	}
	return c
}

// startLoad tells half of the guards only of the primary that they are about to lose.
func (c cluster) startLoad() *load {
	return startLoad(c.t,
		redis.UniversalOptions{Addrs: []string{c.primaries[0].addr()}, IsClusterMode: true},
		redis.UniversalOptions{Addrs: []string{c.primaries[1].addr(), c.replicas[2].addr()}})
}

// reshard moves the guards' slot as redis-cli does, one key at a time.
func (c cluster) reshard(from, to *server, midway func()) {
	to.do("CLUSTER", "SETSLOT", c.slot, "IMPORTING", from.nodeID())
	from.do("CLUSTER", "SETSLOT", c.slot, "MIGRATING", to.nodeID())
	for {
		keys, err := from.ClusterGetKeysInSlot(c.t.Context(), int(c.slot), 1).Result()
		require.NoError(c.t, err)
		if len(keys) == 0 {
			break
		}
		from.do("MIGRATE", "127.0.0.1", to.port, keys[0], 0, 30_000)
		midway()
	}
	for _, s := range append([]*server{to, from}, c.primaries...) {
		s.do("CLUSTER", "SETSLOT", c.slot, "NODE", to.nodeID())
	}
}

func TestClusterReshardingAndTakeover(t *testing.T) {
	takesSeconds(t)
	c := startCluster(t)
	l := c.startLoad()
	for _, move := range [][2]*server{{c.primaries[0], c.primaries[1]}, {c.primaries[1], c.primaries[0]}} {
		c.reshard(move[0], move[1], func() {
			keys := len(l.snapshot())
			await(t, "Adds are tried meanwhile", func() bool { return len(l.snapshot()) > keys+3 })
		})
		l.requireRecoveryOn(move[1])
	}
	c.replicas[0].do("CLUSTER", "FAILOVER", "TAKEOVER")
	l.requireRecoveryOn(awaitPromotion(t, c.replicas[0]))
}

func TestClusterFailover(t *testing.T) {
	takesSeconds(t)
	for name, stop := range map[string]func(*server){"kill": (*server).kill, "freeze": (*server).freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			l := c.startLoad()
			for _, s := range c.nodes() {
				s.do("CONFIG", "SET", "cluster-node-timeout", 2000)
			}
			stop(c.primaries[0])
			l.requireRecoveryOn(awaitPromotion(t, c.replicas[0]))
		})
	}
}

// freeze is a death that closes no connection, as when a machine loses power.
func (s *server) freeze() {
	conn, err := net.Dial("tcp", s.addr())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, "DEBUG SLEEP 600\r\n")
	require.NoError(s.t, err)
}

func TestAddressesThatANodeGives(t *testing.T) {
	for _, c := range []struct{ given, origin, want string }{
		{"b:2", "a:1", "b:2"},
		{":2", "a:1", "a:2"},
		{"b:0", "a:1", "b:1"},
		{"127.0.0.1:2", "a:1", "a:2"},
		{"[::1]:2", "localhost:1", "[::1]:2"},
	} {
		require.Equal(t, c.want, reachable(c.given, c.origin))
	}
}
