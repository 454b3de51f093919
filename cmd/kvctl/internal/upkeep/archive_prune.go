package upkeep

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

func newArchivePrune(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune ARCHIVE",
		Short: "Delete the points that are too old",
		Long: `Delete the points that are not needed to restore to --before, or to any later
time. The latest point always stays.`,
		Example: `  kvctl archive prune backups --before 7d`,
		Args:    cmdline.ArgsOfUse,
	}
	var before cmdline.Moment
	cmd.Flags().Var(&before, "before", "the earliest time to keep"+cmdline.MomentForms)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("before") {
			return cmdline.UsageError(cmd, "--before is missing")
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
			con.Notef("Kept %s, from %s on.", render.Counted(len(points), "point"), formatPointTime(points[0].Time))
		}
		return err
	}
	return cmd
}
