package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
)

func newCheckpoint(con *console) *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint DIR NEWDIR",
		Short: "Copy a store as it is now, by hard links",
		Long: `Make NEWDIR a store of its own, with all that DIR holds now. On one file system
the two share their tables by hard links, which takes little time or space, but
is no guard against a failing disk. NEWDIR must be missing or empty.`,
		Example: `  kvctl checkpoint store before-upgrade`,
		Args:    argsOfUse,
		RunE: func(_ *cobra.Command, args []string) error {
			dir, newDir, start := args[0], args[1], time.Now()
			if err := refuseInside(dir, newDir); err != nil {
				return err
			}
			err := con.withReader(dir, func(db *tamis.DB) error {
				defer con.startProgress("Copying", 0, nil).stop()
				return db.Checkpoint(newDir)
			})
			if err == nil {
				con.notef("Made the store %s in %s.", newDir, since(start))
			}
			return err
		},
	}
}

func newBackup(con *console) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR FILE",
		Short: "Write a store to one file, with checksums",
		Long: `Write every key, value and expiry, as of one moment, to one file that restore
reads. The file appears whole or not at all, and is gzipped if its name ends in
.gz. FILE - is standard output.`,
		Example: `  kvctl backup store monday.bak
  kvctl backup store - | kvctl restore - clone`,
		Args: argsOfUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, file, start := args[0], args[1], time.Now()
			if con.isStdout(file) && con.outTerminal {
				return errors.New("a backup is not text; send it to a file or a pipe")
			}
			if err := refuseInside(dir, file); err != nil {
				return err
			}
			err := con.withReader(dir, func(db *tamis.DB) error {
				bar := con.startProgressUnless(con.mayShowOnScreen(file), "Backing up", 0, formatBytes)
				defer bar.stop()
				return con.writeOutput(file, []string{dir}, zippedAs(file, func(w io.Writer) error {
					return db.Backup(cmd.Context(), io.MultiWriter(w, bar))
				}))
			})
			if isClosedPipe(err) { // quietly, but half a backup is no success
				return statusError(statusFailed)
			}
			if err == nil && file != pipeName {
				con.notef("Backed %s up to %s in %s.", dir, file, since(start))
			}
			return err
		},
	}
}

func newRestore(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE DIR",
		Short: "Make a new store from a backup",
		Long: `Make a new store from what backup wrote. FILE - is standard input. DIR must be
missing or empty. A backup that is cut or damaged is refused with exit status 3,
and leaves no store.

A backup holds no filters: they get 10 bits a key and no prefixes, unless flags
say otherwise.`,
		Example: `  kvctl restore monday.bak restored`,
		Args:    argsOfUse,
	}
	writer := writerFlags(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, dir, start := args[0], args[1], time.Now()
		opts, err := writer.options(dir)
		if err != nil {
			return err
		}
		in, err := con.openBackup(cmd.Context(), file)
		if err != nil {
			return err
		}
		defer in.Close()
		bar := con.startProgress("Restoring", in.size, formatBytes)
		stream, err := unzipped(io.TeeReader(in, bar), file)
		if err == nil {
			err = tamis.Restore(cmd.Context(), stream, dir, opts)
		}
		bar.stop()
		if err != nil {
			return fmt.Errorf("%s was not restored: %w", in.name, cmp.Or(gzipDamage(err), err))
		}
		con.notef("Restored %s to %s in %s.", in.name, dir, since(start))
		return nil
	}
	return cmd
}

func (con *console) openBackup(ctx context.Context, file string) (*input, error) {
	in, err := con.openInput(ctx, file)
	if err == nil && in.typed {
		return nil, errors.Join(errors.New("a backup cannot be typed; name a file, or use a pipe"), in.Close())
	}
	return in, err
}

// unzipped undoes zippedAs, whatever the file is called by now.
func unzipped(r io.Reader, file string) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	magic, _ := buffered.Peek(len(gzipMagic)) // the source repeats its error
	if string(magic) == gzipMagic || isZipped(file) {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}
