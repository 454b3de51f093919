package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A ballot is one Sentinel's or cluster node's view.
type ballot struct {
	voter   string   // its ID, since it may have several addresses; empty if it has no vote
	choice  string   // names the primary, in words that all voters share
	addr    string   // of the primary
	members int      // how many have a vote
	peers   []string // addresses at which to ask them
}

// A poll finds the primary that most voters name. Any one of them may be behind.
// But none goes back to an older view, and two majorities share a voter, so once
// a poll has named a new primary, no later one names the old.
//
// Only one goroutine at a time may use it.
type poll struct {
	voters  string // what they are called
	seeds   []string
	options func(addr string) *redis.Options
	ask     func(context.Context, *redis.Client) (ballot, error)

	clients map[string]*redis.Client
	// members is the most that voters have counted since the last majority, so that
	// a voter that has just started, and knows no others yet, is no majority.
	members int
	decided bool // some poll has had a winner
	asking  sync.WaitGroup
}

type answer struct {
	ballot
	err error
}

// winner returns the primary's address as soon as a majority agrees.
func (p *poll) winner(ctx context.Context) (addr string, err error) {
	answers, over := make(chan answer), make(chan struct{})
	defer close(over)
	asked := map[string]bool{}
	askAll := func(addrs []string) {
		for _, addr := range addrs {
			if !asked[addr] {
				asked[addr] = true
				p.send(addr, answers, over)
			}
		}
	}
	askAll(p.seeds)
	for addr := range p.clients {
		askAll([]string{addr})
	}

	var ballots []ballot
	var failure error
	for heard := 0; heard < len(asked) && ctx.Err() == nil; heard++ {
		var a answer
		select {
		case a = <-answers:
		case <-ctx.Done():
			a.err = ctx.Err()
		}
		if a.err == nil {
			ballots = append(ballots, a.ballot)
			p.members = max(p.members, a.members)
			askAll(a.peers)
		}
		failure = cmp.Or(failure, a.err)
		// Until a first winner, any that has not answered may know of more members.
		voters := p.members
		if !p.decided && heard+1 < len(asked) {
			voters = max(voters, len(asked))
		}
		if won := slices.IndexFunc(ballots, func(b ballot) bool { return votes(ballots, b.choice) > voters/2 }); won >= 0 {
			p.keepOnly(ballots)
			return ballots[won].addr, nil
		}
	}
	if failure == nil {
		return "", fmt.Errorf("no majority of the %d %s names the same one", p.members, p.voters)
	}
	if len(ballots) == 0 {
		return "", fmt.Errorf("none of the %s answers: %w", p.voters, failure)
	}
	return "", fmt.Errorf("no majority of the %d %s answers and agrees: %w", p.members, p.voters, failure)
}

func votes(ballots []ballot, choice string) int {
	voters := map[string]bool{}
	for _, b := range ballots {
		if b.voter != "" && b.choice == choice {
			voters[b.voter] = true
		}
	}
	return len(voters)
}

// send asks a voter in the background. A slow one may finish after the poll is over, and so keeps its connection.
func (p *poll) send(addr string, answers chan<- answer, over <-chan struct{}) {
	if p.clients == nil {
		p.clients = map[string]*redis.Client{}
	}
	if p.clients[addr] == nil {
		p.clients[addr] = redis.NewClient(sparing(p.options(addr)))
	}
	client := p.clients[addr]
	p.asking.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
		defer cancel()
		b, err := p.ask(ctx, client)
		if err != nil {
			err = fmt.Errorf("%s: %w", addr, err)
		}
		select {
		case answers <- answer{b, err}:
		case <-over:
		}
	})
}

// keepOnly forgets the voters that have left. It takes a majority's ballots, as fewer may not know them all.
func (p *poll) keepOnly(ballots []ballot) {
	p.members, p.decided = 0, true
	known := map[string]bool{}
	for _, b := range ballots {
		p.members = max(p.members, b.members)
		for _, addr := range b.peers {
			known[addr] = true
		}
	}
	for addr, client := range p.clients {
		if !known[addr] && !slices.Contains(p.seeds, addr) {
			client.Close()
			delete(p.clients, addr)
		}
	}
}

func (p *poll) close() {
	for _, client := range p.clients {
		client.Close()
	}
	p.asking.Wait()
}
