package filters

import (
	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

func newFilterInfo(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "info FILE",
		Short:   "Describe a filter, and verify its checksum",
		Example: `  kvctl filter info users.filter`,
		Args:    cmdline.ArgsOfUse,
	}
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		set, err := readFilter(cmd.Context(), con, args[0])
		if err != nil {
			return err
		}
		info := set.Info()
		if warnIfOverfilled(con, info); *asJSON {
			return con.PrintJSON(info)
		}
		keys := render.Count(info.Keys)
		if _, exact := set.(*bloom.Cuckoo); !exact {
			keys = "about " + keys
		}
		con.PrintTable("ll", nil, [][]string{
			{"Kind", info.Kind},
			{"Memory", render.Bytes(int64(info.Bytes))},
			{"Probes", render.Count(info.Probes)},
			{"Sized for", render.Counted(info.Capacity, "key")},
			{"Keys", keys},
			{"Fill", render.Percent(info.FillRatio)},
			{"False positives", formatRate(info.ExpectedRate)},
		})
		return nil
	}
	return cmd
}
