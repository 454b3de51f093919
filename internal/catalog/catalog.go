// Package catalog owns what the store consists of: the present version, the manifest
// that records it, the numbers of new files, who holds which file, and deleting the rest.
//
// The order is always: write and sync new files, sync the directory, record the edit,
// show it to readers, vouch for it, and only then delete. It must not know why an edit is made.
package catalog

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
)

// Config is how a catalog reaches files, and its owner.
type Config struct {
	Dir        storedir.Dir
	Files      *filepool.Pool
	Cache      *sstable.Cache
	AskFilters bool
	// Options goes into each new manifest. Nil keeps the recorded ones.
	Options *manifest.Options
	// MinEditsBytes of edits may follow any snapshot, or a small store would write one at every other edit.
	MinEditsBytes int64
	// Hold, if not nil, makes the catalog a follower, which changes no file. It is the lock on the manifest's version.
	Hold io.Closer

	// Publish shows a new state to readers. Calls come one at a time, in order.
	Publish func(*State)
	// OldestTransaction is as in version.Horizon.
	OldestTransaction func() uint64
	// ReleaseLog is asked before a log is deleted, oldest first. Nil releases all.
	ReleaseLog func(id uint64) bool
	// Failed is told that the manifest could not be written, and DeleteFailed that a file could not be deleted.
	Failed, DeleteFailed func(error)
}

// Catalog is safe for concurrent use.
//
// Lock order: sweeping, writing, publishing, then mu or whatever Config's functions take.
type Catalog struct {
	config Config
	values *blob.Shared
	lastID atomic.Uint64
	state  atomic.Pointer[State]

	writing monitor.Turnstile
	journal journal
	// examined is the number up to which every range delete was still needed at the last edit.
	examined atomic.Uint64
	// publishing makes one step, for a sweep, of showing a state and giving up the files that it replaces.
	publishing monitor.Turnstile

	garbage
}

// New returns the catalog of a directory that has that manifest and those files. It changes none.
func New(config Config, m *manifest.Manifest, names []string) *Catalog {
	c := &Catalog{config: config, writing: monitor.NewTurnstile(), publishing: monitor.NewTurnstile()}
	c.values = blob.NewShared(cache.Of(config.Cache))
	c.sweeping, c.sweepDue = monitor.NewTurnstile(), monitor.NewBell()
	lastID := max(m.NextID, 1) - 1
	for _, name := range names {
		lastID = max(lastID, storedir.FileNumber(name))
	}
	c.lastID.Store(lastID)
	c.journal.start(config, m, names, &c.lastID)

	header := headerOf(m)
	header.Options = cmp.Or(config.Options, m.Options)
	if config.Dir.Keys != nil && !c.follows() {
		header.SealedFrom = cmp.Or(m.SealedFrom, lastID+1)
		header.Source = manifest.Source{} // a writer starts with a snapshot of its own
	}
	first := &State{Version: c.versionOf(m, version.New(new(version.Edit)), 0), Log: m.Log, History: m.History, Header: header, lease: c.newLease(m.NextID)}
	first.lease.lock = config.Hold
	c.state.Store(first)
	return c
}

// versionOf returns that of a manifest. It opens only the files that an earlier version has not, and gives them born.
func (c *Catalog) versionOf(m *manifest.Manifest, earlier *version.Version, born uint64) *version.Version {
	known := map[uint64]*version.Table{}
	for t := range earlier.Tables() {
		known[t.ID] = t
	}
	everything := version.Edit{Flushed: m.Seq, Deletes: m.Deletes}
	for level, tables := range m.Levels {
		for _, meta := range tables {
			t := known[meta.ID]
			if t == nil {
				t = c.OpenTable(meta)
				t.Born = born
			}
			everything.Added[level] = append(everything.Added[level], t)
		}
	}
	for _, meta := range m.Blobs {
		held, found := earlier.Blobs.Find(meta.ID)
		if !found {
			held.Blob = c.OpenBlob(meta)
			held.Born = born
		}
		everything.Blobs = append(everything.Blobs, held.Blob)
	}
	return version.New(&everything)
}

// NewID returns a number that no file of the store has had.
func (c *Catalog) NewID() uint64 { return c.lastID.Add(1) }

