package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/internal/admin"
)

func newRepair(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair DIR NEWDIR",
		Short: "Save what is intact in a new store",
		Long: `Make a new store of all that is intact in DIR, which is never changed. NEWDIR
must be missing or empty.

The report lists the ranges of keys that are in doubt: there a key may be
missing, have an older value, or be back after its deletion. All other keys are
as they were. If any are in doubt, the exit status is 3.`,
		Example: `  kvctl repair store repaired`,
		Args:    argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, newDir := args[0], args[1]
		if err := refuseInside(dir, newDir); err != nil {
			return err
		}
		bar := con.startProgress("Repairing", 0, nil)
		report, err := admin.Repair(cmd.Context(), con.directory(dir), newDir)
		if bar.stop(); err != nil {
			return err
		}
		if *asJSON {
			err = con.printJSON(report)
		} else {
			con.printRepair(report, newDir)
		}
		if len(report.Doubtful) > 0 {
			con.warnf("made the store %s, but keys in doubt may be lost or stale", newDir)
			return statusError(statusDamaged)
		}
		return err
	}
	return cmd
}

func (c *console) printRepair(r *admin.RepairReport, newDir string) {
	read := counted(r.Tables, "table")
	if r.Blobs > 0 {
		read += ", " + counted(r.Blobs, "blob file")
	}
	facts := [][]string{
		{"Read", fmt.Sprintf("%s and %s", read, counted(r.Logs, "log"))},
		{"Saved", fmt.Sprintf("%s in %s", counted(r.Keys, "key"), harmless(newDir))},
	}
	facts = append(facts, c.damageFacts(r.Damage)...)
	facts = append(facts, listFacts("In doubt", r.Doubtful, describeRange)...)
	if len(r.Doubtful) == 0 {
		facts = append(facts, []string{"In doubt", c.paint(green, "nothing: every key is as it was")})
	}
	c.printTable("ll", nil, facts)
}
