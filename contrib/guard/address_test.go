package guard

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// A proxy is one address before several servers. Like a load balancer or a
// name in DNS, it leaves open connections where they are.
type proxy struct {
	to     atomic.Pointer[server] // nil refuses new connections
	config redis.UniversalOptions
}

func startProxy(t *testing.T, to *server) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{config: redis.UniversalOptions{Addrs: []string{listener.Addr().String()}}}
	p.to.Store(to)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { relay(t.Context(), client, p.to.Load()) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return p
}

func relay(ctx context.Context, client net.Conn, to *server) {
	defer client.Close()
	if to == nil {
		return
	}
	upstream, err := net.Dial("tcp", to.addr())
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { upstream.Close() })()
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, client)
	}()
	_, _ = io.Copy(client, upstream)
}

func TestFailoverBehindOneAddress(t *testing.T) {
	t.Parallel()
	primary := startRedis(t)
	replica := startReplica(primary)
	p := startProxy(t, primary)
	l := startLoad(t, p.config)
	primary.do("FAILOVER")
	p.to.Store(awaitPromotion(t, replica))
	l.requireRecoveryOn(replica)
}

// The old primary is never told. The first guards reach only it, and later ones only the new one.
func TestAddressLeavesALivePrimary(t *testing.T) {
	t.Parallel()
	primary := startRedis(t)
	replica := startReplica(primary)
	p := startProxy(t, primary)
	l := startLoad(t, p.config)
	replica.do("REPLICAOF", "NO", "ONE")
	p.to.Store(nil)
	l.awaitProgress(l.join(startProxy(t, replica).config))
	p.to.Store(replica)
	l.requireRecoveryOn(replica)
}

// The first primary's state looks whole, but lacks the keys that went to the second.
func TestAddressReturnsToAFormerPrimary(t *testing.T) {
	takesSeconds(t)
	first, second := startRedis(t), startRedis(t)
	p := startProxy(t, first)
	l := startLoad(t, p.config)
	for _, to := range []*server{second, first} {
		p.to.Store(to)
		l.requireRecoveryOn(to)
	}
}
