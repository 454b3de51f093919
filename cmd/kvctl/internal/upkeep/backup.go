package upkeep

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewBackup returns the command backup.
func NewBackup(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR FILE",
		Short: "Write a store to one file, with checksums",
		Long: `Write every key, value and expiry, as of one moment, to one file that restore
reads. The file appears whole or not at all, and is gzipped if its name ends in
.gz. FILE - is standard output.`,
		Example: `  kvctl backup store monday.bak
  kvctl backup store - | kvctl restore - clone`,
		Args: cmdline.ArgsOfUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, file, start := args[0], args[1], time.Now()
			if files.IsStdout(con, file) && con.OutTerminal {
				return errors.New("a backup is not text; send it to a file or a pipe")
			}
			if err := cmp.Or(files.RefuseInside(dir, file), files.RefuseStoreFile(file)); err != nil {
				return err
			}
			err := store.WithReader(con, dir, func(db *tamis.DB) error {
				bar := con.StartProgressUnless(files.MayShowOnScreen(con, file), "Backing up", 0, render.Bytes)
				defer bar.Stop()
				return files.WriteOutput(con, file, []string{dir}, files.ZippedAs(file, func(w io.Writer) error {
					return db.Backup(cmd.Context(), io.MultiWriter(w, bar))
				}))
			})
			if exit.IsClosedPipe(err) { // quietly, but half a backup is no success
				return exit.Status(exit.Failed)
			}
			if err == nil && file != files.PipeName {
				con.Notef("Backed %s up to %s in %s.", dir, file, render.Since(start))
			}
			return err
		},
	}
}
