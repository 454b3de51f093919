package filters

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// maxBuiltFilterBytes catches a slip in a flag before it takes the machine's memory.
const maxBuiltFilterBytes = 4 << 30

func newFilterBuild(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build SOURCE FILE",
		Short: "Make a filter from a list of keys, or from a store",
		Long: `Make a filter from a list of keys, or from a store, and write it to FILE.

A list has a key on each line, and may be gzipped; blank lines are passed over.
- is a pipe. Without --keys, a list takes 8 bytes of memory for each line.
With --key, the list is csv, tsv or jsonl, and that column or field is the key.
A store gives the keys that it has now: the filter does not follow later writes.`,
		Example: `  kvctl filter build users.txt users.filter --rate 0.1%
  kvctl filter build store users.filter --prefix user:
  cut -d, -f1 users.csv | kvctl filter build - users.filter`,
		Args: cmdline.ArgsOfUse,
	}
	b := filterBuilder{sizing: sizingFlags(cmd, "size it for this many keys (default: as many as there are)")}
	list, bounds := keyListFlags(con, cmd), cmdline.RangeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, source, file := cmd.Context(), args[0], args[1]
		info, err := os.Stat(source)
		isStore := source != files.PipeName && err == nil && info.IsDir()
		switch {
		case bounds.Given() && !isStore:
			return cmdline.UsageError(cmd, "--prefix, --from and --to are for a store, and %s is not one", source)
		case list.encoding != "" && isStore:
			return cmdline.UsageError(cmd, "--encoding is for a list of keys, and %s is a directory", source)
		}
		r, err := bounds.Parse(*list.notation)
		if err = cmp.Or(err, files.RefuseInside(source, file), checkFilterOutput(con, file)); err != nil {
			return err
		}
		if err := b.start(); err != nil {
			return cmdline.UsageError(cmd, "%w", err)
		}
		if isStore {
			err = store.WithReader(con, source, func(db *tamis.DB) error { return b.addStore(ctx, con, db, r) })
		} else {
			err = b.addList(ctx, list, source)
		}
		if err != nil {
			return err
		}
		if b.added == 0 {
			con.Warnf("there are no keys, so the filter says no to every key")
		}
		return writeFilter(con, file, []string{source}, b.filter, render.Counted(b.added, "key"))
	}
	return cmd
}

// filterBuilder is one run of filter build.
type filterBuilder struct {
	*sizing
	filter *bloom.Filter // nil until its size is known
	added  uint64
}

// start makes the filter now, if the flags alone give its shape.
func (b *filterBuilder) start() error {
	if b.keys > 0 || b.rate > 0 && b.memory > 0 {
		return b.create(b.shape())
	}
	return checkFilterBytes(uint64(b.memory))
}

func (b *filterBuilder) create(shape bloom.Shape, err error) error {
	if err = cmp.Or(err, checkFilterBytes(shape.Bits/8)); err == nil {
		b.filter, err = bloom.NewWithShape(shape)
	}
	return err
}

func checkFilterBytes(n uint64) error {
	if n > maxBuiltFilterBytes {
		return fmt.Errorf("the filter would take %s, and kvctl builds at most %s", render.Bytes(int64(n)), render.Bytes(maxBuiltFilterBytes))
	}
	return nil
}

func (b *filterBuilder) add(key []byte) error {
	b.filter.Add(key)
	b.added++
	return nil
}

// addList reads the list only once, since it may be a pipe.
func (b *filterBuilder) addList(ctx context.Context, list *keyList, name string) error {
	if b.filter != nil {
		return list.each(ctx, name, "Adding keys", b.add)
	}
	var hashes []uint64
	err := list.each(ctx, name, "Reading keys", func(key []byte) error {
		hashes = append(hashes, bloom.Hash(key))
		return nil
	})
	if err != nil {
		return err
	}
	defer list.con.StartProgress("Adding keys", 0, nil).Stop()
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	b.added = uint64(len(hashes))
	if err := b.create(b.shapeFor(b.added)); err != nil {
		return err
	}
	for _, hash := range hashes {
		b.filter.AddHash(hash)
	}
	return context.Cause(ctx)
}

func (b *filterBuilder) addStore(ctx context.Context, con *console.Console, db *tamis.DB, r tamis.Range) error {
	var keys int64
	scan := func(label string, use func(key []byte) error) error {
		bar := con.StartProgress(label, keys, render.Count)
		defer bar.Stop()
		for it, err := range store.Entries(ctx, db.Keys, r, false) {
			if err == nil {
				err = use(it.Key())
			}
			if err != nil {
				return err
			}
			bar.Add(1)
		}
		return nil
	}
	if b.filter == nil {
		if err := scan("Counting keys", func([]byte) error { keys++; return nil }); err != nil {
			return err
		}
		if err := b.create(b.shapeFor(uint64(keys))); err != nil {
			return err
		}
	}
	return scan("Adding keys", b.add)
}
