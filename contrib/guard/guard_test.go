package guard

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func notFound() (bool, error) { return false, nil }

func TestFloodOfAbsentKeys(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		const lookups = 3000
		w.insert(1900)
		n := w.ready(func(o *Options) { o.FalsePositiveRate, o.lease = 0.05, time.Second })
		before, writes, start := n.Stats(), n.writes.Load(), time.Now()
		var asked uint64
		for i := range lookups {
			found, err := n.Lookup(t.Context(), fmt.Append(nil, "absent", i), func() (bool, error) { asked++; return notFound() })
			require.False(t, found || err != nil)
		}
		trips, syncs := n.writes.Load()-writes, 20+float64(time.Since(start)/(n.opts.lease/32)) // with look-ups of the primary
		s := n.Stats()
		unsure := s.Unsure - before.Unsure // a busy machine can let a lease lapse
		assert.EqualValues(t, lookups, s.Lookups-before.Lookups)
		assert.Equal(t, lookups-asked, s.Saved-before.Saved)
		assert.Equal(t, asked, s.FalsePositives+unsure)
		assert.InDelta(t, 0.045, s.MeasuredRate, 0.02)
		assert.InDelta(t, 1-float64(s.Saved)/float64(s.Lookups), s.FallbackRate, 1e-9)
		assert.InDelta(t, 0.47, s.FillRatio, 0.05)
		assert.InEpsilon(t, 1700, s.Bytes, 0.1)
		assert.Equal(t, []uint64{2000, 2000, 1}, []uint64{s.Keys, s.Capacity, s.Builds})
		assert.Positive(t, s.BuildTime)
		wantTrips := map[Mode]uint64{Central: lookups - unsure, Recent: lookups - asked}[w.mode]
		assert.InDelta(t, wantTrips, trips, syncs)

		errSource := errors.New("the source failed")
		_, err := n.Lookup(t.Context(), []byte("key0"), func() (bool, error) { return false, errSource })
		require.ErrorIs(t, err, errSource)
		assert.Equal(t, s.FalsePositives, n.Stats().FalsePositives)
	})
}

func TestLetsThroughWhileStartingAndAfterClose(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		held, resume := w.holdNextScan()
		n := w.start()
		<-held
		require.False(t, n.rejecting() || n.Stats().Ready)
		keys := n.write(3)
		require.NoError(t, n.Add(t.Context(), nil, []byte{0xff, 0}))
		resume()
		n.requireRecovery(append(keys, []byte{}, []byte{0xff, 0}))

		require.NoError(t, n.Close())
		require.False(t, n.rejecting())
		require.ErrorIs(t, n.Add(t.Context(), keys...), ErrClosed)
		require.ErrorIs(t, n.Rebuild(t.Context()), ErrClosed)
	})
}

func TestCloseEndsAScan(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		w.midScan.Store(new(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }))
		n := w.start()
		eventually(t, "the scan starts", func() bool { return w.scans.Load() > 0 })
		require.NoError(t, n.Close())
		require.Zero(t, n.Stats().Builds)
	})
}

func TestRetriesAFailedFirstBuild(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		w.midScan.Store(new(func(context.Context) error { return errors.New("the source is down") }))
		n := w.start()
		eventually(t, "the failure shows", func() bool { return n.Stats().LastError == "scanning the source: the source is down" })
		require.False(t, n.rejecting())
		w.midScan.Store(nil)
		n.requireRecovery(nil)
	})
}

func TestRebuildsLargerWhenOverfilled(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		n := w.ready(func(o *Options) { o.Keys = 10 })
		eventually(t, "the first filter fits the source", func() bool { return n.Stats().Capacity == 150 })
		for range 3 {
			require.NoError(t, n.Add(t.Context(), w.snapshot()...))
		}
		require.EqualValues(t, 100, n.Stats().Keys, "repeats do not count")
		n.write(900)
		eventually(t, "it grows", func() bool { return n.Stats().Capacity >= 1000 })
		n.requireRecovery(nil)
	})
}

