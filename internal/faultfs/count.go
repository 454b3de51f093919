package faultfs

import (
	"strings"
	"sync/atomic"

	"github.com/tamisdb/tamis/vfs"
)

// Counter is a file system that counts its calls, whether or not they succeed. A Store is no call.
type Counter struct {
	*wrapper
	suffix       string
	calls, bytes [NumKinds]atomic.Int64
	open, peak   atomic.Int64
}

// Count counts the calls to inner on names that end in suffix, which may be empty.
func Count(inner vfs.FS, suffix string) *Counter {
	c := &Counter{suffix: suffix}
	c.wrapper = &wrapper{inner: inner, hook: c.called, opened: c.countOpen}
	return c
}

// Calls returns the number of calls of one kind.
func (c *Counter) Calls(kind Kind) int64 { return c.calls[kind].Load() }

// Bytes returns how many bytes the Read or Write calls asked for.
func (c *Counter) Bytes(kind Kind) int64 { return c.bytes[kind].Load() }

// OpenFiles returns how many files and locks are open, and the most there have been.
func (c *Counter) OpenFiles() (now, peak int64) { return c.open.Load(), c.peak.Load() }

// Reset zeroes the calls and bytes, and lowers the peak to what is open now.
func (c *Counter) Reset() {
	for kind := range NumKinds {
		c.calls[kind].Store(0)
		c.bytes[kind].Store(0)
	}
	c.peak.Store(c.open.Load())
}

func (c *Counter) called(op Op) error {
	if strings.HasSuffix(op.Name, c.suffix) && !op.Mapped {
		c.calls[op.Kind].Add(1)
		c.bytes[op.Kind].Add(int64(op.Length))
	}
	return nil
}

func (c *Counter) countOpen(name string, change int64) {
	if !strings.HasSuffix(name, c.suffix) {
		return
	}
	now := c.open.Add(change)
	for {
		if peak := c.peak.Load(); now <= peak || c.peak.CompareAndSwap(peak, now) {
			return
		}
	}
}