// LogSalt returns the salt of the log with that number.
func (c *Catalog) LogSalt(id uint64) uint64 { return c.Current().Header.LogSalt(id) }

// OpenTable readies a table for reading. It reads nothing yet.
func (c *Catalog) OpenTable(meta manifest.Table) *version.Table {
	t := version.NewTable(meta)
	t.AsksFilter = meta.Filter.Usable() && c.config.AskFilters
	t.File = c.config.Files.File(c.config.Dir.TablePath(t.ID))
	t.Reader = c.config.Dir.TableReader(t.File, &t.Table, sstable.ReaderOptions{Cache: c.config.Cache, IgnoreFilter: !t.AsksFilter})
	return t
}

// OpenBlob is OpenTable for a blob file.
func (c *Catalog) OpenBlob(meta manifest.Blob) *version.Blob {
	file := c.config.Files.File(c.config.Dir.BlobPath(meta.ID))
	reader := blob.NewReader(c.config.Dir.Keyed(file, file.Name(), meta.Key), file.Name(), meta.Bytes, c.values)
	return &version.Blob{Blob: meta, File: file, Reader: reader}
}

// Current returns the present state. Its files may be deleted at any time, unless it is held.
func (c *Catalog) Current() *State { return c.state.Load() }

// Published returns the present state, once no new reader can get an older one. A job needs
// that, or a snapshot that it does not know could still bring a retired range delete along.
func (c *Catalog) Published() *State {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.state.Load()
}

// Hold returns the present state, held.
func (c *Catalog) Hold() *State {
	for {
		if s := c.state.Load(); s.TryHold() {
			return s
		}
	}
}

// HoldAgain holds a state that may have been superseded. It counts only if another hold lasts until it returns.
func (c *Catalog) HoldAgain(s *State) {
	if s.TryHold() {
		return
	}
	c.mu.Lock() // so that no sum is under way
	defer c.mu.Unlock()
	s.lease.holders.Part().Add(1)
}

// EditsID returns the number of the file that edits are being appended to, or 0.
func (c *Catalog) EditsID() uint64 { return c.journal.openEditsID.Load() }

// ManifestBytes returns how much has been written to the manifest's files.
func (c *Catalog) ManifestBytes() int64 { return c.journal.writtenBytes.Load() }

// An Edit is one atomic change of the store's files.
type Edit struct {
	version.Edit
	// SetsLog makes Log the first log that is still needed, or none if it is 0. The one that
	// was first is then flushed. No other is, so logs are given up one at a time.
	SetsLog bool
	Log     uint64
	// FlushedLog describes that one. It joins the history, unless it has no write.
	FlushedLog manifest.KeptLog
	// Epochs, unless nil, replaces the history's. The store must have no log.
	Epochs manifest.Epochs
}

// Install records an edit durably, and then shows it to readers. It takes over the
// edit's new files, so a second try needs others. After an error nothing has changed in memory, and
// the disk has the edit or not, so no file of either state is deleted until the next one succeeds.
func (c *Catalog) Install(edit *Edit) error {
	c.writing.Lock()
	err := c.install(edit, false)
	c.writing.Unlock()
	return c.noteFailure(err)
}

// SparesDeletes reports whether some range delete is kept only because it is newer than a transaction.
func (c *Catalog) SparesDeletes() bool {
	for range c.Current().Deletes.NewerWithin(c.examined.Load(), entry.Range{}) {
		return true
	}
	return false
}

// RetireDeletes drops the spared range deletes that no transaction needs any more.
func (c *Catalog) RetireDeletes() error {
	c.writing.Lock()
	err := c.install(new(Edit), true)
	c.writing.Unlock()
	return c.noteFailure(err)
}

func (c *Catalog) noteFailure(err error) error {
	if err != nil {
		c.config.Failed(err)
	}
	return err
}

