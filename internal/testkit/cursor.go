package testkit

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
)

// ErrInjected is the failure that tests cause on purpose.
var ErrInjected = errors.New("injected failure")

// Cursor is an entry.Cursor over a sorted slice. Like a real one, it overwrites
// its last entry when it moves.
type Cursor struct {
	Entries []entry.Entry
	FailAt  int // above 0: this move and all later ones fail with ErrInjected
	Moves   int
	Closed  bool

	at      int
	current entry.Entry
}

func (c *Cursor) moveTo(at int) *entry.Entry {
	c.at = at
	clear(c.current.Key)
	clear(c.current.Value)
	if c.Moves++; c.Err() != nil || at < 0 || at >= len(c.Entries) {
		return nil
	}
	e := &c.Entries[at]
	c.current = entry.Entry{Key: append(c.current.Key[:0], e.Key...), Value: append(c.current.Value[:0], e.Value...), Version: e.Version}
	return &c.current
}

// Seek implements entry.Cursor.
func (c *Cursor) Seek(key []byte) *entry.Entry { return c.moveTo(Position(c.Entries, key)) }

// SeekBefore implements entry.Cursor.
func (c *Cursor) SeekBefore(key []byte) *entry.Entry {
	if len(key) == 0 {
		return c.moveTo(len(c.Entries) - 1)
	}
	return c.moveTo(Position(c.Entries, key) - 1)
}

// Next implements entry.Cursor. On a new cursor it goes to the first entry, as a Stream does.
func (c *Cursor) Next() *entry.Entry { return c.moveTo(c.at + min(c.Moves, 1)) }

// Prev implements entry.Cursor.
func (c *Cursor) Prev() *entry.Entry { return c.moveTo(c.at - 1) }

// Err implements entry.Cursor.
func (c *Cursor) Err() error {
	if c.FailAt > 0 && c.Moves >= c.FailAt {
		return ErrInjected
	}
	return nil
}

// Close implements entry.Cursor.
func (c *Cursor) Close() { c.Closed = true }

// Collect returns copies of first and of all that next yields after it.
func Collect(first *entry.Entry, next func() *entry.Entry) (all []entry.Entry) {
	for e := first; e != nil; e = next() {
		all = append(all, Clone(e))
	}
	return all
}

// RequireSame fails the test unless both entries are nil, or they are equal.
func RequireSame(t testing.TB, want, got *entry.Entry, msgAndArgs ...any) {
	if want != got && (want == nil || got == nil ||
		want.Version != got.Version || !bytes.Equal(want.Key, got.Key) || !bytes.Equal(want.Value, got.Value)) {
		t.Helper()
		require.Equal(t, want, got, msgAndArgs...)
	}
}

// CheckCursor checks that c yields the entries of want: in a scan each way, and
// in short walks from random seeks. With turns, the walks change direction.
func CheckCursor(t testing.TB, r *rand.Rand, c entry.Cursor, want []entry.Entry, shape Shape, turns bool) {
	t.Helper()
	model := &Cursor{Entries: want}
	for walk := range 200 {
		key, steps, backward := shape.Probe(r), r.IntN(20), walk%2 == 1
		if walk < 2 {
			key, steps = nil, len(want)
		}
		seek := entry.Cursor.Seek
		if backward {
			seek = entry.Cursor.SeekBefore
		}
		e := seek(model, key)
		RequireSame(t, e, seek(c, key), "seek to %q, backward: %v", key, backward)
		for ; e != nil && steps > 0; steps-- {
			step := entry.Cursor.Next
			backward = backward != (turns && walk >= 2 && r.IntN(5) == 0)
			if backward {
				step = entry.Cursor.Prev
			}
			e = step(model)
			RequireSame(t, e, step(c), "walk %d", walk)
		}
	}
	require.NoError(t, c.Err())
}
