package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
)

// everyWrite as the last sequence number to replay takes in all of a log.
const everyWrite = math.MaxUint64

// survey finds the tables, and reads the range deletes and the logs.
func (r *repair) survey() error {
	m, names, err := readDirectory(r.dir)
	if err == nil {
		return r.surveyByManifest(m, names)
	}
	// Only the whole manifest has all range deletes, and knows which files are obsolete or missing.
	if err := r.lose(entry.Range{}, err); err != nil {
		return err
	}
	names, err = r.dir.List()
	if err != nil {
		return err
	}
	snapshot, err := r.dir.ReadSnapshot(storedir.ManifestName)
	switch {
	case err == nil && slices.Contains(names, nameOrNone(snapshot.Edits, storedir.EditsSuffix)):
		return r.surveyByDamagedEdits(snapshot, names)
	case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(ownDamage(err, ""), errs.ErrCorrupt):
		return r.surveyByNames(names)
	}
	return err
}

func (r *repair) surveyByManifest(m *manifest.Manifest, names []string) error {
	r.manifest, r.tables, r.deletes = m, m.Tables(), m.Deletes
	// A missing file may mean that edits were lost, and that its data is in other tables by now.
	editsInDoubt := m.Edits != 0 && r.dir.RequireFiles(m, names) != nil
	end, logFault := checkLogs(r.ctx, r.dir, m, names)
	// A write that is lost from a log may have been to any key.
	if err := r.lose(entry.Range{}, logFault); err != nil {
		return err
	}
	var err error
	switch {
	case editsInDoubt:
		err = r.addStrays(names, 0)
	case logFault != nil: // a flush may have saved the lost writes
		err = r.addStrays(names, m.NextID)
	}
	if err != nil {
		return err
	}
	// What follows a torn tail was never promised, and stays out unless there is damage.
	if logFault != nil {
		return r.replayLiveLogs(names, everyWrite)
	}
	return r.replayLiveLogs(names, end.seq)
}

// surveyByDamagedEdits takes every table that is there, and the range deletes of
// the snapshot and of the intact edits.
func (r *repair) surveyByDamagedEdits(m *manifest.Manifest, names []string) error {
	var damage Damage
	err := salvageEdits(r.ctx, r.dir, storedir.FileName(m.Edits, storedir.EditsSuffix), m.MarkOf(m.Edits), &damage, func(edit *manifest.Edit) {
		m.Log = edit.Log
		for _, f := range edit.Deletes {
			m.Deletes = m.Deletes.With(f)
		}
		for _, retired := range edit.Retired {
			m.Deletes = m.Deletes.Without(retired)
		}
	})
	if err != nil {
		return err
	}
	r.Damage.addNew(damage)
	r.manifest, r.deletes = m, m.Deletes
	r.tables = slices.DeleteFunc(m.Tables(), func(t manifest.Table) bool {
		_, found := slices.BinarySearch(names, storedir.FileName(t.ID, storedir.TableSuffix))
		return !found
	})
	if err := r.addStrays(names, 0); err != nil {
		return err
	}
	m.Log = max(m.Log, 1) // a lost edit may have named a log
	if logs := r.newestLogs(storedir.LiveLogs(m, names)); len(logs) > 0 {
		m.Log = logs[0]
	}
	return r.replayLiveLogs(names, everyWrite)
}

// surveyByNames does without a manifest.
func (r *repair) surveyByNames(names []string) error {
	if err := r.addStrays(names, 0); err != nil {
		return err
	}
	logs := storedir.FileIDs(names, storedir.LogSuffix)
	if len(logs)+len(r.tables) == 0 {
		return fmt.Errorf("tamis: no tables or logs in %s: %w", r.dir.Path, fs.ErrNotExist)
	}
	for _, id := range r.newestLogs(logs) {
		if err := r.passOverLocked(r.replay(id, everyWrite)); err != nil {
			return err
		}
	}
	return nil
}

// passOverLocked notes a file that may be obsolete, and whose key was not given. If the
// keys have opened nothing else, they are the wrong ones, and it returns the error.
func (r *repair) passOverLocked(err error) error {
	if !errors.Is(err, errs.ErrKey) || !r.keysOpenedAFile() {
		return err
	}
	r.Damage = append(r.Damage, strings.TrimPrefix(err.Error(), errs.ErrKey.Error()+": "))
	r.doubtful = append(r.doubtful, entry.Range{})
	return nil
}

