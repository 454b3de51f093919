package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tamisdb/tamis/bloom"
)

// Mode says where a guard keeps its filter. Guards of one name may use
// different modes side by side, except Local.
type Mode int

const (
	// Local needs no Redis. It is right only if one process makes all the Adds.
	Local Mode = iota
	// Central keeps one filter in Redis. Each lookup is one round trip.
	Central
	// Broadcast keeps a copy on each server. A lookup needs no round trip,
	// and Add waits for every copy that may still answer.
	Broadcast
	// Recent keeps a copy on each server, which asks Redis about recently added
	// keys before any "no". A lookup of an absent key is one round trip.
	Recent
)

// A Source calls add for every key that the source of truth held when it was
// called, or returns an error. It must not read a replica that lags. It may
// reuse the slice, and must return when ctx ends.
type Source func(ctx context.Context, add func(key []byte)) error

// Options configure a guard. The zero value is a Local guard.
type Options struct {
	// Mode is Local by default.
	Mode Mode
	// Redis is needed by every mode but Local. The guard makes clients of its
	// own from it, which honour deadlines and never use a replica's data.
	Redis *redis.UniversalOptions
	// Name is shared by the guards of one source, and needed with Redis. Their
	// keys and channel there start with "tamis:guard:{Name}:", which puts them in
	// one slot of a cluster. It must not start with "}".
	Name string
	// Keys is the least number of keys that a filter is sized for: 100,000 by
	// default. A source that is larger is scanned twice for the first filter.
	Keys uint64
	// FalsePositiveRate is 0.01 by default.
	FalsePositiveRate float64
	// RebuildEvery is about how long a filter is used: an hour by default.
	// A rebuild drops deleted keys, and finds keys that were never given to Add.
	RebuildEvery time.Duration
	// Logger is told of builds and failures. The default is silent.
	Logger *slog.Logger

	// These are part of the protocol, so only tests change them.
	lease   time.Duration
	logKeys int64
}

func (o Options) withDefaults() (Options, error) {
	o.Keys = cmp.Or(o.Keys, 100_000)
	o.FalsePositiveRate = cmp.Or(o.FalsePositiveRate, 0.01)
	o.RebuildEvery = cmp.Or(o.RebuildEvery, time.Hour)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.lease = cmp.Or(o.lease, time.Second)
	o.logKeys = cmp.Or(o.logKeys, 1<<16)
	switch {
	case o.Mode < Local || o.Mode > Recent:
		return o, fmt.Errorf("guard: there is no mode %d", o.Mode)
	case o.Mode == Local && o.Redis != nil:
		return o, errors.New("guard: with Redis, choose the mode Central, Broadcast or Recent")
	case o.Mode != Local && (o.Redis == nil || len(o.Redis.Addrs) == 0 || o.Name == ""):
		return o, errors.New("guard: this mode needs a Name, and Redis with an address")
	case strings.HasPrefix(o.Name, "}"):
		return o, fmt.Errorf("guard: the Name %q starts with }, which would spread its keys over a cluster's slots", o.Name)
	case o.RebuildEvery < 0:
		return o, fmt.Errorf("guard: RebuildEvery is negative: %v", o.RebuildEvery)
	}
	if _, err := bloom.ShapeForRate(bloom.Auto, o.Keys, o.FalsePositiveRate); err != nil {
		return o, fmt.Errorf("guard: %w", err)
	}
	return o, nil
}