// All lookups reach the source during this build, so it is the worst time to scan twice.
func TestLostLogCostsOneScan(t *testing.T) {
	inModes(t, sharedModes, func(t *testing.T, w *world) {
		n := w.ready(func(o *Options) { o.Keys = 10 })
		before := w.scans.Load()
		w.redis.do("FLUSHALL")
		eventually(t, "it rebuilds", func() bool { return n.Stats().Builds == 2 })
		require.Equal(t, before+1, w.scans.Load())
	})
}

func TestTimerDropsDeletedKeys(t *testing.T) {
	inModes(t, allModes, func(t *testing.T, w *world) {
		n := w.ready(func(o *Options) { o.RebuildEvery = 50 * time.Millisecond })
		w.mu.Lock()
		w.keys = w.keys[1:]
		w.mu.Unlock()
		eventually(t, "the deleted key is rejected", func() bool { return !n.passes([]byte("key0")) })
	})
}

func TestOneGuardBuildsTheCentralFilter(t *testing.T) {
	inModes(t, []Mode{Central}, func(t *testing.T, w *world) {
		for _, n := range []node{w.start(), w.start(), w.start()} {
			n.awaitRejecting()
		}
		require.EqualValues(t, 1, w.scans.Load())
	})
}

func TestBroadcastAddWaitsNoLongerThanItMust(t *testing.T) {
	inModes(t, []Mode{Broadcast}, func(t *testing.T, w *world) {
		// With this lease, only messages and answers can end a wait.
		patient := func(o *Options) { o.lease = time.Hour }
		writer, reader := w.start(patient), w.start(patient)
		require.NoError(t, writer.sync(t.Context()))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		require.Error(t, writer.Add(ctx, w.insert(1)...), "copies of an earlier epoch may still answer")

		channel := writer.shared.channel
		eventually(t, "both listen", func() bool { return w.redis.PubSubNumSub(t.Context(), channel).Val()[channel] == 2 })
		v := writer.view.Load()
		_, err := writer.shared.sync(t.Context(), v.epoch, v.position, map[string]int64{"earlier": 0}, false)
		require.NoError(t, err)
		for _, n := range []node{writer, reader} {
			require.NoError(t, n.Rebuild(t.Context()))
		}
		reader.requireRule(writer.write(1))
		require.Positive(t, reader.Stats().Lag)
		require.NoError(t, reader.Close())
		writer.write(1)
	})
}

func TestBadOptions(t *testing.T) {
	source := func(context.Context, func([]byte)) error { return nil }
	config := &redis.UniversalOptions{Addrs: []string{"never dialled"}}
	for _, opts := range []Options{
		{Mode: 9},
		{Redis: config},
		{Mode: Central, Name: "n"},
		{Mode: Central, Name: "n", Redis: new(redis.UniversalOptions)},
		{Mode: Recent, Redis: config},
		{Mode: Recent, Name: "}n", Redis: config},
		{FalsePositiveRate: 1},
		{RebuildEvery: -1},
	} {
		_, err := New(source, &opts)
		assert.Error(t, err, "%+v", opts)
	}
	_, err := New(nil, nil)
	assert.Error(t, err)
}

func BenchmarkGuard(b *testing.B) {
	for _, mode := range allModes {
		w := newWorld(b, mode)
		w.insert(100_000)
		usual := func(o *Options) { o.lease, o.Keys, o.FalsePositiveRate = 0, 200_000, 0 }
		n := w.ready(usual)
		other := w.ready(usual)
		n.write(1)
		b.Run(modeNames[mode]+"/absent", func(b *testing.B) {
			for key := []byte("absent"); b.Loop(); {
				_, _ = n.Lookup(b.Context(), key, notFound)
			}
		})
		b.Run(modeNames[mode]+"/add", func(b *testing.B) {
			for key := []byte("key0"); b.Loop(); {
				if err := n.Add(b.Context(), key); err != nil {
					b.Fatal(err)
				}
			}
		})
		require.NoError(b, errors.Join(n.Close(), other.Close()))
	}
}
