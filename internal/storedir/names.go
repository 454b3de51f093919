package storedir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tamisdb/tamis/internal/manifest"
)

// The files with fixed names.
const (
	ManifestName = "MANIFEST"
	LockName     = "LOCK"    // locked by the writer, which also says in it who it is
	ReadersName  = "READERS" // locked by readers that hold all files
	HoldsName    = "HOLDS"   // locked by readers that hold the files of some versions
	StatsName    = "STATS"   // the live writer's counters, as JSON

	// UnfinishedName is the first file of a store that is being made. It keeps Open out,
	// and tells the next try that the numbered files beside it are leftovers. In the
	// end it is renamed to the manifest, so no directory ever holds both.
	UnfinishedName = "UNFINISHED"

	ManifestTemporaryName = "MANIFEST.tmp"
	StatsTemporaryName    = "STATS.tmp"
)

// ReaderLocks is the files that readers lock. A writer makes them, since a reader may not.
var ReaderLocks = []string{ReadersName, HoldsName}

// The endings of numbered files.
const (
	TableSuffix = ".sst"
	BlobSuffix  = ".blob"
	LogSuffix   = ".log"
	EditsSuffix = ".edits"
)

// FileName returns the name of a numbered file.
func FileName(id uint64, suffix string) string { return fmt.Sprintf("%06d%s", id, suffix) }

// FileID returns the number in a name that FileName makes with that suffix.
func FileID(name, suffix string) (uint64, bool) {
	id, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 62)
	return id, err == nil && name == FileName(id, suffix)
}

// FileNumber returns the number of a table, or a blob, log or edits file, and 0 for any other name.
func FileNumber(name string) uint64 {
	for _, suffix := range []string{TableSuffix, BlobSuffix, LogSuffix, EditsSuffix} {
		if id, ok := FileID(name, suffix); ok {
			return id
		}
	}
	return 0
}

// FileIDs returns, in ascending order, the numbers of the names with that suffix.
func FileIDs(names []string, suffix string) []uint64 {
	var ids []uint64
	for _, name := range names {
		if id, ok := FileID(name, suffix); ok {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// DataFiles returns the names of a manifest's tables and blob files.
func DataFiles(m *manifest.Manifest) (names []string) {
	for _, tables := range m.Levels {
		for i := range tables {
			names = append(names, FileName(tables[i].ID, TableSuffix))
		}
	}
	for i := range m.Blobs {
		names = append(names, FileName(m.Blobs[i].ID, BlobSuffix))
	}
	return names
}

// LiveLogs returns, oldest first, the logs among a directory's names that may hold writes after m.Seq.
func LiveLogs(m *manifest.Manifest, names []string) []uint64 {
	if m.Log == 0 {
		return nil
	}
	return slices.DeleteFunc(FileIDs(names, LogSuffix), func(id uint64) bool { return id < m.Log })
}

// Harmless reports whether a directory that holds this name may still count as
// empty: systems leave such files, and so does a crash while a store is made.
func Harmless(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{
		"lost+found", "Thumbs.db", "desktop.ini", "System Volume Information", "$RECYCLE.BIN",
		LockName, ReadersName, HoldsName, ManifestTemporaryName,
	}, name)
}
