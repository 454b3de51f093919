package catalog

import (
	"io"

	"github.com/tamisdb/tamis/internal/manifest"
)

// Adopt moves a follower on to a later manifest of its store, and takes over the lock on that version.
// Show takes the place of Config.Publish.
func (c *Catalog) Adopt(m *manifest.Manifest, hold io.Closer, show func(*State)) {
	c.writing.Lock()
	defer c.writing.Unlock()
	old := c.state.Load()
	number := old.lease.number + 1 // only this process needs it
	next := &State{Version: c.versionOf(m, old.Version, number), Log: m.Log, History: m.History, Header: headerOf(m), lease: c.newLease(number)}
	next.lease.lock = hold
	checkInvariants(next.Version)

	stays := map[uint64]bool{}
	for t := range next.Tables() {
		stays[t.ID] = true
	}
	var died []file
	for t := range old.Tables() {
		if !stays[t.ID] {
			died = append(died, tableFile(t))
		}
	}
	for _, b := range old.Blobs.Missing(next.Blobs) {
		died = append(died, blobFile(b))
	}
	c.replace(old, next, died, show)
}

func (c *Catalog) follows() bool { return c.config.Hold != nil }
