package keys

import (
	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewDelete returns the command delete.
func NewDelete(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete DIR [KEY...]",
		Short: "Delete keys, or a range of keys",
		Long: `Delete some keys, or a range of keys, in one atomic write. A key that has no
value is no error. Only --all deletes everything: an empty prefix or bound, as
from a variable that is not set, is refused.

With --dry-run it lists the keys that it would delete, each with the buckets
that it is in, and changes nothing. That needs no lock.`,
		Example: `  kvctl delete store greeting logo
  kvctl delete store --prefix session: --dry-run
  kvctl delete store --prefix session:
  kvctl delete store --from log:2024 --to log:2025
  kvctl delete store --bucket tenants --bucket acme --all`,
		Args: cmdline.ArgsOfUse,
	}
	names, n, bounds := store.BucketFlag(cmd), escape.Flags(cmd), cmdline.RangeFlags(cmd)
	all := cmd.Flags().Bool("all", false, "delete every key, in the buckets inside too")
	dryRun := cmd.Flags().Bool("dry-run", false, "list the keys that would be deleted, and change nothing")
	wait := store.WaitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ways := 0
		for _, given := range []bool{len(args) > 1, bounds.Given(), *all} {
			if given {
				ways++
			}
		}
		if ways != 1 {
			return cmdline.UsageError(cmd, "say what to delete in one way: keys, a range (--prefix, --from, --to) or --all")
		}
		in, err := names.Parse(*n)
		if err != nil {
			return err
		}
		if texts := args[1:]; len(texts) > 0 {
			keys, err := parseKeys(texts, *n)
			switch {
			case err != nil:
				return err
			case *dryRun:
				return previewKeys(con, args[0], in, keys, texts, *n)
			}
			return deleteKeys(con, wait, args[0], in, keys, texts, *n)
		}
		r, err := bounds.ParseStrictly(*n) // under --all, it has no bound
		switch {
		case err != nil:
			return err
		case *dryRun:
			return previewRange(cmd.Context(), con, args[0], in, in.Within(r), *n)
		}
		return deleteRange(con, wait, args[0], in.Within(r))
	}
	return cmd
}

func parseKeys(texts []string, n escape.Notation) ([][]byte, error) {
	keys := make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		if keys[i], err = n.Parse(text); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func deleteKeys(con *console.Console, wait *store.LockWait, dir string, in store.Scope, keys [][]byte, texts []string, n escape.Notation) error {
	return wait.WithExisting(dir, func(db *tamis.DB) error {
		var b tamis.Batch
		for i, key := range keys {
			// An error must not stop the delete, which is one way to be rid of a damaged value.
			if has, err := db.Has(in.Key(key)); err == nil && !has {
				con.Notef("%s had no value%s", n.Quote(key), n.Hint(texts[i]))
			}
			b.Delete(in.Key(key))
		}
		return db.Apply(&b)
	})
}

func deleteRange(con *console.Console, wait *store.LockWait, dir string, r tamis.Range) error {
	// The delete takes no time, however much it covers, so the count must not either.
	const most = 100_000
	var keys string
	err := wait.WithExisting(dir, func(db *tamis.DB) error {
		count, it := 0, db.Keys(r)
		for count <= most && it.Next() {
			count++
		}
		if keys = render.Counted(count, "key"); it.Close() != nil || count > most {
			keys = "at least " + render.Counted(min(count, most), "key")
		}
		return db.DeleteRange(r)
	})
	if err == nil {
		con.Notef("Deleted %s.", keys)
	}
	return err
}
