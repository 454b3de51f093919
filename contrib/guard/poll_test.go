package guard

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// pollOf asks a table of ballots by address, and never dials. A voter that is not in it is down.
func pollOf(t *testing.T, ballots map[string]ballot, seeds ...string) *poll {
	p := &poll{
		voters:  "voters",
		seeds:   seeds,
		options: func(addr string) *redis.Options { return &redis.Options{Addr: addr} },
		ask: func(_ context.Context, client *redis.Client) (ballot, error) {
			b, up := ballots[client.Options().Addr]
			if !up {
				return b, errDown
			}
			return b, nil
		},
	}
	t.Cleanup(p.close)
	return p
}

func oneOfThree(voter, choice string) ballot {
	return ballot{voter: voter, choice: choice, addr: choice, members: 3, peers: []string{"a", "b", "c"}}
}

func TestPoll(t *testing.T) {
	for name, c := range map[string]struct {
		ballots       map[string]ballot
		want, failure string
	}{
		"the seed is behind":    {ballots: map[string]ballot{"a": oneOfThree("a", "old"), "b": oneOfThree("b", "new"), "c": oneOfThree("c", "new")}, want: "new"},
		"one is down":           {ballots: map[string]ballot{"a": oneOfThree("a", "new"), "c": oneOfThree("c", "new")}, want: "new"},
		"the rest disagree":     {ballots: map[string]ballot{"a": oneOfThree("a", "old"), "b": oneOfThree("b", "new")}, failure: "no majority of the 3 voters"},
		"one has two addresses": {ballots: map[string]ballot{"a": oneOfThree("a", "old"), "b": oneOfThree("a", "old")}, failure: "no majority of the 3 voters"},
		"one has no vote":       {ballots: map[string]ballot{"a": oneOfThree("", "old"), "b": oneOfThree("b", "old")}, failure: "no majority of the 3 voters"},
		"all are down":          {failure: "none of the voters answers: a: the link is down"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := pollOf(t, c.ballots, "a").winner(t.Context())
			require.Equal(t, c.want, got)
			if c.failure != "" {
				require.ErrorContains(t, err, c.failure)
			}
		})
	}
}

func TestPollFollowsAShrinkingGroup(t *testing.T) {
	ballots := map[string]ballot{"a": oneOfThree("a", "new"), "b": oneOfThree("b", "new"), "c": oneOfThree("c", "new")}
	p := pollOf(t, ballots, "a")
	winner := func() string {
		addr, _ := p.winner(t.Context())
		p.asking.Wait()
		return addr
	}
	require.Equal(t, "new", winner())
	ballots["a"] = ballot{voter: "a", choice: "alone", addr: "alone", members: 1}
	require.Equal(t, "new", winner(), "one that knows no others is outvoted")
	delete(ballots, "b")
	delete(ballots, "c")
	for range 3 {
		require.Empty(t, winner(), "nor is it a majority while the others are out of reach")
	}

	for _, voter := range []string{"a", "b"} {
		ballots[voter] = ballot{voter: voter, choice: "new", addr: "new", members: 2, peers: []string{"a", "b"}}
	}
	require.Equal(t, "new", winner())
	require.Equal(t, 2, p.members, "a majority says that the third has left")
	require.Len(t, p.clients, 2)
}

func TestANewPollIsNotMisledByTheFirstToAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alone := ballot{voter: "a", choice: "old", addr: "old", members: 1}
		p := pollOf(t, map[string]ballot{"a": alone, "b": oneOfThree("b", "new"), "c": oneOfThree("c", "new")}, "a", "b", "c")
		ask := p.ask
		p.ask = func(ctx context.Context, client *redis.Client) (ballot, error) {
			if client.Options().Addr != "a" {
				time.Sleep(time.Millisecond)
			}
			return ask(ctx, client)
		}
		got, err := p.winner(t.Context())
		require.NoError(t, err)
		require.Equal(t, "new", got)
	})
}
