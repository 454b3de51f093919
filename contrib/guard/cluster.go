package guard

import (
	"context"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"
)

// clusterPoll finds the node that holds a key's slot. Replicas vote too: a
// failover changes who the primaries are, so two majorities of those need not meet.
func clusterPoll(seeds []string, options func(addr string) *redis.Options, key string) *poll {
	return &poll{
		voters:  "nodes of the cluster",
		seeds:   seeds,
		options: options,
		ask: func(ctx context.Context, node *redis.Client) (ballot, error) {
			return askNode(ctx, node, key)
		},
	}
}

func askNode(ctx context.Context, node *redis.Client, key string) (ballot, error) {
	pipe := node.Pipeline()
	id := redis.NewStringCmd(ctx, "cluster", "myid")
	_ = pipe.Process(ctx, id) // Exec has the error
	slot, ranges := pipe.ClusterKeySlot(ctx, key), pipe.ClusterSlots(ctx)
	if _, err := pipe.Exec(ctx); err != nil {
		return ballot{}, err
	}
	// The list leaves out failed replicas and nodes without slots, so these have no vote.
	var b ballot
	members := map[string]bool{}
	for _, r := range ranges.Val() {
		for i, member := range r.Nodes {
			addr := reachable(member.Addr, node.Options().Addr)
			if i == 0 && int64(r.Start) <= slot.Val() && slot.Val() <= int64(r.End) {
				b.choice, b.addr = member.ID, addr
			}
			if !members[member.ID] {
				members[member.ID] = true
				b.peers = append(b.peers, addr)
			}
		}
	}
	if b.addr == "" {
		return ballot{}, fmt.Errorf("it knows no node that holds slot %d", slot.Val())
	}
	b.members = len(members)
	if members[id.Val()] {
		b.voter = id.Val()
	}
	return b, nil
}

// reachable completes an address from that of the node that gave it, as go-redis
// does. A node may leave out the host or the port, or give its own loopback.
func reachable(addr, origin string) string {
	host, port, err := net.SplitHostPort(addr)
	originHost, originPort, originErr := net.SplitHostPort(origin)
	if err != nil || originErr != nil {
		return addr
	}
	if host == "" || isLoopback(host) && !isLoopback(originHost) {
		host = originHost
	}
	if port == "0" {
		port = originPort
	}
	return net.JoinHostPort(host, port)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
