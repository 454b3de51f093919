package catalog

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/wal"
)

// A journal writes the manifest: a snapshot, and then edits until they outgrow it.
// So the manifest's bytes follow the changes, and not the store's size.
// It is under Catalog.writing, but for what is fixed or atomic.
type journal struct {
	dir           storedir.Dir
	minEditsBytes int64
	lastID        *atomic.Uint64

	number        uint64      // of the last version that was written, or may have been
	editsID       uint64      // the edits file that the last good snapshot names
	editsExist    bool        // it is made at the first edit
	edits         *wal.Writer // nil until then
	snapshotBytes int64       // 0 at first and after a failure: a snapshot comes next
	unvouched     bool        // no later record shows that the last edit was synced

	openEditsID  atomic.Uint64 // editsID while edits is not nil, and else 0
	writtenBytes atomic.Int64
}

func (j *journal) start(config Config, m *manifest.Manifest, names []string, lastID *atomic.Uint64) {
	j.dir, j.minEditsBytes, j.lastID = config.Dir, config.MinEditsBytes, lastID
	j.number, j.editsID = m.NextID, m.Edits
	j.editsExist = slices.Contains(names, storedir.FileName(m.Edits, storedir.EditsSuffix))
}

// write durably records the step from old to next. NewFiles says that it names files whose
// directory entries may not be durable yet. If it starts a new manifest, it returns
// the number of the edits file that is obsolete by that, or 0.
func (j *journal) write(edit *Edit, retired []entry.Range, old, next *State, newFiles bool) (replacedEdits uint64, err error) {
	outgrown := j.edits != nil && j.edits.Size() > max(j.snapshotBytes, j.minEditsBytes)
	// A store with no log is closed, or about to take writes. Either way its manifest is one file.
	if j.snapshotBytes == 0 || outgrown || old.Log == 0 || next.Log == 0 {
		return j.writeSnapshot(next)
	}
	if err := j.appendEdit(next.Header.StoreID, j.recordOf(edit, retired, old, next), newFiles); err != nil {
		j.close()
		return 0, fmt.Errorf("edit the manifest: %w", err)
	}
	return 0, nil
}

func (j *journal) writeSnapshot(s *State) (replacedEdits uint64, err error) {
	j.close()
	m := s.CopyManifest()
	m.StoreID, m.HeirOf, m.SealedFrom = s.Header.StoreID, s.Header.HeirOf, s.Header.SealedFrom
	m.Log, m.History = s.Log, s.History
	if s.Log != 0 {
		m.Edits = j.lastID.Add(1)
	}
	m.NextID = j.nextNumber()
	size, err := j.dir.WriteManifest(m)
	if err != nil {
		return 0, err
	}
	j.writtenBytes.Add(size)
	if j.editsExist {
		replacedEdits = j.editsID
	}
	j.editsID, j.editsExist, j.snapshotBytes, j.unvouched = m.Edits, false, size, false
	return replacedEdits, nil
}

// nextNumber returns the next file number, and sees to it that no earlier version has had that.
func (j *journal) nextNumber() uint64 {
	if j.lastID.Load() < j.number {
		j.lastID.Add(1)
	}
	j.number = j.lastID.Load() + 1
	return j.number
}

func (j *journal) recordOf(edit *Edit, retired []entry.Range, old, next *State) []byte {
	record := manifest.Edit{
		NextID: j.nextNumber(), Log: next.Log, Seq: next.Flushed,
		Deletes: slices.Collect(edit.Deletes.All()), Retired: retired,
	}
	for level := range edit.Added {
		for _, t := range edit.Removed[level] {
			record.Removed = append(record.Removed, manifest.Placement{Level: level, ID: t.ID})
		}
		for _, t := range slices.Backward(edit.Added[level]) { // in level 0, the newest goes last
			record.Added = append(record.Added, manifest.Addition{Level: level, Table: t.Table})
		}
	}
	for _, b := range edit.Blobs {
		record.Blobs = append(record.Blobs, b.Blob)
	}
	record.KeptLogs, record.DroppedLogs = next.History.Since(&old.History)
	return record.Append(make([]byte, wal.FrameBytes))
}

func (j *journal) appendEdit(storeID uint64, record []byte, newFiles bool) error {
	if j.edits == nil {
		j.editsExist, newFiles = true, true
		edits, err := j.dir.CreateEdits(&manifest.Manifest{StoreID: storeID, Edits: j.editsID})
		if err != nil {
			return err
		}
		j.edits = edits
		j.openEditsID.Store(j.editsID)
	}
	if newFiles {
		if err := j.dir.Sync(); err != nil {
			return err
		}
	}
	j.unvouched = true
	return j.appendAndSync(record)
}

func (j *journal) appendAndSync(record []byte) error {
	before := j.edits.Size()
	if err := j.edits.Append(record); err != nil {
		return err
	}
	j.writtenBytes.Add(j.edits.Size() - before)
	return j.edits.Sync()
}

// vouch makes sure that damage to the edits so far cannot pass for a torn write,
// which would bring back files that are gone. It reports false if that has to wait for the next snapshot.
func (j *journal) vouch() (bool, error) {
	if !j.unvouched {
		return true, nil
	}
	if j.edits == nil {
		return false, nil
	}
	if err := j.appendAndSync(make([]byte, wal.FrameBytes)); err != nil {
		j.close()
		return false, fmt.Errorf("edit the manifest: %w", err)
	}
	j.unvouched = false
	return true, nil
}

// close lets go of the edits file, which is never written again.
func (j *journal) close() {
	if j.edits != nil {
		_ = j.edits.Close() // all that counts in it is synced
	}
	j.edits, j.snapshotBytes = nil, 0
	j.openEditsID.Store(0)
}
