package guard

import (
	"context"
	"errors"
	"time"
)

// A silence is how long a copy's record in Redis has stayed the same.
type silence struct {
	beat  int64
	since time.Time
}

// syncLoop follows the log and renews the lease until Close.
func (g *Guard) syncLoop() {
	failing := false
	for g.life.Err() == nil {
		err := g.sync(g.life)
		woken := g.wakeSync
		if err == nil {
			g.resend()
		} else if woken = nil; !failing && g.life.Err() == nil {
			g.opts.Logger.Warn("guard cannot use Redis", "name", g.opts.Name, "error", err)
		}
		failing = err != nil
		sleep(g.life, g.opts.lease/4, woken)
	}
}

// confirmLoop renews the primary's term when asked to, so that no sync has to wait for that.
func (g *Guard) confirmLoop() {
	for {
		select {
		case <-g.life.Done():
			return
		case <-g.wakeConfirm:
		}
		if err := g.shared.confirm(g.life); err != nil && g.life.Err() == nil {
			g.counts.failed(err)
		}
	}
}

// sync applies the next part of the log.
func (g *Guard) sync(ctx context.Context) error {
	g.syncMu.Lock()
	defer g.syncMu.Unlock()
	old, sent := g.view.Load(), time.Now()
	reply, err := g.shared.sync(ctx, old.epoch, old.position, g.lapsed(sent), len(g.building) > 0)

	g.mu.Lock()
	defer g.mu.Unlock()
	v := *g.view.Load()
	defer g.view.Store(&v)
	if err != nil {
		if ctx.Err() == nil {
			g.counts.failed(err)
			v.leaseEnd = time.Time{} // so that lookups do not wait for Redis
		}
		return err
	}
	if reply.Confirm {
		wake(g.wakeConfirm)
	}
	g.noteBeats(reply)
	v.formerKeys = v.keys()
	if reply.Lost {
		// Keys were added that this guard will never hear of. Only a scan that
		// starts from now on is sure to find them.
		v = view{epoch: reply.Epoch, position: reply.Head, formerKeys: v.formerKeys}
		g.next.abandon(errLogLost)
		g.next = nil
	} else if len(reply.Hashes) > 0 {
		g.addLocked(reply.Hashes)
		v.position += int64(len(reply.Hashes))
		if g.opts.Mode != Central {
			g.counts.lag.Store(reply.AgeMicros)
		}
	}
	v.settled = reply.settled()
	if g.opts.Mode == Central {
		v.central = reply.Central
	}
	// A lease is counted from before the request.
	if g.opts.Mode != Broadcast {
		v.leaseEnd = sent.Add(g.opts.term())
	} else if !reply.Lost && v.position == reply.Head {
		v.leaseEnd = sent.Add(time.Duration(reply.TermMicros) * time.Microsecond)
	}
	if v.position < reply.Head || g.opts.Mode == Broadcast && (reply.Lost || len(reply.Hashes) > 0) {
		wake(g.wakeSync) // for the rest, or to report the new position to waiting Adds
	}
	return nil
}

var errLogLost = errors.New("the log of added keys in Redis was lost or outran this guard")

func (g *Guard) noteBeats(reply syncReply) {
	silences, now := make(map[string]silence, len(reply.Copies)), time.Now()
	for id, record := range reply.Copies {
		s, seen := g.silences[id]
		if !seen || s.beat != record.Beat || reply.Lost {
			s = silence{record.Beat, now}
		}
		silences[id] = s
	}
	g.silences = silences
}

// lapsed returns the last beat of each copy whose lease has surely ended. It is
// judged by this machine's monotonic clock, so no two clocks need to agree.
func (g *Guard) lapsed(now time.Time) map[string]int64 {
	beats := map[string]int64{}
	for id, s := range g.silences {
		if now.Sub(s.since) >= g.opts.lease {
			beats[id] = s.beat
		}
	}
	return beats
}
