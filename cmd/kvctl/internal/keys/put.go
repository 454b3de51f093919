// Package keys has the commands that read and write keys and values.
package keys

import (
	"bytes"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/batch"
)

// NewPut returns the command put.
func NewPut(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put DIR KEY [VALUE]",
		Short: "Set a key's value",
		Long: `Set a key's value. With no VALUE, it is all of standard input.
If DIR is missing, put creates the store.`,
		Example: `  kvctl put store greeting hello
  kvctl put store session:42 ada --ttl 30m
  kvctl put store logo < logo.png
  kvctl put store -- balance -5`,
		Args: cmdline.ArgsOfUse,
	}
	names, n, ttl, wait := store.BucketFlag(cmd), escape.Flags(cmd), cmdline.TTLFlag(cmd), store.WaitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := names.StoredKey(args[1], *n)
		if err != nil {
			return err
		}
		var value []byte
		if len(args) == 3 {
			value, err = n.Parse(args[2])
		} else {
			if con.InTerminal {
				con.Notef("Type the value, and end it with Ctrl-D.")
			}
			value, err = readValue(console.UntilDone(cmd.Context(), con.In), *n)
		}
		if err == nil { // before a store is made for it
			err = (&batch.Op{Kind: batch.Put, Key: key, Value: value}).Check()
		}
		if err != nil {
			return err
		}
		return wait.WithStore(args[0], nil, func(db *tamis.DB) error { return db.Put(key, value, ttl.Options()...) })
	}
	return cmd
}

func readValue(r io.Reader, n escape.Notation) ([]byte, error) {
	limit := int64(batch.MaxValueBytes)
	if !n.Literal() {
		limit = 2*limit + int64(len("0x\r\n"))
	}
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("standard input: %w", err)
	case int64(len(text)) > limit:
		return nil, fmt.Errorf("standard input is too large: the limit for a value is %d MiB", batch.MaxValueBytes>>20)
	case n.Literal():
		return text, nil
	}
	return n.Parse(string(bytes.TrimRight(text, "\r\n"))) // in either notation, a line break is not data
}