func (r *repair) keysOpenedAFile() bool {
	return r.manifest.SealedFrom != 0 || slices.ContainsFunc(r.tables, func(t manifest.Table) bool { return t.Key != "" })
}

// lacksManifest reports whether no manifest could be read. A real one has given out a file number.
func (r *repair) lacksManifest() bool { return r.manifest.NextID == 0 }

// doubtsPlainFiles reports whether there are keys, but no manifest to say which files may be plain.
func (r *repair) doubtsPlainFiles() bool { return r.dir.Keys != nil && r.lacksManifest() }

func (r *repair) notePlain(path string) {
	r.Damage.addNew(Damage{path + " is not encrypted, so anyone could have put it there"})
}

// newestLogs is for when it is not known which logs are live. At most two with writes are. A kept
// history may be far larger than memory, and its writes are in tables too.
func (r *repair) newestLogs(ids []uint64) []uint64 {
	const liveLogs, replayBytes = 2, 256 << 20
	var withWrites int
	var total int64
	for i, id := range slices.Backward(ids) {
		if withWrites >= liveLogs && total >= replayBytes {
			return ids[i+1:]
		}
		if info, err := r.dir.FS.Stat(r.dir.LogPath(id)); err == nil && info.Size() > seal.EnvelopeBytes+logHeaderBytes {
			withWrites++
			total += info.Size()
		}
	}
	return ids
}

// addStrays takes in the tables among names that the manifest does not know, from
// that number on, by their own summaries. A stray may be obsolete, so its keys are in doubt.
func (r *repair) addStrays(names []string, from uint64) error {
	known := tableIDs(r.tables)
	var locked []error
	for _, id := range storedir.FileIDs(names, storedir.TableSuffix) {
		if known[id] || id < from {
			continue
		}
		t, err := r.dir.ReadTable(id)
		switch {
		case errors.Is(err, errs.ErrKey):
			locked = append(locked, err)
			continue
		case err != nil && !errors.Is(err, errs.ErrCorrupt): // the salvage will tell of that
			return err
		}
		r.doubtful = append(r.doubtful, span(&t))
		if t.Key == "" && r.manifest.SealedFrom != 0 { // a sealed snapshot lists all the plain tables
			r.Damage.note(errs.Corrupt(r.dir.TablePath(id), 0, storedir.NoKey))
			continue
		}
		if t.Key == "" && r.doubtsPlainFiles() {
			r.notePlain(r.dir.TablePath(id))
		}
		r.tables = append(r.tables, t)
		r.strays[id] = true
	}
	for _, err := range locked {
		if err := r.passOverLocked(err); err != nil {
			return err
		}
	}
	return nil
}

func tableIDs(tables []manifest.Table) map[uint64]bool {
	ids := make(map[uint64]bool, len(tables))
	for i := range tables {
		ids[tables[i].ID] = true
	}
	return ids
}

func (r *repair) replayLiveLogs(names []string, lastSeq uint64) error {
	for _, id := range storedir.LiveLogs(r.manifest, names) {
		if err := r.replay(id, lastSeq); err != nil {
			return err
		}
	}
	return nil
}

func (r *repair) replay(id, lastSeq uint64) error {
	var mark manifest.LogMark
	if !r.lacksManifest() {
		mark = r.manifest.MarkOf(id)
	}
	name := storedir.FileName(id, storedir.LogSuffix)
	if r.doubtsPlainFiles() && r.dir.IsPlainLog(name) {
		r.notePlain(r.dir.Join(name))
	}
	l := commit.NewLayer(0)
	l.Deletes = r.deletes
	var damage Damage
	err := salvageLog(r.ctx, r.dir, name, mark, &damage, func(next record) {
		if next.last <= lastSeq {
			l.Seq = next.first - 1
			l.Replay(next.bytes)
		}
	})
	if lastSeq == everyWrite { // or else it is past a torn tail
		r.Damage.addNew(damage)
	}
	r.Logs++
	r.deletes, r.streams = l.Deletes, append(r.streams, l.Table.Versions(l.Seq))
	return err
}
