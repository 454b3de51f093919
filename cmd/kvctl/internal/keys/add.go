package keys

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/batch"
)

// NewAdd returns the command add.
func NewAdd(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add DIR KEY DELTA",
		Short: "Add to a key's count, and print the sum",
		Long: `Add a whole number to a key's count, and print the sum. A count is stored as
8 bytes, big-endian, and a key with no value counts from 0. The key keeps its
expiry: --ttl applies only when add creates it.
If DIR is missing, add creates the store.`,
		Example: `  kvctl add store visits 1
  kvctl add store logins:ada 1 --ttl 1h
  kvctl add store -- stock -3`,
		Args: cmdline.ArgsOfUse,
	}
	names, n, ttl, wait := store.BucketFlag(cmd), escape.Flags(cmd), cmdline.TTLFlag(cmd), store.WaitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := names.StoredKey(args[1], *n)
		if err == nil { // before a store is made for it
			err = (&batch.Op{Kind: batch.Put, Key: key}).Check()
		}
		if err != nil {
			return err
		}
		delta, err := strconv.ParseInt(args[2], 10, 64)
		if err != nil {
			return cmdline.UsageError(cmd, "DELTA is %q, and must be a whole number that fits in 64 bits", args[2])
		}
		var sum int64
		err = wait.WithStore(args[0], nil, func(db *tamis.DB) (err error) {
			sum, err = db.Add(key, delta, ttl.Options()...)
			return err
		})
		if err == nil {
			con.Printf("%d\n", sum)
		}
		return err
	}
	return cmd
}
