package upkeep

import (
	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

// PointsReport is what archive list prints.
type PointsReport struct {
	Points []PointReport `json:"points"`
}

func kindOf(p archive.Point) string {
	if p.Full {
		return "full"
	}
	return "changes"
}

func newArchiveList(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list ARCHIVE",
		Short:   "List the points, oldest first",
		Example: `  kvctl archive list backups`,
		Args:    cmdline.ArgsOfUse,
	}
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := archiveAt(args[0], true)
		if err != nil {
			return err
		}
		points, err := archive.Points(cmd.Context(), from)
		if err != nil {
			return err
		}
		report := PointsReport{Points: []PointReport{}}
		var rows [][]string
		for _, p := range points {
			report.Points = append(report.Points, PointReport(p))
			rows = append(rows, []string{formatPointTime(p.Time), kindOf(p), render.Bytes(p.Bytes)})
		}
		switch {
		case *asJSON:
			return con.PrintJSON(report)
		case len(points) == 0:
			con.Notef("There are no points in %s.", args[0])
		default:
			con.PrintTable("llr", []string{"Time", "Holds", "Size"}, rows)
		}
		return nil
	}
	return cmd
}
