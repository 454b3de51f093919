package guard

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"
)

// sentinelPoll gives a vote to each Sentinel that watches the primary.
func sentinelPoll(config *redis.UniversalOptions) *poll {
	return &poll{
		voters: "Sentinels",
		seeds:  config.Addrs,
		options: func(addr string) *redis.Options {
			return &redis.Options{
				Addr:                  addr,
				ClientName:            config.ClientName,
				Dialer:                config.Dialer,
				OnConnect:             config.OnConnect,
				Username:              config.SentinelUsername,
				Password:              config.SentinelPassword,
				AuthEmptyPassword:     config.SentinelAuthEmptyPassword,
				TLSConfig:             config.TLSConfig,
				ContextTimeoutEnabled: true,
			}
		},
		ask: func(ctx context.Context, sentinel *redis.Client) (ballot, error) {
			return askSentinel(ctx, sentinel, config.MasterName)
		},
	}
}

func askSentinel(ctx context.Context, sentinel *redis.Client, name string) (ballot, error) {
	named := redis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", name)
	id := redis.NewStringCmd(ctx, "sentinel", "myid")
	others := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "sentinels", name)
	pipe := sentinel.Pipeline()
	for _, cmd := range []redis.Cmder{named, id, others} {
		_ = pipe.Process(ctx, cmd) // Exec has the error
	}
	_, err := pipe.Exec(ctx)
	if errors.Is(err, redis.Nil) || err == nil && len(named.Val()) != 2 {
		return ballot{}, fmt.Errorf("it watches no primary named %q", name)
	}
	if err != nil {
		return ballot{}, err
	}
	addr := net.JoinHostPort(named.Val()[0], named.Val()[1])
	b := ballot{voter: id.Val(), choice: addr, addr: addr, members: 1 + len(others.Val())}
	for _, other := range others.Val() {
		b.peers = append(b.peers, net.JoinHostPort(other["ip"], other["port"]))
	}
	return b, nil
}
