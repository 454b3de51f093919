package main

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
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/archiver"
)

type checkReport struct {
	Intact bool     `json:"intact"`
	Damage []string `json:"damage"` // a line for each file
}

func newCheck(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Look for damage in every file",
		Long: `Read the whole store, and verify every checksum, order, bound and filter.
Each damaged file is named with an offset, and the exit status is then 3.

In the place of DIR, name a backup or an archive to verify that without
restoring it. - is a backup on standard input.`,
		Example: `  kvctl check store
  kvctl check monday.bak`,
		Args: argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, start := args[0], time.Now()
		bar := con.startProgress("Checking", 0, nil)
		check := con.checkerFor(path)
		checked, err := check.run(cmd.Context(), path)
		bar.stop()
		report := checkReport{Intact: err == nil, Damage: []string{}}
		if errors.Is(err, tamis.ErrCorrupt) {
			report.Damage = strings.Split(plainMessage(err), "\n")
		} else if err != nil {
			return advise(path, err)
		}
		switch {
		case *asJSON:
			if err := con.printJSON(report); err != nil && report.Intact {
				return err
			}
		case report.Intact:
			con.printf("%s %s checked in %s.\n", con.paint(green, "No damage:"), checked, since(start))
		default:
			for _, line := range report.Damage {
				con.printf("%s\n", harmless(line))
			}
		}
		if !report.Intact {
			con.fail(fmt.Errorf("%s is damaged\n%s", path, check.advice))
			return statusError(statusDamaged)
		}
		return nil
	}
	return cmd
}

// A checker verifies one kind of thing, and says how much that was.
type checker struct {
	run    func(ctx context.Context, path string) (checked string, err error)
	advice string
}

func (con *console) checkerFor(path string) checker {
	info, err := os.Stat(path)
	entries, _ := os.ReadDir(path)
	switch {
	case slices.ContainsFunc(entries, func(e os.DirEntry) bool { return archiver.IsObject(e.Name()) }):
		return checker{con.checkArchive, "The points before the damage can be restored, and so can those from the next full one on"}
	case path == pipeName || err == nil && !info.IsDir() && con.directory(path).RefusePeer() == nil:
		return checker{con.checkBackup, "It cannot be restored"}
	}
	return checker{con.checkStore, repairAdvice(path)}
}

func (con *console) checkStore(ctx context.Context, dir string) (string, error) {
	db, err := con.openStore(dir, &tamis.Options{ReadOnly: true, Keyring: con.keyring})
	if errors.Is(err, tamis.ErrCorrupt) {
		return "", cmp.Or(admin.CheckUnopened(ctx, con.directory(dir)), err)
	}
	if err != nil {
		return "", err
	}
	return formatBytes(db.Stats().DiskBytes), errors.Join(db.Check(ctx), db.Close())
}

func (con *console) checkArchive(ctx context.Context, path string) (string, error) {
	points, err := archiver.Check(ctx, archive.Dir(path), con.ring)
	return "an archive of " + counted(len(points), "point"), err
}

func (con *console) checkBackup(ctx context.Context, file string) (string, error) {
	in, err := con.openBackup(ctx, file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	var keys uint64
	stream, err := unzipped(in, file)
	if err == nil {
		keys, err = admin.VerifyBackup(ctx, stream, con.ring)
	}
	return "a backup of " + counted(keys, "key"), cmp.Or(gzipDamage(err), err)
}
