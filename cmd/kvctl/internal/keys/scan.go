package keys

import (
	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewScan returns the command scan.
func NewScan(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan DIR",
		Short: "List keys and values in order",
		Long: `List keys and values in the order of the keys' bytes: key, tab, value.
Control characters, invalid UTF-8 and the backslash are printed as \xNN, which
any command reads back with --escaped.`,
		Example: `  kvctl scan store --prefix user: --limit 10
  kvctl scan store --from a --to n --keys-only
  kvctl scan store --count`,
		Args: cmdline.ArgsOfUse,
	}
	bounds, flags := cmdline.RangeFlags(cmd), cmd.Flags()
	reverse := flags.Bool("reverse", false, "go from the last key to the first")
	var limit uint64
	flags.Var(cmdline.UpTo(&limit, cmdline.MaxWhole), "limit", "stop after `N` keys")
	keysOnly := flags.Bool("keys-only", false, "leave the values out")
	countOnly := flags.Bool("count", false, "print only the number of keys")
	names, n := store.BucketFlag(cmd), escape.Flags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, r, err := names.ParseWithRange(bounds, *n)
		if err != nil {
			return err
		}
		var count uint64
		var line []byte
		limited := flags.Changed("limit")
		err = store.WithReader(con, args[0], func(db *tamis.DB) error {
			open := in.Reader(db).Iter
			if *keysOnly || *countOnly {
				open = in.Reader(db).Keys
			}
			for it, err := range store.Entries(cmd.Context(), open, r, *reverse) {
				if err != nil || limited && limit == 0 {
					return err
				}
				if !*countOnly {
					if line = n.Append(line[:0], it.Key()); !*keysOnly {
						line = n.Append(append(line, '\t'), it.Value())
					}
					line = append(line, '\n')
					if _, err := con.Out.Write(line); err != nil {
						return err
					}
				}
				if count++; count == limit {
					break
				}
			}
			return nil
		})
		if err == nil && *countOnly {
			con.Printf("%d\n", count)
		}
		return err
	}
	return cmd
}
