package upkeep

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/archiver"
	"github.com/tamisdb/tamis/internal/bridge"
)

func newArchiveRestore(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore ARCHIVE NEWDIR",
		Short: "Make a new store from a point",
		Long: `Make a new store from the latest point, or the last at or before --at. NEWDIR
must be missing or empty. A missing or damaged object is named, with exit status
3, and leaves no store. The new store may go on in the archive, in the place of
the old one.`,
		Example: `  kvctl archive restore backups restored
  kvctl archive restore backups before-the-mistake --at '2099-05-17 09:30'`,
		Args: cmdline.ArgsOfUse,
	}
	var at cmdline.Moment
	cmd.Flags().Var(&at, "at", "go back to this time"+cmdline.MomentForms)
	writer := store.WriterFlags(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, start := args[1], time.Now()
		from, err := archiveAt(args[0], true)
		if err != nil {
			return err
		}
		opts, err := writer.Options(dir)
		if err != nil {
			return err
		}
		config, err := bridge.Get[*tamis.DB, *tamis.Options]().Config(opts, dir)
		if err != nil {
			return err
		}
		bar := con.StartProgress("Restoring", 0, nil)
		point, err := archiver.Restore(cmd.Context(), from, time.Time(at), &config)
		bar.Stop()
		if err != nil {
			return fmt.Errorf("%s was not restored: %w", args[0], err)
		}
		con.Notef("Restored the point of %s to %s in %s.", formatPointTime(point.Time), dir, render.Since(start))
		return nil
	}
	return cmd
}
