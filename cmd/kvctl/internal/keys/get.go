package keys

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewGet returns the command get.
func NewGet(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get DIR KEY",
		Short: "Print a key's value",
		Long: `Print a key's value, byte for byte. A newline is added only on a terminal.
If the key has no value, the exit status is 1.`,
		Example: `  kvctl get store greeting
  kvctl get store logo > logo.png
  kvctl get store --escaped 'id\x00\x07'`,
		Args: cmdline.ArgsOfUse,
	}
	names, n := store.BucketFlag(cmd), escape.Flags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		in, key, err := names.ParseWithKey(args[1], *n)
		if err != nil {
			return err
		}
		var value []byte
		err = store.WithReader(con, args[0], func(db *tamis.DB) (err error) {
			value, err = in.Reader(db).Get(key)
			return err
		})
		if errors.Is(err, tamis.ErrNotFound) {
			return fmt.Errorf("%w: %s%s", tamis.ErrNotFound, n.Quote(key), n.Hint(args[1]))
		} else if err != nil {
			return err
		}
		if n.Hex {
			value = n.Append(nil, value)
		}
		if con.OutTerminal && !bytes.HasSuffix(value, []byte("\n")) {
			value = append(value, '\n')
		}
		_, err = con.Out.Write(value)
		return err
	}
	return cmd
}