func (c *Catalog) install(edit *Edit, onlyToRetire bool) error {
	if c.closed {
		return errs.ErrClosed
	}
	old := c.state.Load()
	if err := old.CheckEdit(&edit.Edit); err != nil {
		// Its files may be live ones, so the next Open is left to sort them out.
		return fmt.Errorf("tamis: an edit does not fit the store: %w", err)
	}
	applied := old.Apply(&edit.Edit)
	limit := max(min(c.config.OldestTransaction(), applied.Flushed), c.examined.Load())
	applied, retired := applied.Retire(old.Deletes, &edit.Edit, c.examined.Load(), limit)
	if onlyToRetire && len(retired) == 0 {
		c.examined.Store(limit)
		return nil
	}
	next := &State{Version: applied, Log: old.Log, History: old.History, Header: old.Header}
	var dropped []manifest.KeptLog
	if edit.SetsLog {
		next.Log = edit.Log
		next.History, dropped = historyAfter(edit, old, applied.Flushed)
	}
	checkInvariants(next.Version)

	born, died := c.filesOf(edit, old, next, dropped)
	replacedEdits, err := c.journal.write(edit, retired, old, next, len(born) > 0 || next.Log != old.Log)
	next.lease = c.newLease(c.journal.number)
	for _, f := range born {
		if f.data != nil {
			*f.data.born = next.lease.number
		}
	}
	if err != nil {
		c.doubt(born)
		return err
	}
	if replacedEdits != 0 {
		died = append(died, file{path: c.config.Dir.EditsPath(replacedEdits)})
	}
	c.examined.Store(limit)
	c.replace(old, next, died, c.config.Publish)
	return nil
}

// historyAfter returns the history after an edit that sets the log, and the flushed logs that are not in it.
func historyAfter(edit *Edit, old *State, flushed uint64) (_ manifest.History, dropped []manifest.KeptLog) {
	history, ended := old.History, edit.FlushedLog
	if edit.Epochs != nil {
		history.Epochs = edit.Epochs
	}
	ended.ID = old.Log
	switch {
	case old.Log == 0 || old.Log == edit.Log:
	case ended.First == 0 || ended.First > flushed:
		dropped = append(dropped, ended)
	default:
		history.Logs = append(slices.Clip(history.Logs), ended)
	}
	var keepBytes int64
	if options := old.Header.Options; options != nil {
		keepBytes = options.KeepChangesBytes
	}
	all := history.Logs
	history.Logs = manifest.Newest(all, keepBytes)
	return history, slices.Concat(all[:len(all)-len(history.Logs)], dropped)
}

// replace shows readers the next state, and then gives up the files that it lacks.
func (c *Catalog) replace(old, next *State, died []file, show func(*State)) {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	c.state.Store(next)
	show(next)
	c.supersede(old.lease, next.lease.number, died)
}

// filesOf returns the files that an edit brings in, and those that it gives up.
func (c *Catalog) filesOf(edit *Edit, old, next *State, dropped []manifest.KeptLog) (born, died []file) {
	added, removed := slices.Concat(edit.Added[:]...), slices.Concat(edit.Removed[:]...)
	isAdded, isRemoved := idsOf(added), idsOf(removed)
	for _, t := range added {
		if !isRemoved[t.ID] {
			born = append(born, tableFile(t))
		}
	}
	for _, t := range removed {
		if !isAdded[t.ID] {
			died = append(died, tableFile(t))
		}
	}
	for _, b := range edit.Blobs {
		born = append(born, blobFile(b))
	}
	for _, b := range old.Blobs.Missing(next.Blobs) {
		died = append(died, blobFile(b))
	}
	if old.Log == 0 && next.Log != 0 {
		born = append(born, file{path: c.config.Dir.LogPath(next.Log)})
	}
	for _, l := range dropped {
		died = append(died, file{path: c.config.Dir.LogPath(l.ID), log: l.ID, bytes: l.Bytes})
	}
	return born, died
}

func idsOf(tables []*version.Table) map[uint64]bool {
	ids := make(map[uint64]bool, len(tables))
	for _, t := range tables {
		ids[t.ID] = true
	}
	return ids
}

// Revise is version.Revise on the present state. It changes no file.
func (c *Catalog) Revise(copies *version.Levels) {
	c.writing.Lock()
	defer c.writing.Unlock()
	next := *c.state.Load()
	next.Version = next.Revise(copies)
	checkInvariants(next.Version)
	c.state.Store(&next)
	c.config.Publish(&next)
}

func checkInvariants(v *version.Version) {
	if !checksInvariants {
		return
	}
	if err := v.Check(); err != nil {
		panic(fmt.Sprint("tamis: a new version is malformed: ", err))
	}
}
