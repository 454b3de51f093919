package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
)

func newCompact(con *console) *cobra.Command {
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
		Args: argsOfUse,
	}
	bounds, n, writer := rangeFlags(cmd), notationFlags(cmd), writerFlags(con, cmd)
	wait := waitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := bounds.parse(*n)
		if err != nil {
			return err
		}
		opts, err := writer.options(args[0])
		if err != nil {
			return err
		}
		adjust := func(own *tamis.Options) {
			writer.apply(own)
			own.MustExist = true
			opts = own
		}
		var before, after int64
		start := time.Now()
		err = wait.withStore(args[0], adjust, func(db *tamis.DB) error {
			defer con.startProgress("Compacting", 0, nil).stop()
			before = db.Stats().DiskBytes
			err := db.Compact(cmd.Context(), r)
			after = db.Stats().DiskBytes
			return err
		})
		if err == nil {
			con.notef("Compacted %s to %s in %s, with %s.", formatBytes(before), formatBytes(after), since(start), describeFilters(opts.Filter))
		}
		return err
	}
	return cmd
}
