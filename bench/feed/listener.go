package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// patience is how long a listener may take to reach a mark.
const patience = time.Minute

// Marks are keys that tell how far a listener has come. They are not as long as the workload's.
var firstMark, lastMark = []byte("first"), []byte("last")

// A listener checks and counts what a store delivers, up to lastMark.
type listener struct {
	cancel context.CancelFunc
	// Closed when firstMark has come, and when the listening has ended.
	started, ended chan struct{}

	// These may be read once ended is closed.
	received  tally
	damaged   int
	endedAt   time.Time // when lastMark came
	listenErr error
}

// listen calls onEntry, unless that is nil, for each of the workload's entries.
func listen(s store, onEntry func()) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{cancel: cancel, started: make(chan struct{}), ended: make(chan struct{})}
	noteStart := sync.OnceFunc(func() { close(l.started) })
	go func() {
		defer close(l.ended)
		// Other keys are Badger's own, which end its commits.
		l.listenErr = s.listen(ctx, func(key, value []byte) {
			switch {
			case len(key) == shape.KeyBytes():
				l.count(key, value)
				if onEntry != nil {
					onEntry()
				}
			case bytes.Equal(key, firstMark):
				noteStart()
			case bytes.Equal(key, lastMark):
				l.endedAt = time.Now()
				cancel()
			}
		})
	}()
	return l
}

func (l *listener) count(key, value []byte) {
	l.received.add(key)
	if !shape.Matches(key, value) {
		l.damaged++
	}
}

func putMark(s store, mark []byte) error { return s.commit([]entry{{key: mark}}) }

// awaitStart writes firstMark until it is delivered, since Badger does not tell when a subscription has begun.
func (l *listener) awaitStart(s store) error {
	for start := time.Now(); time.Since(start) < patience; {
		if err := putMark(s, firstMark); err != nil {
			return err
		}
		select {
		case <-l.started:
			return nil
		case <-l.ended:
			return fmt.Errorf("the listener ended at its start: %w", l.listenErr)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return fmt.Errorf("the listener got nothing in %v", patience)
}

// awaitEnd waits for lastMark, and checks that what came before it is what was written.
func (l *listener) awaitEnd(written tally) error {
	timeout := time.AfterFunc(patience, l.cancel)
	defer timeout.Stop()
	<-l.ended
	switch {
	case l.endedAt.IsZero():
		return fmt.Errorf("the listener ended after %d of %d entries: %w", l.received.entries, written.entries, l.listenErr)
	case l.received.entries != written.entries:
		return fmt.Errorf("%d entries were written, and %d delivered", written.entries, l.received.entries)
	case l.received != written || l.damaged > 0:
		return errors.New("the entries that were delivered are not those that were written")
	}
	return nil
}

func (l *listener) stop() {
	l.cancel()
	<-l.ended
}

// whileListening runs write beside a listener, and checks that all of w's entries reach that.
// It returns when the last had come.
func whileListening(w *writer, onEntry func(), write func() error) (time.Time, error) {
	l := listen(w.store, onEntry)
	defer l.stop()
	if err := l.awaitStart(w.store); err != nil {
		return time.Time{}, err
	}
	if err := write(); err != nil {
		return time.Time{}, err
	}
	if err := putMark(w.store, lastMark); err != nil {
		return time.Time{}, err
	}
	if err := l.awaitEnd(w.written); err != nil {
		return time.Time{}, err
	}
	return l.endedAt, nil
}
