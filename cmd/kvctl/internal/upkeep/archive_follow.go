package upkeep

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/interrupt"
)

func newArchiveFollow(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "follow DIR ARCHIVE",
		Short: "Add a point every second, until Ctrl-C",
		Long: `Add a point in each interval in which the store has changed. At Ctrl-C or
SIGTERM it adds a last one, and ends with status 0.`,
		Example: `  kvctl archive follow store backups --keep 7d`,
		Args:    cmdline.ArgsOfUse,
	}
	interval, keep := cmdline.Lifetime(time.Second), cmdline.Lifetime(0)
	cmd.Flags().Var(&interval, "interval", "the time between points")
	cmd.Flags().Var(&keep, "keep", "prune what is not needed to go back this far, as in 7d (default: keep all)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withArchiveOf(con, args[0], args[1], func(db *tamis.DB, to archive.Storage) error {
			store.WarnWithoutHistory(con, args[0], "each flush will cost a point with the whole store")
			con.Notef("Following %s into %s. Ctrl-C ends that.", args[0], args[1])
			err := archive.Follow(cmd.Context(), db, to, &archive.FollowOptions{Interval: time.Duration(interval), Keep: time.Duration(keep)})
			if err == interrupt.Err { //nolint:errorlint // joined with another, it means that the last point failed
				return nil
			}
			return err
		})
	}
	return cmd
}
