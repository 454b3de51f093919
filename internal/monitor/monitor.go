// Package monitor holds the ways in which background goroutines wait for each other.
package monitor

import (
	"context"
	"sync"
)

// A Monitor is a mutex with a condition. It is never held across I/O. The zero value is ready.
type Monitor struct {
	sync.Mutex
	changed chan struct{} // nil while nobody waits
}

// Update runs change under the lock, and wakes all who wait.
func (m *Monitor) Update(change func()) {
	m.Lock()
	defer m.Unlock()
	change()
	m.Broadcast()
}

// Broadcast wakes all who wait. The caller holds the lock.
func (m *Monitor) Broadcast() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// Changed returns a channel that the next Broadcast closes. The caller holds the lock.
func (m *Monitor) Changed() <-chan struct{} {
	if m.changed == nil {
		m.changed = make(chan struct{})
	}
	return m.changed
}

// Await returns once done, which runs under the lock, reports true or an error, or once ctx ends.
func (m *Monitor) Await(ctx context.Context, done func() (bool, error)) error {
	for {
		m.Lock()
		ok, err := done()
		if ok || err != nil {
			m.Unlock()
			return err
		}
		changed := m.Changed()
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A Turnstile is a mutex that may be held across I/O: it is fair, and a simulated clock can pass a wait for it.
type Turnstile chan struct{}

// NewTurnstile returns one that is free.
func NewTurnstile() Turnstile { return make(Turnstile, 1) }

// Lock waits for the turnstile.
func (t Turnstile) Lock() { t <- struct{}{} }

// Unlock frees it.
func (t Turnstile) Unlock() { <-t }

// A Bell wakes one goroutine, which receives from it. Rings that come before that are one.
type Bell chan struct{}

// NewBell returns one that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// WithEither returns a context that ends with either of two, and with that one's cause.
func WithEither(ctx, other context.Context) (context.Context, context.CancelFunc) {
	either, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil { // AfterFunc would get to it only later
		cancel(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return either, func() {
		stop()
		cancel(nil)
	}
}
