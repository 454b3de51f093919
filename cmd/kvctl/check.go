package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
)

type checkReport struct {
	Intact bool     `json:"intact"`
	Damage []string `json:"damage"` // a line for each file
}

func newCheck(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Look for damage in every file",
		Long: `Read the whole store, and verify every checksum, order, bound and filter.
Each damaged file is named with an offset, and the exit status is then 3.`,
		Example: `  kvctl check store`,
		Args:    argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, start := args[0], time.Now()
		var stats tamis.Stats
		db, err := con.openStore(dir, &tamis.Options{ReadOnly: true, Keyring: con.keyring})
		if err == nil {
			bar := con.startProgress("Checking", 0, nil)
			stats, err = db.Stats(), errors.Join(db.Check(cmd.Context()), db.Close())
			bar.stop()
		} else if errors.Is(err, tamis.ErrCorrupt) {
			err = cmp.Or(admin.CheckUnopened(cmd.Context(), con.directory(dir)), err)
		}
		report := checkReport{Intact: err == nil, Damage: []string{}}
		if errors.Is(err, tamis.ErrCorrupt) {
			report.Damage = strings.Split(plainMessage(err), "\n")
		} else if err != nil {
			return advise(dir, err)
		}
		switch {
		case *asJSON:
			if err := con.printJSON(report); err != nil && report.Intact {
				return err
			}
		case report.Intact:
			con.printf("%s %s checked in %s.\n", con.paint(green, "No damage:"), formatBytes(stats.DiskBytes), since(start))
		default:
			for _, line := range report.Damage {
				con.printf("%s\n", harmless(line))
			}
		}
		if !report.Intact {
			con.fail(fmt.Errorf("%s is damaged\n%s", dir, repairAdvice(dir)))
			return statusError(statusDamaged)
		}
		return nil
	}
	return cmd
}
