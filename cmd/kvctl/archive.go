package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/archiver"
	"github.com/tamisdb/tamis/internal/bridge"
	"github.com/tamisdb/tamis/internal/storedir"
)

func newArchive(con *console) *cobra.Command {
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
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("archive has no command %q; it has save, follow, list, restore and prune", args[0])
			}
			return cmd.Help()
		},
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
func (con *console) withArchiveOf(dir, path string, use func(*tamis.DB, archive.Storage) error) error {
	if err := refuseInside(dir, path); err != nil {
		return err
	}
	to, err := archiveAt(path, false)
	if err != nil {
		return err
	}
	return con.withReader(dir, func(db *tamis.DB) error { return use(db, to) })
}

type pointReport struct {
	Time  time.Time `json:"time"`
	Bytes int64     `json:"bytes"`
	Full  bool      `json:"full"`
}

type pointsReport struct {
	Points []pointReport `json:"points"`
}

func formatPointTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.000000000Z07:00") }

func kindOf(p archive.Point) string {
	if p.Full {
		return "full"
	}
	return "changes"
}

func newArchiveSave(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "save DIR ARCHIVE",
		Short:   "Add a point with all that the store holds now",
		Example: `  kvctl archive save store backups`,
		Args:    argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		start := time.Now()
		var point archive.Point
		err := con.withArchiveOf(args[0], args[1], func(db *tamis.DB, to archive.Storage) (err error) {
			defer con.startProgress("Saving", 0, nil).stop()
			point, err = archive.Save(cmd.Context(), db, to)
			return err
		})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return con.printJSON(pointReport(point))
		case point.Full:
			con.notef("Saved the whole store, %s, in %s.", formatBytes(point.Bytes), since(start))
			warnWithoutHistory(con, args[0], "most points will be as large")
		default:
			con.notef("Saved the changes, %s, in %s.", formatBytes(point.Bytes), since(start))
		}
		return nil
	}
	return cmd
}

func newArchiveFollow(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "follow DIR ARCHIVE",
		Short: "Add a point every second, until Ctrl-C",
		Long: `Add a point in each interval in which the store has changed. At Ctrl-C or
SIGTERM it adds a last one, and ends with status 0.`,
		Example: `  kvctl archive follow store backups --keep 7d`,
		Args:    argsOfUse,
	}
	interval, keep := lifetime(time.Second), lifetime(0)
	cmd.Flags().Var(&interval, "interval", "the time between points")
	cmd.Flags().Var(&keep, "keep", "prune what is not needed to go back this far, as in 7d (default: keep all)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return con.withArchiveOf(args[0], args[1], func(db *tamis.DB, to archive.Storage) error {
			warnWithoutHistory(con, args[0], "each flush will cost a point with the whole store")
			con.notef("Following %s into %s. Ctrl-C ends that.", args[0], args[1])
			err := archive.Follow(cmd.Context(), db, to, &archive.FollowOptions{Interval: time.Duration(interval), Keep: time.Duration(keep)})
			if err == errInterrupted { //nolint:errorlint // joined with another, it means that the last point failed
				return nil
			}
			return err
		})
	}
	return cmd
}

func newArchiveList(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list ARCHIVE",
		Short:   "List the points, oldest first",
		Example: `  kvctl archive list backups`,
		Args:    argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := archiveAt(args[0], true)
		if err != nil {
			return err
		}
		points, err := archive.Points(cmd.Context(), from)
		if err != nil {
			return err
		}
		report := pointsReport{Points: []pointReport{}}
		var rows [][]string
		for _, p := range points {
			report.Points = append(report.Points, pointReport(p))
			rows = append(rows, []string{formatPointTime(p.Time), kindOf(p), formatBytes(p.Bytes)})
		}
		switch {
		case *asJSON:
			return con.printJSON(report)
		case len(points) == 0:
			con.notef("There are no points in %s.", args[0])
		default:
			con.printTable("llr", []string{"Time", "Holds", "Size"}, rows)
		}
		return nil
	}
	return cmd
}

func newArchiveRestore(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore ARCHIVE NEWDIR",
		Short: "Make a new store from a point",
		Long: `Make a new store from the latest point, or the last at or before --at. NEWDIR
must be missing or empty. A missing or damaged object is named, with exit status
3, and leaves no store. The new store may go on in the archive, in the place of
the old one.`,
		Example: `  kvctl archive restore backups restored
  kvctl archive restore backups before-the-mistake --at '2099-05-17 09:30'`,
		Args: argsOfUse,
	}
	var at moment
	cmd.Flags().Var(&at, "at", "go back to this time"+momentForms)
	writer := writerFlags(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, start := args[1], time.Now()
		from, err := archiveAt(args[0], true)
		if err != nil {
			return err
		}
		opts, err := writer.options(dir)
		if err != nil {
			return err
		}
		config, err := bridge.Get[*tamis.DB, *tamis.Options]().Config(opts, dir)
		if err != nil {
			return err
		}
		bar := con.startProgress("Restoring", 0, nil)
		point, err := archiver.Restore(cmd.Context(), from, time.Time(at), &config)
		bar.stop()
		if err != nil {
			return fmt.Errorf("%s was not restored: %w", args[0], err)
		}
		con.notef("Restored the point of %s to %s in %s.", formatPointTime(point.Time), dir, since(start))
		return nil
	}
	return cmd
}

func newArchivePrune(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune ARCHIVE",
		Short: "Delete the points that are too old",
		Long: `Delete the points that are not needed to restore to --before, or to any later
time. The latest point always stays.`,
		Example: `  kvctl archive prune backups --before 7d`,
		Args:    argsOfUse,
	}
	var before moment
	cmd.Flags().Var(&before, "before", "the earliest time to keep"+momentForms)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("before") {
			return usageError(cmd, "--before is missing")
		}
		s, err := archiveAt(args[0], true)
		if err != nil {
			return err
		}
		if err := archive.Prune(cmd.Context(), s, time.Time(before)); err != nil {
			return err
		}
		points, err := archive.Points(cmd.Context(), s)
		if err == nil && len(points) == 0 {
			err = errors.New(args[0] + " has no points")
		}
		if err == nil {
			con.notef("Kept %s, from %s on.", counted(len(points), "point"), formatPointTime(points[0].Time))
		}
		return err
	}
	return cmd
}
