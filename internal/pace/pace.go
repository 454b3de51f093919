// Package pace slows writers down to what background work can take, with one token bucket.
//
// Each kind of background work is a debt: writers have some room left before it
// would stop them, and it needs some time to clear. They may use that room in that
// time. So nobody waits while the work keeps up, and when it does not, all wait a little.
//
// All bytes are those of memtables. The package has no lock and reads no clock.
package pace

import (
	"math"
	"time"
)

const (
	// minPause is about the shortest sleep that is worth asking for. Less is owed until it adds up.
	minPause = 250 * time.Microsecond
	// burstTime is how much unused time the bucket keeps, which makes up for sleeps that ran long.
	burstTime = 2 * time.Millisecond
)

// A Debt is background work that writers must not outrun.
type Debt struct {
	// RoomBytes is what writers may add before the limit.
	RoomBytes float64
	// ShareBytes is their share of what the work clears. They get that even when they are
	// past a limit, which a large drop of data can bring about through no fault of theirs.
	ShareBytes float64
	// Takes is how long the work should take, counted from Elapsed ago.
	Takes, Elapsed time.Duration
}

// Rate returns the bytes a second that the debt leaves to writers.
func (d Debt) Rate() float64 {
	// Work that is late will probably go on for a part of the time that it has had.
	left := max(d.Takes-d.Elapsed, d.Elapsed/3)
	if left <= 0 {
		return math.Inf(1)
	}
	// The room shrinks as writers use it. Their share does not, so it is spread over the whole time.
	return max(d.RoomBytes/left.Seconds(), d.ShareBytes/max(d.Takes, d.Elapsed).Seconds(), 0)
}

// A Bucket is filled at a rate that may change at each call. The zero value is empty.
type Bucket struct {
	tokens float64
	filled time.Time
}

// Take takes that many bytes, on credit if need be, and returns how long writers should
// now pause at that rate. After a pause, or a change of rate, take 0 to ask again.
func (b *Bucket) Take(bytes int64, rate float64, now time.Time) time.Duration {
	idle := now.Sub(b.filled)
	b.filled = now
	if math.IsInf(rate, 1) {
		b.tokens = 0
		return 0
	}
	b.tokens = min(b.tokens+rate*idle.Seconds()-float64(bytes), rate*burstTime.Seconds())
	if pause := time.Duration(-b.tokens / rate * float64(time.Second)); pause >= minPause {
		return pause
	}
	return 0
}

// A Meter measures the speed of some work, and gives most weight to the latest.
type Meter struct {
	bytes, seconds float64
}

// firstSpeed is the bytes a second that a Meter assumes until it has measured.
const firstSpeed = 256 << 20

// Record notes that some bytes took some time.
func (m *Meter) Record(bytes int64, took time.Duration) {
	if bytes > 0 && took > 0 {
		m.bytes = m.bytes/2 + float64(bytes)
		m.seconds = m.seconds/2 + took.Seconds()
	}
}

// Time returns how long that many bytes should take.
func (m *Meter) Time(bytes int64) time.Duration {
	speed := float64(firstSpeed)
	if m.seconds > 0 {
		speed = m.bytes / m.seconds
	}
	const longest = 1 << 32 // seconds, so that a Duration holds it
	return time.Duration(min(float64(bytes)/speed, longest) * float64(time.Second))
}
