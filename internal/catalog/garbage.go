package catalog

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/version"
)

// retryTime is how soon deleting is tried again. Nothing tells when a reader in another process has left.
const retryTime = 500 * time.Millisecond

// A file is one of any kind that is no longer wanted.
type file struct {
	path string
	data *dataFile // nil for a file that no reader has
}

// A dataFile is a table or a blob file.
type dataFile struct {
	bytes   int64
	file    *filepool.File
	release func()  // its share of the cache
	born    *uint64 // the number of the first version with it
	died    uint64  // and of the first without it; 0 if none had it
}

func tableFile(t *version.Table) file {
	return file{t.File.Name(), &dataFile{bytes: t.Bytes, file: t.File, release: t.Reader.Release, born: &t.Born}}
}

func blobFile(b *version.Blob) file {
	return file{b.File.Name(), &dataFile{bytes: b.Bytes, file: b.File, release: b.Reader.Release, born: &b.Born}}
}

// A closedFile is what is left of a file once this process has let go of it.
type closedFile struct {
	path      string
	dataBytes int64
}

// garbage is the files that wait to be deleted. Each is in one place: doubtful, kept by a lease, unused, undeleted or stuck.
type garbage struct {
	sweepDue monitor.Bell

	sweeping  monitor.Turnstile
	undeleted []closedFile
	stuck     []closedFile // deleting them has failed
	closed    bool         // the directory may be someone else's; set under Catalog.writing too

	mu sync.Mutex
	// doubtful files may be named by what is on disk. The next manifest makes them obsolete.
	doubtful []file
	leases   []*lease // superseded, and held when last seen
	unused   []file
	// obsoleteBytes is the size of the data files that are not doubtful.
	obsoleteBytes int64
}

func (g *garbage) newLease(number uint64) *lease { return &lease{number: number, ended: g.sweepDue} }

func (g *garbage) doubt(files []file) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.doubtful = append(g.doubtful, files...)
}

// supersede follows the publication of a newer state, whose manifest names none of the files that died.
func (g *garbage) supersede(old *lease, died []file) {
	old.superseded.Store(true)
	g.mu.Lock()
	defer g.mu.Unlock()
	if old.holders.Sum() > 0 {
		g.leases = append(g.leases, old)
	}
	g.discard(slices.Concat(died, g.doubtful))
	g.doubtful = nil
}

// discard is called under mu.
func (g *garbage) discard(files []file) {
	for _, f := range files {
		if f.data != nil {
			g.obsoleteBytes += f.data.bytes
		}
		g.place(f)
	}
	if len(files) > 0 {
		g.sweepDue.Ring()
	}
}

// place hands an obsolete file to a lease that needs it, if there is one. It is called under mu.
func (g *garbage) place(f file) {
	for _, l := range g.leases {
		if f.data != nil && *f.data.born <= l.number && l.number < f.data.died {
			l.kept = append(l.kept, f)
			return
		}
	}
	g.unused = append(g.unused, f)
}

// Discard has a file deleted that no manifest has ever named.
func (c *Catalog) Discard(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.discard([]file{{path: path}})
}

// DiscardOpened is Discard for files from OpenTable and OpenBlob.
func (c *Catalog) DiscardOpened(tables []*version.Table, blobs []*version.Blob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range tables {
		c.discard([]file{tableFile(t)})
	}
	for _, b := range blobs {
		c.discard([]file{blobFile(b)})
	}
}

// DiscardLeftovers takes on what a crash left behind: the numbered files among names,
// but for the present state's, and the live logs. NextID is that of the manifest.
func (c *Catalog) DiscardLeftovers(names []string, liveLogs []uint64, nextID uint64) error {
	// The last writer may have died before its manifest was durable. No deletion,
	// and no new table or log, may outlast that in a power cut.
	if err := c.config.Dir.Sync(); err != nil {
		return err
	}
	live := map[uint64]bool{c.journal.editsID: true}
	for _, id := range liveLogs {
		live[id] = true
	}
	for _, run := range c.Current().Runs {
		for t := range run.Tables(0, run.Len()) {
			live[t.ID] = true
		}
	}
	for _, b := range c.Current().Blobs.All {
		live[b.ID] = true
	}
	for _, name := range names {
		id, path := storedir.FileNumber(name), c.config.Dir.Join(name)
		switch {
		case id == 0 || live[id]:
		case id < nextID && c.journal.editsExist: // the edit that gave it up may not be durable
			c.doubt([]file{{path: path}})
		default:
			c.Discard(path)
		}
	}
	return nil
}

// Settle deletes all files that it can, and first writes a new manifest if that frees
// some. Otherwise a manifest that keeps failing would fill the disk with each try's files.
func (c *Catalog) Settle() error {
	swept := c.Sweep()
	c.mu.Lock()
	settled := swept && len(c.doubtful) == 0
	c.mu.Unlock()
	if settled {
		return nil
	}
	defer c.Sweep()
	return c.Install(new(Edit))
}

// ObsoleteBytes returns the size of the tables and blob files that wait to be deleted.
func (c *Catalog) ObsoleteBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.obsoleteBytes
}

// SweepUntil deletes files as they fall out of use, until ctx ends.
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

// Close deletes all obsolete files, held or not, and then never touches the directory again.
func (c *Catalog) Close() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if !c.closed {
		c.sweep(true)
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.closed = true
	c.journal.close()
}

func (c *Catalog) sweep(ignoreHolders bool) bool {
	c.publishing.Lock()
	unused := c.takeUnused(ignoreHolders)
	c.publishing.Unlock()
	for _, f := range unused {
		unwanted := closedFile{path: f.path}
		if f.data != nil {
			f.data.file.Retire()
			f.data.release()
			unwanted.dataBytes = f.data.bytes
		}
		c.undeleted = append(c.undeleted, unwanted)
	}
	if len(c.undeleted)+len(c.stuck) > 0 && c.mayDelete() {
		c.retryStuck()
		c.stuck = append(c.stuck, slices.DeleteFunc(c.undeleted, c.delete)...)
		c.undeleted = nil
	}
	return len(c.undeleted)+len(c.stuck) == 0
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

// takeUnused first ends the leases that nobody holds any more.
func (g *garbage) takeUnused(ignoreHolders bool) []file {
	g.mu.Lock()
	defer g.mu.Unlock()
	var freed []file
	g.leases = slices.DeleteFunc(g.leases, func(l *lease) bool {
		ended := ignoreHolders || l.holders.Sum() == 0
		if ended {
			freed = append(freed, l.kept...)
			l.kept = nil
		}
		return ended
	})
	for _, f := range freed {
		g.place(f)
	}
	files := g.unused
	g.unused = nil
	return files
}

// mayDelete vouches for the edits so far, and reports false while another process holds the store's files.
func (c *Catalog) mayDelete() bool {
	c.writing.Lock()
	vouched, err := c.journal.vouch()
	c.writing.Unlock()
	if c.noteFailure(err) != nil || !vouched {
		return false
	}
	present, err := c.config.Dir.ReadersPresent()
	if err != nil {
		c.config.DeleteFailed(err)
	}
	return !present && err == nil
}

// delete reports whether the file is gone.
func (c *Catalog) delete(f closedFile) bool {
	if err := c.config.Dir.FS.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.config.DeleteFailed(err)
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.obsoleteBytes -= f.dataBytes
	return true
}
