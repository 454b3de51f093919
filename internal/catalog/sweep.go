package catalog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/storedir"
)

// retryTime is how soon deleting is tried again. Nothing tells when a reader in another process has left.
const retryTime = 500 * time.Millisecond

// SweepUntil deletes files as they fall out of use, until ctx ends. A follower only lets go of them.
func (c *Catalog) SweepUntil(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.sweepDue:
		case <-retry:
		}
		retry = nil
		if !c.Sweep() {
			retry = time.After(retryTime)
		}
	}
}

// Sweep deletes the obsolete files that no reader needs, and reports whether it could.
func (c *Catalog) Sweep() bool {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	return c.closed || c.sweep(false)
}

// Close deletes all obsolete files that only this process holds, and then never touches the directory again.
func (c *Catalog) Close() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if c.closed {
		return
	}
	c.mu.Lock()
	c.end(c.Current().lease)
	c.mu.Unlock()
	c.sweep(true)
	c.writing.Lock()
	defer c.writing.Unlock()
	c.closed = true
	c.journal.close()
}

func (c *Catalog) sweep(closing bool) bool {
	c.publishing.Lock()
	unused, unlocks := c.takeUnused(closing)
	c.publishing.Unlock()
	for _, f := range unused {
		f.close()
		if c.follows() {
			c.forget(f)
		} else {
			c.undeleted = append(c.undeleted, f)
		}
	}
	for _, lock := range unlocks { // after the files, so that a late read starts over, and meets no deleted file
		_ = lock.Close() // it has ended even so
	}
	if len(c.undeleted)+len(c.stuck) > 0 {
		c.deleteUnheld(closing)
	}
	return len(c.undeleted)+len(c.stuck) == 0
}

// takeUnused first ends the leases that nobody holds any more.
func (g *garbage) takeUnused(ignoreHolders bool) (files []file, unlocks []io.Closer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var freed []file
	g.leases = slices.DeleteFunc(g.leases, func(l *lease) bool {
		ended := ignoreHolders || l.holders.Sum() == 0
		if ended {
			freed = append(freed, l.kept...)
			l.kept = nil
			g.end(l)
		}
		return ended
	})
	for _, f := range freed {
		g.place(f)
	}
	files, unlocks = g.unused, g.unlocks
	g.unused, g.unlocks = nil, nil
	return files, unlocks
}

// deleteUnheld first vouches for the edits so far.
func (c *Catalog) deleteUnheld(closing bool) {
	c.writing.Lock()
	vouched, err := c.journal.vouch()
	c.writing.Unlock()
	if c.noteFailure(err) != nil || !vouched {
		return
	}
	holds, err := c.config.Dir.Holds()
	if err != nil {
		c.config.DeleteFailed(err)
	}
	if holds.All {
		return
	}
	c.retryStuck()
	c.undeleted = slices.DeleteFunc(c.undeleted, func(f file) bool {
		if c.heldElsewhere(f, holds) || !closing && c.heldByListener(f) {
			return false
		}
		if !c.delete(f) {
			c.stuck = append(c.stuck, f)
		}
		return true
	})
}

func (c *Catalog) heldElsewhere(f file, holds storedir.Holds) bool {
	var held bool
	var err error
	if f.heldFrom != 0 {
		held, err = holds.Data(f.heldFrom, f.died)
	} else {
		held, err = holds.Log(f.died)
	}
	if err != nil {
		c.config.DeleteFailed(err)
	}
	return held || err != nil
}

func (c *Catalog) heldByListener(f file) bool {
	return f.log != 0 && c.config.ReleaseLog != nil && !c.config.ReleaseLog(f.log)
}

// retryStuck gives up at the first failure, or the work of a failing disk would grow as
// the square of its files. That file goes last, so that it holds up no other.
func (c *Catalog) retryStuck() {
	for len(c.stuck) > 0 {
		f := c.stuck[0]
		c.stuck = c.stuck[1:]
		if !c.delete(f) {
			c.stuck = append(c.stuck, f)
			return
		}
	}
}

// delete reports whether the file is gone.
func (c *Catalog) delete(f file) bool {
	if err := c.config.Dir.FS.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.config.DeleteFailed(err)
		return false
	}
	c.forget(f)
	return true
}

func (g *garbage) forget(f file) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.obsoleteBytes -= f.bytes
}
