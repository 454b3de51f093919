package main

import (
	"cmp"
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
)

func newScan(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan DIR",
		Short: "List keys and values in order",
		Long: `List keys and values in the order of the keys' bytes: key, tab, value.
Control characters, invalid UTF-8 and the backslash are printed as \xNN, which
any command reads back with --escaped.`,
		Example: `  kvctl scan store --prefix user: --limit 10
  kvctl scan store --from a --to n --keys-only
  kvctl scan store --count`,
		Args: argsOfUse,
	}
	bounds, flags := rangeFlags(cmd), cmd.Flags()
	reverse := flags.Bool("reverse", false, "go from the last key to the first")
	var limit uint64
	flags.Var(whole[uint64]{&limit, maxWhole}, "limit", "stop after `N` keys")
	keysOnly := flags.Bool("keys-only", false, "leave the values out")
	countOnly := flags.Bool("count", false, "print only the number of keys")
	names, n := bucketFlag(cmd), notationFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, bucketErr := names.parse(*n)
		r, rangeErr := bounds.parse(*n)
		err := cmp.Or(bucketErr, rangeErr)
		if err != nil {
			return err
		}
		var count uint64
		var line []byte
		limited := flags.Changed("limit")
		err = con.withReader(args[0], func(db *tamis.DB) error {
			open := in.reader(db).Iter
			if *keysOnly || *countOnly {
				open = in.reader(db).Keys
			}
			for it, err := range entries(cmd.Context(), open, r, *reverse) {
				if err != nil || limited && limit == 0 {
					return err
				}
				if !*countOnly {
					if line = n.append(line[:0], it.Key()); !*keysOnly {
						line = n.append(append(line, '\t'), it.Value())
					}
					line = append(line, '\n')
					if _, err := con.out.Write(line); err != nil {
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
			con.printf("%d\n", count)
		}
		return err
	}
	return cmd
}

// entries yields an iterator at each entry of r in turn, and then the error that cut that short, if any.
func entries(ctx context.Context, open func(tamis.Range) *tamis.Iterator, r tamis.Range, reverse bool) iter.Seq2[*tamis.Iterator, error] {
	return func(yield func(*tamis.Iterator, error) bool) {
		it := open(r)
		defer it.Close()
		step := it.Next
		if reverse {
			step = it.Prev
		}
		for step() {
			if ctx.Err() != nil {
				yield(nil, context.Cause(ctx))
				return
			}
			if !yield(it, nil) {
				return
			}
		}
		if err := it.Err(); err != nil {
			yield(nil, err)
		}
	}
}
