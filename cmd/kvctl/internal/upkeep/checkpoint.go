package upkeep

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewCheckpoint returns the command checkpoint.
func NewCheckpoint(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint DIR NEWDIR",
		Short: "Copy a store as it is now, by hard links",
		Long: `Make NEWDIR a store of its own, with all that DIR holds now. On one file system
the two share their tables by hard links, which takes little time or space, but
is no guard against a failing disk. NEWDIR must be missing or empty.`,
		Example: `  kvctl checkpoint store before-upgrade`,
		Args:    cmdline.ArgsOfUse,
		RunE: func(_ *cobra.Command, args []string) error {
			dir, newDir, start := args[0], args[1], time.Now()
			if err := files.RefuseInside(dir, newDir); err != nil {
				return err
			}
			err := store.WithReader(con, dir, func(db *tamis.DB) error {
				defer con.StartProgress("Copying", 0, nil).Stop()
				return db.Checkpoint(newDir)
			})
			if err == nil {
				con.Notef("Made the store %s in %s.", newDir, render.Since(start))
			}
			return err
		},
	}
}
