package blob

import (
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/streak"
)

const (
	// maxStreaks bounds the files in which a cursor remembers its place.
	maxStreaks = 1024
	// A scan that passes over this many values of a file, which are dead, still reads it in a row.
	gapValues = 4
)

// A Cursor reads the values of a scan, one at a time. A file has its values in the order of
// their keys, so the cursor has the disk fetch ahead in each. The zero value is ready.
type Cursor struct {
	// Uncached keeps the scan out of the cache. Otherwise its values fill free room.
	Uncached bool

	stored  buffer
	decoded []byte
	frame   *cache.Frame
	streaks map[uint64]*streak.Streak
}

// Record returns a verified record from the file, which is valid until the cursor's next use.
func (c *Cursor) Record(r *Reader, ref Ref) (Record, error) {
	c.unpin()
	if r.fetcher != nil && ref.end() <= r.size {
		c.streakIn(ref.File).FetchAhead(r.fetcher, r.size, ref.Offset, ref.end(), gapValues*int64(ref.StoredBytes))
	}
	return r.read(&c.stored, ref)
}

// Value is Record for the value itself, which must not be changed.
func (c *Cursor) Value(r *Reader, ref Ref) ([]byte, error) {
	c.unpin()
	if !c.Uncached {
		c.frame = r.cached.Pin(int(ref.Offset))
		if c.frame != nil {
			return c.frame.Data, nil
		}
	}
	record, err := c.Record(r, ref)
	if err != nil {
		return nil, err
	}
	if !c.Uncached {
		c.frame = r.allocFrame(ref, cache.Passed)
	}
	if c.frame == nil {
		c.decoded = resized(c.decoded, ref.ValueBytes)
		return c.decoded, r.decode(c.decoded, record, ref)
	}
	if err := r.decode(c.frame.Data, record, ref); err != nil {
		return nil, err
	}
	r.publish(c.frame, ref)
	return c.frame.Data, nil
}

func (c *Cursor) streakIn(file uint64) *streak.Streak {
	s := c.streaks[file]
	if s != nil {
		return s
	}
	if c.streaks == nil || len(c.streaks) == maxStreaks {
		c.streaks = map[uint64]*streak.Streak{}
	}
	s = new(streak.Streak)
	c.streaks[file] = s
	return s
}

func (c *Cursor) unpin() {
	if c.frame != nil {
		c.frame.Unpin()
		c.frame = nil
	}
}

// Close ends a scan. It keeps small buffers for the next.
func (c *Cursor) Close() {
	const spareBytes = 64 << 10
	c.unpin()
	c.streaks = nil
	if cap(c.stored.bytes) > spareBytes || cap(c.decoded) > spareBytes {
		*c = Cursor{}
	}
}
