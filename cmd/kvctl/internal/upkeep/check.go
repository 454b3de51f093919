// Package upkeep has the commands that check, repair, compact, copy and encrypt a store.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/archiver"
)

// CheckReport is what check prints.
type CheckReport struct {
	Intact bool     `json:"intact"`
	Damage []string `json:"damage"` // a line for each file
}

// NewCheck returns the command check.
func NewCheck(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Look for damage in every file",
		Long: `Read the whole store, and verify every checksum, order, bound and filter.
Each damaged file is named with an offset, and the exit status is then 3.

In the place of DIR, name a backup or an archive to verify that without
restoring it. - is a backup on standard input.`,
		Example: `  kvctl check store
  kvctl check monday.bak`,
		Args: cmdline.ArgsOfUse,
	}
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, start := args[0], time.Now()
		bar := con.StartProgress("Checking", 0, nil)
		check := checkerFor(con, path)
		checked, err := check.run(cmd.Context(), con, path)
		bar.Stop()
		report := CheckReport{Intact: err == nil, Damage: []string{}}
		if errors.Is(err, tamis.ErrCorrupt) {
			report.Damage = strings.Split(console.PlainMessage(err), "\n")
		} else if err != nil {
			return store.Advise(path, err)
		}
		switch {
		case *asJSON:
			if err := con.PrintJSON(report); err != nil && report.Intact {
				return err
			}
		case report.Intact:
			con.Printf("%s %s checked in %s.\n", con.Paint(console.Green, "No damage:"), checked, render.Since(start))
		default:
			for _, line := range report.Damage {
				con.Printf("%s\n", escape.Harmless(line))
			}
		}
		if !report.Intact {
			con.Fail(fmt.Errorf("%s is damaged\n%s", path, check.advice))
			return exit.Status(exit.Damaged)
		}
		return nil
	}
	return cmd
}

// A checker verifies one kind of thing, and says how much that was.
type checker struct {
	run    func(ctx context.Context, con *console.Console, path string) (checked string, err error)
	advice string
}

func checkerFor(con *console.Console, path string) checker {
	info, err := os.Stat(path)
	entries, _ := os.ReadDir(path)
	switch {
	case slices.ContainsFunc(entries, func(e os.DirEntry) bool { return archiver.IsObject(e.Name()) }):
		return checker{checkArchive, "The points before the damage can be restored, and so can those from the next full one on"}
	case path == files.PipeName || err == nil && !info.IsDir() && con.Directory(path).RefusePeer() == nil:
		return checker{checkBackup, "It cannot be restored"}
	}
	return checker{checkStore, store.RepairAdvice(path)}
}

func checkStore(ctx context.Context, con *console.Console, dir string) (string, error) {
	db, err := store.Open(con, dir, &tamis.Options{ReadOnly: true, Keyring: con.Keyring})
	if errors.Is(err, tamis.ErrCorrupt) {
		return "", cmp.Or(admin.CheckUnopened(ctx, con.Directory(dir)), err)
	}
	if err != nil {
		return "", err
	}
	return render.Bytes(db.Stats().DiskBytes), errors.Join(db.Check(ctx), db.Close())
}

func checkArchive(ctx context.Context, con *console.Console, path string) (string, error) {
	points, err := archiver.Check(ctx, archive.Dir(path), con.Ring)
	return "an archive of " + render.Counted(len(points), "point"), err
}

func checkBackup(ctx context.Context, con *console.Console, file string) (string, error) {
	in, err := openBackup(ctx, con, file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	var keys uint64
	stream, err := files.Unzipped(in, file)
	if err == nil {
		keys, err = admin.VerifyBackup(ctx, stream, con.Ring)
	}
	err = cmp.Or(files.GzipDamage(err), err)
	if err != nil && !errors.Is(err, tamis.ErrCorrupt) { // the report of damage names the file itself
		return "", fmt.Errorf("%s cannot be checked as a backup: %w", in.Name, err)
	}
	return "a backup of " + render.Counted(keys, "key"), err
}
