package upkeep

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/storedir"
)

// NewArchive returns the command archive.
func NewArchive(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archive",
		Short: "Back up incrementally or continuously, and restore to a time",
		Long: `An ARCHIVE is a directory with the points to which one store can be restored.
A point holds only the changes since the one before, if the store has kept them:
its program sets KeepChangesBytes, or give --keep-changes to kvctl compact.
Otherwise it holds the whole store. For object storage, use kvcloud.`,
		Example: `  kvctl archive save store backups
  kvctl archive list backups
  kvctl archive restore backups restored`,
		RunE: cmdline.HelpOrUnknown,
	}
	cmd.AddCommand(newArchiveSave(con), newArchiveFollow(con), newArchiveList(con), newArchiveRestore(con), newArchivePrune(con))
	return cmd
}

// archiveAt refuses what is surely no archive. With mustExist, it refuses a missing one too.
func archiveAt(path string, mustExist bool) (archive.Storage, error) {
	info, err := os.Stat(path)
	_, manifestErr := os.Stat(filepath.Join(path, storedir.ManifestName))
	switch {
	case strings.Contains(path, "://"):
		return nil, fmt.Errorf("%s is a URL, and kvctl takes a directory; kvcloud reaches object storage", path)
	case manifestErr == nil:
		return nil, fmt.Errorf("%s is a store, not an archive; are the arguments in the right order?", path)
	case err == nil && !info.IsDir():
		return nil, fmt.Errorf("%s is a file, and an archive is a directory", path)
	case err != nil && mustExist:
		return nil, fmt.Errorf("no archive: %w", err)
	}
	return archive.Dir(path), nil
}

// withArchiveOf runs use on a store, and on the archive that it is to be saved to.
func withArchiveOf(con *console.Console, dir, path string, use func(*tamis.DB, archive.Storage) error) error {
	if err := files.RefuseInside(dir, path); err != nil {
		return err
	}
	to, err := archiveAt(path, false)
	if err != nil {
		return err
	}
	return store.WithReader(con, dir, func(db *tamis.DB) error { return use(db, to) })
}

// PointReport is one point of an archive, as archive save prints it.
type PointReport struct {
	Time  time.Time `json:"time"`
	Bytes int64     `json:"bytes"`
	Full  bool      `json:"full"`
}

func formatPointTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.000000000Z07:00") }
