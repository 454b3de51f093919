package pace

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDebtRate(t *testing.T) {
	const s = time.Second
	for what, tc := range map[string]struct {
		debt Debt
		want float64
	}{
		"no work":                    {Debt{RoomBytes: 100}, math.Inf(1)},
		"the room, in the time":      {Debt{RoomBytes: 100, Takes: 4 * s}, 25},
		"in the time that is left":   {Debt{RoomBytes: 100, Takes: 4 * s, Elapsed: 2 * s}, 50},
		"late work goes on":          {Debt{RoomBytes: 100, Takes: 4 * s, Elapsed: 30 * s}, 10},
		"past the limit":             {Debt{RoomBytes: -100, Takes: 4 * s}, 0},
		"the share, past the limit":  {Debt{RoomBytes: -100, ShareBytes: 40, Takes: 4 * s}, 10},
		"the share is not renewed":   {Debt{ShareBytes: 40, Takes: 4 * s, Elapsed: 3 * s}, 10},
		"the share of late work":     {Debt{ShareBytes: 40, Takes: 4 * s, Elapsed: 8 * s}, 5},
		"the room, if that is more ": {Debt{RoomBytes: 100, ShareBytes: 40, Takes: 4 * s}, 25},
	} {
		assert.Equal(t, tc.want, tc.debt.Rate(), what)
	}
}

func TestRoomLastsHoweverLateTheWorkIs(t *testing.T) {
	debt := Debt{RoomBytes: 1 << 20, Takes: time.Second}
	for ; debt.Elapsed < time.Minute; debt.Elapsed += time.Millisecond {
		debt.RoomBytes -= debt.Rate() * time.Millisecond.Seconds()
		require.Positive(t, debt.RoomBytes)
	}
}

func TestBucketKeepsTheRate(t *testing.T) {
	const rate, totalBytes = 1e6, 1e7
	for what, tc := range map[string]struct {
		writeBytes int64
		oversleep  time.Duration
	}{
		"large writes":         {1e5, 0},
		"writes too small":     {10, 0},
		"sleeps that run long": {1e4, burstTime / 2},
	} {
		var b Bucket
		start := time.Unix(0, 0)
		now := start
		for range totalBytes / tc.writeBytes {
			pause := b.Take(tc.writeBytes, rate, now)
			if pause > 0 {
				require.GreaterOrEqual(t, pause, minPause, what)
				now = now.Add(pause + tc.oversleep)
			}
		}
		assert.InEpsilon(t, totalBytes/rate, now.Sub(start).Seconds(), 0.02, what)
	}
}

func TestBucket(t *testing.T) {
	var b Bucket
	now := time.Unix(0, 0)
	b.Take(0, 1000, now)
	now = now.Add(time.Hour)
	assert.Zero(t, b.Take(1e6, 1000, now), "the time since the last call pays for these bytes")
	assert.Equal(t, time.Second-burstTime, b.Take(1000, 1000, now), "the rest is not saved up")
	assert.Equal(t, (time.Second-burstTime)/2, b.Take(0, 2000, now), "a higher rate shortens the pause")
	assert.Zero(t, b.Take(1000, math.Inf(1), now))
	assert.Zero(t, b.Take(0, 1000, now), "nothing is owed from before a time without limit")
}

func TestMeter(t *testing.T) {
	var m Meter
	m.Record(0, time.Second)
	m.Record(1, 0)
	assert.Equal(t, time.Second, m.Time(firstSpeed), "nothing was measured")
	m.Record(1000, time.Second)
	assert.Equal(t, 2*time.Second, m.Time(2000))
	m.Record(1, time.Millisecond/100)
	assert.InEpsilon(t, 2, m.Time(2000).Seconds(), 0.01, "a little work counts for little")
	for range 8 {
		m.Record(1000, 10*time.Second)
	}
	assert.InEpsilon(t, 20, m.Time(2000).Seconds(), 0.01, "the latest counts most")
	assert.Positive(t, m.Time(math.MaxInt64))
}
