package catalog

import (
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/version"
)

// A file is one of any kind that is no longer wanted.
type file struct {
	path  string
	bytes int64     // 0 if it is too small to count
	data  *dataFile // of a table or a blob file that this process has open
	// Other processes may hold a table or blob file in the versions from heldFrom on. It is 0 for any other file.
	heldFrom uint64
	died     uint64 // the number of the first version without it; 0 if none had it
	log      uint64 // the number of a flushed log
}

// A dataFile is a table or a blob file.
type dataFile struct {
	file    *filepool.File
	release func()  // its share of the cache
	born    *uint64 // the number of the first version with it, or 0 for one from before Open
}

func tableFile(t *version.Table) file {
	return file{path: t.File.Name(), bytes: t.Bytes, heldFrom: t.ID + 1, data: &dataFile{t.File, t.Reader.Release, &t.Born}}
}

func blobFile(b *version.Blob) file {
	return file{path: b.File.Name(), bytes: b.Bytes, heldFrom: b.ID + 1, data: &dataFile{b.File, b.Reader.Release, &b.Born}}
}

// close lets go of all that this process has of the file.
func (f *file) close() {
	if f.data != nil {
		f.data.file.Retire()
		f.data.release()
		f.heldFrom, f.data = max(f.heldFrom, *f.data.born), nil
	}
}

// garbage is the files that wait to be deleted. Each is in one place: doubtful, kept by a lease, unused, undeleted or stuck.
type garbage struct {
	sweepDue monitor.Bell

	sweeping  monitor.Turnstile
	undeleted []file
	stuck     []file // deleting them has failed
	closed    bool   // the directory may be someone else's; set under Catalog.writing too

	mu sync.Mutex
	// doubtful files may be named by what is on disk. The next manifest makes them obsolete.
	doubtful []file
	leases   []*lease // superseded, and held when last seen
	unused   []file
	unlocks  []io.Closer // of the leases that have ended
	// obsoleteBytes is the size of the files that are not doubtful.
	obsoleteBytes int64
}

func (g *garbage) newLease(number uint64) *lease { return &lease{number: number, ended: g.sweepDue} }

func (g *garbage) doubt(files []file) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.doubtful = append(g.doubtful, files...)
}

// supersede follows the publication of the version with that number, which has none of the files that died.
func (g *garbage) supersede(old *lease, number uint64, died []file) {
	old.superseded.Store(true)
	g.mu.Lock()
	defer g.mu.Unlock()
	if old.holders.Sum() > 0 {
		g.leases = append(g.leases, old)
	} else {
		g.end(old)
	}
	files := slices.Concat(died, g.doubtful)
	for i := range files {
		files[i].died = number
	}
	g.discard(files)
	g.doubtful = nil
}

// end is called under mu.
func (g *garbage) end(l *lease) {
	if l.lock != nil {
		g.unlocks = append(g.unlocks, l.lock)
	}
}

// discard is called under mu.
func (g *garbage) discard(files []file) {
	for _, f := range files {
		g.obsoleteBytes += f.bytes
		g.place(f)
	}
	if len(files) > 0 {
		g.sweepDue.Ring()
	}
}

// place hands an obsolete file to a lease that needs it, if there is one. It is called under mu.
func (g *garbage) place(f file) {
	for _, l := range g.leases {
		if f.data != nil && *f.data.born <= l.number && l.number < f.died {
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
	state := c.Current()
	for t := range state.Tables() {
		live[t.ID] = true
	}
	for _, b := range state.Blobs.All {
		live[b.ID] = true
	}
	for _, name := range names {
		id := storedir.FileNumber(name)
		switch {
		case id == 0 || live[id] || state.History.Keeps(id):
		case id < nextID && c.journal.editsExist: // the edit that gave it up may not be durable
			c.doubt([]file{c.leftover(name, nextID)})
		default:
			f := c.leftover(name, nextID)
			c.mu.Lock()
			c.discard([]file{f})
			c.mu.Unlock()
		}
	}
	return nil
}

// leftover describes a file that a reader of any version before died may hold.
func (c *Catalog) leftover(name string, died uint64) file {
	f := file{path: c.config.Dir.Join(name), died: died}
	if suffix := filepath.Ext(name); suffix == storedir.TableSuffix || suffix == storedir.BlobSuffix {
		f.heldFrom = storedir.FileNumber(name) + 1
	}
	if info, err := c.config.Dir.FS.Stat(f.path); err == nil {
		f.bytes = info.Size()
	}
	return f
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

// ObsoleteBytes returns the size of the files that wait to be deleted.
func (c *Catalog) ObsoleteBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.obsoleteBytes
}
