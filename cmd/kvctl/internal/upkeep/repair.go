package upkeep

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/internal/admin"
)

// NewRepair returns the command repair.
func NewRepair(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair DIR NEWDIR",
		Short: "Save what is intact in a new store",
		Long: `Make a new store of all that is intact in DIR, which is never changed. NEWDIR
must be missing or empty.

The report lists the ranges of keys that are in doubt: there a key may be
missing, have an older value, or be back after its deletion. All other keys are
as they were. If any are in doubt, the exit status is 3.`,
		Example: `  kvctl repair store repaired`,
		Args:    cmdline.ArgsOfUse,
	}
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, newDir := args[0], args[1]
		if err := files.RefuseInside(dir, newDir); err != nil {
			return err
		}
		bar := con.StartProgress("Repairing", 0, nil)
		report, err := admin.Repair(cmd.Context(), con.Directory(dir), newDir)
		if bar.Stop(); err != nil {
			return err
		}
		if *asJSON {
			err = con.PrintJSON(report)
		} else {
			printRepair(con, report, newDir)
		}
		if err == nil && len(report.Doubtful) > 0 {
			con.Warnf("made the store %s, but keys in doubt may be lost or stale", newDir)
			return exit.Status(exit.Damaged)
		}
		return err
	}
	return cmd
}

func printRepair(con *console.Console, r *admin.RepairReport, newDir string) {
	read := render.Counted(r.Tables, "table")
	if r.Blobs > 0 {
		read += ", " + render.Counted(r.Blobs, "blob file")
	}
	facts := [][]string{
		{"Read", fmt.Sprintf("%s and %s", read, render.Counted(r.Logs, "log"))},
		{"Saved", fmt.Sprintf("%s in %s", render.Counted(r.Keys, "key"), escape.Harmless(newDir))},
	}
	facts = append(facts, con.DamageFacts(r.Damage)...)
	facts = append(facts, console.ListFacts("In doubt", r.Doubtful, console.DescribeRange)...)
	if len(r.Doubtful) == 0 {
		facts = append(facts, []string{"In doubt", con.Paint(console.Green, "nothing: every key is as it was")})
	}
	con.PrintTable("ll", nil, facts)
}
