package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewRestore returns the command restore.
func NewRestore(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE DIR",
		Short: "Make a new store from a backup",
		Long: `Make a new store from what backup wrote. FILE - is standard input. DIR must be
missing or empty. A backup that is cut or damaged is refused with exit status 3,
and leaves no store.

A backup holds no filters: they get 10 bits a key and no prefixes, unless flags
say otherwise.`,
		Example: `  kvctl restore monday.bak restored`,
		Args:    cmdline.ArgsOfUse,
	}
	writer := store.WriterFlags(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, dir, start := args[0], args[1], time.Now()
		opts, err := writer.Options(dir)
		if err != nil {
			return err
		}
		in, err := openBackup(cmd.Context(), con, file)
		if err != nil {
			return err
		}
		defer in.Close()
		bar := con.StartProgress("Restoring", in.Size, render.Bytes)
		stream, err := files.Unzipped(io.TeeReader(in, bar), file)
		if err == nil {
			err = tamis.Restore(cmd.Context(), stream, dir, opts)
		}
		bar.Stop()
		if err != nil {
			return fmt.Errorf("%s was not restored: %w", in.Name, cmp.Or(files.GzipDamage(err), err))
		}
		con.Notef("Restored %s to %s in %s.", in.Name, dir, render.Since(start))
		return nil
	}
	return cmd
}

func openBackup(ctx context.Context, con *console.Console, file string) (*files.Input, error) {
	in, err := files.OpenInput(ctx, con, file)
	if err == nil && in.Typed {
		return nil, errors.Join(errors.New("a backup cannot be typed; name a file, or use a pipe"), in.Close())
	}
	return in, err
}
