package upkeep

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewCompact returns the command compact.
func NewCompact(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact DIR",
		Short: "Drop dead data, and rebuild the filters",
		Long: `Rewrite the store, or a range of it, into its last level. That drops deleted,
overwritten and expired data, and rebuilds the filters. A store that is in use
does as much of this as it needs by itself. Ctrl-C loses nothing.

The new tables have the store's filters and compression, unless flags say
otherwise. The store then keeps those.`,
		Example: `  kvctl compact store
  kvctl compact store --bits-per-key 16`,
		Args: cmdline.ArgsOfUse,
	}
	bounds, n, writer := cmdline.RangeFlags(cmd), escape.Flags(cmd), store.WriterFlags(con, cmd)
	wait := store.WaitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := bounds.Parse(*n)
		if err != nil {
			return err
		}
		opts, err := writer.Options(args[0])
		if err != nil {
			return err
		}
		adjust := func(own *tamis.Options) {
			writer.Apply(own)
			own.MustExist = true
			opts = own
		}
		wait.RewritesAll = len(r.Start) == 0 && len(r.End) == 0
		var before, after int64
		start := time.Now()
		err = wait.WithStore(args[0], adjust, func(db *tamis.DB) error {
			defer con.StartProgress("Compacting", 0, nil).Stop()
			before = db.Stats().DiskBytes
			err := db.Compact(cmd.Context(), r)
			after = db.Stats().DiskBytes
			return err
		})
		if err == nil {
			con.Notef("Compacted %s to %s in %s, with %s.", render.Bytes(before), render.Bytes(after), render.Since(start), render.Filters(opts.Filter))
		}
		return err
	}
	return cmd
}
