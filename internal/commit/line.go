package commit

import (
	"slices"
	"sync"
)

// A line lets one goroutine at a time be at its front, for as long as that one
// likes. Its owner's lock guards it, but need not be held at the front.
//
// Those who wait while the front is held up get there in their order of arrival.
// Those who only meet the line while it empties are sent to try again. Otherwise
// busy writers would keep it from ever emptying, and each write would have to
// wake a goroutine.
type line struct {
	taken   bool
	waiting []chan<- bool // each is told true for "the front is yours", or false for "try again"
	heldUp  int           // how many of waiting, from the first, have sat through a hold-up
}

// enterDroppingLock returns true at the front, or false once cancel, which may be nil, is closed.
func (l *line) enterDroppingLock(mu *sync.Mutex, cancel <-chan struct{}) bool {
	for l.taken {
		call := make(chan bool, 1)
		l.waiting = append(l.waiting, call)
		mu.Unlock()
		select {
		case atFront := <-call:
			mu.Lock()
			if atFront {
				return true
			}
		case <-cancel:
			mu.Lock()
			l.withdraw(call)
			return false
		}
	}
	l.taken = true
	return true
}

// withdraw gives up a place, or the front if it has been called there meanwhile.
func (l *line) withdraw(call chan bool) {
	i := slices.Index(l.waiting, call)
	if i < 0 {
		if <-call {
			l.leave()
		}
		return
	}
	l.waiting = slices.Delete(l.waiting, i, i+1)
	if i < l.heldUp {
		l.heldUp--
	}
}

// endHoldUp fixes the order of all who are waiting now.
func (l *line) endHoldUp() { l.heldUp = len(l.waiting) }

// leave gives up the front.
func (l *line) leave() {
	if l.heldUp > 0 {
		l.waiting[0] <- true
		l.waiting = l.waiting[1:]
		l.heldUp--
		return
	}
	for _, call := range l.waiting {
		call <- false
	}
	l.taken, l.waiting = false, l.waiting[:0]
}
