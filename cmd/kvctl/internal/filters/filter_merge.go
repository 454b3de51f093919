package filters

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

func newFilterMerge(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge FILE... --output FILE",
		Short: "Make one filter with the keys of several",
		Long: `Make one filter with the keys of several. They must have one shape: build them
all with the same flags, and with a --keys that is enough for all their keys.`,
		Example: `  kvctl filter build east.txt east.filter --keys 1e6
  kvctl filter build west.txt west.filter --keys 1e6
  kvctl filter merge east.filter west.filter --output all.filter`,
	}
	output := cmd.Flags().String("output", "", "the `FILE` to write, which may be one of the inputs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *output == "":
			return cmdline.UsageError(cmd, "--output is missing")
		case len(args) == 0:
			return cmdline.UsageError(cmd, "FILE is missing")
		}
		if err := checkFilterOutput(con, *output); err != nil {
			return err
		}
		var all *bloom.Filter
		for _, name := range args {
			set, err := readFilter(cmd.Context(), con, name)
			if err != nil {
				return err
			}
			filter, ok := set.(*bloom.Filter)
			if !ok {
				return fmt.Errorf("%s is a %s filter; only one-line and classic ones can be merged", name, set.Info().Kind)
			}
			if all == nil {
				all = filter
			} else if err := all.Merge(filter); err != nil {
				return fmt.Errorf("%s and %s: %w\nBuild both with the same --keys, --rate, --memory and --layout", args[0], name, err)
			}
		}
		return writeFilter(con, *output, args, all, "about "+render.Counted(all.Info().Keys, "key"))
	}
	return cmd
}
