package keys

import (
	"context"
	"fmt"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/batch"
)

// previewKeys is deleteKeys under --dry-run.
func previewKeys(con *console.Console, dir string, in store.Scope, keys [][]byte, texts []string, n escape.Notation) error {
	for _, key := range keys {
		op := batch.Op{Kind: batch.Delete, Key: in.Key(key)}
		if err := op.Check(); err != nil {
			return err
		}
	}
	listed := map[string]bool{}
	err := store.WithReader(con, dir, func(db *tamis.DB) error {
		for i, key := range keys {
			has, err := db.Has(in.Key(key))
			switch {
			case err != nil:
				return err
			case !has:
				con.Notef("%s has no value%s", n.Quote(key), n.Hint(texts[i]))
			case !listed[string(key)]:
				listed[string(key)] = true
				con.Printf("%s\n", in.PlaceOf(in.Key(key), n).Columns())
			}
		}
		return nil
	})
	if err == nil {
		con.Notef("Would delete %s.", render.Counted(len(listed), "key"))
	}
	return err
}

// previewRange is deleteRange under --dry-run.
func previewRange(ctx context.Context, con *console.Console, dir string, in store.Scope, r tamis.Range, n escape.Notation) error {
	op := batch.Op{Kind: batch.DeleteRange, Key: r.Start, Value: r.End}
	if err := op.Check(); err != nil {
		return err
	}
	db, err := store.OpenForOnePass(con, dir)
	if err != nil {
		return err
	}
	var count int64
	err = store.UseAndClose(dir, db, func(db *tamis.DB) error {
		for it, err := range store.Entries(ctx, db.Keys, r, false) {
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(con.Out, in.PlaceOf(it.Key(), n).Columns()); err != nil {
				return err
			}
			count++
		}
		return nil
	})
	if err == nil {
		con.Notef("Would delete %s.", render.Counted(count, "key"))
	}
	return err
}
