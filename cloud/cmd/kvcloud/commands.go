package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/interrupt"
	"github.com/tamisdb/tamis/internal/secretfile"
)

const help = `Kvcloud keeps the archive of a Tamis store in object storage, and restores from it.

A URL is one of these. The bucket must exist, and credentials come from the provider's usual settings.

  s3://bucket/path?region=eu-west-1
  s3://bucket/path?region=us-east-1&endpoint=http://127.0.0.1:8333&use_path_style=true
  gs://bucket/path
  azblob://container/path
  file:///absolute/path

A TIME is as in RFC 3339, such as 2026-01-31T09:30:00Z.
The exit status is 0 for success, 2 for an error and 3 for damage.`

// pointLayout is RFC 3339 with all digits, so that times line up, and --at finds exactly that point.
const pointLayout = "2006-01-02T15:04:05.000000000Z07:00"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:               "kvcloud",
		Long:              help,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	store := &storeFlags{}
	store.addTo(root)
	root.AddCommand(newFollow(store), newSave(store), newList(), newRestore(store), newPrune())
	return root
}

// storeFlags is what the commands that open or make a store have in common.
type storeFlags struct{ keyring *tamis.Keyring }

func (f *storeFlags) addTo(root *cobra.Command) {
	name := root.PersistentFlags().String(secretfile.Flag, "", secretfile.Usage)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		f.keyring, err = secretfile.Keyring(*name, cmd.Flags().Changed(secretfile.Flag))
		return err
	}
}

// options returns those of every store that is opened or restored.
func (f *storeFlags) options() *tamis.Options { return &tamis.Options{Keyring: f.keyring} }

// withStoreAndArchive opens the store in dir beside its writer, and the storage at a URL.
func (f *storeFlags) withStoreAndArchive(ctx context.Context, dir, location string, use func(*tamis.DB, archive.Storage) error) error {
	opts := f.options()
	opts.ReadOnly = true
	db, err := tamis.Open(dir, opts)
	if err != nil {
		return err
	}
	defer db.Close()
	return withArchive(ctx, location, func(to archive.Storage) error { return use(db, to) })
}

func newFollow(store *storeFlags) *cobra.Command {
	var opts archive.FollowOptions
	cmd := &cobra.Command{
		Use:   "follow DIR URL",
		Short: "Add a point whenever the store has changed, until SIGINT or SIGTERM",
		Args:  arguments(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.Interval <= 0 {
				return fmt.Errorf("--interval is %v; it must be above 0", opts.Interval)
			}
			if opts.Keep < 0 {
				return fmt.Errorf("--keep is %v; it must not be negative", opts.Keep)
			}
			return store.withStoreAndArchive(cmd.Context(), args[0], args[1], func(db *tamis.DB, to archive.Storage) error {
				err := archive.Follow(cmd.Context(), db, to, &opts)
				if err == interrupt.Err { //nolint:errorlint // Joined with another error, it means that the last point failed.
					return nil
				}
				return err
			})
		},
	}
	cmd.Flags().DurationVar(&opts.Interval, "interval", time.Second, "the time between points")
	cmd.Flags().DurationVar(&opts.Keep, "keep", 0, "how far back the archive can be restored, such as 168h (default: keep all)")
	return cmd
}

func newSave(store *storeFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "save DIR URL",
		Short: "Add one point, and print it",
		Args:  arguments(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return store.withStoreAndArchive(cmd.Context(), args[0], args[1], func(db *tamis.DB, to archive.Storage) error {
				point, err := archive.Save(cmd.Context(), db, to)
				if err != nil {
					return err
				}
				return printPoints(cmd.OutOrStdout(), point)
			})
		},
	}
}

func newList() *cobra.Command {
	return &cobra.Command{
		Use:   "list URL",
		Short: "Print each point's time, kind and bytes, oldest first",
		Args:  arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withArchive(cmd.Context(), args[0], func(from archive.Storage) error {
				points, err := archive.Points(cmd.Context(), from)
				if err != nil {
					return err
				}
				return printPoints(cmd.OutOrStdout(), points...)
			})
		},
	}
}

func newRestore(store *storeFlags) *cobra.Command {
	var at timeFlag
	cmd := &cobra.Command{
		Use:   "restore URL NEWDIR",
		Short: "Make a new store from a point",
		Args:  arguments(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withArchive(cmd.Context(), args[0], func(from archive.Storage) error {
				return archive.Restore(cmd.Context(), from, at.time, args[1], store.options())
			})
		},
	}
	cmd.Flags().Var(&at, "at", "take the last point at or before this time (default: the latest)")
	return cmd
}

func newPrune() *cobra.Command {
	var before timeFlag
	cmd := &cobra.Command{
		Use:   "prune URL --before TIME",
		Short: "Delete the points that are not needed to restore TIME or later",
		Args:  arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if before.time.IsZero() {
				return errors.New("prune needs --before TIME")
			}
			return withArchive(cmd.Context(), args[0], func(s archive.Storage) error {
				return archive.Prune(cmd.Context(), s, before.time)
			})
		},
	}
	cmd.Flags().Var(&before, "before", "the earliest time that must still restore")
	return cmd
}

// arguments is cobra.ExactArgs, with an error that says which are wanted.
func arguments(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func printPoints(w io.Writer, points ...archive.Point) error {
	for _, point := range points {
		kind := "changes"
		if point.Full {
			kind = "base"
		}
		if _, err := fmt.Fprintf(w, "%s\t%s\t%d\n", point.Time.Format(pointLayout), kind, point.Bytes); err != nil {
			return err
		}
	}
	return nil
}

// timeFlag is zero unless it was given.
type timeFlag struct{ time time.Time }

func (f *timeFlag) Type() string { return "TIME" }

func (f *timeFlag) String() string {
	if f.time.IsZero() {
		return ""
	}
	return f.time.Format(time.RFC3339Nano)
}

func (f *timeFlag) Set(text string) error {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil || parsed.IsZero() {
		return errors.New("give a time such as 2026-01-31T09:30:00Z")
	}
	f.time = parsed
	return nil
}
