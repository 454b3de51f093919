package upkeep

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

func newArchiveSave(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "save DIR ARCHIVE",
		Short:   "Add a point with all that the store holds now",
		Example: `  kvctl archive save store backups`,
		Args:    cmdline.ArgsOfUse,
	}
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		start := time.Now()
		var point archive.Point
		err := withArchiveOf(con, args[0], args[1], func(db *tamis.DB, to archive.Storage) (err error) {
			defer con.StartProgress("Saving", 0, nil).Stop()
			point, err = archive.Save(cmd.Context(), db, to)
			return err
		})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return con.PrintJSON(PointReport(point))
		case point.Full:
			con.Notef("Saved the whole store, %s, in %s.", render.Bytes(point.Bytes), render.Since(start))
			store.WarnWithoutHistory(con, args[0], "most points will be as large")
		default:
			con.Notef("Saved the changes, %s, in %s.", render.Bytes(point.Bytes), render.Since(start))
		}
		return nil
	}
	return cmd
}
